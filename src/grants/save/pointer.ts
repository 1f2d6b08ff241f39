// Finds a value in JSON by its place in the text. Parsing would round numbers and lose repeated keys.
import { isNoValue } from "./placeholders.ts";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s{}[\],:"]+/g;

/** Bytes `start` up to, but without, `end`. */
export interface Found {
  start: number;
  end: number;
  /** A string's text, or any other value as JSON on one line. */
  value: string;
}

/** The tokens hold one byte to a character. Throws unless they are JSON. */
function valueOf(tokens: string[]): string {
  const written = Buffer.from(tokens.join(""), "latin1").toString();
  const parsed: unknown = JSON.parse(written);
  return typeof parsed === "string" ? parsed : written;
}

function foundAt(bytes: Buffer, pointer: string): Found[] {
  const wanted = pointer
    .split("/")
    .slice(1)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  const found: Found[] = [];
  // For each object that is open its present key, or null before that. For each array its index.
  const path: (string | number | null)[] = [];
  let taking: { start: number; tokens: string[] } | undefined;
  try {
    for (const { 0: token, index } of bytes.toString("latin1").matchAll(TOKEN)) {
      const step = path.at(-1);
      taking?.tokens.push(token);
      if (token === "}" || token === "]") path.pop();
      else if (token === ",")
        path.splice(-1, 1, ...(step === undefined ? [] : [typeof step === "number" ? step + 1 : null]));
      else if (step === null) path.splice(-1, 1, valueOf([token]));
      else if (token !== ":") {
        const isWanted = path.length === wanted.length && path.every((key, depth) => String(key) === wanted[depth]);
        if (isWanted) taking = { start: index, tokens: [token] };
        if (token === "{" || token === "[") path.push(token === "[" ? 0 : null);
      }
      if (!taking || path.length > wanted.length) continue;
      found.push({ start: taking.start, end: index + token.length, value: valueOf(taking.tokens) });
      taking = undefined;
    }
  } catch {}
  return found;
}

/** Every value at a JSON pointer, also in text that breaks off or holds several documents. The pointer "" is all of it. */
export function pointedAt(bytes: Buffer, pointer: string): Found[] {
  const found = pointer === "" ? [{ start: 0, end: bytes.length, value: bytes.toString() }] : foundAt(bytes, pointer);
  return found.filter(({ value }) => !isNoValue(value));
}

/** The value at a pointer, if the text is one whole JSON document that has it just once. */
export function onlyValueAt(bytes: Buffer, pointer: string): Found | undefined {
  try {
    if (pointer !== "") JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    return undefined;
  }
  const found = pointedAt(bytes, pointer);
  return found.length === 1 ? found[0] : undefined;
}
