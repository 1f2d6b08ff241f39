import { isDeepStrictEqual } from "node:util";
import { describeSite } from "../entry/login.ts";
import { type EntryName, folderOf } from "../entry/names.ts";
import { uncancellable } from "../system/call.ts";
import { nameLines } from "../system/dialog.ts";
import { invalid, PassError } from "../system/errors.ts";
import { quote } from "../system/text.ts";
import type { Context } from "./context.ts";
import { resolveEntry } from "./list.ts";
import type { Asked } from "./results.ts";
import { openSlot } from "./slots.ts";

interface Request {
  name: string;
  field?: string | undefined;
  force: boolean;
}

interface Circumstances {
  isReplacing: boolean;
  /** Who else the value will be encrypted to. */
  others: string[];
  /** Where the browser could then send it. */
  sites: string[];
}

const WHO_SEES = {
  open: "The assistant WILL be able to read this value.",
  asked: "The assistant can read this value only if you approve that later.",
  sealed: "The entry is sealed: the assistant will NOT be able to read this value.",
  hidden: "",
};

/** Our own words come first and last, so that no name can make this pass for the passphrase prompt. */
function dialogLines(
  { policy }: Context,
  name: EntryName,
  field: string | undefined,
  { isReplacing, others, sites }: Circumstances,
): string[] {
  const isOpenField = field !== undefined && policy.levels.isOpenField(name, field);
  const isAllowed = policy.levels.of(name) === "asked" && policy.isAllowed(name);
  const level = isOpenField || isAllowed ? "open" : policy.levels.of(name);
  const what = field === undefined ? "its password" : `its field ${quote(field)}`;
  return [
    "An AI assistant asks you to save a secret in your password store.",
    "",
    "Entry:",
    ...nameLines(name),
    `Value: ${what}${isReplacing ? ", replacing any present one" : ""}`,
    "",
    ...(others.length > 0 ? ["It will be shared with:", ...others.flatMap(nameLines)] : []),
    ...(sites.length > 0 ? ["It can be used to sign in at:", ...sites.flatMap(nameLines)] : []),
    WHO_SEES[level],
    "Never type your GPG passphrase here.",
  ];
}

/** Stores a value that the user types into a dialog. What can be foreseen fails before they have typed anything. */
export async function askSecret(context: Context, request: Request): Promise<Asked> {
  const { stores, policy } = context;
  const { field, force } = request;
  const digestNow = (): string | null => stores.digest(resolveEntry(context, request.name));
  const digest = digestNow();
  const { name, entry, isReplacing, fill } = await openSlot(context, {
    ...request,
    mode: force ? "replace" : "add",
    source: "user",
    fix: "It has that value; pass force=true to replace it.",
  });
  const sites = [...new Set(entry.login().sites.map(describeSite))];
  const describe = async (): Promise<string[]> => {
    const others = await stores.holding(name).recipients(uncancellable(context.call)).othersIn(folderOf(name));
    return dialogLines(context, name, field, { isReplacing, others, sites });
  };

  const lines = await describe();
  const prompt = { title: "Save a secret in pass", lines, subject: String(digest) };
  const value = await policy.askForValue(prompt, context.call);
  if (!value) return { ok: false, reason: "cancelled", committed: false };
  if (/[\0\r\n]/.test(value)) throw invalid("The value has several lines.", "Use `pass edit`.");
  const check = async (): Promise<void> => {
    if (digestNow() === digest && isDeepStrictEqual(await describe(), lines)) return;
    throw new PassError("conflict", "The entry, or who can read it, changed while the user was asked.", "Ask again.");
  };
  return fill(field === undefined ? { password: value } : { set: { [field]: value } }, { check });
}
