import { type Call, type CallRecord, uncancellable, untilCancelled } from "../../system/call.ts";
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
  /** When each call first wanted a state. */
  private readonly firstAsked = new WeakMap<CallRecord, number>();
  /** How many of our decryptions the agent is working on. */
  private decrypting = 0;

  constructor(private readonly agent: Agent) {}

  /** The state of a key, from an answer that is at most a second old. */
  of(subkey: string, call: Call): Promise<KeyState> {
    const now = performance.now();
    const firstAsked = this.firstAsked.getOrInsert(call.record, now);
    const answer = this.latest.get(subkey);
    if (answer && now - answer.at <= ANSWER_MS) {
      const isFromThisCall = answer.at >= firstAsked;
      // The agent answers nothing while it stretches a passphrase, so then an earlier call's answer has to do.
      if (isFromThisCall || this.decrypting > 0) return answer.state;
    }
    return untilCancelled(this.ask(subkey), call);
  }

  /** Runs the decryption of a message, which keeps the agent busy. */
  async during<T>(message: Buffer, work: () => Promise<T>): Promise<T> {
    // Asking keeps a key unlocked, so only the keys of this message are asked about.
    const subkeys = this.decrypting === 0 ? this.agent.knownSubkeysFor(message) : [];
    const stale = subkeys.filter((subkey) => this.needsRenewal(subkey));
    await Promise.allSettled(stale.map((subkey) => this.ask(subkey)));
    this.decrypting++;
    try {
      return await work();
    } finally {
      this.decrypting--;
    }
  }

  private needsRenewal(subkey: string): boolean {
    const answer = this.latest.get(subkey);
    return answer !== undefined && performance.now() - answer.at > RENEWAL_MS;
  }

  /** A failure is not kept, and neither is "locked", since a prompt may be unlocking the key. */
  private ask(subkey: string): Promise<KeyState> {
    const answer = { at: performance.now(), state: this.agent.keyState(subkey, uncancellable()) };
    this.latest.set(subkey, answer);
    const drop = (): void => {
      if (this.latest.get(subkey) === answer) this.latest.delete(subkey);
    };
    answer.state.then((state) => {
      if (state === "locked") drop();
    }, drop);
    return answer.state;
  }
}
