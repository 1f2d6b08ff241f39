// What can stand in a row of letters without being one as written: an escaped letter, a colour or an encoder's line end.
import { COLOUR_CODE, isSymbol, LEADS } from "./escapes.ts";
import { endsFullLine } from "./forms.ts";

/** The bytes that an interruption can begin with. */
export const FIRST_BYTES = `${LEADS}\x1b\r\n`;

/** A byte under one escape. `name` is what HTML calls it. */
function escaped(char: string, name = ""): string {
  const code = char.charCodeAt(0);
  const [hex, octal] = [code.toString(16), code.toString(8).padStart(3, "0")];
  const entity = `#0{0,7}${code}|#x0{0,7}${hex}${name && `|${name}`}`;
  return String.raw`(?:%0?${hex}|\\+(?:[xu]\{?0{0,7}${hex}\}?|${octal})|&(?:${entity});)`;
}

function spelled(char: string, name = ""): string {
  return String.raw`(?:\\*${char}|${escaped(char, name)})`;
}

const SLASHES = String.raw`(?:\\+|${escaped("\\", "bsol")}{1,8})`;
const SEMICOLON = spelled(";", "semi");

/** A byte with one of these numbers, under an escape whose own symbols may be escaped. */
function coded(hex: string, octal: string, decimal: string): string {
  const beforeHex = String.raw`${spelled("%", "percnt")}(?:25|u00)?|${SLASHES}[xu]\{?0{0,6}`;
  const entity = `${spelled("&", "amp")}(?:amp;){0,2}${spelled("#", "num")}(?:x0{0,6}(${hex})|0{0,6}(${decimal}))`;
  return String.raw`(?:${beforeHex})(${hex})\}?|${SLASHES}(${octal})|${entity}${SEMICOLON}`;
}

/** The numbers are those of the letters and digits of ASCII. */
const ESCAPED_LETTER = coded(
  "3[0-9]|[46][1-9a-f]|[57][0-9a]",
  "06[0-7]|07[01]|1[04][1-7]|1[1256][0-7]|1[37][0-2]",
  "4[89]|5[0-7]|6[5-9]|[78][0-9]|9[07-9]|1[01][0-9]|12[0-2]",
);
const COLOUR = String.raw`(?:${spelled("\x1b")}|\\+(?:e|033))${COLOUR_CODE}`;
const NEXT_LETTER = new RegExp(String.raw`(?:${COLOUR}){0,32}(?:${ESCAPED_LETTER}|([a-z\d]))`, "iy");
const LINE_END = new RegExp(
  String.raw`${SLASHES}[nr]|\\*[\r\n]|&NewLine;|(?:%5c)?(?:${coded("0[ad]|[ad](?![0-9a-f])", "01[25]", "1[03]")})`,
  "iy",
);
const CLOSING = new RegExp(`${SEMICOLON}|}`, "iy");

export function breaksLine(text: string, at: number): boolean {
  LINE_END.lastIndex = at;
  return endsFullLine(text, at) && LINE_END.test(text);
}

/** The letter or digit that the text reads as, if an escape or a colour begins here, and where it ends. */
export function interruptedLetter(text: string, at: number): [letter: string, end: number] | undefined {
  NEXT_LETTER.lastIndex = at;
  const found = NEXT_LETTER.exec(text);
  if (!found) return undefined;
  const [, hex = found[3], octal, , decimal, plain] = found;
  const code = Number.parseInt(hex ?? octal ?? decimal ?? "", hex ? 16 : octal ? 8 : 10);
  return [plain ?? String.fromCharCode(code), NEXT_LETTER.lastIndex];
}

/** Where an escape ends whose digits end here. */
export function endOfEscape(text: string, at: number): number {
  CLOSING.lastIndex = at;
  return isSymbol(text[at]) && CLOSING.test(text) ? CLOSING.lastIndex : at;
}

/** Each escape of a letter holds one of these runs of three bytes, whose digits end after `length` of them. */
export function tracesOf(letter: string): { trace: string; length: number }[] {
  const [hex, decimal = "", octal = ""] = [16, 10, 8].map((base) => letter.charCodeAt(0).toString(base));
  return [
    // What can stand before the hex of "g": %67, &#37;67, \u{67}, \u{25}67, \x67, \u0067 and %2567.
    ...Array.from("%;{}x05", (before) => ({ trace: before + hex, length: 3 })),
    { trace: octal.padStart(3, "0"), length: 3 },
    ...Array.from("%;", (after) => ({ trace: (decimal + after).slice(0, 3), length: decimal.length })),
  ];
}
