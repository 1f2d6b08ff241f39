import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { MIB } from "../system/text.ts";

/** Far more than can work at once, since many may be waiting for the agent or for a person. */
const MAX_RUNNING = 128;
const MAX_UNSENT_BYTES = 4 * MIB;

/** Returns once the client has read most of what it was sent, or the server is stopping. */
export async function untilClientReads(): Promise<void> {
  while (process.stdout.writableLength > MAX_UNSENT_BYTES && !process.stdin.destroyed) await sleep(20);
}

/** Starts calls in their order, one in each turn of the event loop, so that a burst holds up no ping. */
export class Admission {
  private readonly running = pLimit(MAX_RUNNING);
  private readonly starting = pLimit(1);

  run<T>(work: () => Promise<T>): Promise<T> {
    return this.running(async () => {
      if (this.running.activeCount > 1 || process.stdout.writableLength > 0)
        await this.starting(() => untilClientReads().then(() => setImmediate()));
      return work();
    });
  }

  async untilIdle(): Promise<void> {
    while (this.running.activeCount > 0) await sleep(20, undefined, { ref: false });
  }
}
