import type { Call } from "../../system/call.ts";
import { PassError, userMust } from "../../system/errors.ts";
import { MIB, quote } from "../../system/text.ts";
import type { Cipher, Decryption } from "../cipher.ts";
import type { Agent } from "./agent.ts";
import type { Decrypter } from "./decrypt.ts";
import type { Gpg } from "./gpg.ts";
import type { Key, Keyring } from "./keyring.ts";
import { HIDDEN, recipientKeyIds } from "./packets.ts";

/** The reason in gpg's INV_RECP status line. */
const NOT_TRUSTED = "10";

/** Why gpg will not encrypt to a recipient with these keys, and the fix. */
function whyUnusable([primary, ...subkeys]: Key[], reason: string): [string, string] {
  if (!primary) return ["is missing from the keyring", "Import it with `gpg --import`."];
  if (reason === NOT_TRUSTED) return ["is not trusted", "Check its fingerprint, then run `gpg --lsign-key` on it."];
  const states = [primary, ...subkeys.filter((key) => key.uses.includes("e"))].map((key) => key.validity);
  if (states.includes("e")) return ["has expired", "Import a renewed key, or extend it with `gpg --quick-set-expire`."];
  if (states.includes("r")) return ["is revoked", "Replace it among the recipients."];
  return ["is disabled or cannot encrypt", "Inspect it with `gpg --list-keys`."];
}

/** GnuPG as a store's cipher. */
export class GpgCipher implements Cipher {
  readonly extension = ".gpg";
  readonly recipientsFile = ".gpg-id";

  constructor(
    private readonly gpg: Gpg,
    private readonly keyring: Keyring,
    private readonly agent: Agent,
    private readonly decrypter: Decrypter,
  ) {}

  decrypt(request: Decryption, call: Call): Promise<Buffer> {
    return this.decrypter.decrypt(request, call);
  }

  async encrypt(plaintext: Buffer, recipients: string[], call: Call): Promise<Buffer> {
    const message = await this.encryptWith([], plaintext, recipients, call);
    this.decrypter.noteEncrypted(message, plaintext, call);
    return message;
  }

  /** For a message that is no entry, with more of gpg's options. */
  async encryptWith(extra: string[], plaintext: Buffer, recipients: string[], call: Call): Promise<Buffer> {
    const to = recipients.flatMap((id) => ["--recipient", id]);
    const args = ["--compress-algo=none", "--no-encrypt-to", "--no-textmode", ...extra, ...to, "--encrypt"];
    const outcome = await this.gpg.run(args, call, { input: plaintext, maxOutput: 2 * plaintext.length + MIB });
    const [reason, ...words] = outcome.detail("INV_RECP") ?? [];
    if (reason !== undefined) {
      const [state, fix] = whyUnusable(await this.keyring.publicKeys(words.join(" "), call), reason);
      throw new PassError("bad_recipient", `Cannot encrypt to ${quote(words.join(" "))}: its key ${state}.`, fix);
    }
    const isComplete = outcome.status === 0 && !outcome.overflowed && outcome.detail("END_ENCRYPTION") !== undefined;
    if (isComplete && recipientKeyIds(outcome.stdout).length > 0) return outcome.stdout;
    throw new PassError("gpg_error", "gpg could not encrypt.", "Run `unix-pass-mcp doctor`.");
  }

  readersOf(message: Buffer): { keyIds: string[]; hidesSome: boolean } {
    const keyIds = recipientKeyIds(message);
    return { keyIds: keyIds.filter((id) => id !== HIDDEN), hidesSome: keyIds.includes(HIDDEN) };
  }

  /** Has gpg encrypt an empty message, so that groups, subkeys and trust count just as in a real write. */
  async keysFor(recipients: string[], call: Call): Promise<string[]> {
    return recipientKeyIds(await this.encryptWith(["--no-throw-keyids"], Buffer.alloc(0), recipients, call));
  }

  ownersOf(keyIds: string[], call: Call): Promise<string[]> {
    return this.keyring.ownersOf(keyIds, call);
  }

  async ownsAny(keyIds: string[], call: Call): Promise<boolean> {
    return (await this.keyring.ownKeysAmong(keyIds, call)).length > 0;
  }

  async isSignedBy(data: Buffer, signature: Buffer, signers: string[], call: Call): Promise<boolean> {
    // "-&3" is file descriptor 3, where `sideInput` goes.
    const args = ["--enable-special-filenames", "--verify", "--", "-&3", "-"];
    const outcome = await this.gpg.run(args, call, { input: data, sideInput: { data: signature } });
    const valid = outcome.detail("VALIDSIG");
    if (!valid || outcome.detail("REVKEYSIG")) return false;
    // VALIDSIG begins with the signing key's fingerprint, and ends with that of its primary key.
    return signers.some((signer) => signer === valid[0] || signer === valid.at(-1));
  }

  async sign(data: Buffer, signers: string[], call: Call): Promise<Buffer> {
    const own = (await this.keyring.secretKeys(call)).filter((key) => key.uses.includes("s"));
    const signer = signers.find((id) => own.some((key) => id === key.fingerprint || id === key.primaryFingerprint));
    if (!signer) {
      const fix = "Import one, or have its owner change the recipients.";
      throw new PassError("no_secret_key", "The user has no secret key of PASSWORD_STORE_SIGNING_KEY.", fix);
    }
    const options = { input: data, prompt: await this.agent.mayPrompt() };
    const outcome = await this.gpg.run(["--local-user", signer, "--detach-sign"], call, options);
    if (outcome.status === 0 && outcome.detail("SIG_CREATED")) return outcome.stdout;
    if (outcome.detail("INV_SGNR"))
      throw new PassError("gpg_error", "The signing key is expired or revoked.", "Renew it.");
    const fix = userMust("unlock it in a terminal, with `echo | gpg --sign --local-user KEY >/dev/null`.");
    throw new PassError("agent_unavailable", "The signing key is locked, and nothing could prompt.", fix);
  }
}
