// The one way into the store for a value that the model must not see: one that the user types, or a site or a grant hands out.
import { checkEdit, type Edit } from "../entry/edit.ts";
import { isWellKnownLabel } from "../entry/labels.ts";
import type { EntryName } from "../entry/names.ts";
import type { Outline } from "../policy/outline.ts";
import type { Draft } from "../store/change/draft.ts";
import type { Plan } from "../store/change/transaction.ts";
import { SUBJECTS } from "../store/history/subjects.ts";
import { uncancellable } from "../system/call.ts";
import { toPassError } from "../system/errors.ts";
import { fold, shellWord } from "../system/text.ts";
import { type Context, permitToChange } from "./context.ts";
import { checkIssuedValue } from "./issued.ts";
import { resolveEntry } from "./list.ts";
import { inspect } from "./read.ts";
import type { Written } from "./results.ts";
import { alreadyExists } from "./write.ts";

export interface SlotRequest {
  name: string;
  /** With none, it is the password. */
  field?: string | undefined;
  /** Whether the value is all of the entry instead. */
  isBody?: boolean;
  /** Unless `replace`, a value that is there is never replaced. With `create`, the entry must be new. */
  mode: "create" | "add" | "replace";
  /** With `issuer`, the model has chosen where to save a value from that origin, or from a program (null). */
  source: "user" | "grant" | { issuer: string | null };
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
   * Saves the value, where `text` is the whole entry. Until the store has it, it is kept encrypted, followed by the
   * `answer` that it came in. `check` runs with the store locked, and can throw to stop the change.
   */
  fill: (value: Value, more?: { answer?: Buffer; check?: () => Promise<void> }) => Promise<Written>;
  /** Keeps a text encrypted outside the store. Never throws: `advice` says how to get it, or that it is lost. */
  rescue: (text: string | Buffer) => Promise<{ advice: string; discard: () => void }>;
}

type Value = Edit | { text: string };

/** Not every entry can take a password, so that is tried with a stand-in. */
function trialFor({ field, isBody }: SlotRequest): Value {
  if (field === undefined) return isBody ? { text: "" } : { password: "trial" };
  return fold(field) === "password" ? { set: { [field]: "trial" } } : {};
}

function rescueText(value: Value, answer: Buffer | undefined): Buffer {
  const parts = "text" in value ? [value.text] : [value.password, value.otpUri, ...Object.values(value.set ?? {})];
  const lines = Buffer.from(`${parts.filter(Boolean).join("\n")}\n`);
  return answer ? Buffer.concat([lines, Buffer.from("\nThe whole answer:\n"), answer]) : lines;
}

/** Tries the whole change before there is a value, and asks what it needs asked, so that little can fail once the value exists. */
export async function openSlot(context: Context, request: SlotRequest): Promise<Slot> {
  const { stores, call } = context;
  const { field, mode, fix, source } = request;
  const name = resolveEntry(context, request.name);
  const store = stores.holding(name);
  const fields = field === undefined ? [] : [field];
  checkEdit({ unset: fields });
  const permit = permitToChange(context, "write", name, typeof source === "string" ? source : "site");
  permit.check({ kind: "write", name, fields });
  /** Throws if the request's mode forbids replacing what is there. */
  const replaces = (entry: Outline): boolean => {
    const hasValue = field === undefined ? entry.hasPassword : entry.hasField(field);
    if (mode === "create" && stores.hasEntry(name)) throw alreadyExists(name, fix);
    if (mode === "add" && hasValue) throw alreadyExists(name, fix);
    return hasValue;
  };
  const entry = stores.hasEntry(name) ? await inspect(context, name) : permit.outline(name, Buffer.alloc(0));
  // Saying that an unusual field exists would confirm a guess at the entry's text, so that waits for the value.
  const mayTell = !permit.mustConceal(name) || fields.every(isWellKnownLabel);
  const isReplacing = mayTell ? replaces(entry) : stores.hasEntry(name) && mode === "replace";

  const plan = async (draft: Draft, value: Value, isTrial: boolean): ReturnType<Plan<{ name: string }>> => {
    if (request.digest) draft.requireDigest(name, request.digest);
    const { before } = await draft.edit(resolveEntry(context, name), value, { mayCreate: true, isForced: isTrial });
    if (!isTrial) replaces(before);
    if (typeof source === "object") await checkIssuedValue(context, draft, before, source.issuer);
    const message = stores.hasEntry(name) ? SUBJECTS.edit(name) : SUBJECTS.insert(name);
    return { message, result: { name } };
  };
  const keep = await store.rehearse(permit, call, (draft) => plan(draft, trialFor(request), true), name);
  const rescue: Slot["rescue"] = async (text) => {
    try {
      const { path, discard } = await keep(text);
      return { advice: `The user can get it with \`${store.keys.decryptCommand} ${shellWord(path)}\`.`, discard };
    } catch (error) {
      const advice = `It could not be kept elsewhere either, so it is lost: tell the user. ${toPassError(error).cause}`;
      return { advice, discard() {} };
    }
  };

  const fill: Slot["fill"] = async (value, { answer, check } = {}) => {
    // First, since a kill during the change would take the only copy with it.
    const kept = await rescue(rescueText(value, answer));
    try {
      if (!("text" in value)) checkEdit(value);
      const written = await stores.change(permit, uncancellable(call), async (draft) => {
        await check?.();
        return plan(draft, value, false);
      });
      kept.discard();
      return written;
    } catch (error) {
      throw toPassError(error).about(`The value is not in the store. ${kept.advice}`);
    }
  };
  return { name, entry, isReplacing, fill, rescue };
}
