import { setTimeout as sleep } from "node:timers/promises";
import type { Secrets } from "../handoff/mask.ts";
import type { Tab } from "./tab.ts";
import type { Message } from "./wire.ts";

/** A page may read its fields late, as after a check of its own. */
const LATE_READ_MS = 3000;
const LOAD_MS = 10_000;
const QUIET_MS = 60;

interface Request {
  requestId: string;
  type: string;
  request: { method: string; postData?: string };
  response: { payloadData: string };
}

/** Watches what a tab sends, to tell when a page has taken what was filled in. */
export class Traffic {
  /** Whether a request has had a secret in it, or loaded a page. */
  isSent = false;
  /** Whether one was posted, which may have had the secret in a form of the page's own. */
  hasPosted = false;
  hasDialog = false;
  private readonly open = new Set<unknown>();
  private lastAt = 0;

  private constructor(private readonly secrets: Secrets) {}

  static async during<T>(tab: Tab, secrets: Secrets, work: (traffic: Traffic) => Promise<T>): Promise<T> {
    const traffic = new Traffic(secrets);
    const listener = (event: Message): void => {
      if (tab.sessions.has(event.sessionId!)) traffic.note(event);
    };
    const enabling = [...tab.sessions.keys()].flatMap((session) =>
      ["Network.enable", "Page.enable"].map((method) => tab.devTools.send(method, {}, session)),
    );
    await Promise.allSettled(enabling);
    tab.devTools.listeners.add(listener);
    try {
      return await work(traffic);
    } finally {
      tab.devTools.listeners.delete(listener);
    }
  }

  get isBusy(): boolean {
    return this.open.size > 0 || performance.now() - this.lastAt < QUIET_MS;
  }

  /** Waits until the page has sent the secret and had its answers. With no secret in the page, any request will do. */
  async settle(holdsSecret: boolean, mustStop: () => Promise<unknown>): Promise<void> {
    for (const since = performance.now(); !this.hasDialog && (this.isSent || !(await mustStop())); await sleep(15)) {
      const waited = performance.now() - since;
      if (!this.isSent && waited < (holdsSecret ? LATE_READ_MS : 5 * QUIET_MS)) continue;
      if (!this.isBusy || waited > LOAD_MS) return;
    }
  }

  private note({ method, params }: Message): void {
    const { requestId, type, request, response } = params as unknown as Request;
    const holdsSecret = (text = ""): boolean => this.secrets.mask(text) !== text;
    if (method === "Page.javascriptDialogOpening") this.hasDialog = true;
    if (method === "Network.requestWillBeSent" && /^(Document|XHR|Fetch)$/.test(type)) {
      this.open.add(requestId);
      this.hasPosted ||= request.method !== "GET";
      this.isSent ||= type === "Document" || holdsSecret(request.postData);
    } else if (method === "Network.webSocketFrameSent")
      [this.hasPosted, this.isSent] = [true, this.isSent || holdsSecret(response.payloadData)];
    else if (!/^Network.loading(Finished|Failed)$/.test(method!) || !this.open.delete(requestId)) return;
    this.lastAt = performance.now();
  }
}
