import { createCipheriv, createDecipheriv, createHmac, randomBytes } from "node:crypto";
import { type Call, uncancellable, untilCancelled } from "../../system/call.ts";
import { KIB, MIB } from "../../system/text.ts";
import { opensWithoutAsking } from "./agent.ts";
import type { KeyStates } from "./key-states.ts";

/** What is kept of one message. Neither part opens without that message's own bytes. */
interface Kept {
  /** The fingerprint of the user's subkey that can unwrap it. */
  subkey: string;
  /** gpg does not tell that of a message which it has just made. */
  sessionKey: string | undefined;
  /** The plaintext under AES-GCM, after its nonce and its tag. A string takes less memory than a small buffer. */
  copy?: string | undefined;
}

export interface Opened {
  message: Buffer;
  plaintext: Buffer;
  sessionKey?: string | undefined;
}

/** gpg-agent's own default. */
const IDLE_MS = 10 * 60 * 1000;
const LIMITS = { messages: 100_000, copies: 16 * MIB, oneCopy: 256 * KIB };
const [NONCE, TAG] = [12, 16];

/** Opens messages again without the private key. They are known by their SHA-256, so a changed file simply misses. */
export class Cache {
  private readonly kept = new Map<string, Kept>();
  /** The hashes of those with a copy, the oldest first. */
  private readonly copied = new Set<string>();
  private copiedBytes = 0;
  /** One string for each fingerprint, which all its messages share. */
  private readonly subkeys = new Map<string, string>();
  private readonly secret = randomBytes(32);
  private readonly admissions = new Map<string, Promise<unknown>>();
  private readonly idle = setTimeout(() => this.forgetAll(), IDLE_MS).unref();

  constructor(private readonly states: KeyStates) {}

  /** Keeps session keys, given by hash, if the agent would unwrap them again without asking. */
  async admit(subkey: string, keys: [hash: string, sessionKey: string | undefined][], call: Call): Promise<boolean> {
    if (!opensWithoutAsking(await this.states.of(subkey, call).catch(() => "guarded" as const))) return false;
    for (const [hash, key] of keys) {
      const known = this.kept.get(hash);
      if (known?.subkey === subkey && known.sessionKey === (key ?? known.sessionKey)) continue;
      // A piece of a string keeps the whole alive, here all that gpg said; a clone does not.
      const sessionKey = structuredClone(key) ?? known?.sessionKey;
      this.kept.set(hash, {
        subkey: this.subkeys.getOrInsertComputed(subkey, () => structuredClone(subkey)),
        sessionKey,
        copy: known?.copy,
      });
      if (this.kept.size > LIMITS.messages) this.forget(this.kept.keys().next().value!);
    }
    this.idle.refresh();
    return true;
  }

  /** Keeps what gpg has just decrypted or encrypted. Nobody has to wait for it, because `recall` does. */
  remember(
    hash: string,
    { message, plaintext, sessionKey }: Opened,
    findSubkeys: (call: Call) => Promise<string[]>,
    call: Call,
  ): void {
    const admit = async (own: Call): Promise<void> => {
      for (const subkey of await findSubkeys(own)) {
        if (await this.admit(subkey, [[hash, sessionKey]], own)) return this.keepCopy(hash, message, plaintext);
      }
    };
    const admission = admit(uncancellable(call)).catch(() => {});
    this.admissions.set(
      hash,
      admission.finally(() => this.admissions.delete(hash)),
    );
  }

  /** The plaintext or else the session key, for as long as the agent would unwrap the message without asking. */
  async recall(hash: string, message: Buffer, call: Call): Promise<Buffer | string | undefined> {
    if (this.admissions.has(hash)) await untilCancelled(this.admissions.get(hash)!, call);
    const { subkey, sessionKey, copy } = this.kept.get(hash) ?? {};
    if (!subkey) return undefined;
    if (!opensWithoutAsking(await this.states.of(subkey, call))) {
      this.forgetAll(subkey);
      return undefined;
    }
    this.idle.refresh();
    if (copy === undefined) return sessionKey;
    const bytes = Buffer.from(copy, "latin1");
    const cipher = createDecipheriv("aes-256-gcm", this.keyFor(message), bytes.subarray(0, NONCE));
    const plaintext = cipher.setAuthTag(bytes.subarray(NONCE, NONCE + TAG)).update(bytes.subarray(NONCE + TAG));
    cipher.final();
    return plaintext;
  }

  /** Where there is no room, the oldest copies go, and their session keys stay. */
  keepCopy(hash: string, message: Buffer, plaintext: Buffer): void {
    const kept = this.kept.get(hash);
    if (!kept || kept.copy !== undefined || plaintext.length > LIMITS.oneCopy) return;
    const nonce = randomBytes(NONCE);
    const cipher = createCipheriv("aes-256-gcm", this.keyFor(message), nonce);
    const encrypted = [cipher.update(plaintext), cipher.final()];
    kept.copy = Buffer.concat([nonce, cipher.getAuthTag(), ...encrypted]).toString("latin1");
    this.copied.add(hash);
    this.copiedBytes += kept.copy.length;
    while (this.copiedBytes > LIMITS.copies) this.dropCopy(this.copied.values().next().value!);
  }

  forget(hash: string): void {
    this.dropCopy(hash);
    this.kept.delete(hash);
  }

  /** For the key files only: this does not ask the agent, so the key must not be used to decrypt. */
  peek(hash: string): Omit<Kept, "copy"> | undefined {
    return this.kept.get(hash);
  }

  private forgetAll(only?: string): void {
    for (const [hash, { subkey }] of this.kept) if (subkey === (only ?? subkey)) this.forget(hash);
  }

  private dropCopy(hash: string): void {
    const kept = this.kept.get(hash);
    if (!this.copied.delete(hash)) return;
    this.copiedBytes -= kept!.copy!.length;
    kept!.copy = undefined;
  }

  /** From the message's bytes and not from its hash, which is in memory. */
  private keyFor(message: Buffer): Buffer {
    return createHmac("sha256", this.secret).update(message).digest();
  }
}
