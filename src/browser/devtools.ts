import { EventEmitter } from "node:events";
import type { Writable } from "node:stream";
import type { ProtocolMapping } from "devtools-protocol/types/protocol-mapping.js";
import { PassError } from "../system/errors.ts";

type Commands = ProtocolMapping.Commands;
type Events = ProtocolMapping.Events;
export type Method = keyof Commands;
export type ParamsOf<M extends Method> = NonNullable<Commands[M]["paramsType"][0]>;
export type EventOf<Name extends keyof Events> = Events[Name][0];

/** A command, an answer or an event of the DevTools protocol. On the pipe it is JSON, ended by a NUL. */
export interface Message {
  id?: number;
  method?: string;
  params?: object;
  sessionId?: string | undefined;
  result?: unknown;
  error?: { code: number; message: string };
}

/** Far above the IDs that the browser's server will ever reach. */
const FIRST_ID = 2e9;
const ANSWER_MS = 5000;

export function encode(message: Message): string {
  return `${JSON.stringify(message)}\0`;
}

export function decode(bytes: Buffer): Message {
  return JSON.parse(bytes.toString("utf8", 0, bytes.length - 1));
}

/** The session that a message from the browser belongs to. Chromium writes it last, so the rest need not be parsed. */
export function sessionOf(bytes: Buffer): string | undefined {
  return /"sessionId":"(\w+)"\}\0$/.exec(bytes.subarray(-64).toString())?.[1];
}

export function pageIsGone(): PassError {
  return new PassError("no_page", "The page has changed or closed, or its browser has.", "Look at it, and try again.");
}

/** Our own client of one browser. It shares the pipe with the browser's server, but has sessions of its own. */
export class DevTools {
  /** Our session with the browser as a whole. Until it exists, nobody else may use the pipe. */
  readonly browserSession: Promise<string>;
  private readonly events = new EventEmitter().setMaxListeners(0);
  private readonly sessions = new Set<string | undefined>([undefined]);
  private readonly waiting = new Map<number, PromiseWithResolvers<unknown>>();
  private lastId = FIRST_ID;
  private isClosed = false;

  constructor(private readonly toBrowser: Writable) {
    this.on("Target.attachedToTarget", ({ sessionId }) => this.sessions.add(sessionId));
    // A browser may take long to start, so this has no time limit.
    this.browserSession = this.request("Target.attachToBrowserTarget", {}, undefined).then((result) => {
      const { sessionId } = result as { sessionId: string };
      this.sessions.add(sessionId).delete(undefined);
      return sessionId;
    });
  }

  /** With no session, it goes to the browser as a whole. Throws `no_page` or `timeout`, never the browser's own words. */
  async send<M extends Method>(
    method: M,
    params: Commands[M]["paramsType"][0],
    session?: string,
  ): Promise<Commands[M]["returnType"]> {
    const answer = this.request(method, params ?? {}, session ?? (await this.browserSession));
    const late = Promise.withResolvers<never>();
    const fix = "If it shows a dialog, handle that first.";
    const timer = setTimeout(() => late.reject(new PassError("timeout", "The page does not answer.", fix)), ANSWER_MS);
    try {
      return (await Promise.race([answer, late.promise])) as Commands[M]["returnType"];
    } finally {
      clearTimeout(timer);
    }
  }

  /** Listens on all our sessions, until the result is disposed of. */
  on<Name extends keyof Events>(name: Name, listener: (event: EventOf<Name>, session: string) => void): Disposable {
    this.events.on(name, listener);
    return { [Symbol.dispose]: () => void this.events.off(name, listener) };
  }

  /** Takes a message from the browser. False if it is for the browser's server. */
  receive(bytes: Buffer): boolean {
    // The answer to a command for a session that has ended names no session.
    const isOwnAnswer = Number(/^\{"id":(\d+)/.exec(bytes.toString("latin1", 0, 20))?.[1]) > FIRST_ID;
    if (!isOwnAnswer && !this.sessions.has(sessionOf(bytes))) return false;
    const { id, method = "", params, sessionId, result, error } = decode(bytes);
    if (id === undefined) this.events.emit(method, params, sessionId);
    else if (error) this.waiting.get(id)?.reject(pageIsGone());
    else this.waiting.get(id)?.resolve(result);
    return true;
  }

  close(): void {
    this.isClosed = true;
    for (const { reject } of this.waiting.values()) reject(pageIsGone());
  }

  private request(method: Method, params: object, sessionId: string | undefined): Promise<unknown> {
    if (this.isClosed) return Promise.reject(pageIsGone());
    const id = ++this.lastId;
    const answer = Promise.withResolvers();
    this.waiting.set(id, answer);
    this.toBrowser.write(encode({ id, method, params, sessionId }));
    return answer.promise.finally(() => this.waiting.delete(id));
  }
}
