import { PassError } from "../system/errors.ts";
import { fold } from "../system/text.ts";
import { blockValue, type Field, findFields, keyOf, parseYaml, type Span, YAML_MARKER } from "./fields.ts";
import { isWellKnownLabel, SITE_FIELDS, USERNAME_FIELDS } from "./labels.ts";
import { lossyText, notText, splitLines, toText, withoutEnd } from "./raw.ts";

export { MAX_KEY_BYTES } from "./fields.ts";
export { lossyText };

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
}

type Layout = Pick<Body, "lines" | "fields" | "yamlMarker" | "passwordField">;

export const URI_LINE = /^[ \t]*(otpauth|steam):\/\//i;
const PASSWORD_LABELS = ["password", "pass", "passwd", "secret"];
const LOGIN_LABELS = [...USERNAME_FIELDS, ...SITE_FIELDS, "site"];
const BOM = "\xef\xbb\xbf";
const GOPASS_HEADER = "GOPASS-SECRET-1.0";

const SPACE_AFTER_FIRST_COLON = /^[^:]*: /;
const FIELD_OR_LINE_AFTER_CR = /\r[^\r]*(:|\r)/;
const YAML_COMMENT_ANCHOR_OR_TAG = /^[#&!]/;
const YAML_QUOTE_OR_BLOCK = /^["'|>]/;
const COMMENT_OR_SECOND_LINE = /\s#|\n/;

/** Remembered, or reading every field would parse the whole document once for each. */
const yamlValidity = new WeakMap<Body, boolean>();

/** The line end that an entry uses, going by its first line. */
export function lineEnd(body: Body): string {
  return body.lines[0]?.endsWith("\r\n") ? "\r\n" : "\n";
}

/** Whether the lines below the `---` marker are a YAML mapping. */
export function hasValidYaml(body: Body): boolean {
  return yamlValidity.getOrInsertComputed(body, () => {
    const parsed = parseYaml(lossyText(body.lines.slice(body.yamlMarker).join("")));
    return typeof parsed === "object" && parsed !== null && !Array.isArray(parsed);
  });
}

function isUserOrSiteField(line: string): boolean {
  const key = keyOf(line);
  return key !== undefined && SPACE_AFTER_FIRST_COLON.test(line) && LOGIN_LABELS.includes(fold(key));
}

/** The keys of the fields that may hold the password, the best first. None if line 1 is surely the password. */
function passwordLabels(firstLine: string): string[] {
  if (firstLine === GOPASS_HEADER || YAML_MARKER.test(firstLine)) return ["password"];
  if (isUserOrSiteField(firstLine)) return PASSWORD_LABELS;
  const key = keyOf(firstLine);
  return key !== undefined && isWellKnownLabel(key) ? ["password"] : [];
}

/** Reads fields from the line with the index `first` on. */
function layoutFrom(first: number, lines: string[], hasHeaders: boolean): Omit<Layout, "passwordField"> {
  const marker = lines.findIndex((line, index) => index >= first && YAML_MARKER.test(line));
  const yamlMarker = hasHeaders || marker < 0 ? Number.POSITIVE_INFINITY : marker;
  return { lines, yamlMarker, fields: findFields(lines, first, yamlMarker) };
}

/** Line 1 is the password, and no field, unless a field has one of `labels` as its key. */
function layoutOf(text: string, hasHeaders: boolean, labels: string[]): Layout {
  const lines = splitLines(text);
  if (labels.length > 0) {
    const layout = layoutFrom(hasHeaders ? 1 : 0, lines, hasHeaders);
    for (const label of labels) {
      const passwordField = layout.fields.find(({ key }) => fold(key) === label);
      if (passwordField) return { ...layout, passwordField };
    }
  }
  return { ...layoutFrom(1, lines, hasHeaders), passwordField: undefined };
}

function hasCrLineEnds(text: string, firstLine: string): boolean {
  const isOneLine = !text.slice(0, -1).includes("\n");
  return isOneLine && firstLine.includes("\r") && FIELD_OR_LINE_AFTER_CR.test(text.trimEnd());
}

/**
 * Throws `not_text` for binary data. Most reads want only line 1, so the rest, which may be large, is parsed when it is
 * first asked for.
 */
export function parseBody(bytes: Buffer): Body {
  if (bytes.includes(0)) throw notText();
  const raw = bytes.toString("latin1");
  const bom = raw.startsWith(BOM) ? BOM : "";
  const text = raw.slice(bom.length);
  const [beforeNewline = ""] = text.split("\n", 1);
  const firstLine = withoutEnd(beforeNewline);
  // Read as one line, all of it would pass for the password.
  if (hasCrLineEnds(text, firstLine)) {
    throw new PassError("not_text", "The entry's lines end in CR alone.", "Save it again with LF or CRLF.");
  }
  const hasHeaders = firstLine === GOPASS_HEADER;
  const labels = passwordLabels(firstLine);
  let parsed: Layout | undefined;
  const layout = (): Layout => {
    parsed ??= layoutOf(text, hasHeaders, labels);
    return parsed;
  };
  return {
    raw,
    bom,
    firstLine,
    hasHeaders,
    get lines() {
      return layout().lines;
    },
    get fields() {
      return layout().fields;
    },
    get passwordField() {
      return labels.length > 0 ? layout().passwordField : undefined;
    },
    get yamlMarker() {
      return layout().yamlMarker;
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
 * The string that YAML reads in the text after a key's colon. Undefined if the text should be taken as it is written:
 * a plain value, a list, a map, malformed YAML, or what YAML would drop as a comment, an anchor or a tag.
 */
function yamlString(body: Body, written: string): string | undefined {
  const value = written.trim();
  const hasSpaceAfterColon = /^\s/.test(written);
  if (!hasSpaceAfterColon || YAML_COMMENT_ANCHOR_OR_TAG.test(value)) return undefined;
  if (!YAML_QUOTE_OR_BLOCK.test(value)) {
    if (!COMMENT_OR_SECOND_LINE.test(value)) return undefined;
    // People also use `---` as a ruler, and then a ` #` is part of the value.
    if (!hasValidYaml(body)) return undefined;
  }
  const parsed = parseYaml(`key:${written}`);
  if (typeof parsed !== "object" || parsed === null) return undefined;
  const [scalar]: unknown[] = Object.values(parsed);
  return typeof scalar === "string" ? scalar.replace(/\n$/, "") : undefined;
}

/** The value of a field, or a bare URI. With the default `decode`, throws `not_text` unless it is UTF-8. */
export function valueAt(body: Body, { start, end }: Span, decode = toText): string {
  const lines = body.lines.slice(start, end);
  const raw = lines.join("");
  if (URI_LINE.test(raw)) return decode(raw).trim();
  const isBlock = lines.length > 1 && start < body.yamlMarker;
  if (isBlock) return decode(blockValue(lines)).trim();
  const written = decode(raw.slice(raw.indexOf(":") + 1)).replaceAll("\r\n", "\n");
  if (start > body.yamlMarker) return yamlString(body, written) ?? written.trim();
  return written.trim();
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
  if (body.passwordField) return false;
  if (isUserOrSiteField(body.firstLine)) return true;
  const isMarkerOrUrl = YAML_MARKER.test(body.firstLine) || /^https?:\/\//.test(body.firstLine);
  return isMarkerOrUrl && PASSWORD_LABELS.some((label) => fieldsNamed(body, label).length > 0);
}

/** Whether another app could take something else for the password. */
export function mayHaveOtherPassword(body: Body): boolean {
  if (hasFieldForPassword(body)) return true;
  const startsWithLabel = /^(pass|passwd|secret): /i.test(body.firstLine);
  if (startsWithLabel && !body.passwordField) return true;
  const hasPasswordKey = /^password *:/im.test(body.raw);
  if (!hasPasswordKey) return false;
  return fieldsNamed(body, "password").some((field) => valueAt(body, field, lossyText) !== password(body, lossyText));
}

/** Each key once, as first spelled, without that of the password. */
export function fieldKeys(body: Body): string[] {
  const spellings = new Map<string, string>();
  for (const { key } of body.fields) spellings.getOrInsert(fold(key), key);
  if (body.passwordField) spellings.delete(fold(body.passwordField.key));
  return [...spellings.values()];
}
