// Opens messages again without the private key, but never when gpg-agent would ask before it used that key.
//
// - `admit` is the only way in, and `recall` the only way to a plaintext. Both ask for the state of the key first.
// - A message is known by its SHA-256, so a changed file misses.
// - Nothing here opens without the message's own bytes: neither a session key nor a copy (see copies.ts).
// - All is forgotten after ten idle minutes.
import { type Call, uncancellable, untilCancelled } from "../../system/call.ts";
import { opensWithoutAsking } from "./agent.ts";
import { Copies } from "./copies.ts";
import type { KeyStates } from "./key-states.ts";

interface MessageKeys {
  /** The fingerprint of the user's subkey that can decrypt the message. */
  subkey: string;
  /** Undefined for a message that gpg has just made, since it tells the session key only when it decrypts. */
  sessionKey: string | undefined;
}

export interface Opened {
  message: Buffer;
  plaintext: Buffer;
  sessionKey?: string | undefined;
}

/** Either may be missing: a copy can be dropped for room, and a session key may never have been told. */
export interface Recalled {
  plaintext: Buffer | undefined;
  sessionKey: string | undefined;
}

/** gpg-agent's own default. */
const IDLE_MS = 10 * 60 * 1000;
const MAX_MESSAGES = 100_000;

export class Cache {
  /** By the message's hash, the oldest first. Only a message that is here has a copy. */
  private readonly keys = new Map<string, MessageKeys>();
  private readonly copies = new Copies();
  /** What `remember` has begun and not finished, by the message's hash. */
  private readonly pending = new Map<string, Promise<void>>();
  private readonly idleTimer = setTimeout(() => this.forgetAll(), IDLE_MS).unref();

  constructor(private readonly states: KeyStates) {}

  /** Keeps session keys, given by the message's hash, if `subkey` works without asking. Returns whether it does. */
  async admit(subkey: string, sessionKeys: Map<string, string | undefined>, call: Call): Promise<boolean> {
    const isOpen = await this.states.of(subkey, call).then(opensWithoutAsking, () => false);
    if (!isOpen) return false;
    for (const [hash, given] of sessionKeys) {
      const sessionKey = given ?? this.keys.get(hash)?.sessionKey;
      // These strings are slices of gpg's output, and would keep all of it in memory. Clones do not.
      this.keys.set(hash, { subkey: structuredClone(subkey), sessionKey: structuredClone(sessionKey) });
    }
    for (const oldest of this.keys.keys()) {
      if (this.keys.size <= MAX_MESSAGES) break;
      this.forget(oldest);
    }
    this.idleTimer.refresh();
    return true;
  }

  /** Keeps what gpg has just decrypted or encrypted, in the background. `recall` waits for it. */
  remember(hash: string, opened: Opened, findSubkeys: (call: Call) => Promise<string[]>, call: Call): void {
    const admitOpened = async (): Promise<void> => {
      const background = uncancellable(call);
      for (const subkey of await findSubkeys(background)) {
        const isAdmitted = await this.admit(subkey, new Map([[hash, opened.sessionKey]]), background);
        if (isAdmitted) return this.keepCopy(hash, opened.message, opened.plaintext);
      }
    };
    // A failure only means that the next read misses.
    const finished = admitOpened()
      .catch(() => {})
      .finally(() => this.pending.delete(hash));
    this.pending.set(hash, finished);
  }

  /** What is kept of a message. If its subkey would now ask, forgets all messages of that subkey and gives nothing. */
  async recall(hash: string, message: Buffer, call: Call): Promise<Recalled | undefined> {
    const pending = this.pending.get(hash);
    if (pending) await untilCancelled(pending, call);
    const keys = this.keys.get(hash);
    if (!keys) return undefined;
    const state = await this.states.of(keys.subkey, call);
    if (!opensWithoutAsking(state)) {
      this.forgetSubkey(keys.subkey);
      return undefined;
    }
    this.idleTimer.refresh();
    return { plaintext: this.copies.open(hash, message), sessionKey: keys.sessionKey };
  }

  /** Does nothing unless the message has been admitted. */
  keepCopy(hash: string, message: Buffer, plaintext: Buffer): void {
    if (this.keys.has(hash)) this.copies.add(hash, message, plaintext);
  }

  forget(hash: string): void {
    this.copies.delete(hash);
    this.keys.delete(hash);
  }

  /** For the key files only: this does not ask the agent, so the key must not be used to decrypt. */
  peek(hash: string): MessageKeys | undefined {
    return this.keys.get(hash);
  }

  private forgetSubkey(subkey: string): void {
    for (const [hash, keys] of this.keys) {
      if (keys.subkey === subkey) this.forget(hash);
    }
  }

  private forgetAll(): void {
    for (const hash of this.keys.keys()) this.forget(hash);
  }
}
