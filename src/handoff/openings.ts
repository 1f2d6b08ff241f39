// A quick test of whether a value could start at a place, by the first two bytes of its forms.
import { AMBIGUOUS, isSymbol, LEADS } from "./escapes.ts";
import type { Form } from "./forms.ts";

const LEAD_BYTES = Buffer.from(LEADS);
const LEAD = byteIn(LEAD_BYTES);
/** A backslash, doubled by up to three layers of escapes. */
const SLASHES = String.raw`\\{1,8}`;
/** A value that starts in a long run of one of these is found from the run's end as well. */
const LONG_RUN = String.raw`\\{96}|'{96}|"{96}`;

/** A pattern for one of these bytes. */
function byteIn(bytes: Iterable<number>): string {
  return `[${Array.from(new Set(bytes), (byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("")}]`;
}

/** A pattern for the digits of one of these numbers. */
function numberIn(numbers: number[], base: number): string {
  const digits = Array.from(new Set(numbers), (number) => number.toString(base)).join("|");
  return `(?:${digits.replace(/[a-f]/g, (digit) => `[${digit}${digit.toUpperCase()}]`)})`;
}

/** An escape may give the number of a byte, of a character, or of the first half of one. */
function numbersAt(index: number, { bytes }: Form): number[] {
  const char = Array.from(Buffer.from(bytes.slice(0, 8), "latin1").toString())[index] ?? "\0";
  return [bytes.charCodeAt(index) || 0, char.codePointAt(0)!, char.charCodeAt(0)];
}

/** Matches one byte at each place where `Search` could find one of the forms, or could not tell yet. */
export function openingsOf(forms: Form[]): RegExp {
  const firsts = forms.map(({ bytes }) => bytes.charCodeAt(0));
  const seconds = forms.map(({ bytes }) => bytes.charCodeAt(1) || 0);
  // After a backslash a symbol stands for itself, and an "e" for the escape character.
  const named = firsts.includes(0x1b) ? Buffer.from("eE") : [];
  const afterSlash = [...firsts.filter((byte) => isSymbol(String.fromCharCode(byte))), ...named];
  const numbers = [...LEAD_BYTES, ...named, ...forms.flatMap((form) => numbersAt(0, form))];
  const further = forms.flatMap((form) => numbersAt(1, form));
  const second = forms.some(({ bytes }) => bytes.length === 1) ? "" : `${byteIn(seconds)}|${AMBIGUOUS.source}|$`;
  const otherCharacter = String.raw`(?:%|\\x)(?!${numberIn(further, 16)})[89abAB][\da-fA-F]`;
  // These fill pages, and no value begins with a space.
  const otherName = forms.some(({ bytes }) => /^[<>"]/.test(bytes)) ? "nbsp;" : "(?:nbsp|lt|gt|quot);";
  const openings = [
    // A first byte, unless a wrong one plainly follows.
    String.raw`${byteIn(firsts)}(?:${second})|${SLASHES}${byteIn(afterSlash)}`,
    // An escape of a first byte, or of the beginning of a further escape.
    String.raw`(?:%[uU]?|${SLASHES}[xuXU]\{?|&#[xX])0*${numberIn(numbers, 16)}(?!${otherCharacter})`,
    String.raw`&#0*${numberIn(numbers, 10)}|${SLASHES}0*${numberIn(numbers, 8)}|&(?!${otherName})[A-Za-z]`,
    // An escape with another inside it, or one that is cut off.
    String.raw`${SLASHES}[%&]|(?:${SLASHES}[xuXU]|&#?)${LEAD}|(?:${SLASHES}|[%&])[\w#{]{0,12}$`,
  ];
  // With a plain choice of bytes in front, V8 passes quickly over the others.
  return new RegExp(`${byteIn([...LEAD_BYTES, ...firsts])}(?<=(?!${LONG_RUN})(?=${openings.join("|")})[^])`, "g");
}
