// The texts to look for, given one secret. Each is a binary string: one character for each byte.
import { layersOf, toBinary } from "./escapes.ts";

const SHORTEST_ENCODED = 4;

function encodingsOf(value: string): string[] {
  const utf8 = toBinary(value);
  // Each character up to U+00FF as one byte, as Latin-1 and `\xe9` have it.
  const latin1 = value.replace(/[^\0-\xff]+/g, toBinary);
  // What a program prints that has taken the UTF-8 for Latin-1 or Windows-1252: "Ã©" for "é".
  const misread = [utf8, new TextDecoder("windows-1252").decode(Buffer.from(value))].map(toBinary);
  return [...new Set([utf8, latin1, ...misread])];
}

/**
 * The value as text. Output is searched with its escapes taken off, which also takes off what only looks like one
 * inside the value. So the value gets the same treatment.
 */
export function plainSpellings(value: string): string[] {
  const variants = [value, value.replaceAll(" ", "+"), JSON.stringify(value).slice(1, -1)];
  const layers = variants.flatMap(encodingsOf).flatMap((text) => layersOf(text, { isWhole: true }));
  const littleEndian = Buffer.from(value, "utf16le");
  const bigEndian = Buffer.from(littleEndian).swap16();
  // Without the outer zero byte, both orders find a value whose neighbours are unknown.
  const wide = [littleEndian, bigEndian].map((bytes) => bytes.toString("latin1").replace(/^\0|\0$/, ""));
  return [...new Set([...layers.map(({ text }) => text), ...wide])].filter(Boolean);
}

/** The characters of base64 that the value alone decides, when `shift` bytes of something else come before it. */
function base64Core(bytes: Buffer, shift: number, alphabet: "base64" | "base64url"): string {
  const encoded = Buffer.concat([Buffer.alloc(shift), bytes]).toString(alphabet);
  return encoded.slice(Math.ceil((shift * 4) / 3), Math.floor(((shift + bytes.length) * 4) / 3));
}

/** The value in hex and in base64, where it may be a part of a JSON document or a URL. */
export function encodedSpellings(value: string): string[] {
  const hex = Buffer.from(value).toString("hex");
  const spellings = new Set([hex, hex.toUpperCase()]);
  for (const inner of [value, JSON.stringify(value).slice(1, -1), encodeURIComponent(value.toWellFormed())]) {
    for (const shift of [0, 1, 2]) {
      spellings.add(base64Core(Buffer.from(inner), shift, "base64"));
      spellings.add(base64Core(Buffer.from(inner), shift, "base64url"));
    }
  }
  return [...spellings].filter(({ length }) => length >= SHORTEST_ENCODED);
}
