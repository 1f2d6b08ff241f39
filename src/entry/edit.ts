import { dump } from "js-yaml";
import { invalid, PassError, tooLarge } from "../system/errors.ts";
import { fold } from "../system/text.ts";
import type { Body, Span } from "./body.ts";
import {
  fieldsNamed,
  fieldValues,
  hasFieldForPassword,
  hasValidYaml,
  lineEnd,
  lossyText,
  MAX_KEY_BYTES,
  parseBody,
  password,
  passwordLine,
  valueAt,
  withoutEnd,
} from "./body.ts";
import { secretOf, toOtpUri } from "./otp.ts";
import { isSeedField, looksLikeSeed, meansSeed, seedSpans, seedText } from "./seed.ts";

export interface Edit {
  password?: string | undefined;
  set?: Record<string, string> | undefined;
  unset?: string[] | undefined;
  otpUri?: string | undefined;
}

const MAX_FIELDS = 100;

/** Refuses what would not read back as it was given. Needs no entry, so it can run before a decryption. */
export function checkEdit({ set = {}, unset = [], otpUri }: Edit): void {
  const keys = [...Object.keys(set), ...unset, ...(otpUri === undefined ? [] : ["otpauth"])];
  if (keys.length > MAX_FIELDS) throw tooLarge(`The call changes more than ${MAX_FIELDS} fields.`, "Split it.");
  if (keys.some((key) => Buffer.byteLength(key) > MAX_KEY_BYTES || key !== key.trim() || /^$|[:\p{Cc}]/u.test(key))) {
    const fix = "Give one with no colon, no control character and no space around it.";
    throw invalid("A field name is empty, too long or malformed.", fix);
  }
  if (new Set(keys.map(fold)).size < keys.length) {
    throw invalid("A field is named twice (case does not count).", "Name each once.");
  }
  for (const [key, value] of Object.entries(set)) {
    if (/\r(?!\n)/.test(value)) throw invalid("A value holds a carriage return by itself.", "End its lines with LF.");
    if (/^\s*[ \t]\S.*\n\s*\S/.test(value))
      throw invalid("A value of several lines starts with an indent, which would be lost.", "Take it away.");
    if (meansSeed(key)) toOtpUri(value);
  }
  if (otpUri !== undefined) toOtpUri(otpUri);
}

function toRaw(text: string, body: Body): string {
  return Buffer.from(text.replaceAll("\n", lineEnd(body))).toString("latin1");
}

function rebuild(body: Body, lines: string[]): Body {
  return parseBody(Buffer.from(body.bom + lines.join(""), "latin1"));
}

function replace(body: Body, { start, end }: Span, text: string): Body {
  const last = body.lines[end - 1];
  const ending = last === undefined ? lineEnd(body) : last.slice(withoutEnd(last).length);
  return rebuild(body, body.lines.toSpliced(start, end - start, toRaw(text, body) + ending));
}

function insert(body: Body, index: number, text: string): Body {
  const before = body.lines.slice(0, index);
  const previous = before.at(-1) ?? "";
  if (index > 0 && !previous.endsWith("\n")) before.push(previous.endsWith("\r") ? "\n" : lineEnd(body));
  return rebuild(body, [...before, toRaw(text, body) + lineEnd(body), ...body.lines.slice(index)]);
}

function remove(body: Body, spans: Span[]): Body {
  const lines = [...body.lines];
  for (const { start, end } of spans) lines.fill("", start, end);
  // Line 1 is emptied instead, or the next line would become the password.
  if (lines[0] === "" && !body.passwordField) lines[0] = lineEnd(body);
  return rebuild(body, lines);
}

/** Where a new field goes: at the end of the headers, of the YAML document, or of the entry. */
function endOfFields({ lines, hasHeaders, yamlMarker }: Body): number {
  const closing = lines.findIndex((line, index) =>
    hasHeaders ? withoutEnd(line) === "" : index > yamlMarker && /^(---|\.\.\.)\s*$/.test(line),
  );
  return closing < 0 ? Math.max(1, lines.length) : closing;
}

function wouldBreak(what: string): PassError {
  return invalid(`${what} would not read back as given in this entry.`, "Write the whole entry with insert_multiline.");
}

function setField(body: Body, key: string, given: string): Body {
  const [old] = fieldsNamed(body, key);
  const start = old?.start ?? endOfFields(body);
  const spelling = old?.key ?? key;
  const value = given.includes("\n") ? given.replaceAll("\r\n", "\n").trim() : given;
  const plain = `${spelling}: ${value.includes("\n") ? `|\n${value}`.replaceAll("\n", "\n  ") : value}`;
  const text = start > body.yamlMarker ? dump({ [spelling]: value }, { lineWidth: -1 }).replace(/\n$/, "") : plain;
  const edited = old ? replace(body, old, text) : insert(body, start, text);
  if (hasValidYaml(body) && !hasValidYaml(edited)) throw wouldBreak("The YAML with that field");
  return edited;
}

