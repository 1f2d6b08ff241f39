// An entry is handled as "raw" strings, which hold one byte in each character (Latin-1). So an edit keeps every byte
// that it does not touch, whatever the entry's encoding.
import { PassError } from "../system/errors.ts";
import { isText } from "../system/text.ts";

export function notText(): PassError {
  const fix = "Read it with `pass show`, or save it again as UTF-8.";
  return new PassError("not_text", "The entry holds binary data, or text that is not UTF-8.", fix);
}

/** Decodes raw bytes as UTF-8. Throws `not_text` if they are not. */
export function toText(raw: string): string {
  const bytes = Buffer.from(raw, "latin1");
  if (!isText(bytes)) throw notText();
  return bytes.toString();
}

/** Decodes raw bytes as UTF-8, with U+FFFD for those that are not. */
export function lossyText(raw: string): string {
  return Buffer.from(raw, "latin1").toString();
}

/** Each line keeps its end. */
export function splitLines(raw: string): string[] {
  return raw.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

export function withoutEnd(line: string): string {
  return line.replace(/\r?\n?$/, "");
}
