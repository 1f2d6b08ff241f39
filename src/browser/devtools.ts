import type { Writable } from "node:stream";
import type { Secrets } from "../handoff/mask.ts";
import { PassError } from "../system/errors.ts";
import { Awaited, type Message } from "./wire.ts";

/** Far above the IDs that the browser's server will ever reach. */
const FIRST_ID = 2e9;
const ANSWER_MS = 5000;
const SESSION = /"sessionId":"(\w+)"\}\0$/;
/** A picture holds no text to mask, and is large. */
const PICTURE = /^\{"id":\d+,"result":\{("base64Encoded":true,)?"data":"/;
const CONSOLE = /^\{"method":"(Runtime\.(consoleAPICalled|exceptionThrown)|Log\.entryAdded)"/;

export function pageIsGone(): PassError {
  return new PassError("no_page", "The page has changed or closed, or its browser has.", "Look at it, and try again.");
}

/** One browser's DevTools pipe. Its server gets all but our own sessions, with every secret masked. */
export class DevTools {
  readonly listeners = new Set<(event: Message) => void>();
  private readonly awaited = new Awaited(FIRST_ID);
  private readonly ownSessions = new Set<string | undefined>();
  private root: Promise<string> | undefined;
  private isAttaching = false;
  private heldBack: Buffer[] | undefined;

  constructor(
    private readonly toBrowser: Writable,
    private readonly toServer: Writable,
    private readonly secrets: Secrets,
  ) {}

  /** With no session, it goes to the browser as a whole. The browser's own words are not passed on. */
  async send<Result>(method: string, params: object = {}, session?: string): Promise<Result> {
    return this.request(method, params, session ?? (await (this.root ??= this.attach())));
  }

  /** Keeps the console's messages from the server until `work` has learnt the secret that they may hold. */
  async holdingConsole<T>(work: () => Promise<T>): Promise<T> {
    const held: Buffer[] = (this.heldBack = []);
    try {
      return await work();
    } finally {
      this.heldBack = undefined;
      for (const message of held) this.pass(message);
    }
  }

  /** Most messages are passed on as the bytes that they came in. */
  receive(bytes: Buffer): void {
    const isOwn = this.ownSessions.has(
      SESSION.exec(bytes.toString("latin1", Math.max(0, bytes.length - 64)))?.[1] ?? "",
    );
    if (!isOwn && !this.isAttaching) return this.pass(bytes);
    const message: Message = JSON.parse(bytes.toString("utf8", 0, bytes.length - 1));
    const { sessionId, targetInfo } = (message.params ?? {}) as { sessionId?: string; targetInfo?: { type: string } };
    const isAttachment = message.method === "Target.attachedToTarget";
    if (!isOwn && !(message.id! > FIRST_ID || (isAttachment && targetInfo?.type === "browser")))
      return this.pass(bytes);
    if (isAttachment) this.ownSessions.add(sessionId);
    if (message.id === undefined) for (const listener of this.listeners) listener(message);
    else this.awaited.settle(message);
  }

  close(): void {
    this.awaited.fail(pageIsGone());
  }

  private async attach(): Promise<string> {
    this.isAttaching = true;
    const { sessionId } = await this.request<{ sessionId: string }>("Target.attachToBrowserTarget", {}, undefined);
    this.ownSessions.add(sessionId);
    this.isAttaching = false;
    return sessionId;
  }

  private async request<Result>(method: string, params: object, sessionId: string | undefined): Promise<Result> {
    const deadline = new AbortController();
    const late = new PassError("timeout", "The page does not answer.", "If it shows a dialog, handle that first.");
    const timer = setTimeout(() => deadline.abort(late), ANSWER_MS);
    const send = (id: number): unknown =>
      this.toBrowser.write(`${JSON.stringify({ id, method, params, sessionId })}\0`);
    const { result, error } = await this.awaited.request(send, deadline.signal).finally(() => clearTimeout(timer));
    if (error) throw pageIsGone();
    return result as Result;
  }

  private pass(bytes: Buffer): void {
    const head = bytes.toString("latin1", 0, 64);
    if (this.heldBack && CONSOLE.test(head)) this.heldBack.push(bytes);
    else this.toServer.write(this.secrets.isEmpty || PICTURE.test(head) ? bytes : this.masked(bytes));
  }

  /** String by string, so that the message stays JSON. Bodies in base64 are masked inside. */
  private masked(bytes: Buffer): Buffer | string {
    const { secrets } = this;
    const start = bytes.toString("latin1", 0, 40);
    // Only the network's messages, and answers that begin with a body, hold base64.
    const mayHoldBase64 = /^\{"method":"(Network|Fetch)|"result":\{"(body|base64|postData|content)/.test(start);
    if (
      !(mayHoldBase64 && /"bytes":"|"base64Encoded":true/.test(bytes.toString("latin1"))) &&
      !secrets.maskBytes(bytes)
    )
      return bytes;
    function mask(this: { base64Encoded?: boolean }, key: string, value: unknown): unknown {
      if (typeof value !== "string" || /^method$|Id$/.test(key)) return value;
      if (key !== "bytes" && !this.base64Encoded) return secrets.mask(value);
      return secrets.maskBytes(Buffer.from(value, "base64"))?.toString("base64") ?? value;
    }
    return `${JSON.stringify(JSON.parse(bytes.toString("utf8", 0, bytes.length - 1)), mask)}\0`;
  }
}
