import pLimit from "p-limit";
import { type Call, inQueue, PARALLEL_JOBS, untilCancelled } from "../system/call.ts";
import { hasCode, PassError } from "../system/errors.ts";
import { sha256 } from "../system/text.ts";
import type { Agent } from "./agent.ts";
import type { Gpg } from "./gpg.ts";
import type { Keyring } from "./keyring.ts";
import { checkSize, type Opening, type Unwrapped, withPrivateKey, withSessionKey } from "./open.ts";
import type { SessionKeys } from "./session-keys.ts";

/** `bulk` marks one of many, which take turns at the agent, so that a single read waits for one at most. */
export type Decryption = Opening & { bulk?: boolean };

/** Chooses between the cache and the private key. */
export class Decrypter {
  private readonly unwrapping = new Map<string, Promise<Buffer>>();

  /** The agent stretches a passphrase for one decryption at a time, so more at once would only queue before others. */
  private readonly bulkLane = pLimit(1);
  /** The run of the agent that was last seen. Once seen, gpg restarts an agent that has gone. */
  private agentSeen: string | undefined;

  constructor(
    private readonly gpg: Gpg,
    private readonly agent: Agent,
    private readonly keyring: Keyring,
    private readonly sessionKeys: SessionKeys,
  ) {}

  /** Gives nothing of a message that is not whole. */
  async decrypt(how: Decryption, call: Call): Promise<Buffer> {
    const hash = sha256(how.message);
    const cached = await this.fromCache(hash, how, call);
    if (cached || !how.bulk) return cached ?? this.unwrapOnce(hash, how, call);
    const again = async (): Promise<Buffer> =>
      (await this.fromCache(hash, how, call)) ?? this.unwrapOnce(hash, how, call);
    return inQueue(this.bulkLane, call, again);
  }

  private async fromCache(hash: string, how: Decryption, call: Call): Promise<Buffer | undefined> {
    const key = await this.sessionKeys.recall(hash, call);
    const plaintext = key === undefined ? undefined : await withSessionKey(this.gpg, key, how, call);
    if (key && !plaintext) this.sessionKeys.forget(hash);
    return plaintext;
  }

  /** Simultaneous reads of one message share its unwrapping, or its refusal. After a cancelled one, the next tries. */
  private async unwrapOnce(hash: string, how: Decryption, call: Call): Promise<Buffer> {
    if (how.passphrase !== undefined) return this.unwrap(hash, how, call);
    for (let other = this.unwrapping.get(hash); other; other = this.unwrapping.get(hash)) {
      try {
        const shared = await untilCancelled(other, call);
        checkSize(shared.length, how.maxBytes);
        return shared;
      } catch (error) {
        call.signal.throwIfAborted();
        if (hasCode(error, "agent_unavailable")) throw error;
      }
    }
    const own = this.unwrap(hash, how, call).finally(() => this.unwrapping.delete(hash));
    this.unwrapping.set(hash, own);
    return own;
  }

  /** A failure is believed only if the same agent ran all through. One that dies makes a good file look damaged. */
  private async withSteadyAgent(how: Decryption, call: Call): Promise<Unwrapped> {
    if (this.agentSeen === undefined) {
      if (this.gpg.settings.requireAgent) await this.agent.require(call);
      this.agentSeen = (await this.agent.identity(call)) ?? "";
    }
    for (let attempt = 1; attempt <= 3; attempt++) {
      const before: unknown = this.agentSeen;
      try {
        return await withPrivateKey(this.gpg, this.agent, how, call);
      } catch (error) {
        if (!hasCode(error, "gpg_error", "no_secret_key")) throw error;
        await this.agent.require(call);
        this.agentSeen = (await this.agent.identity(call)) ?? "";
        if (before && this.agentSeen === before) throw error;
        this.keyring.forget(call);
      }
    }
    throw new PassError("agent_unavailable", "gpg-agent keeps stopping.", "Try again, or see its log.");
  }

  private async unwrap(hash: string, how: Decryption, call: Call): Promise<Buffer> {
    const { keyCache } = this.gpg.settings;
    const { plaintext, subkey, sessionKey: key } = await this.withSteadyAgent(how, call);
    const admission =
      subkey && key && keyCache !== "off" ? this.sessionKeys.remember(hash, { key, subkey }) : undefined;
    if (how.bulk && subkey) {
      const state = await (admission ?? this.agent.keyState(subkey, call));
      this.bulkLane.concurrency = state === "unprotected" ? PARALLEL_JOBS : 1;
    }
    return plaintext;
  }
}
