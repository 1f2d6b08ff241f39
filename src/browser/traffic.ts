import type { EventOf } from "./devtools.ts";
import { bodyOf } from "./doors/requests.ts";
import type { Tab } from "./tab.ts";

const QUIET_MS = 60;
/** The kinds of request that can carry a form's data. */
const SENDING_KINDS = ["Document", "XHR", "Fetch", "Ping", "Other"];

export interface SentRequest {
  kind: "page load" | "script";
  isPost: boolean;
  /** Its query and its body. */
  data: string[];
  frameId: string | undefined;
}

/** What a tab sends, from when this starts until it is disposed of. */
export class Traffic implements Disposable {
  readonly requests: SentRequest[] = [];
  /** The words of a dialog that the page has opened. While it is open, the page runs nothing. */
  dialog: string | undefined;
  private readonly unanswered = new Set<string>();
  private lastEventAt = 0;
  private readonly listeners = new DisposableStack();

  static async watch(tab: Tab): Promise<Traffic> {
    const { devTools } = tab;
    const enable = (session: string): Promise<unknown> =>
      Promise.all([devTools.send("Network.enable", {}, session), devTools.send("Page.enable", {}, session)]);
    await Promise.allSettled(tab.sessions.keys().map(enable));
    return new Traffic(tab);
  }

  private constructor({ devTools, sessions }: Tab) {
    const onOwn: typeof devTools.on = (name, listener) =>
      this.listeners.use(devTools.on(name, (event, session) => sessions.has(session) && listener(event, session)));
    onOwn(
      "Page.javascriptDialogOpening",
      ({ message, defaultPrompt = "" }) => (this.dialog = `${message}\n${defaultPrompt}`),
    );
    onOwn("Network.requestWillBeSent", ({ requestId, type = "Other", ...event }) => {
      if (!SENDING_KINDS.includes(type)) return;
      this.unanswered.add(requestId);
      this.noteRequest({ ...event, resourceType: type });
    });
    onOwn("Network.webSocketFrameSent", ({ response }) => {
      this.note({ kind: "script", isPost: true, data: [response.payloadData], frameId: undefined });
    });
    onOwn("Network.loadingFinished", ({ requestId }) => this.noteAnswer(requestId));
    onOwn("Network.loadingFailed", ({ requestId }) => this.noteAnswer(requestId));
    // Only this shows what a worker sends, and a form that opens a new tab.
    this.listeners.use(
      devTools.on("Fetch.requestPaused", (event) => {
        const isFromThisTab = sessions.values().some((frameId) => frameId === event.frameId);
        if (isFromThisTab || event.resourceType === "Document") this.noteRequest(event);
      }),
    );
  }

  get isBusy(): boolean {
    return this.unanswered.size > 0 || this.quietMs < QUIET_MS;
  }

  /** For how long nothing has been sent or answered. */
  get quietMs(): number {
    return performance.now() - this.lastEventAt;
  }

  [Symbol.dispose](): void {
    this.listeners.dispose();
  }

  private noteRequest({
    request,
    resourceType,
    frameId,
  }: Pick<EventOf<"Network.requestWillBeSent">, "request" | "frameId"> & { resourceType: string }): void {
    const data = [URL.parse(request.url)?.search ?? "", bodyOf(request)];
    this.note({
      kind: resourceType === "Document" ? "page load" : "script",
      isPost: request.method !== "GET",
      data,
      frameId,
    });
  }

  private note(request: SentRequest): void {
    this.requests.push(request);
    this.lastEventAt = performance.now();
  }

  private noteAnswer(requestId: string): void {
    if (this.unanswered.delete(requestId)) this.lastEventAt = performance.now();
  }
}
