import pLimit, { type LimitFunction } from "p-limit";
import { type Call, inQueue, untilCancelled } from "../../system/call.ts";
import { hasCode, PassError } from "../../system/errors.ts";
import { sha256 } from "../../system/text.ts";
import type { Agent, KeyState } from "./agent.ts";
import type { Cache } from "./cache.ts";
import type { Gpg } from "./gpg.ts";
import type { KeyStates } from "./key-states.ts";
import type { Keyring } from "./keyring.ts";
import { checkSize, type Opening, type Unwrapped, withPrivateKey, withSessionKey } from "./open.ts";

function passphraseSource({ passphrase }: Opening): "prompt" | "none" | "given" {
  if (passphrase === undefined) return "prompt";
  return passphrase === null ? "none" : "given";
}

/** Chooses between the cache and the private key. */
export class Decrypter {
  private readonly unwrapping = new Map<string, Promise<Buffer>>();
  /**
   * The agent works on one passphrase at a time, so the rest wait here, where that counts against no time limit. Keys
   * that wait for a person have queues of their own.
   */
  private readonly queues = new Map<KeyState, LimitFunction>();
  /** The agent's identity when last seen: undefined before the first look, and empty if none answered. */
  private agentSeen: string | undefined;
  /** The latest failure to unlock a locked key. */
  private refusal: unknown;

  constructor(
    private readonly gpg: Gpg,
    private readonly agent: Agent,
    private readonly keyring: Keyring,
    private readonly states: KeyStates,
    private readonly cache: Cache,
  ) {}

  /** Gives nothing of a message that is not whole. */
  async decrypt(how: Opening, call: Call): Promise<Buffer> {
    const hash = sha256(how.message);
    const plaintext = (await this.fromCache(hash, how, call)) ?? (await this.unwrapOnce(hash, how, call));
    checkSize(plaintext.length, how.maxBytes);
    return plaintext;
  }

  /** So that the next read of what was just written needs no private key. */
  noteEncrypted(message: Buffer, plaintext: Buffer, call: Call): void {
    if (this.gpg.settings.keyCache === "off") return;
    this.cache.remember(sha256(message), { message, plaintext }, (own) => this.agent.subkeysFor(message, own), call);
  }

  private async fromCache(hash: string, how: Opening, call: Call): Promise<Buffer | undefined> {
    const recalled = await this.cache.recall(hash, how.message, call);
    if (recalled?.plaintext) return recalled.plaintext;
    if (recalled?.sessionKey === undefined) return undefined;
    const plaintext = await withSessionKey(this.gpg, recalled.sessionKey, how, call);
    if (plaintext) this.cache.keepCopy(hash, how.message, plaintext);
    else this.cache.forget(hash);
    return plaintext;
  }

  /** Simultaneous reads of one message share its unwrapping, or its refusal. After a cancelled one, the next tries. */
  private async unwrapOnce(hash: string, how: Opening, call: Call): Promise<Buffer> {
    // A read that may not prompt must not wait for one that does, and a passphrase that is given must be tried.
    const key = `${hash} ${passphraseSource(how)}`;
    while (!how.passphrase) {
      const other = this.unwrapping.get(key);
      if (!other) break;
      try {
        return await untilCancelled(other, call);
      } catch (error) {
        call.signal.throwIfAborted();
        if (hasCode(error, "agent_unavailable")) throw error;
      }
    }
    const own = this.inTurn(how, call, () => this.unwrap(hash, how, call)).finally(() => this.unwrapping.delete(key));
    this.unwrapping.set(key, own);
    return own;
  }

  /** Runs `work` at once, or in the queue for the state of the message's key. */
  private async inTurn(how: Opening, call: Call, work: () => Promise<Buffer>): Promise<Buffer> {
    // With nothing to wait for, the state is not asked. The key may be locked, so a refusal is shared.
    if (this.unwrapping.size === 0 && !how.neverWaits) return this.sharingRefusal(work)();
    const [subkey] = await this.agent.subkeysFor(how.message, call);
    const state = subkey ? await this.states.of(subkey, call) : "guarded";
    if (state === "locked" && how.neverWaits) throw new PassError("agent_unavailable", "The key is locked.");
    if (state === "unprotected") return work();
    // The other queues wait for a person, which a read that never prompts has no need to.
    if (state !== "unlocked" && passphraseSource(how) !== "prompt") return work();
    const queue = this.queues.getOrInsertComputed(state, () => pLimit(1));
    return inQueue(queue, call, state === "locked" ? this.sharingRefusal(work) : work);
  }

  /**
   * Wraps `work` so that it fails at once if a prompt is refused between now and its turn. Otherwise each waiting read
   * would show the same prompt again.
   */
  private sharingRefusal(work: () => Promise<Buffer>): () => Promise<Buffer> {
    const earlierRefusal = this.refusal;
    return async () => {
      if (this.refusal !== earlierRefusal) throw this.refusal;
      try {
        return await work();
      } catch (error) {
        if (hasCode(error, "agent_unavailable")) this.refusal = error;
        throw error;
      }
    };
  }

  /** Tries again if gpg-agent restarted meanwhile: one that dies makes a good file look damaged or locked. */
  private async withSteadyAgent(how: Opening, call: Call): Promise<Unwrapped> {
    if (this.agentSeen === undefined) {
      if (this.gpg.settings.requireAgent) await this.agent.require(call);
      this.agentSeen = (await this.agent.identity(call)) ?? "";
    }
    for (let attempt = 1; attempt <= 3; attempt++) {
      const before: unknown = this.agentSeen;
      try {
        return await withPrivateKey(this.gpg, this.agent, how, call);
      } catch (error) {
        if (!hasCode(error, "gpg_error", "no_secret_key", "agent_unavailable")) throw error;
        await this.agent.require(call);
        this.agentSeen = (await this.agent.identity(call)) ?? "";
        if (before && this.agentSeen === before) throw error;
        this.keyring.forget(call);
      }
    }
    throw new PassError("agent_unavailable", "gpg-agent keeps stopping.", "Try again, or see its log.");
  }

  private async unwrap(hash: string, how: Opening, call: Call): Promise<Buffer> {
    const { message } = how;
    const { plaintext, subkey, sessionKey } = await this.states.during(message, () => this.withSteadyAgent(how, call));
    if (this.gpg.settings.keyCache !== "off" && subkey) {
      this.cache.remember(hash, { message, plaintext, sessionKey }, async () => [subkey], call);
    }
    return plaintext;
  }
}
