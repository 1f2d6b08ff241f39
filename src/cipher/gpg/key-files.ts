import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Call } from "../../system/call.ts";
import { namesIn, writePrivate } from "../../system/files.ts";
import { MIB, sha256 } from "../../system/text.ts";
import type { Agent } from "./agent.ts";
import type { Cache } from "./cache.ts";
import type { GpgCipher } from "./cipher.ts";
import { recipientKeyIds } from "./packets.ts";

/** A message's SHA-256, and its session key as gpg prints it: `ALGORITHM:KEY`. */
const LINE = /^([\da-f]{64}) (\d+(?:\.\d+)?:[\dA-F]+)$/gm;

function parseSessionKeys(text: string): Map<string, string> {
  const sessionKeys = new Map<string, string>();
  for (const [, hash, sessionKey] of text.matchAll(LINE)) {
    if (hash && sessionKey) sessionKeys.set(hash, sessionKey);
  }
  return sessionKeys;
}

/** Session keys saved between processes, in one file for each owner and subkey. */
export class KeyFiles {
  /** The hash of each file's text as last read or written, so that an unchanged one is not written again. */
  private readonly contents = new Map<string, string>();

  constructor(
    private readonly folder: string,
    private readonly cipher: GpgCipher,
    private readonly agent: Agent,
    private readonly cache: Cache,
  ) {}

  /** Takes in the session keys saved for `owner`. A damaged or stale file is only a miss. */
  async load(owner: string, call: Call): Promise<void> {
    const fileName = new RegExp(String.raw`^${RegExp.escape(owner)}-([\dA-F]+)\.keys$`);
    for (const name of namesIn(this.folder)) {
      const subkey = fileName.exec(name)?.[1];
      if (!subkey) continue;
      this.contents.delete(name);
      try {
        const message = readFileSync(join(this.folder, name));
        if (!(await this.opensOnlyWith(subkey, message, call))) continue;
        const state = await this.agent.keyState(subkey, call);
        if (state === "guarded" || state === "on a card") continue;
        const text = (await this.cipher.decrypt({ message, maxBytes: 32 * MIB }, call)).toString();
        await this.cache.admit(subkey, parseSessionKeys(text), call);
        this.contents.set(name, sha256(text));
      } catch {
        call.signal.throwIfAborted();
      }
    }
  }

  /** Saves the known keys of exactly these ciphertexts, each encrypted only to the subkey that unwrapped it. */
  async save(owner: string, hashes: string[], call: Call): Promise<void> {
    const linesBySubkey = new Map<string, string[]>();
    for (const hash of hashes) {
      const known = this.cache.peek(hash);
      if (!known?.sessionKey) continue;
      linesBySubkey.getOrInsert(known.subkey, []).push(`${hash} ${known.sessionKey}\n`);
    }
    for (const [subkey, lines] of linesBySubkey) {
      const text = lines.join("");
      const name = `${owner}-${subkey}.keys`;
      if (this.contents.get(name) === sha256(text)) continue;
      const options = ["--no-throw-keyids", "--no-armor", "--trust-model", "always"];
      const message = await this.cipher.encryptWith(options, Buffer.from(text), [`${subkey}!`], call);
      if (!(await this.opensOnlyWith(subkey, message, call))) {
        call.warn("Session keys were not saved, because gpg encrypts to further recipients. See gpg.conf.");
        continue;
      }
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      await writePrivate(join(this.folder, name), message, { durable: false });
      this.contents.set(name, sha256(text));
    }
  }

  /** gpg.conf and additional decryption subkeys add recipients of their own. */
  private async opensOnlyWith(subkey: string, message: Buffer, call: Call): Promise<boolean> {
    return recipientKeyIds(message).length === 1 && (await this.agent.subkeysFor(message, call)).includes(subkey);
  }
}
