import { checkEdit, type Edit } from "../entry/edit.ts";
import { isWellKnownLabel } from "../entry/labels.ts";
import { type EntryName, folderOf } from "../entry/names.ts";
import type { Outline } from "../policy/outline.ts";
import { SUBJECTS } from "../store/history/subjects.ts";
import { nameLines } from "../system/dialog.ts";
import { invalid } from "../system/errors.ts";
import { quote } from "../system/text.ts";
import type { Context } from "./context.ts";
import { resolveEntry } from "./list.ts";
import { inspect } from "./read.ts";
import type { Asked, Gives } from "./results.ts";
import { alreadyExists } from "./write.ts";

interface Request {
  name: string;
  field?: string | undefined;
  force: boolean;
}

/** Whether the new value replaces one. Throws if it does, and `force` was not given. */
function replaces(entry: Outline, { field, force }: Request): boolean {
  const hasValue = field === undefined ? entry.hasPassword : entry.hasField(field);
  if (hasValue && !force) throw alreadyExists(entry.name, "It has that value; pass force=true to replace it.");
  return hasValue;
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
  const level = field !== undefined && policy.levels.isOpenField(name, field) ? "open" : policy.levels.of(name);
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
export async function askSecret(context: Context, request: Request): Gives<typeof Asked> {
  const [{ store, policy, machine }, { field }, name] = [context, request, resolveEntry(context, request.name)];
  const fields = field === undefined ? [] : [field];
  checkEdit({ unset: fields });
  const permit = policy.permitChange("write", context.call, "user");
  permit.check({ kind: "write", name, fields });
  // Whether another name is there would confirm a guess at the entry's text, so that is told only after the dialog.
  const mayTell = !permit.mustConceal(name) || fields.every(isWellKnownLabel);
  const exists = store.files.hasEntry(name);
  const entry = exists ? await inspect(context, name) : permit.outline(name, Buffer.alloc(0));
  const isReplacing = mayTell ? replaces(entry, request) : exists && request.force;
  const { describeSite } = await import("../entry/login.ts");
  const sites = [...new Set((await entry.login()).sites.map(describeSite))];
  const recipients = store.recipients(context.call);
  const others = await recipients.othersIn(folderOf(name));
  policy.audit.require();

  const lines = dialogLines(context, name, field, { isReplacing, others, sites });
  const prompt = { title: "Save a secret in pass", lines, inTerminal: "pass edit" };
  const value = await machine.askHidden(prompt, context.call);
  if (!value) return { ok: false, reason: "cancelled", committed: false };
  if (/[\0\r\n]/.test(value)) throw invalid("The value has several lines.", "Use `pass edit`.");
  const edit: Edit = field === undefined ? { password: value } : { set: { [field]: value } };
  checkEdit(edit);
  return store.change(permit, context.call, async (draft) => {
    replaces((await draft.edit(resolveEntry(context, name), edit, { mayCreate: true })).before, request);
    return { message: SUBJECTS[store.files.hasEntry(name) ? "edit" : "insert"](name), result: { name } };
  });
}
