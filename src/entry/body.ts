import { FAILSAFE_SCHEMA, load } from "js-yaml";
import { PassError } from "../system/errors.ts";
import { fold, isText } from "../system/text.ts";
import { isWellKnownLabel, SITE_FIELDS, USERNAME_FIELDS } from "./labels.ts";

/** Lines `start` up to, but without, `end`. */
export interface Span {
  start: number;
  end: number;
}

export interface Field extends Span {
  key: string;
}

/**
 * An entry cut into lines. Each string holds one byte per character and its own line end, so joining them gives
 * back the exact bytes, whatever their encoding.
 */
export interface Body {
  raw: string;
  bom: string;
  /** Without its end. */
  firstLine: string;
  lines: string[];
  fields: Field[];
  /** gopass's header format, in which the password is a field. */
  hasHeaders: boolean;
  /** The field that holds the password, in an entry that has fields from its first line on. */
  passwordField: Field | undefined;
  /** The `---` line below which gopass keeps YAML; Infinity without one. */
  yamlMarker: number;
  /** Set once `hasValidYaml` has worked it out. */
  isValidYaml?: boolean;
}

export const MAX_KEY_BYTES = 256;
const PASSWORD_LABELS = ["password", "pass", "passwd", "secret"];
const BOM = "\xef\xbb\xbf";
export const URI_LINE = /^[ \t]*(otpauth|steam):\/\//i;
/** The iOS app writes a value of several lines below such a line, indented. After `>` they are joined by spaces. */
const BLOCK_START = /^[^:]*: +([|>])[-+]?\s*$/;

function notText(): PassError {
  const fix = "Read it with `pass show`, or save it again as UTF-8.";
  return new PassError("not_text", "The entry holds binary data, or text that is not UTF-8.", fix);
}

function toText(raw: string): string {
  const bytes = Buffer.from(raw, "latin1");
  if (!isText(bytes)) throw notText();
  return bytes.toString();
}

export function lossyText(raw: string): string {
  return Buffer.from(raw, "latin1").toString();
}

export function withoutEnd(line: string): string {
  return line.replace(/\r?\n?$/, "");
}

/** The line end that an entry uses, going by its first line. */
export function lineEnd(body: Body): string {
  return body.lines[0]?.endsWith("\r\n") ? "\r\n" : "\n";
}

function keyOf(line: string): string | undefined {
  const colon = line.indexOf(":");
  if (colon < 1 || colon > MAX_KEY_BYTES || /^[ \t]/.test(line) || line.startsWith("//", colon + 1)) return undefined;
  return lossyText(line.slice(0, colon)).trimEnd();
}

/** Undefined if the text is not YAML. Every scalar is a string, so that 0042 stays as it is. */
function parseYaml(text: string): unknown {
  try {
    return load(text, { schema: FAILSAFE_SCHEMA, json: true });
  } catch {
    return undefined;
  }
}

export function hasValidYaml(body: Body): boolean {
  if (body.isValidYaml !== undefined) return body.isValidYaml;
  const parsed = parseYaml(lossyText(body.lines.slice(body.yamlMarker).join("")));
  return (body.isValidYaml = typeof parsed === "object" && parsed !== null && !Array.isArray(parsed));
}

/** A YAML value goes on over indented lines and list items, unless those are only notes below a ruler. */
function yamlValueEnd(lines: string[], start: number): number {
  let end = start + 1;
  for (let next = end; /^([ \t\r\n]|- )/.test(lines[next] ?? ""); next++) {
    if (lines[next]!.trim()) end = next + 1;
  }
  return end > start + 1 && parseYaml(lossyText(lines.slice(start, end).join(""))) ? end : start + 1;
}

function indentOf(line = ""): string {
  return /^[ \t]*(?=[^ \t\r\n])/.exec(line)?.[0] ?? "";
}

function blockEnd(lines: string[], start: number): number {
  const indent = BLOCK_START.test(lines[start]!) && indentOf(lines[start + 1]);
  let end = start + 1;
  for (let next = end; indent && next < lines.length; next++) {
    if (/^[ \t\r\n]*$/.test(lines[next]!)) continue;
    if (!lines[next]!.startsWith(indent)) break;
    end = next + 1;
  }
  return end;
}

type Parts = Pick<Body, "lines" | "fields" | "yamlMarker" | "passwordField">;

