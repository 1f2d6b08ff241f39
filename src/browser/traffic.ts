import { setTimeout as sleep } from "node:timers/promises";
import type { Secrets } from "../handoff/mask.ts";
import type { Tab } from "./tab.ts";
import type { Message } from "./wire.ts";

/** A page may read its fields late, as after a check of its own. */
const FIRST_REQUEST_MS = 3000;
const LOAD_MS = 10_000;
/** How long it must be quiet: after the request that had the secret or loaded a page, and after any other. */
const QUIET_MS = { sure: 60, unsure: 1000 };

interface Request {
  requestId: string;
  type: string;
  request: { url: string; postData?: string };
  response: { payloadData: string };
}

/** Watches what a tab sends, to tell when a page has taken what was filled in. */
export class Traffic {
  /** Whether a request has had a secret in it, or loaded a page. */
  isSent = false;
  hasDialog = false;
  private readonly open = new Set<unknown>();
  private lastAt: number | undefined;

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

  /** Waits until the page has sent something and had its answers. False if it sent nothing. */
  async settle(mustStop: () => Promise<unknown>): Promise<boolean> {
    const since = performance.now();
    for (;;) {
      await sleep(15);
      const now = performance.now();
      const isQuiet = this.open.size === 0 && now - (this.lastAt ?? now) > QUIET_MS[this.isSent ? "sure" : "unsure"];
      const isLate = now - since > (this.lastAt ? LOAD_MS : FIRST_REQUEST_MS);
      if (isQuiet || isLate || this.hasDialog || (!this.isSent && (await mustStop()))) return this.lastAt !== undefined;
    }
  }

  private note({ method, params }: Message): void {
    const { requestId, type, request, response } = params as unknown as Request;
    const holdsSecret = (text = ""): boolean => this.secrets.mask(text) !== text;
    if (method === "Page.javascriptDialogOpening") this.hasDialog = true;
    if (method === "Network.requestWillBeSent" && /^(Document|XHR|Fetch)$/.test(type)) {
      this.open.add(requestId);
      this.isSent ||= type === "Document" || holdsSecret(request.postData);
    } else if (method === "Network.webSocketFrameSent") this.isSent ||= holdsSecret(response.payloadData);
    else if (!/^Network.loading(Finished|Failed)$/.test(method!) || !this.open.delete(requestId)) return;
    this.lastAt = performance.now();
  }
}
