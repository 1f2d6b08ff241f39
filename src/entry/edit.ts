import { dump } from "js-yaml";
import { invalid, tooLarge } from "../system/errors.ts";
import { fold } from "../system/text.ts";
import type { Body, Span } from "./body.ts";
import { fieldsNamed, hasValidYaml, MAX_KEY_BYTES, parseBody, password, passwordLine, withoutEnd } from "./body.ts";
import { checkOtpUri, secretOf } from "./otp.ts";
import { looksLikeSeed, meansSeed, seedSpans, seedText } from "./seed.ts";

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
  for (const [key, value] of Object.entries(set)) if (meansSeed(key)) checkOtpUri(value);
  if (otpUri !== undefined) checkOtpUri(otpUri);
}

function toRaw(text: string): string {
  return Buffer.from(text).toString("latin1");
}

function lineEnd(body: Body): string {
  return body.lines[0]?.endsWith("\r\n") ? "\r\n" : "\n";
}

function rebuild(body: Body, lines: string[]): Body {
  return parseBody(Buffer.from(body.bom + lines.join(""), "latin1"));
}

function replace(body: Body, { start, end }: Span, text: string): Body {
  const last = body.lines[end - 1];
  const ending = last === undefined ? lineEnd(body) : last.slice(withoutEnd(last).length);
  return rebuild(body, body.lines.toSpliced(start, end - start, toRaw(text) + ending));
}

function insert(body: Body, index: number, text: string): Body {
  const before = body.lines.slice(0, index);
  const previous = before.at(-1) ?? "";
  if (index > 0 && !previous.endsWith("\n")) before.push(previous.endsWith("\r") ? "\n" : lineEnd(body));
  return rebuild(body, [...before, toRaw(text) + lineEnd(body), ...body.lines.slice(index)]);
}

function remove(body: Body, spans: Span[]): Body {
  const lines = [...body.lines];
  for (const { start, end } of spans) lines.fill("", start, end);
  // Line 1 is emptied instead, or the next line would become the password.
  if (lines[0] === "") lines[0] = lineEnd(body);
  return rebuild(body, lines);
}

/** Where a new field goes: at the end of the headers, of the YAML document, or of the entry. */
function endOfFields({ lines, hasHeaders, yamlMarker }: Body): number {
  const closing = lines.findIndex((line, index) =>
    hasHeaders ? withoutEnd(line) === "" : index > yamlMarker && /^(---|\.\.\.)\s*$/.test(line),
  );
  return closing < 0 ? Math.max(1, lines.length) : closing;
}

function setField(body: Body, key: string, value: string): Body {
  const [old] = fieldsNamed(body, key);
  const start = old?.start ?? endOfFields(body);
  const spelling = old?.key ?? key;
  const line =
    start > body.yamlMarker
      ? dump({ [spelling]: value }, { lineWidth: -1 }).replace(/\n$/, "")
      : `${spelling}: ${value}`;
  const edited = old ? replace(body, old, line) : insert(body, start, line);
  if (fieldsNamed(edited, key).length > 0 && (hasValidYaml(edited) || !hasValidYaml(body))) return edited;
  throw invalid("That field would break this entry's YAML.", "Write the whole entry with insert_multiline.");
}

/** Replaces the seed in use and its copies. Another account's seed stays, and so does what may be a note. */
function setSeed(body: Body, uri: string): Body {
  const secretAt = (span?: Span): string => secretOf(seedText(body, span) ?? "");
  const old = secretAt();
  const copies = seedSpans(body).filter((span) => looksLikeSeed(seedText(body, span)!) && secretAt(span) === old);
  const [first, ...others] = copies;
  if (first && first.start < body.yamlMarker) return remove(replace(body, first, uri), others);
  // A bare URI is neither YAML nor a header, so it goes above the one and below the other.
  const cleared = remove(body, copies);
  const closed = cleared.hasHeaders && endOfFields(cleared) === cleared.lines.length;
  const roomy = closed ? insert(cleared, cleared.lines.length, "") : cleared;
  return insert(roomy, Math.min(roomy.yamlMarker, Math.max(1, roomy.lines.length)), uri);
}

function setPassword(body: Body, value: string): Body {
  let edited: Body;
  if (body.hasHeaders) edited = setField(body, "Password", value);
  else if (passwordLine(body) === undefined) edited = insert(body, 0, value);
  else edited = replace(body, { start: 0, end: 1 }, value);
  if (password(edited) === value) return edited;
  const fix = "Write the whole entry with insert_multiline.";
  throw invalid("That password would not read back as one in this entry.", fix);
}

/** Changes no byte outside the lines that the edit is about. The edit must have passed `checkEdit`. */
export function applyEdit(bytes: Buffer, edit: Edit): Buffer {
  let body = parseBody(bytes);
  if (edit.password !== undefined) body = setPassword(body, edit.password);
  for (const key of edit.unset ?? []) body = remove(body, meansSeed(key) ? seedSpans(body) : fieldsNamed(body, key));
  for (const [key, value] of Object.entries(edit.set ?? {})) {
    if (fold(key) === "password" && fieldsNamed(body, key).length === 0) {
      throw invalid("The password is not a field of this entry.", "Give it as the `password` of edit or insert.");
    }
    body = meansSeed(key) ? setSeed(body, value) : setField(body, key, value);
  }
  if (edit.otpUri !== undefined) body = setSeed(body, edit.otpUri);
  return Buffer.from(body.raw, "latin1");
}
