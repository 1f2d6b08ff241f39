// The one way into the store for a value that the model must not see: one that the user types, or a site or a grant hands out.
import { checkEdit, type Edit } from "../entry/edit.ts";
import { isWellKnownLabel } from "../entry/labels.ts";
import type { EntryName } from "../entry/names.ts";
import type { Outline } from "../policy/outline.ts";
import type { Plan } from "../store/change/transaction.ts";
import { SUBJECTS } from "../store/history/subjects.ts";
import { uncancellable } from "../system/call.ts";
import { toPassError } from "../system/errors.ts";
import { fold, shellWord } from "../system/text.ts";
import type { Context } from "./context.ts";
import { resolveEntry } from "./list.ts";
import { inspect } from "./read.ts";
import type { Gives, Written } from "./results.ts";
import { alreadyExists } from "./write.ts";

export interface SlotRequest {
  name: string;
  /** With none, it is the password. */
  field?: string | undefined;
  /** Whether the value is all of the entry instead. */
  isBody?: boolean;
  /** Unless `replace`, a value that is there is never replaced. With `create`, the entry must be new. */
  mode: "create" | "add" | "replace";
  /** Whether the user, or a grant of theirs, has chosen the value. Only then may an entry change that a grant uses. */
  isByUser?: boolean;
  /** What to do about a value that is in the way. */
  fix: string;
  /** If given, the entry's file must still have this digest. */
  digest?: string | undefined;
}

/** A place in the store that has been found able to take a value. */
export interface Slot {
  name: EntryName;
  entry: Outline;
  isReplacing: boolean;
  /**
   * `text` is the whole entry. If the store refuses after all, the value is kept encrypted, followed by the `answer`
   * that it came in, and the error says where.
   */
  fill: (value: Edit | { text: string }, answer?: Buffer) => Gives<typeof Written>;
  /** Keeps a text encrypted outside the store, and says how to get it. */
  rescue: (text: string | Buffer) => Promise<string>;
}

/** Not every entry can take a password, so that is tried with a stand-in. */
function trialFor({ field, isBody }: SlotRequest): Edit {
  if (field === undefined) return isBody ? {} : { password: "trial" };
  return fold(field) === "password" ? { set: { [field]: "trial" } } : {};
}

/** Tries the whole change before there is a value, and asks what it needs asked, so that little can fail once the value exists. */
export async function openSlot(context: Context, request: SlotRequest): Promise<Slot> {
  const { store, policy, call } = context;
  const { field, mode, fix } = request;
  const name = resolveEntry(context, request.name);
  const fields = field === undefined ? [] : [field];
  checkEdit({ unset: fields });
  const permit = policy.permitChange("write", call, request.isByUser ? "user" : undefined);
  permit.check({ kind: "write", name, fields });
  const replaces = (entry: Outline): boolean => {
    const hasValue = field === undefined ? entry.hasPassword : entry.hasField(field);
    if (mode === "create" ? store.files.hasEntry(name) : hasValue && mode === "add") throw alreadyExists(name, fix);
    return hasValue;
  };
  const entry = store.files.hasEntry(name) ? await inspect(context, name) : permit.outline(name, Buffer.alloc(0));
  // Saying that an unusual field exists would confirm a guess at the entry's text, so that waits for the value.
  const mayTell = !permit.mustConceal(name) || fields.every(isWellKnownLabel);
  const isReplacing = mayTell ? replaces(entry) : store.files.hasEntry(name) && mode === "replace";

  const planFor =
    (value: Edit | { text: string }, isReal: boolean): Plan<{ name: string }> =>
    async (draft) => {
      if (request.digest) draft.requireDigest(name, request.digest);
      const { before } = await draft.edit(resolveEntry(context, name), value, { mayCreate: true, isForced: !isReal });
      if (isReal) replaces(before);
      return { message: SUBJECTS[store.files.hasEntry(name) ? "edit" : "insert"](name), result: { name } };
    };
  const keep = await store.rehearse(permit, call, planFor(trialFor(request), false), name);
  const rescue = async (text: string | Buffer): Promise<string> =>
    `The user can get it with \`gpg -d ${shellWord(await keep(text))}\`.`;
  const fill: Slot["fill"] = async (value, answer) => {
    try {
      if (!("text" in value)) checkEdit(value);
      return await store.change(permit, uncancellable(call), planFor(value, true));
    } catch (error) {
      const parts = "text" in value ? [value.text] : [value.password, value.otpUri, ...Object.values(value.set ?? {})];
      const lines = Buffer.from(`${parts.filter(Boolean).join("\n")}\n`);
      const kept = answer ? Buffer.concat([lines, Buffer.from("\nThe whole answer:\n"), answer]) : lines;
      throw toPassError(error).about(`The value is not in the store. ${await rescue(kept)}`);
    }
  };
  return { name, entry, isReplacing, fill, rescue };
}
