// The two ways in which gpg opens a message: with the private key, and with the message's own session key.
import type { Call } from "../../system/call.ts";
import { PassError, tooLarge } from "../../system/errors.ts";
import { KIB, MIB } from "../../system/text.ts";
import { type Agent, opensWithoutAsking } from "./agent.ts";
import type { Gpg, GpgOutcome } from "./gpg.ts";
import { HIDDEN, recipientKeyIds } from "./packets.ts";

export interface Opening {
  message: Buffer;
  maxBytes: number;
  /** Given to the agent in place of a prompt. Null neither gives one nor prompts. */
  passphrase?: string | null;
  /** Fails at once for a locked key. gpg would wait behind a prompt that is open for another call. */
  neverWaits?: boolean;
}

export interface Unwrapped {
  plaintext: Buffer;
  subkey: string | undefined;
  sessionKey: string | undefined;
}

const DECRYPT = ["--skip-verify", "--trust-model", "always", "--decrypt"];
const WITH_SESSION_KEY = ["--no-options", "--no-keyring", "--no-autostart", "--override-session-key-fd", "0"];
const WITH_PASSPHRASE = ["--pinentry-mode", "loopback", "--passphrase-fd", "0"];
const SUCCESS_KEYWORDS = ["BEGIN_DECRYPTION", "PLAINTEXT", "DECRYPTION_OKAY"];
const FAILURE_KEYWORDS = ["DECRYPTION_FAILED", "BADMDC", "NODATA"];

/**
 * Whether gpg reported each step once and in order, and no failure. DECRYPTION_OKAY is not enough: GnuPG 2.4 reports
 * it for a tampered OCB message, which only NODATA or a missing PLAINTEXT gives away.
 */
function succeeded({ keywords }: GpgOutcome): boolean {
  if (keywords.some((keyword) => FAILURE_KEYWORDS.includes(keyword))) return false;
  const steps = keywords.filter((keyword) => SUCCESS_KEYWORDS.includes(keyword));
  return steps.join() === SUCCESS_KEYWORDS.join();
}

export function checkSize(size: number, maxBytes: number): void {
  if (size <= maxBytes) return;
  throw tooLarge(`The entry is larger than ${maxBytes / MIB} MiB.`, "Use `pass` for it.");
}

/** gpg reads a secret up to its line end, and the message after it. */
async function runDecrypt(
  gpg: Gpg,
  args: string[],
  { message, maxBytes, secret, prompt = false }: Opening & { secret?: string; prompt?: boolean },
  call: Call,
): Promise<GpgOutcome> {
  const input = secret === undefined ? message : Buffer.concat([Buffer.from(`${secret}\n`), message]);
  const outcome = await gpg.run([...args, ...DECRYPT], call, { input, prompt, maxOutput: maxBytes + 256 * KIB });
  checkSize(outcome.overflowed ? Number.POSITIVE_INFINITY : outcome.stdout.length, maxBytes);
  return outcome;
}

/** Goes by the state of the keys: gpg's own account differs between versions, and `quiet` in gpg.conf silences it. */
async function explainFailure(agent: Agent, message: Buffer, outcome: GpgOutcome, call: Call): Promise<PassError> {
  const damaged = new PassError("gpg_error", "The file is damaged or not encrypted.", "Restore an earlier version.");
  const keyIds = recipientKeyIds(message);
  if (keyIds.length === 0 && outcome.detail("NEED_PASSPHRASE_SYM")) {
    return new PassError("gpg_error", "The file is encrypted with a passphrase, not to a key.", "Read it with `pass`.");
  }
  if (keyIds.length === 0 || outcome.detail("DECRYPTION_KEY") || outcome.detail("NODATA")) return damaged;
  const states = await agent.statesFor(message, call);
  if (!states.every(opensWithoutAsking)) {
    return new PassError("agent_unavailable", "The key is locked, or its prompt was not answered.", {
      forModel: "Call unlock_agent with this entry as `target`, or ask the user to run `unix-pass-mcp unlock`.",
      forPerson: "Run `unix-pass-mcp unlock`.",
    });
  }
  if (states.length > 0 && !keyIds.includes(HIDDEN)) return damaged;
  await agent.require(call);
  const fix = "Check GNUPGHOME, or have someone who can read it re-encrypt it.";
  return new PassError("no_secret_key", "The entry is encrypted to a key that the user does not have.", fix);
}

/** The slow way. Throws, with the cause, unless the whole message was read. */
export async function withPrivateKey(gpg: Gpg, agent: Agent, opening: Opening, call: Call): Promise<Unwrapped> {
  const { message, passphrase } = opening;
  const args = gpg.settings.keyCache === "off" ? [] : ["--show-session-key"];
  let outcome: GpgOutcome;
  if (typeof passphrase === "string") {
    outcome = await runDecrypt(gpg, [...args, ...WITH_PASSPHRASE], { ...opening, secret: passphrase }, call);
  } else {
    const prompt = passphrase === undefined && (await agent.mayPrompt());
    outcome = await runDecrypt(gpg, args, { ...opening, prompt }, call);
  }
  if (!succeeded(outcome)) throw await explainFailure(agent, message, outcome, call);
  return {
    plaintext: outcome.stdout,
    subkey: outcome.detail("DECRYPTION_KEY")?.[0],
    sessionKey: outcome.detail("SESSION_KEY")?.[0],
  };
}

/** The quick way. Undefined if the key is wrong, or the message is not whole. */
export async function withSessionKey(gpg: Gpg, key: string, opening: Opening, call: Call): Promise<Buffer | undefined> {
  const outcome = await runDecrypt(gpg, WITH_SESSION_KEY, { ...opening, secret: key }, call);
  return succeeded(outcome) ? outcome.stdout : undefined;
}
