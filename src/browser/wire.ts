// JSON messages over a pipe, as both the browser and its MCP server speak them.
import type { Readable } from "node:stream";
import { splitter } from "../system/split.ts";

export interface Message {
  id?: number;
  method?: string;
  params?: Record<string, unknown>;
  sessionId?: string;
  result?: unknown;
  error?: { message: string };
}

/** Hands over each message whole, with the byte that ends it. */
export function onMessages(stream: Readable, separator: "\0" | "\n", take: (message: Buffer) => void): void {
  stream.on("error", () => {}).on("data", splitter(separator, take));
}

/** The requests that wait for an answer. */
export class Awaited {
  private readonly waiting = new Map<unknown, { resolve(answer: Message): void; reject(error: unknown): void }>();
  private failure: unknown;

  constructor(private lastId = 0) {}

  /** Rejects with the signal's reason if that aborts first. */
  request(send: (id: number) => void, signal: AbortSignal): Promise<Message> {
    const id = ++this.lastId;
    const abort = (): void => this.waiting.get(id)?.reject(signal.reason);
    return new Promise<Message>((resolve, reject) => {
      if (this.failure || signal.aborted) return reject(this.failure ?? signal.reason);
      this.waiting.set(id, { resolve, reject });
      signal.addEventListener("abort", abort);
      send(id);
    }).finally(() => {
      this.waiting.delete(id);
      signal.removeEventListener("abort", abort);
    });
  }

  settle(answer: Message): void {
    this.waiting.get(answer.id)?.resolve(answer);
  }

  /** Fails all that wait, and all that come later. */
  fail(error: unknown): void {
    this.failure = error;
    for (const each of this.waiting.values()) each.reject(error);
  }
}
