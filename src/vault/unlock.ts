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
  const { stores, call } = context;
  for await (const name of paced(names)) {
    let file: Ciphertext;
    try {
      file = stores.entry(name);
    } catch {
      // A link, or a file that is too large.
      continue;
    }
    if (await stores.holding(name).keys.mayOpen(file.bytes, call)) return file;
  }
  return undefined;
}

async function chooseEntry(context: Context, target: string | undefined): Promise<Ciphertext> {
  const named = target === undefined ? undefined : context.stores.entry(resolveEntry(context, target));
  const names = named ? [named.name] : await listEntries(context, "");
  if (names.length === 0)
    throw new PassError("empty_store", "There is no entry to unlock the key with.", "Add one first.");
  await context.stores.holding(named?.name ?? "").keys.requireReachable(context.call);
  const file = named ?? (await firstOwnEntry(context, names));
  if (file) return file;
  throw new PassError("no_secret_key", "No entry is encrypted to a key that the user has.", "Check GNUPGHOME.");
}

/** Unlocks the key by decrypting one entry with the passphrase that `ask` gets from the user. Asks only if it must. */
export async function unlockKey(context: Context, target: string | undefined, ask: Ask): Promise<Unlocked> {
  const file = await chooseEntry(context, target);
  const { keys } = context.stores.holding(file.name);
  const permit = context.policy.permitInspect(file.name);
  const opens = async (passphrase: string | null): Promise<boolean> => {
    try {
      await context.stores.open(permit, file, context.call, { passphrase });
      return true;
    } catch (error) {
      if (hasCode(error, "agent_unavailable")) return false;
      throw error;
    }
  };
  if (await opens(null)) return { ok: true };
  await keys.checkTakesPassphrase(file.bytes, context.call);
  const passphrase = await ask();
  if (passphrase === undefined) return { ok: false, reason: "cancelled" };
  const [firstLine = ""] = passphrase.split("\n");
  if (!(await opens(firstLine))) return { ok: false, reason: "wrong_passphrase_or_decrypt_failed" };
  if (await opens(null)) return { ok: true };
  throw keys.passphraseNotKept();
}

export function unlockKeyByDialog(context: Context, target: string | undefined): Promise<Unlocked> {
  return unlockKey(context, target, () => context.machine.askHidden(PROMPT, context.call));
}
