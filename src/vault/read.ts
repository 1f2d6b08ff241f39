import {
  type Body,
  fieldKeys,
  lineText,
  mayHaveOtherPassword,
  password,
  passwordLine,
  wholeText,
} from "../entry/body.ts";
import { isLabel } from "../entry/labels.ts";
import type { EntryName } from "../entry/names.ts";
import { otpCode, otpUri } from "../entry/otp.ts";
import { namedValues } from "../entry/seed.ts";
import type { Views } from "../policy/permits.ts";
import type { Disclosure } from "../policy/questions.ts";
import type { Call } from "../system/call.ts";
import { hasCode, invalid, PassError } from "../system/errors.ts";
import { quote, sha256 } from "../system/text.ts";
import type { Context } from "./context.ts";
import { resolveEntry } from "./list.ts";
import type { OtpCode, OtpUri, Outline, Shown } from "./results.ts";

/** Throws `conflict` if the entry's file was replaced while the person was asked about it. */
export function checkStillAsApproved({ stores, call }: Context, name: EntryName, digest: string): void {
  if (call.record.approved === undefined || stores.digest(name) === digest) return;
  throw new PassError("conflict", `${quote(name)} changed while the user was asked.`, "Try again.");
}

/** Opens an entry for the model to see. An asked one waits for the person, who is not asked about one that is missing. */
export async function openToShow(context: Context, given: string, disclosure: Disclosure): Promise<[Body, EntryName]> {
  const { stores, policy, call } = context;
  const file = stores.entry(resolveEntry(context, given));
  call.record.name = file.name;
  const permit = await policy.permitShow([file.name], disclosure, call, sha256(file.bytes));
  checkStillAsApproved(context, file.name, sha256(file.bytes));
  return [await stores.open(permit, file, call), file.name];
}

export function warnIfUnclear(body: Body, call: Call): void {
  if (mayHaveOtherPassword(body))
    call.warn("The entry can be read two ways: another of its lines may be the password. Check with the user.");
}

export function inspect({ stores, policy, call }: Context, name: EntryName): Promise<Views["inspect"]> {
  return stores.open(policy.permitInspect(name), stores.entry(name), call);
}

/** For where a sealed entry gives only a part: an asked one gives all if the person approves, and else that part. */
async function moreIfApproved(context: Context, name: EntryName, disclosure: Disclosure): Promise<Body | undefined> {
  if (context.policy.levels.of(name) !== "asked") return undefined;
  try {
    return (await openToShow(context, name, disclosure))[0];
  } catch (error) {
    if (!hasCode(error, "not_approved", "approval_required")) throw error;
    context.call.warn(`Only a part is shown. ${error.message}`);
    return undefined;
  }
}

/** A number is a line, counted from 1. */
type Piece = "password" | "all" | number;

export async function showEntry(context: Context, given: string, what: Piece): Promise<Shown> {
  const [body, name] = await openToShow(context, given, what === "password" ? what : "all");
  if (what === "all") return { name, value: wholeText(body), line: null };
  if (what === "password") {
    const index = passwordLine(body);
    warnIfUnclear(body, context.call);
    if (index === undefined) context.call.warn("The entry has no password. show_metadata tells what it has.");
    return { name, value: password(body), line: index === undefined ? null : index + 1 };
  }
  if (what <= Math.max(1, body.lines.length)) return { name, value: lineText(body, what - 1), line: what };
  throw invalid(`The entry has ${body.lines.length} line(s).`, "Ask for one of those.");
}

/** Every value of that field. Of a sealed entry, only a plain user name or the origin of a URL. */
export async function showField(context: Context, given: string, field: string): Promise<string[]> {
  const name = resolveEntry(context, given);
  const { levels } = context.policy;
  const isGuarded = levels.of(name) !== "open" && levels.isOpenField(name, field);
  const plain = isGuarded ? (await inspect(context, name)).identifying(field) : undefined;
  if (!plain) return namedValues((await openToShow(context, name, "field"))[0], field);
  const body = plain.isWhole ? undefined : await moreIfApproved(context, name, "field");
  return body ? namedValues(body, field) : plain.values;
}

export async function showOtp(context: Context, given: string): Promise<OtpCode> {
  return otpCode((await openToShow(context, given, "code"))[0]);
}

export async function showOtpUri(context: Context, given: string): Promise<OtpUri> {
  const [body, name] = await openToShow(context, given, "seed");
  return { name, uri: otpUri(body, name) };
}

export async function outlineEntry(context: Context, given: string): Promise<Outline> {
  const name = resolveEntry(context, given);
  const { labels, fieldCount, hasPassword, lineCount, seed } = await inspect(context, name);
  const body = labels.length < fieldCount ? await moreIfApproved(context, name, "labels") : undefined;
  const field_names = body ? fieldKeys(body).filter(isLabel) : labels;
  const counts = { other_fields: fieldCount - field_names.length, raw_lines: lineCount };
  return { name, field_names, ...counts, password_present: hasPassword, otp_present: seed !== "none" };
}

/** Returns if the person approves this one use of a grant. */
export function approveGrant(
  { policy, call }: Context,
  grant: string,
  names: string[],
  destinations: string[],
): Promise<void> {
  return policy.approveGrant({ kind: "grant", grant, names: [...new Set(names)], to: destinations }, call);
}

/**
 * Gives the values of entries, sealed or not, by the names that were given. For a model, policy allows only entries
 * that a grant refers to. `destinations` go into the audit log.
 */
export async function openForUse(
  context: Context,
  given: string[],
  destinations: string[],
): Promise<Map<string, Views["use"]>> {
  const { stores, policy, call } = context;
  const files = new Map(given.map((name) => [name, stores.entry(resolveEntry(context, name))]));
  const permit = await policy.permitUse(
    [...files.values()].map(({ name }) => name),
    destinations,
    call,
  );
  const values = new Map<string, Views["use"]>();
  for (const [name, file] of files) values.set(name, await stores.open(permit, file, call));
  return values;
}
