import { dump } from "js-yaml";
import { invalid, PassError, tooLarge } from "../system/errors.ts";
import { fold } from "../system/text.ts";
import {
  type Body,
  fieldsNamed,
  fieldValues,
  hasFieldForPassword,
  hasValidYaml,
  lineEnd,
  parseBody,
  password,
  passwordLine,
  valueAt,
} from "./body.ts";
import { MAX_KEY_BYTES, type Span } from "./fields.ts";
import { secretOf, toOtpUri } from "./otp.ts";
import { lossyText, withoutEnd } from "./raw.ts";
import { isSeedField, looksLikeSeed, meansSeed, seedSpans, seedText } from "./seed.ts";

export interface Edit {
  password?: string | undefined;
  set?: Record<string, string> | undefined;
  unset?: string[] | undefined;
  otpUri?: string | undefined;
}

const MAX_FIELDS = 100;
const COLON_OR_CONTROL = /[:\p{Cc}]/u;
const LONE_CARRIAGE_RETURN = /\r(?!\n)/;
const INDENTED_FIRST_OF_SEVERAL_LINES = /^\s*[ \t]\S.*\n\s*\S/;
const YAML_DOCUMENT_END = /^(---|\.\.\.)\s*$/;

function isValidKey(key: string): boolean {
  if (key === "" || Buffer.byteLength(key) > MAX_KEY_BYTES) return false;
  return key === key.trim() && !COLON_OR_CONTROL.test(key);
}

/** Refuses what would not read back as it was given. Needs no entry, so it can run before a decryption. */
export function checkEdit({ set = {}, unset = [], otpUri }: Edit): void {
  const keys = [...Object.keys(set), ...unset];
  if (otpUri !== undefined) keys.push("otpauth");
  if (keys.length > MAX_FIELDS) throw tooLarge(`The call changes more than ${MAX_FIELDS} fields.`, "Split it.");
  if (!keys.every(isValidKey)) {
    const fix = "Give one with no colon, no control character and no space around it.";
    throw invalid("A field name is empty, too long or malformed.", fix);
  }
  if (new Set(keys.map(fold)).size < keys.length) {
    throw invalid("A field is named twice (case does not count).", "Name each once.");
  }
  for (const [key, value] of Object.entries(set)) {
    if (LONE_CARRIAGE_RETURN.test(value)) {
      throw invalid("A value holds a carriage return by itself.", "End its lines with LF.");
    }
    if (INDENTED_FIRST_OF_SEVERAL_LINES.test(value)) {
      const fix = "Remove the indent from its first line.";
      throw invalid("A value of several lines starts with an indent, which would be lost.", fix);
    }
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
  if (index > 0 && !previous.endsWith("\n")) {
    const missingEnd = previous.endsWith("\r") ? "\n" : lineEnd(body);
    before.push(missingEnd);
  }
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
    hasHeaders ? withoutEnd(line) === "" : index > yamlMarker && YAML_DOCUMENT_END.test(line),
  );
  return closing < 0 ? Math.max(1, lines.length) : closing;
}

function wouldBreak(what: string): PassError {
  return invalid(`${what} would not read back as given in this entry.`, "Write the whole entry with insert_multiline.");
}

/** A field as it is written outside YAML. A value of several lines becomes an indented block. */
function plainField(key: string, value: string): string {
  if (!value.includes("\n")) return `${key}: ${value}`;
  const indented = value.split("\n").map((line) => `  ${line}`);
  return [`${key}: |`, ...indented].join("\n");
}

function yamlField(key: string, value: string): string {
  return dump({ [key]: value }, { lineWidth: -1 }).replace(/\n$/, "");
}

function setField(body: Body, key: string, given: string): Body {
  const [old] = fieldsNamed(body, key);
  const start = old?.start ?? endOfFields(body);
  const spelling = old?.key ?? key;
  const value = given.includes("\n") ? given.replaceAll("\r\n", "\n").trim() : given;
  const text = start > body.yamlMarker ? yamlField(spelling, value) : plainField(spelling, value);
  const edited = old ? replace(body, old, text) : insert(body, start, text);
  if (hasValidYaml(body) && !hasValidYaml(edited)) throw wouldBreak("The YAML with that field");
  return edited;
}

/** Where the seed in use stands, and every copy of it. */
function copiesOfSeed(body: Body): Span[] {
  const inUse = seedText(body);
  if (inUse === undefined) return [];
  const secret = secretOf(inUse);
  return seedSpans(body).filter((span) => {
    const written = valueAt(body, span, lossyText);
    return looksLikeSeed(written) && secretOf(written) === secret;
  });
}

/** A bare URI is neither YAML nor a header, so it goes above the one and below the other. */
function addBareUri(body: Body, uri: string): Body {
  const lacksBlankAfterHeaders = body.hasHeaders && endOfFields(body) === body.lines.length;
  const target = lacksBlankAfterHeaders ? insert(body, body.lines.length, "") : body;
  const endOfEntry = Math.max(1, target.lines.length);
  return insert(target, Math.min(target.yamlMarker, endOfEntry), uri);
}

/** Replaces the seed in use and its copies. Another account's seed stays, and so does what may be a note. */
function setSeed(body: Body, given: string): Body {
  const uri = toOtpUri(given);
  const copies = copiesOfSeed(body);
  const [first, ...others] = copies;
  // No line can stand above YAML that starts on line 1.
  if (body.yamlMarker === 0) return setField(remove(body, copies), "otpauth", uri);
  if (first && first.start < body.yamlMarker) return remove(replace(body, first, uri), others);
  return addBareUri(remove(body, copies), uri);
}

function writePassword(body: Body, value: string): Body {
  if (body.passwordField) return setField(body, body.passwordField.key, value);
  if (body.hasHeaders) return setField(body, "Password", value);
  if (passwordLine(body) === undefined) return insert(body, 0, value);
  return replace(body, { start: 0, end: 1 }, value);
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
  const edited = writePassword(body, value);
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

/** A field that comes or goes must not make another line the password, nor the password a field. */
function checkKeepsPassword(before: Body, after: Body, { set = {} }: Edit): void {
  const passwordKey = (body: Body): string => fold(body.passwordField?.key ?? "");
  if (passwordKey(after) !== passwordKey(before)) throw wouldBreak("The password");
  const isSetAsField = Object.keys(set).some((key) => fold(key) === passwordKey(before));
  if (!isSetAsField && password(after, lossyText) !== password(before, lossyText)) throw wouldBreak("The password");
}

/** Changes no byte outside the lines that the edit is about. The edit must have passed `checkEdit`. */
export function applyEdit(bytes: Buffer, edit: Edit): Buffer {
  const original = parseBody(bytes);
  const withPassword = edit.password === undefined ? original : setPassword(original, edit.password);
  let body = withPassword;
  for (const key of edit.unset ?? []) {
    const spans = meansSeed(key) ? seedSpans(body) : fieldsNamed(body, key);
    body = remove(body, spans);
  }
  for (const [key, value] of Object.entries(edit.set ?? {})) {
    if (fold(key) === "password" && fieldsNamed(body, key).length === 0) {
      throw invalid("The password is not a field of this entry.", "Give it as the `password` of edit or insert.");
    }
    body = meansSeed(key) ? setSeed(body, value) : setField(body, key, value);
  }
  if (edit.otpUri !== undefined) body = setSeed(body, edit.otpUri);
  checkKeepsPassword(withPassword, body, edit);
  checkReadsBack(original, body, edit);
  return Buffer.from(body.raw, "latin1");
}
