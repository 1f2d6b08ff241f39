import { fieldKeys, parseBody, wholeText } from "../entry/body.ts";
import { applyEdit, checkEdit, type Edit } from "../entry/edit.ts";
import { generatePassword } from "../entry/generate.ts";
import { parseRules } from "../entry/password-rules.ts";
import type { PasswordFacts } from "../store/change/draft.ts";
import { SUBJECTS } from "../store/history/subjects.ts";
import { PassError } from "../system/errors.ts";
import { quote } from "../system/text.ts";
import { type Context, change } from "./context.ts";
import { resolveEntry } from "./list.ts";
import { openToShow } from "./read.ts";
import type { Edited, Generated, Written } from "./results.ts";

const GUESSABLE_BITS = 40;

interface NewEntry {
  name: string;
  text: string;
  /** Fields and a seed to add to the text. */
  extras?: Edit;
  force: boolean;
}

interface Choices {
  length?: number | undefined;
  noSymbols?: boolean;
  /** Each in the syntax of `passwordrules`. */
  rules: string[];
}

interface Generation extends Omit<NewEntry, "text">, Choices {
  inPlace: boolean;
  reveal: boolean;
}

/** What an edit did, in terms that tell nothing of a sealed value. */
interface EditReport<Result = Written> {
  result: Result;
  fieldCount: number;
  isWritten: boolean;
  hadSeed: boolean;
}

export function alreadyExists(name: string, fix = "Pass force=true to replace all of it, or use edit."): PassError {
  return new PassError("already_exists", `${quote(name)} already exists.`, fix);
}

export async function createEntry(context: Context, entry: NewEntry, generated?: PasswordFacts): Promise<Written> {
  const { text, extras = {}, force } = entry;
  checkEdit(extras);
  return change(context, "write", entry.name, async (draft) => {
    const name = resolveEntry(context, entry.name);
    draft.write(name, text, extras, generated);
    if (context.stores.hasEntry(name) && !force) throw alreadyExists(name);
    return { message: SUBJECTS[generated ? "generate" : "insert"](name), result: { name } };
  });
}

/** One decryption and one commit. */
export async function editEntry(
  context: Context,
  given: string,
  edit: Edit,
  generated?: PasswordFacts,
): Promise<EditReport> {
  checkEdit(edit);
  const { before, after, isWritten, ...result } = await change(context, "write", given, async (draft) => {
    const name = resolveEntry(context, given);
    const edited = await draft.edit(name, edit, generated);
    if (!edited.isWritten) context.call.warn("The entry was already as asked, so nothing was written.");
    return { message: SUBJECTS[generated ? "rotate" : "edit"](name), result: { name, ...edited } };
  });
  return { result, fieldCount: after.fieldCount, isWritten, hadSeed: before.seed === "present" };
}

/** A new password, and whether the caller's choices have left it easy to guess. */
export function newPassword(
  { settings }: Context,
  { length, noSymbols, rules }: Choices,
): { value: string; isGuessable: boolean } {
  const characters = noSymbols ? settings.charactersNoSymbols : settings.characters;
  const recipe = {
    characters,
    mayWiden: !noSymbols,
    rules: parseRules(...rules),
    length,
    usualLength: settings.generatedLength,
  };
  const { value, bits } = generatePassword(recipe);
  return { value, isGuessable: (length !== undefined || rules.length > 0) && bits < GUESSABLE_BITS };
}

/** The new password is given back only if the entry is open, or the person approves. */
export async function generateEntry(context: Context, entry: Generation): Promise<Generated> {
  const { value, isGuessable } = newPassword(context, entry);
  const isShown = entry.reveal && context.policy.levels.of(resolveEntry(context, entry.name)) !== "sealed";
  const facts = { isShown, isGuessable };
  const written = entry.inPlace
    ? (await editEntry(context, entry.name, { ...entry.extras, password: value }, facts)).result
    : await createEntry(context, { ...entry, text: "", extras: { ...entry.extras, password: value } }, facts);
  return { ...written, length: value.length, ...(isShown && { value }) };
}

/** Shows the whole entry before and after an edit, and writes nothing. */
export async function previewEdit(context: Context, given: string, edit: Edit): Promise<EditReport<Edited>> {
  checkEdit(edit);
  const [body, name] = await openToShow(context, given, "all");
  const edited = parseBody(applyEdit(Buffer.from(body.raw, "latin1"), edit));
  const before = wholeText(body);
  const after = wholeText(edited);
  const result = { name, ok: true, committed: false, simulated: true, before, after, changed: before !== after };
  return { result, fieldCount: fieldKeys(edited).length, isWritten: result.changed, hadSeed: false };
}
