import { type Call, uncancellable, untilCancelled } from "../../system/call.ts";
import type { Agent, KeyState } from "./agent.ts";

/** How long one answer of the agent serves a call over many entries, or any call while we keep the agent busy. */
const ANSWER_MS = 1000;
/** An answer that is older than this is renewed before the agent is given work. */
const RENEWAL_MS = 200;

interface Answer {
  /** When the question was put. */
  at: number;
  state: Promise<KeyState>;
}

/** Asks the agent about keys, for each call anew, but not for each of its entries. */
export class KeyStates {
  private readonly latest = new Map<string, Answer>();
  /** When each call first wanted to know. An answer to a later question will do for it. */
  private readonly since = new WeakMap<object, number>();
  private working = 0;

  constructor(private readonly agent: Agent) {}

  of(subkey: string, call: Call): Promise<KeyState> {
    const now = performance.now();
    if (!this.since.has(call.record)) this.since.set(call.record, now);
    // The agent answers nothing while it stretches a passphrase.
    const oldest = Math.max(now - ANSWER_MS, this.working > 0 ? 0 : this.since.get(call.record)!);
    const known = this.latest.get(subkey);
    return known && known.at >= oldest ? known.state : untilCancelled(this.ask(subkey), call);
  }

  /** Runs the unwrapping of a message, which keeps the agent busy. Asking keeps a key unlocked, so no other is asked about. */
  async during<T>(message: Buffer, work: () => Promise<T>): Promise<T> {
    const isStale = (subkey: string): boolean =>
      performance.now() - (this.latest.get(subkey)?.at ?? Infinity) > RENEWAL_MS;
    const stale = this.working === 0 ? this.agent.knownSubkeysFor(message).filter(isStale) : [];
    await Promise.allSettled(stale.map((subkey) => this.ask(subkey)));
    this.working++;
    try {
      return await work();
    } finally {
      this.working--;
    }
  }

  /** An answer that the key is not open serves once, since a prompt may be opening it. */
  private ask(subkey: string): Promise<KeyState> {
    const answer = { at: performance.now(), state: this.agent.keyState(subkey, uncancellable()) };
    const drop = (): unknown => this.latest.get(subkey) === answer && this.latest.delete(subkey);
    this.latest.set(subkey, answer);
    answer.state.then((state) => state === "locked" && drop(), drop);
    return answer.state;
  }
}