/** Reads fields from the line with the index `first` on. */
function cutFrom(first: number, lines: string[], hasHeaders: boolean): Omit<Parts, "passwordField"> {
  const marker = hasHeaders ? -1 : lines.findIndex((line, index) => index >= first && /^---\s*$/.test(line));
  const yamlMarker = marker < 0 ? Number.POSITIVE_INFINITY : marker;
  const fields: Field[] = [];
  for (let start = first; start < lines.length; start++) {
    const key = keyOf(lines[start]!);
    if (!key) continue;
    const inYaml = start > yamlMarker;
    if (inYaml && /^(#|- )/.test(key)) continue;
    const end = inYaml ? yamlValueEnd(lines, start) : blockEnd(lines, start);
    fields.push({ key: inYaml ? key.replace(/^(["'])(.*)\1$/, "$2") : key, start, end });
    start = end - 1;
  }
  return { lines, fields, yamlMarker };
}

function identifiesLogin(line: string): boolean {
  return /^[^:]*: /.test(line) && [...USERNAME_FIELDS, ...SITE_FIELDS, "site"].includes(fold(keyOf(line) ?? ""));
}

/** The labels that the password may stand under, given line 1. Below a user or a site, the apps' other ones count. */
function passwordLabels(firstLine: string): string[] {
  if (identifiesLogin(firstLine)) return PASSWORD_LABELS;
  return /^---\s*$/.test(firstLine) || isWellKnownLabel(keyOf(firstLine) ?? "") ? ["password"] : [];
}

function cut(text: string, hasHeaders: boolean, labels: string[]): Parts {
  const lines = text.match(/[^\n]*\n|[^\n]+/g) ?? [];
  const labelled = labels.length > 0 ? cutFrom(Number(hasHeaders), lines, hasHeaders) : undefined;
  const passwordField = labels.map((label) => labelled!.fields.find(({ key }) => fold(key) === label)).find(Boolean);
  return { ...(passwordField ? labelled! : cutFrom(1, lines, hasHeaders)), passwordField };
}

/** Most reads want only line 1, so the rest is cut up when it is first asked for. */
export function parseBody(bytes: Buffer): Body {
  if (bytes.includes(0)) throw notText();
  const raw = bytes.toString("latin1");
  const bom = raw.startsWith(BOM) ? BOM : "";
  const text = raw.slice(bom.length);
  const firstLine = withoutEnd(/^[^\n]*/.exec(text)![0]);
  // Read as one line, all of it would pass for the password.
  if (firstLine.includes("\r") && !text.slice(0, -1).includes("\n") && /\r[^\r]*(:|\r)/.test(text.trimEnd())) {
    throw new PassError("not_text", "The entry's lines end in CR alone.", "Save it again with LF or CRLF.");
  }
  const hasHeaders = firstLine === "GOPASS-SECRET-1.0";
  const labels = hasHeaders ? ["password"] : passwordLabels(firstLine);
  let parts: Parts | undefined;
  const all = (): Parts => (parts ??= cut(text, hasHeaders, labels));
  return {
    raw,
    bom,
    firstLine,
    hasHeaders,
    get lines() {
      return all().lines;
    },
    get fields() {
      return all().fields;
    },
    get passwordField() {
      return labels.length > 0 ? all().passwordField : undefined;
    },
    get yamlMarker() {
      return all().yamlMarker;
    },
  };
}

export function wholeText(body: Body): string {
  return toText(body.raw);
}

export function lineText(body: Body, index: number): string {
  return toText(withoutEnd(body.lines[index] ?? ""));
}

/**
 * Undefined for what is given as it is written: a plain value, a list, a map, malformed YAML, and text that YAML would
 * swallow as a comment, an anchor or a tag. People also use `---` as a ruler.
 */
function yamlString(body: Body, written: string): string | undefined {
  const value = written.trim();
  if (!/^\s/.test(written) || /^[#&!]/.test(value) || !/^["'|>]|\s#|\n/.test(value)) return undefined;
  if (!/^["'|>]/.test(value) && !hasValidYaml(body)) return undefined;
  const parsed = parseYaml(`key:${written}`);
  const [scalar]: unknown[] = typeof parsed === "object" && parsed ? Object.values(parsed) : [];
  return typeof scalar === "string" ? scalar.replace(/\n$/, "") : undefined;
}

function blockValue([head, ...lines]: string[]): string {
  const { length } = indentOf(lines[0]);
  return lines.map((line) => withoutEnd(line).slice(length)).join(BLOCK_START.exec(head!)![1] === "|" ? "\n" : " ");
}

export function valueAt(body: Body, { start, end }: Span, decode = toText): string {
  const raw = body.lines.slice(start, end).join("");
  if (URI_LINE.test(raw)) return decode(raw).trim();
  if (end > start + 1 && start < body.yamlMarker) return decode(blockValue(body.lines.slice(start, end))).trim();
  const written = decode(raw.slice(raw.indexOf(":") + 1)).replaceAll("\r\n", "\n");
  return (start > body.yamlMarker ? yamlString(body, written) : undefined) ?? written.trim();
}

export function fieldsNamed(body: Body, key: string): Field[] {
  const wanted = fold(key);
  return body.fields.filter((field) => fold(field.key) === wanted);
}

export function fieldValues(body: Body, key: string): string[] {
  return fieldsNamed(body, key).map((span) => valueAt(body, span));
}

/** The index of the line that holds the password. A seed on line 1 is not one. */
export function passwordLine(body: Body): number | undefined {
  if (body.hasHeaders || body.passwordField) return body.passwordField?.start;
  return URI_LINE.test(body.firstLine) ? undefined : 0;
}

export function hasPassword(body: Body): boolean {
  return password(body, lossyText) !== "";
}

export function password(body: Body, decode = toText): string {
  if (body.passwordField) return valueAt(body, body.passwordField, decode);
  return passwordLine(body) === undefined ? "" : decode(body.firstLine);
}

/** Whether line 1 counts as the password, though it looks like a user, a site or the start of YAML. */
export function hasFieldForPassword(body: Body): boolean {
  const isLabelled = (): boolean => PASSWORD_LABELS.some((label) => fieldsNamed(body, label).length > 0);
  return (
    !body.passwordField &&
    (identifiesLogin(body.firstLine) || (/^(---\s*$|https?:\/\/)/.test(body.firstLine) && isLabelled()))
  );
}

/** Whether another app could take something else for the password. */
export function mayHaveOtherPassword(body: Body): boolean {
  if (hasFieldForPassword(body) || (!body.passwordField && /^(pass|passwd|secret): /i.test(body.firstLine)))
    return true;
  const others = /^password *:/im.test(body.raw) ? fieldsNamed(body, "password") : [];
  return others.some((field) => valueAt(body, field, lossyText) !== password(body, lossyText));
}

/** Each key once, as first spelled. */
export function fieldKeys(body: Body): string[] {
  const spellings = new Map<string, string>();
  for (const { key } of body.fields) if (!spellings.has(fold(key))) spellings.set(fold(key), key);
  if (body.passwordField) spellings.delete(fold(body.passwordField.key));
  return [...spellings.values()];
}
