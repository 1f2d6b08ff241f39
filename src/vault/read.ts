import { lineText, password, passwordLine, wholeText } from "../entry/body.ts";
import type { EntryName } from "../entry/names.ts";
import { otpCode, otpUri } from "../entry/otp.ts";
import { namedValues } from "../entry/seed.ts";
import { sealed } from "../policy/levels.ts";
import type { Use, Views } from "../policy/permits.ts";
import { invalid } from "../system/errors.ts";
import type { Context } from "./context.ts";
import { resolveEntry } from "./list.ts";
import type { Gives, OtpCode, OtpUri, Outline, Shown } from "./results.ts";

/** Opens one entry, if policy permits that use of it. */
export async function open<U extends Use>(context: Context, use: U, given: string): Promise<[Views[U], EntryName]> {
  const name = resolveEntry(context, given);
  const permit = await context.policy.permit(use, [name]);
  return [await context.store.open(permit, context.store.files.entry(name), context.call), name];
}

/** A number is a line, counted from 1. */
type Piece = "password" | "all" | number;

export async function showEntry(context: Context, given: string, what: Piece): Gives<typeof Shown> {
  const [body, name] = await open(context, "show", given);
  if (what === "all") return { name, value: wholeText(body), line: null };
  if (what === "password") {
    const index = passwordLine(body);
    if (index === undefined) context.call.warn("The entry has no password. show_metadata tells what it has.");
    return { name, value: password(body), line: index === undefined ? null : index + 1 };
  }
  if (what <= Math.max(1, body.lines.length)) return { name, value: lineText(body, what - 1), line: what };
  throw invalid(`The entry has ${body.lines.length} line(s).`, "Ask for one of those.");
}

/** Every value of that field. Of a sealed entry, only what identifies it. */
export async function showField(context: Context, given: string, field: string): Promise<string[]> {
  const [name, { levels }] = [resolveEntry(context, given), context.policy];
  if (levels.of(name) === "open") return namedValues((await open(context, "show", name))[0], field);
  if (!levels.showsField(name, field)) throw sealed(name);
  return (await open(context, "inspect", name))[0].identifyingValues(field);
}

export async function showOtp(context: Context, given: string): Gives<typeof OtpCode> {
  return otpCode((await open(context, "show", given))[0]);
}

export async function showOtpUri(context: Context, given: string): Gives<typeof OtpUri> {
  const [body, name] = await open(context, "show", given);
  return { name, uri: otpUri(body, name) };
}

export async function outlineEntry(context: Context, given: string): Gives<typeof Outline> {
  const [{ labels, hasPassword, lineCount, seed }, name] = await open(context, "inspect", given);
  return {
    name,
    field_names: labels,
    password_present: hasPassword,
    raw_lines: lineCount,
    otp_present: seed !== "none",
  };
}

/** Gives the values of an entry, sealed or not. For a model, policy allows only an entry that a grant refers to. */
export async function openForUse(context: Context, given: string): Promise<Views["use"]> {
  return (await open(context, "use", given))[0];
}
