import { checkEdit, type Edit } from "../entry/edit.ts";
import { type EntryName, folderOf } from "../entry/names.ts";
import type { Outline } from "../policy/outline.ts";
import { SUBJECTS } from "../store/history/subjects.ts";
import { askHidden } from "../system/dialog.ts";
import { invalid } from "../system/errors.ts";
import { quote } from "../system/text.ts";
import type { Context } from "./context.ts";
import { resolveEntry } from "./list.ts";
import { open } from "./read.ts";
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

/** Our own words come first and last, so that no name can make this pass for the passphrase prompt. */
function dialogLines({ policy }: Context, name: EntryName, field: string | undefined, isReplacing: boolean): string[] {
  const readable = field === undefined ? policy.levels.of(name) === "open" : policy.levels.showsField(name, field);
  const what = field === undefined ? "its password" : `its field ${quote(field)}`;
  return [
    "An AI assistant asks you to save a secret in your password store.",
    "",
    `Entry: ${quote(name).replace(/.{60}(?=.)/gu, "$&\n           ")}`,
    `Value: ${what}${isReplacing ? ", replacing the present one" : ""}`,
    "",
    readable
      ? "The assistant WILL be able to read this value."
      : "The entry is sealed: the assistant will NOT be able to read this value.",
    "Never type your GPG passphrase here.",
  ];
}

/** Stores a value that the user types into a dialog. What can be foreseen fails before they have typed anything. */
export async function askSecret(context: Context, request: Request): Gives<typeof Asked> {
  const [{ store, policy, programs }, { field }, name] = [context, request, resolveEntry(context, request.name)];
  const fields = field === undefined ? [] : [field];
  checkEdit({ unset: fields });
  const permit = await policy.permitChange("write", "user");
  permit.check({ kind: "write", name, fields });
  const isReplacing = store.files.hasEntry(name) && replaces((await open(context, "inspect", name))[0], request);
  const recipients = store.recipients(context.call);
  await recipients.keysFor(await recipients.of(folderOf(name)));

  const lines = dialogLines(context, name, field, isReplacing);
  const prompt = { title: "Save a secret in pass", lines, inTerminal: "pass edit" };
  const value = await askHidden(programs, prompt, context.call);
  if (!value) return { ok: false, reason: "cancelled", committed: false };
  if (/[\0\r\n]/.test(value)) throw invalid("The value has several lines.", "Use `pass edit`.");
  const edit: Edit = field === undefined ? { password: value } : { set: { [field]: value } };
  checkEdit(edit);
  return store.change(permit, context.call, async (draft) => {
    replaces((await draft.edit(resolveEntry(context, name), edit, { mayCreate: true })).before, request);
    return { message: SUBJECTS[store.files.hasEntry(name) ? "edit" : "insert"](name), result: { name } };
  });
}
