// The syntax of pass:// references, and of text that has them in {{ }}. Nothing here reads the store.
import { checkName } from "../entry/names.ts";
import type { Part } from "../entry/parts.ts";
import { invalid, type PassError } from "../system/errors.ts";

export const ENCODINGS = {
  /** Also escapes the five reserved characters that encodeURIComponent leaves. */
  url: (text: string): string =>
    encodeURIComponent(text).replace(/[!'()*]/g, (char) => `%${char.charCodeAt(0).toString(16).toUpperCase()}`),
  /** What stands between the quotes of a string. */
  json: (text: string): string => JSON.stringify(text).slice(1, -1),
  base64: (text: string): string => Buffer.from(text).toString("base64"),
  raw: (text: string): string => text,
};

export type Encoding = keyof typeof ENCODINGS;

export interface Reference {
  name: string;
  part: Part;
  encoding?: Encoding | undefined;
}

/** Text with references in it. */
export type Template = (string | Reference)[];

export const SCHEME = "pass://";
const REFERENCE = /^pass:\/\/(?<name>[^#?]*)(?:#(?<field>[^#?]+)|\?(?<query>otp|body))?$/;
const IN_BRACES = /\{\{\s*(pass:\/\/.*?)\s*\}\}/;
const OPENING_BRACES = /\{\{\s*pass:\/\//;
/** Such as "pass://NAME | json". */
const WITH_ENCODING = /^(?<reference>.*\S)\s+\|\s*(?<encoding>\w+)$/;
/** Text that ends after a URL's "://", and before its path. */
const ENDS_IN_AUTHORITY = /[a-z\d]:\/\/[^\s/?#"';]*$/i;
/** Text that goes on to an "@" without leaving the URL's authority. */
const LEADS_TO_AT_SIGN = /^[^\s/?#@"';]*@/;
/** Enough on each side of a reference to tell whether it stands in a URL. */
const CONTEXT_PIECES = 5;
const CONTEXT_LENGTH = 200;

function malformed(problem: string): PassError {
  const forms = "pass://NAME, pass://NAME#FIELD, pass://NAME?otp or pass://NAME?body";
  return invalid(`A reference ${problem}.`, `Write ${forms}, in {{ }} inside longer text.`);
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw malformed('has a "%" that starts no escape (a percent sign is %25)');
  }
}

function partOf(field: string | undefined, query: string | undefined): Part {
  if (field !== undefined) return { field: decode(field) };
  if (query === "otp" || query === "body") return query;
  return "password";
}

/** Throws unless the whole text is one reference to a valid name. */
export function parseReference(text: string): Reference {
  const { name, field, query } = REFERENCE.exec(text)?.groups ?? {};
  if (name === undefined) throw malformed("is malformed");
  const part = partOf(field, query);
  return { name: checkName(decode(name)), part };
}

/** For an entry that is an env file: pass://NAME means its whole body here. */
export function parseEnvReference(text: string): Reference {
  const { name, part } = parseReference(text);
  return { name, part: part === "password" ? "body" : part };
}

function isEncoding(name: string): name is Encoding {
  return Object.hasOwn(ENCODINGS, name);
}

/** Parses what stands between {{ and }}. */
function parseInBraces(text: string): Reference {
  const { reference, encoding } = WITH_ENCODING.exec(text)?.groups ?? {};
  if (reference === undefined || encoding === undefined || !isEncoding(encoding)) return parseReference(text);
  return { ...parseReference(reference), encoding };
}

/** The text of a template, with a letter in place of each reference. */
function sampleText(template: Template): string {
  return template.map((piece) => (typeof piece === "string" ? piece : "x")).join("");
}

/** Whether the reference at this index is the user or the password of a URL, where a symbol would change the host. */
function isInUserInfo(template: Template, index: number): boolean {
  const before = sampleText(template.slice(Math.max(0, index - CONTEXT_PIECES), index));
  const after = sampleText(template.slice(index + 1, index + 1 + CONTEXT_PIECES));
  return ENDS_IN_AUTHORITY.test(before.slice(-CONTEXT_LENGTH)) && LEADS_TO_AT_SIGN.test(after.slice(0, CONTEXT_LENGTH));
}

/** Parses text whose references stand in {{ }}. One in a URL's user info is URL-encoded, unless it names an encoding. */
export function parseEmbedded(text: string): Template {
  // Splitting on a pattern with a group gives plain text and references in turn.
  const template = text.split(IN_BRACES).map((piece, index) => {
    if (index % 2 === 1) return parseInBraces(piece);
    if (OPENING_BRACES.test(piece)) throw malformed("has no closing }}");
    return piece;
  });
  for (const [index, piece] of template.entries()) {
    if (typeof piece !== "string" && isInUserInfo(template, index)) piece.encoding ??= "url";
  }
  return template;
}

/** A value that is one reference needs no braces. */
export function parseTemplate(text: string): Template {
  return text.startsWith(SCHEME) ? [parseReference(text)] : parseEmbedded(text);
}

/** Whether the plain text has a pass://, which is most likely a reference that lacks its braces. */
export function hasBareReference(template: Template): boolean {
  return template.some((piece) => typeof piece === "string" && /\bpass:\/\//.test(piece));
}

export function referencesIn(templates: Template[]): Reference[] {
  return templates.flat().filter((piece) => typeof piece !== "string");
}
