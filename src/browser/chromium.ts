import type { Writable } from "node:stream";
import { Secrets } from "../mask/secrets.ts";
import { hasCode, toPassError } from "../system/errors.ts";
import { DevTools, decode, type EventOf, encode, type Message, type ParamsOf } from "./devtools.ts";
import { domainAt } from "./doors/addresses.ts";
import { denyScriptsPasting } from "./doors/clipboard.ts";
import { COPIES_PAGE, judgeCommand, NEEDS_SCRUBBED_PAGE } from "./doors/commands.ts";
import type { Downloads } from "./doors/downloads.ts";
import type { BrowserFiles } from "./doors/files.ts";
import { MessagesToServer } from "./doors/messages.ts";
import { scrubTab } from "./doors/pages.ts";
import { scrubPictures } from "./doors/pictures.ts";
import { RequestGuard } from "./doors/requests.ts";
import type { BrowserSecrets } from "./secrets.ts";
import { Tab } from "./tab.ts";

const SCRUB_ATTEMPTS = 3;
const SERVER_ERROR = -32_000;
const ATTACHED = '{"method":"Target.attachedToTarget"';

/** What outlasts one run of Chromium. */
export interface Doors {
  secrets: BrowserSecrets;
  files: BrowserFiles;
  downloads: Downloads;
}

/** One running Chromium. Everything between it and the browser's server passes through here. */
export class Chromium {
  readonly devTools: DevTools;
  readonly messages: MessagesToServer;
  readonly requests: RequestGuard;
  /** The address of each tab, by its ID. */
  readonly tabs = new Map<string, string>();
  /** The tab that the present call has turned to first, with its address at that moment. */
  calledTab: { id: string; address: string } | undefined;
  /** Whether a secret has come into a page since the present call first scrubbed it. */
  hasLateSecret = false;
  private readonly ready: Promise<unknown>;
  /** The tab that each of the server's sessions belongs to. */
  private readonly tabOfSession = new Map<string | undefined, string>();
  private readonly contexts = new Map<string | undefined, Promise<unknown>>();
  /** The tabs that must be scrubbed before the present call can reach into them. */
  private tabsToScrub = new Set<string>();
  /** The latest scrubbing of each tab in the present call. */
  private scrubs = new Map<string, Promise<unknown>>();
  private inFields = new Secrets();

  constructor(
    private readonly toBrowser: Writable,
    private readonly toServer: Writable,
    private readonly doors: Doors,
  ) {
    this.devTools = new DevTools(toBrowser);
    const secretsFor = (session: string | undefined): Secrets =>
      doors.secrets.at(domainAt(this.tabs.get(this.tabOfSession.get(session) ?? "") ?? "")).all;
    this.messages = new MessagesToServer(toServer, secretsFor, () => this.inFields);
    this.requests = new RequestGuard(this.devTools);
    doors.downloads.watch(this.devTools, () => [...this.tabs.values()]);
    const noteTab = ({ targetInfo }: EventOf<"Target.targetCreated">): unknown =>
      this.tabs.set(targetInfo.targetId, targetInfo.url);
    this.devTools.on("Target.targetCreated", noteTab);
    this.devTools.on("Target.targetInfoChanged", noteTab);
    this.devTools.on("Target.targetDestroyed", ({ targetId }) => this.tabs.delete(targetId));
    const discovering = this.devTools.send("Target.setDiscoverTargets", { discover: true, filter: [{ type: "page" }] });
    this.ready = Promise.all([discovering, this.requests.start(), this.prepareContext(undefined)]);
    this.ready.catch(() => {});
  }

  /** Comes before each call of one of the server's tools. */
  beginCall({ scrubsPages }: { scrubsPages: boolean }): void {
    this.calledTab = undefined;
    this.hasLateSecret = false;
    this.inFields = new Secrets();
    this.tabsToScrub = new Set(scrubsPages ? this.tabs.keys() : []);
    this.scrubs = new Map();
  }

  fromBrowser(bytes: Buffer): void {
    if (this.devTools.receive(bytes)) return;
    if (bytes.toString("latin1", 0, ATTACHED.length) === ATTACHED) this.noteSession(decode(bytes));
    this.messages.send(bytes);
  }

  /** Passes a command on once its tab is ready for it, or answers it in the browser's place. */
  async fromServer(bytes: Buffer): Promise<void> {
    const command = decode(bytes);
    const { id = 0, method = "", params = {}, sessionId } = command;
    const refuse = (message: string): unknown =>
      this.toServer.write(encode({ id, sessionId, error: { code: SERVER_ERROR, message } }));
    try {
      const verdict = judgeCommand(method, params, this.doors.files);
      if (verdict === "ignore") this.toServer.write(encode({ id, sessionId, result: {} }));
      else if (verdict !== "allow") refuse(verdict.refusal);
      else {
        await this.ready;
        // There is always one wait here, so that commands keep their order unless a tab holds them up.
        await this.prepareFor(method, params, this.tabOfSession.get(sessionId));
        this.toBrowser.write(encode(command));
      }
    } catch (error) {
      refuse(toPassError(error).message);
    }
  }

  /** A page that changes meanwhile is scrubbed again. */
  async scrub(tabId: string, { withPictures = false } = {}): Promise<void> {
    const { secrets } = this.doors;
    const isRepeat = this.scrubs.has(tabId);
    for (let attempt = 1; ; attempt++) {
      try {
        using tab = await Tab.attach(this.devTools, tabId);
        const heldSecret = await scrubTab(tab, secrets, this.inFields);
        if (heldSecret && isRepeat) this.hasLateSecret = true;
        if (withPictures) await scrubPictures(tab, this.tabs.get(tabId) ?? "", secrets);
        return;
      } catch (error) {
        if (!hasCode(error, "no_page") || attempt === SCRUB_ATTEMPTS) throw error;
      }
    }
  }

  private prepareFor(method: string, params: object, tabId: string | undefined): Promise<unknown> | undefined {
    if (method === "Target.createTarget")
      return this.prepareContext((params as ParamsOf<typeof method>).browserContextId);
    if (tabId === undefined || !(COPIES_PAGE.has(method) || NEEDS_SCRUBBED_PAGE.has(method))) return undefined;
    this.calledTab ??= { id: tabId, address: this.tabs.get(tabId) ?? "" };
    const earlier = this.scrubs.get(tabId);
    const mustScrub = COPIES_PAGE.has(method) || (this.tabsToScrub.has(tabId) && !earlier);
    if (!mustScrub) return earlier;
    const scrubbing = this.scrub(tabId, { withPictures: method === "Page.captureScreenshot" });
    this.scrubs.set(tabId, scrubbing);
    return scrubbing;
  }

  /** A context is a set of tabs with cookies of its own. The default one has no ID. */
  private prepareContext(browserContextId: string | undefined): Promise<unknown> {
    const context = browserContextId ? { browserContextId } : {};
    return this.contexts.getOrInsertComputed(browserContextId, () =>
      Promise.all([this.doors.downloads.capture(this.devTools, context), denyScriptsPasting(this.devTools, context)]),
    );
  }

  private noteSession({ params, sessionId: parent }: Message): void {
    const { sessionId, targetInfo } = params as EventOf<"Target.attachedToTarget">;
    const tabId = targetInfo.type === "page" ? targetInfo.targetId : this.tabOfSession.get(parent);
    if (tabId !== undefined) this.tabOfSession.set(sessionId, tabId);
  }
}
