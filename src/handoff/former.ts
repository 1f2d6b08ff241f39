// The value that a grant's own `save` replaces. An error that comes with a good status must not take its place.
import type { Part } from "../entry/parts.ts";
import { hasCode } from "../system/errors.ts";

const SHORTEST_KEY = 8;
const BLANKED_OUT = /\*{3}|\.{3}|•{3}|…|redacted/i;
/** Line 1 of a key file, of JSON or of YAML. */
const OPENS_DOCUMENT = /^(-----BEGIN |[{[]$|apiVersion: )/;

/** The keys of a JSON object or list. Undefined for any other text. */
function keysOf(text: string): string[] | undefined {
  try {
    return /^[{[]/.test(text) ? Object.keys(JSON.parse(text)) : undefined;
  } catch {
    return undefined;
  }
}

function shapeOf(text: string): "json" | "markup" | "lines" | "words" | "word" {
  if (keysOf(text)) return "json";
  if (text.startsWith("<") && /<\/\w+>$/.test(text)) return "markup";
  return text.includes("\n") ? "lines" : /\s/.test(text) ? "words" : "word";
}

export class Former {
  constructor(private readonly opened: (part: Part) => string) {}

  /** Empty if it is not there, or is not text. */
  read(part: Part): string {
    try {
      return this.opened(part).trim();
    } catch (error) {
      if (hasCode(error, "not_text")) return "";
      throw error;
    }
  }

  /** Whether the whole entry is an earlier issue of this document, with nothing added to it. */
  isEarlier(document: string): boolean {
    const [old = [], lines = []] = [this.read("body"), document].map((text) => text.split(/\r?\n/));
    return lines.length > 1 && old[0] === lines[0] && (old.at(-1) === lines.at(-1) || old.length === lines.length);
  }

  /** Whether the value could be a new issue of this part. */
  resembles(part: Part, value: string): boolean {
    const old = this.read(part);
    if (old === "") return true;
    if (part === "password" && OPENS_DOCUMENT.test(old)) return false;
    const [before, after] = [shapeOf(old), shapeOf(value)];
    if (after !== before && !(before === "words" && after === "word")) return false;
    const known = new Set(keysOf(old));
    if (known.size > 0) return keysOf(value)!.some((key) => known.has(key));
    return value.length >= Math.min(old.length, SHORTEST_KEY) && (BLANKED_OUT.test(old) || !BLANKED_OUT.test(value));
  }
}
