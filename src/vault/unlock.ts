import type { EntryName } from "../entry/names.ts";
import type { Ciphertext } from "../store/ciphertext.ts";
import { paced } from "../system/call.ts";
import { hasCode, PassError } from "../system/errors.ts";
import type { Context } from "./context.ts";
import { listEntries, resolveEntry } from "./list.ts";
import type { Unlocked } from "./results.ts";

type Ask = () => Promise<string | undefined>;

const PROMPT = {
  title: "Unlock your GPG key",
  lines: [
    "An AI assistant asks to use your password store.",
    "Enter your GPG passphrase. The assistant will not see it.",
  ],
  inTerminal: "unix-pass-mcp unlock",
};

/** The first of these entries that one of the user's keys may open. Decrypts nothing. */
export async function firstOwnEntry(context: Context, names: EntryName[]): Promise<Ciphertext | undefined> {
  const { store, keyring, call } = context;
  for await (const name of paced(names)) {
    let file: Ciphertext;
    try {
      file = store.files.entry(name);
    } catch {
      continue;
    }
    if ((await keyring.ownKeysFor(file.bytes, call)).length > 0) return file;
  }
  return undefined;
}

async function chooseEntry(context: Context, target: string | undefined): Promise<Ciphertext> {
  const named = target === undefined ? undefined : context.store.files.entry(resolveEntry(context, target));
  const names = named ? [named.name] : await listEntries(context, "");
  if (names.length === 0)
    throw new PassError("empty_store", "There is no entry to unlock the key with.", "Add one first.");
  await context.agent.require(context.call);
  const file = named ?? (await firstOwnEntry(context, names));
  if (file) return file;
  throw new PassError("no_secret_key", "No entry is encrypted to a key that the user has.", "Check GNUPGHOME.");
}

/** Gives gpg-agent the passphrase that `ask` gets from the user, by decrypting one entry. Asks only if it must. */
export async function unlockKey(context: Context, target: string | undefined, ask: Ask): Promise<Unlocked> {
  const file = await chooseEntry(context, target);
  const permit = context.policy.permitInspect(file.name);
  const opens = async (passphrase: string | null): Promise<boolean> => {
    try {
      return Boolean(await context.store.open(permit, file, context.call, { passphrase }));
    } catch (error) {
      if (hasCode(error, "agent_unavailable")) return false;
      throw error;
    }
  };
  if (await opens(null)) return { ok: true };
  await context.agent.checkTakesPassphrase(file.bytes, context.call);
  const passphrase = await ask();
  if (passphrase === undefined) return { ok: false, reason: "cancelled" };
  if (!(await opens(passphrase.split("\n")[0]!))) return { ok: false, reason: "wrong_passphrase_or_decrypt_failed" };
  if (await opens(null)) return { ok: true };
  const fix = "Raise default-cache-ttl in gpg-agent.conf, or use a graphical pinentry.";
  throw new PassError("agent_unavailable", "The passphrase was right, but gpg-agent did not keep it.", fix);
}

export function unlockKeyByDialog(context: Context, target: string | undefined): Promise<Unlocked> {
  return unlockKey(context, target, () => context.machine.askHidden(PROMPT, context.call));
}
