import { checkName } from "../entry/names.ts";
import type { Part } from "../entry/parts.ts";
import { invalid, type PassError } from "../system/errors.ts";

export const ENCODINGS = {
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
const EMBEDDED = /\{\{\s*(pass:\/\/.*?)\s*\}\}/;
/** Enough of the text on each side of a reference to tell whether it stands in a URL. */
const CONTEXT = 200;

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

export function parseReference(text: string): Reference {
  const [, name, field, query] = /^pass:\/\/([^#?]*)(?:#([^#?]+)|\?(otp|body))?$/.exec(text) ?? [];
  if (name === undefined) throw malformed("is malformed");
  const part = field === undefined ? ((query as Part | undefined) ?? "password") : { field: decode(field) };
  return { name: checkName(decode(name)), part };
}

/** An entry whose body is an env file. */
export function parseEnvReference(text: string): Reference {
  const { name, part } = parseReference(text);
  return { name, part: part === "password" ? "body" : part };
}

/** Whether the reference at this index is the user or the password of a URL, where a symbol would change the host. */
function isInUserInfo(pieces: string[], index: number): boolean {
  const around = (from: number, to: number): string =>
    pieces
      .slice(from, to)
      .map((piece, at) => ((from + at) % 2 ? "x" : piece))
      .join("");
  const before = around(Math.max(0, index - 5), index).slice(-CONTEXT);
  const after = around(index + 1, index + 6).slice(0, CONTEXT);
  return /[a-z\d]:\/\/[^\s/?#"';]*$/i.test(before) && /^[^\s/?#@"';]*@/.test(after);
}

/** Reads the references that stand in {{ }}. */
export function parseEmbedded(text: string): Template {
  return text.split(EMBEDDED).map((piece, index, pieces) => {
    if (index % 2 === 0 && /\{\{\s*pass:\/\//.test(piece)) throw malformed("has no closing }}");
    if (index % 2 === 0) return piece;
    const [, written = piece, chosen] = /^(.*\S)\s+\|\s*(url|json|base64|raw)$/.exec(piece) ?? [];
    return {
      ...parseReference(written),
      encoding: (chosen as Encoding | undefined) ?? (isInUserInfo(pieces, index) ? "url" : undefined),
    };
  });
}

/** A value that is one reference needs no braces. */
export function parseTemplate(text: string): Template {
  return text.startsWith(SCHEME) ? [parseReference(text)] : parseEmbedded(text);
}

/** Most likely a reference that lacks its braces. */
export function hasBareReference(template: Template): boolean {
  return template.some((piece) => typeof piece === "string" && /\bpass:\/\//.test(piece));
}

export function referencesIn(templates: Template[]): Reference[] {
  return templates.flat().filter((piece) => typeof piece !== "string");
}
