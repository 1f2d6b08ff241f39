import { randomUUID } from "node:crypto";
import { addAbortListener } from "node:events";
import { availableParallelism } from "node:os";
import { setImmediate } from "node:timers/promises";
import type { LimitFunction } from "p-limit";

/** What the audit log says of a call. Names and counts only: never a value, a body, a query or a pattern. */
export interface CallRecord {
  /** The same on every line of one call. */
  id: string;
  client: string;
  /** The tool or the command. */
  action: string;
  /** The entry or the folder that the call is about. */
  name: string | null;
  /** The new name in a move or a copy. */
  dst?: string | undefined;
  /** The names of the fields that the call gave. */
  fields?: string[] | undefined;
  grant?: string | undefined;
  /** Every entry whose value was shown or used. */
  names?: string[] | undefined;
  /** Where those values went unseen: addresses, programs, or keys that can now read them. */
  to?: string[];
  /** How the person approved. */
  approved?: string | undefined;
  /** The site that the browser was at, or was sent to. */
  origin?: string | undefined;
  /** The files that the browser wrote, uploaded or downloaded. */
  files?: string[];
  /** How long an `allow` lasts. */
  for?: string;
}

export function addDestinations(record: CallRecord, destinations: string[]): void {
  record.to = [...new Set([...(record.to ?? []), ...destinations])];
}

export function newRecord(client: string, action = ""): CallRecord {
  return { id: randomUUID().slice(-12), client, action, name: null };
}

/** A form is `dismissed` if it was closed or left without an answer. */
export type FormOutcome = "approved" | "refused" | "dismissed";

/** What every layer knows of the request that it serves. */
export interface Call {
  /** Aborts with a `PassError` as its reason. */
  readonly signal: AbortSignal;
  progress: (done: number, total: number) => void;
  warn: (message: string) => void;
  readonly record: CallRecord;
  /** The same for two calls of one tool with the same arguments. */
  fingerprint?: string;
  /** Has the client put a question to the person, if it can. */
  askByForm?: (message: string) => Promise<FormOutcome>;
}

/** For work that must run to its end, whatever becomes of the call that began it. */
export function uncancellable(call?: Call): Call {
  return { progress() {}, warn() {}, record: newRecord(""), ...call, signal: new AbortController().signal };
}

/** The signals that ask this process to stop, and so cancel its calls. */
export const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];

/** Waits for something that others share, without cancelling it for them. */
export async function untilCancelled<T>(shared: Promise<T>, { signal }: Call): Promise<T> {
  const cancellation = Promise.withResolvers<never>();
  using _listener = addAbortListener(signal, () => cancellation.reject(signal.reason));
  if (signal.aborted) cancellation.reject(signal.reason);
  return await Promise.race([cancellation.promise, shared]);
}

/** Runs `work` in its turn. A call that is cancelled while it waits gives up at once, and `work` never starts. */
export function inQueue<T>(queue: LimitFunction, { signal }: Call, work: () => Promise<T>): Promise<T> {
  const { promise, resolve, reject } = Promise.withResolvers<T>();
  const listener = addAbortListener(signal, () => reject(signal.reason));
  void queue(async () => {
    // From here on it is for `work` to heed the signal.
    listener[Symbol.dispose]();
    if (signal.aborted) reject(signal.reason);
    else await work().then(resolve, reject);
  });
  return promise;
}

const BUSY_MS = 5;

/** Gives the items one by one, and lets other calls run every few milliseconds. Use it for any long loop. */
export async function* paced<Item>(items: Iterable<Item>): AsyncGenerator<Item> {
  let since = performance.now();
  for (const item of items) {
    yield item;
    if (performance.now() - since < BUSY_MS) continue;
    await setImmediate();
    since = performance.now();
  }
}

export const PARALLEL_JOBS = Math.min(8, 2 * availableParallelism());

/**
 * Works on a few items at a time, so that memory does not grow with their number, and consumes the results in
 * order. The first failure stops the rest, and nothing is still running when this settles.
 */
export async function forEachInOrder<Item, Result>(
  items: readonly Item[],
  call: Call,
  work: (item: Item, call: Call) => Promise<Result>,
  consume: (result: Result) => void | Promise<void> = () => {},
): Promise<void> {
  const stop = new AbortController();
  const inner = { ...call, signal: AbortSignal.any([call.signal, stop.signal]) };
  const waiting = items.values();
  const running: Promise<Result>[] = [];
  try {
    for await (const index of paced(items.keys())) {
      call.signal.throwIfAborted();
      while (running.length < PARALLEL_JOBS) {
        const next = waiting.next();
        if (next.done) break;
        const job = work(next.value, inner);
        // A failure is met when the job's turn comes. Until then Node must not take it for unhandled.
        job.catch(() => {});
        running.push(job);
      }
      const oldest = running.shift();
      if (oldest) await consume(await oldest);
      call.progress(index + 1, items.length);
    }
  } finally {
    stop.abort();
    await Promise.allSettled(running);
  }
}
