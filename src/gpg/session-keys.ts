import { type Call, uncancellable, untilCancelled } from "../system/call.ts";
import { cached } from "../system/memo.ts";
import { type Agent, type KeyState, opensWithoutAsking } from "./agent.ts";

/** The key of one ciphertext, and the fingerprint of the subkey that unwrapped it. */
export interface SessionKey {
  key: string;
  subkey: string;
}

/** gpg-agent's own default. */
const IDLE_MS = 10 * 60 * 1000;
/** How long one answer of the agent serves a call over many entries. */
const PROBE_MS = 1000;

/** Session keys by their ciphertext's SHA-256, so a changed file simply misses. No plaintext is kept. */
export class SessionKeys {
  private readonly keys = new Map<string, SessionKey>();
  private readonly admissions = new Map<string, Promise<unknown>>();
  private readonly probes = new WeakMap<Call, Map<string, { at: number; state: Promise<KeyState> }>>();
  private readonly idle = setTimeout(() => this.keys.clear(), IDLE_MS).unref();

  constructor(private readonly agent: Agent) {}

  /** Keeps keys, given by hash, if the agent would unwrap them again without asking. Gives the subkey's state. */
  async admit(subkey: string, keys: Iterable<[string, string]>): Promise<KeyState> {
    const state = await this.agent.keyState(subkey, uncancellable()).catch((): KeyState => "guarded");
    if (!opensWithoutAsking(state)) return state;
    // A piece of a string keeps the whole alive, here all that gpg said; a clone does not.
    for (const [hash, key] of keys) cached(this.keys, hash, () => structuredClone({ key, subkey }));
    this.idle.refresh();
    return state;
  }

  /** As `admit` for one key. Nobody has to wait for it, because `recall` does. */
  remember(hash: string, { key, subkey }: SessionKey): Promise<KeyState> {
    const admission = this.admit(subkey, [[hash, key]]).finally(() => this.admissions.delete(hash));
    this.admissions.set(hash, admission);
    return admission;
  }

  /** A remembered key, for as long as the agent would unwrap it without asking. */
  async recall(hash: string, call: Call): Promise<string | undefined> {
    if (this.admissions.has(hash)) await untilCancelled(this.admissions.get(hash)!, call);
    const known = this.keys.get(hash);
    if (!known) return undefined;
    if (opensWithoutAsking(await this.recentState(known.subkey, call))) {
      this.idle.refresh();
      return known.key;
    }
    for (const [other, { subkey }] of this.keys) if (subkey === known.subkey) this.keys.delete(other);
    return undefined;
  }

  forget(hash: string): void {
    this.keys.delete(hash);
  }

  /** For the key files only: this does not ask the agent, so the key must not be used to decrypt. */
  peek(hash: string): SessionKey | undefined {
    return this.keys.get(hash);
  }

  private recentState(subkey: string, call: Call): Promise<KeyState> {
    const known = cached(this.probes, call, () => new Map());
    const at = performance.now();
    if (at - (known.get(subkey)?.at ?? at) >= PROBE_MS) known.delete(subkey);
    return cached(known, subkey, () => ({ at, state: this.agent.keyState(subkey, call) })).state;
  }
}
