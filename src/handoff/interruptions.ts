// What can stand in a row of letters without being one as written: an escaped letter, a colour or an encoder's line end.
import { COLOUR_CODE } from "./escapes.ts";
import { FULL_LINE } from "./forms.ts";

/** A byte as it is, or under one escape. */
function spelled(char: string): string {
  const code = char.charCodeAt(0);
  const hex = code.toString(16).padStart(2, "0");
  return String.raw`(?:\\*\x${hex}|%${hex}|\\+(?:x|u00)${hex}|&#(?:0?${code}|x${hex});)`;
}

const SLASHES = String.raw`(?:\\+(?:(?:x|u00)5c)?|(?:%5c|&#(?:0?92|x5c);){1,8})`;
const HEX = String.raw`(3\d|[46][1-9a-f]|[57][\da])`;
const DECIMAL = String.raw`(4[89]|5[0-7]|6[5-9]|[78]\d|9[07-9]|1[01]\d|12[0-2])`;
const ESCAPED_LETTER = `(?:${spelled("%")}(?:25)?|${SLASHES}(?:x|u00))${HEX}|${SLASHES}(0[67][0-7]|1[0-7][0-7])`;
const ENTITY = `${spelled("&")}(?:amp;){0,2}${spelled("#")}(?:x0{0,6}${HEX}|0{0,6}${DECIMAL})${spelled(";")}`;
const COLOUR = String.raw`(?:${spelled("\x1b")}|\\+(?:e|033))${COLOUR_CODE}`;
const LINE_END = String.raw`(?<=${FULL_LINE})(?:${spelled("\n")}|${spelled("\r")}|\\+[nr])`;

/** Failing all of those, it takes a run of backslashes at once, so that the run is not tried again from each. */
export const INTERRUPTION = new RegExp(String.raw`${ESCAPED_LETTER}|${ENTITY}|${COLOUR}|${LINE_END}|(\\{2,})`, "iy");
/** For letters that only look like an escape, as in a value with `%41` in it. */
export const PLAIN_COLOUR = new RegExp(`\x1b${COLOUR_CODE}`, "y");
/** The bytes that either can begin with. */
export const FIRST_BYTES = new Set(Buffer.from("%&\\\x1b\r\n"));

/** The byte that a match of either stands for, if any. */
export function byteOf(match: RegExpExecArray): number | undefined {
  const hex = match[1] ?? match[3];
  const code = hex ?? match[2] ?? match[4];
  return code ? Number.parseInt(code, hex ? 16 : match[2] ? 8 : 10) : match[5]?.charCodeAt(0);
}
