import type { Call } from "../../system/call.ts";
import { PassError } from "../../system/errors.ts";
import type { Diagnosis, Keys, StoreFacts } from "../keys.ts";
import type { Agent } from "./agent.ts";
import type { GpgCipher } from "./cipher.ts";
import { GpgDiagnosis } from "./diagnosis.ts";
import type { Gpg } from "./gpg.ts";
import type { KeyFiles } from "./key-files.ts";
import type { Keyring } from "./keyring.ts";

export interface GpgParts {
  gpg: Gpg;
  keyring: Keyring;
  agent: Agent;
  cipher: GpgCipher;
  keyFiles: KeyFiles;
}

/** The user's keys, which gpg-agent holds. */
export class GpgKeys implements Keys {
  readonly decryptCommand = "gpg -d";
  readonly #parts: GpgParts;

  constructor(parts: GpgParts) {
    this.#parts = parts;
  }

  requireReachable(call: Call): Promise<void> {
    return this.#parts.agent.require(call);
  }

  async mayOpen(message: Buffer, call: Call): Promise<boolean> {
    const ownKeys = await this.#parts.keyring.ownKeysFor(message, call);
    return ownKeys.length > 0;
  }

  checkTakesPassphrase(message: Buffer, call: Call): Promise<void> {
    return this.#parts.agent.checkTakesPassphrase(message, call);
  }

  passphraseNotKept(): PassError {
    const fix = "Raise default-cache-ttl in gpg-agent.conf, or use a graphical pinentry.";
    return new PassError("agent_unavailable", "The passphrase was right, but gpg-agent did not keep it.", fix);
  }

  lock(call: Call): Promise<void> {
    return this.#parts.agent.forgetPassphrases(call);
  }

  loadSessionKeys(cacheName: string, call: Call): Promise<void> {
    return this.#parts.keyFiles.load(cacheName, call);
  }

  saveSessionKeys(cacheName: string, digests: string[], call: Call): Promise<void> {
    return this.#parts.keyFiles.save(cacheName, digests, call);
  }

  diagnose(store: StoreFacts, call: Call): Diagnosis {
    return new GpgDiagnosis(this.#parts, store, call);
  }
}
