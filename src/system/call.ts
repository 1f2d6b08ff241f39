import { randomUUID } from "node:crypto";
import { availableParallelism } from "node:os";
import { setImmediate } from "node:timers/promises";
import type { LimitFunction } from "p-limit";

/** What the audit log says of a call. Names and counts only: never a value, a body, a query or a pattern. */
export interface CallRecord {
  /** The same on every line of one call. */
  id: string;
  client: string;
  action: string;
  name: string | null;
  /** Every entry whose value was shown or used. */
  names?: string[];
  /** How the person approved. */
  approved?: string | undefined;
  [detail: string]: unknown;
}

export function newRecord(client: string, action = ""): CallRecord {
  return { id: randomUUID().slice(-12), client, action, name: null };
}

/** What every layer knows of the request that it serves. */
export interface Call {
  /** Aborts with a `PassError` as its reason. */
  readonly signal: AbortSignal;
  progress: (done: number, total: number) => void;
  warn: (message: string) => void;
  readonly record: CallRecord;
  /** Has the client put a question to the person, if it can. True only if they approve. */
  askByForm?: (message: string) => Promise<boolean>;
}

/** For work that must run to its end, whatever becomes of the call that began it. */
export function uncancellable(call?: Call): Call {
  return { progress() {}, warn() {}, record: newRecord(""), ...call, signal: new AbortController().signal };
}

/** The signals that ask this process to stop, and so cancel its calls. */
export const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];

/** Waits for something that others share, without cancelling it for them. */
export function untilCancelled<T>(shared: Promise<T>, { signal }: Call): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    void shared.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** Runs `work` in its turn. A call that is cancelled while it waits gives up at once, and `work` never starts. */
export function inQueue<T>(queue: LimitFunction, { signal }: Call, work: () => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => reject(signal.reason);
    if (signal.aborted) return giveUp();
    signal.addEventListener("abort", giveUp);
    void queue(async () => {
      signal.removeEventListener("abort", giveUp);
      if (!signal.aborted) await work().then(resolve, reject);
    });
  });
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
  const running: Promise<Result>[] = [];
  try {
    for await (const done of paced(items.keys())) {
      call.signal.throwIfAborted();
      for (const item of items.slice(done + running.length, done + PARALLEL_JOBS)) {
        const job = work(item, inner);
        job.catch(() => {});
        running.push(job);
      }
      await consume(await running.shift()!);
      call.progress(done + 1, items.length);
    }
  } finally {
    stop.abort();
    await Promise.allSettled(running);
  }
}
