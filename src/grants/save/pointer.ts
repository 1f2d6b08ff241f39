// JSON pointers (RFC 6901), resolved on the text itself. Parsing would round numbers, and lose repeated keys and offsets.
import { isNoValue } from "./placeholders.ts";

const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"`;
const PUNCTUATION = String.raw`[{}[\],:]`;
const LITERAL = String.raw`[^\s{}[\],:"]+`;
const TOKEN = new RegExp(`${STRING}|${PUNCTUATION}|${LITERAL}`, "g");

/** A value, which is written in the bytes from `start` up to, but without, `end`. */
export interface PointerMatch {
  start: number;
  end: number;
  /** A string's text, or any other value as JSON on one line. */
  value: string;
}

/** For each open array the current index. For each open object the current key, or null while that is still to come. */
type Path = (number | string | null)[];

function keysOf(pointer: string): string[] {
  const [, ...escaped] = pointer.split("/");
  return escaped.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** The tokens have one character for each byte. Throws unless they are JSON. */
function decode(tokens: string[]): string {
  const json = Buffer.from(tokens.join(""), "latin1").toString();
  const parsed: unknown = JSON.parse(json);
  return typeof parsed === "string" ? parsed : json;
}

function isAt(path: Path, keys: string[]): boolean {
  return path.length === keys.length && path.every((step, depth) => String(step) === keys[depth]);
}

function startsValue(path: Path, token: string): boolean {
  const isKey = path.at(-1) === null;
  return !isKey && !["}", "]", ",", ":"].includes(token);
}

/** Moves `path` past a token. Throws if a key is not JSON. */
function advance(path: Path, token: string): void {
  const last = path.length - 1;
  const step = path[last];
  if (token === "}" || token === "]") {
    path.pop();
  } else if (token === ",") {
    if (typeof step === "number") path[last] = step + 1;
    else if (typeof step === "string") path[last] = null;
  } else if (step === null) {
    path[last] = decode([token]);
  } else if (token === "{") {
    path.push(null);
  } else if (token === "[") {
    path.push(0);
  }
}

function scan(bytes: Buffer, keys: string[]): PointerMatch[] {
  const matches: PointerMatch[] = [];
  const path: Path = [];
  let current: { start: number; tokens: string[] } | undefined;
  try {
    // As latin1, an index in the text is an offset in the bytes.
    for (const { 0: token, index } of bytes.toString("latin1").matchAll(TOKEN)) {
      if (startsValue(path, token) && isAt(path, keys)) current = { start: index, tokens: [] };
      current?.tokens.push(token);
      advance(path, token);
      if (current && path.length <= keys.length) {
        matches.push({ start: current.start, end: index + token.length, value: decode(current.tokens) });
        current = undefined;
      }
    }
  } catch {
    // The text is not JSON from here on. What came before still counts.
  }
  return matches;
}

function isJson(bytes: Buffer): boolean {
  try {
    JSON.parse(new TextDecoder().decode(bytes));
    return true;
  } catch {
    return false;
  }
}

/** Every value at a pointer, also in text that breaks off or holds several documents. The pointer "" is all of it. */
export function pointedAt(bytes: Buffer, pointer: string): PointerMatch[] {
  const matches =
    pointer === "" ? [{ start: 0, end: bytes.length, value: bytes.toString() }] : scan(bytes, keysOf(pointer));
  return matches.filter(({ value }) => !isNoValue(value));
}

/** The value at a pointer, if the text is one whole JSON document that has it just once. For "", any text will do. */
export function onlyValueAt(bytes: Buffer, pointer: string): PointerMatch | undefined {
  if (pointer !== "" && !isJson(bytes)) return undefined;
  const matches = pointedAt(bytes, pointer);
  return matches.length === 1 ? matches[0] : undefined;
}