/** Replaces the seed in use and its copies. Another account's seed stays, and so does what may be a note. */
function setSeed(body: Body, given: string): Body {
  const uri = toOtpUri(given);
  const secretAt = (span?: Span): string => secretOf(seedText(body, span) ?? "");
  const old = secretAt();
  const copies = seedSpans(body).filter((span) => looksLikeSeed(seedText(body, span)!) && secretAt(span) === old);
  const [first, ...others] = copies;
  // No line can stand above YAML that starts on line 1.
  if (body.yamlMarker === 0) return setField(remove(body, copies), "otpauth", uri);
  if (first && first.start < body.yamlMarker) return remove(replace(body, first, uri), others);
  // A bare URI is neither YAML nor a header, so it goes above the one and below the other.
  const cleared = remove(body, copies);
  const closed = cleared.hasHeaders && endOfFields(cleared) === cleared.lines.length;
  const roomy = closed ? insert(cleared, cleared.lines.length, "") : cleared;
  return insert(roomy, Math.min(roomy.yamlMarker, Math.max(1, roomy.lines.length)), uri);
}

function setPassword(body: Body, value: string): Body {
  if (hasFieldForPassword(body)) {
    const fix = "Write the whole entry with insert_multiline, with the password on line 1.";
    throw new PassError(
      "ambiguous",
      "Line 1 of this entry looks like a field, which a new password would replace.",
      fix,
    );
  }
  let edited: Body;
  if (body.hasHeaders || body.passwordField) edited = setField(body, body.passwordField?.key ?? "Password", value);
  else if (passwordLine(body) === undefined) edited = insert(body, 0, value);
  else edited = replace(body, { start: 0, end: 1 }, value);
  if (password(edited) === value) return edited;
  throw wouldBreak("That password");
}

/** Every field with its value, but for the password, the seed, and the first field of each name that the edit sets. */
function otherFields(body: Body, { set = {}, unset = [], otpUri }: Edit): string {
  const touchesSeed = otpUri !== undefined || [...Object.keys(set), ...unset].some(meansSeed);
  const edited = new Set<Span | undefined>([
    body.passwordField,
    ...Object.keys(set).map((key) => fieldsNamed(body, key)[0]),
    ...unset.flatMap((key) => fieldsNamed(body, key)),
  ]);
  const others = body.fields.filter((field) => !edited.has(field) && !(touchesSeed && isSeedField(field.key)));
  return JSON.stringify(others.map((field) => [field.key, valueAt(body, field, lossyText)]));
}

/** A line that comes or goes can change how its neighbours are read, and so turn a secret into a field that is shown. */
function checkReadsBack(before: Body, after: Body, edit: Edit): void {
  if (otherFields(before, edit) !== otherFields(after, edit)) throw wouldBreak("Another field");
  for (const [key, value] of Object.entries(edit.set ?? {})) {
    const expected = value.replaceAll("\r\n", "\n").trim();
    if (!meansSeed(key) && fieldValues(after, key)[0]?.trim() !== expected) throw wouldBreak("That field");
  }
}

/** Changes no byte outside the lines that the edit is about. The edit must have passed `checkEdit`. */
export function applyEdit(bytes: Buffer, edit: Edit): Buffer {
  const original = parseBody(bytes);
  let body = original;
  if (edit.password !== undefined) body = setPassword(body, edit.password);
  const meant = password(body, lossyText);
  const ownKey = fold(body.passwordField?.key ?? "");
  for (const key of edit.unset ?? []) body = remove(body, meansSeed(key) ? seedSpans(body) : fieldsNamed(body, key));
  for (const [key, value] of Object.entries(edit.set ?? {})) {
    if (fold(key) === "password" && fieldsNamed(body, key).length === 0) {
      throw invalid("The password is not a field of this entry.", "Give it as the `password` of edit or insert.");
    }
    body = meansSeed(key) ? setSeed(body, value) : setField(body, key, value);
  }
  if (edit.otpUri !== undefined) body = setSeed(body, edit.otpUri);
  // A field that comes or goes must not make another line the password, nor the password a field.
  const isOwnSet = Object.keys(edit.set ?? {}).some((key) => fold(key) === ownKey);
  const isSame = fold(body.passwordField?.key ?? "") === ownKey && (isOwnSet || password(body, lossyText) === meant);
  if (!isSame) throw wouldBreak("The password");
  checkReadsBack(original, body, edit);
  return Buffer.from(body.raw, "latin1");
}
