// Finds the few places in a text where a value may start, so that only those are read closely.
import { isSymbol } from "./escapes.ts";
import { type Form, FULL_LINE } from "./forms.ts";

/** The most text that one byte of a value can take up, with its escapes and all that is skipped beside it. */
export const WIDEST_BYTE = 96;

/** Six bits for each byte: letters, digits and NUL have their own, and all symbols share 0. */
const ALPHABET = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz\0";
const BITS = Uint8Array.from({ length: 256 }, (_, byte) => ALPHABET.indexOf(String.fromCharCode(byte)) + 1);
const TRIPLES = 2 ** 18;

const SLASHES = String.raw`(?:\\+|(?:%5[cC]){1,8})`;
const HEX = String.raw`(3\d|[46][1-9a-fA-F]|[57][\daA])`;
const DECIMAL = String.raw`(4[89]|5[0-7]|6[5-9]|[78]\d|9[07-9]|1[01]\d|12[0-2])`;
const ESCAPED_LETTER = String.raw`(?:\\*%(?:25){0,2}|${SLASHES}(?:x|u00))${HEX}|${SLASHES}(0[67][0-7]|1[0-7][0-7])`;
const ENTITY = String.raw`(?:\\*&|%26|\\+u0026)(?:amp;|#0?38;){0,2}(?:\\*#|%23)(?:[xX]0{0,6}${HEX}|0{0,6}${DECIMAL})(?:\\*;|%3[bB])`;
const COLOUR = String.raw`(?:\x1b|\\+(?:[eE]|u001[bB]|x1[bB]|033)|%1[bB])(?:\[[\d;]{0,20}[mK])?`;
const LINE_END = String.raw`(?:[\r\n]|\\+[nr]|%0[aAdD])`;
/** An escaped letter, or what a printer puts between two. Failing those, it takes a run of backslashes at once. */
const INTERRUPTION = new RegExp(
  String.raw`${ESCAPED_LETTER}|${ENTITY}|${COLOUR}|(?<=${FULL_LINE})${LINE_END}|(\\{2,})`,
  "y",
);
const MAY_INTERRUPT = new Set(Buffer.from("%&\\\x1b\r\n"));

/** The bits of the three bytes from here on. Where there is no byte, it counts as a symbol. */
function tripleAt(bytes: Buffer, at: number): number {
  return (bitsAt(bytes, at) << 12) | (bitsAt(bytes, at + 1) << 6) | bitsAt(bytes, at + 2);
}

function bitsAt(bytes: Buffer, at: number): number {
  return at >= 0 && at < bytes.length ? BITS[bytes[at]!]! : 0;
}

/** The next place where one of these pairs of bytes stands, or else the last. Nearly all the time is spent here. */
function nextPair(bytes: Buffer, from: number, pairs: Uint8Array): number {
  const { length } = bytes;
  let pair = bytes[from]!;
  for (let at = from + 1; at < length; at++) {
    pair = ((pair << 8) | bytes[at]!) & 0xffff;
    if (pairs[pair] !== 0) return at - 1;
  }
  return length - 1;
}

/** The bits of the byte that an interruption stands for, if any. */
function bitsOf([, hex, octal, entityHex, decimal, slashes]: RegExpExecArray): number | undefined {
  const code = hex ?? entityHex ?? octal ?? decimal;
  if (code) return BITS[Number.parseInt(code, octal ? 8 : decimal ? 10 : 16)];
  return slashes ? 0 : undefined;
}

function anyOf(bytes: string[]): RegExp {
  const codes = [...new Set(bytes)].map((char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, "0")}`);
  return new RegExp(bytes.length > 0 ? `[%&\\\\${codes.join("")}]` : "[]", "g");
}

/** The bytes that a form is found by, and how many stand before them. Undefined if it has no letter near its front. */
function signOf(bytes: string): { sign: string; at: number } | undefined {
  // UTF-16 is not escaped as well.
  if (bytes.slice(0, 2).includes("\0")) return { sign: bytes.slice(0, 3), at: 0 };
  const runs = [/[A-Za-z\d]{3}/, /[A-Za-z\d]{2}/, /[A-Za-z\d]/].map((run) => bytes.slice(0, 16).search(run));
  const at = isSymbol(bytes[0]) ? runs.find((index) => index >= 0) : 0;
  // A symbol may be written in any way, so the sign ends with it. A backslash may merge with an escape after it.
  return at === undefined ? undefined : { sign: /^[A-Za-z\d]*[^\\]?/.exec(bytes.slice(at, at + 3))![0], at };
}

/**
 * Printers seldom touch a letter or a digit. So a value that starts with one is found by its first three bytes, and any
 * other by looking back from its first letters. The time that this takes does not depend on the number of values.
 */
export class Starts {
  /** For each three bytes that are a sign, one more than the number of a value's bytes that may stand before them. */
  private readonly signs = new Uint8Array(TRIPLES);
  /** The two bytes that a sign or an interruption can begin with. */
  private readonly pairs = new Uint8Array(2 ** 16);
  private readonly possible: RegExp;
  private readonly signless: RegExp;
  private furthest = 0;

  constructor(forms: Form[]) {
    const signless: string[] = [];
    for (const byte of MAY_INTERRUPT) this.addPairs(Buffer.of(byte));
    for (const { bytes } of forms) {
      const found = signOf(bytes);
      if (found) this.add(Buffer.from(found.sign, "latin1"), found.at);
      else signless.push(bytes[0]!);
    }
    this.possible = anyOf(forms.map(({ bytes }) => bytes[0]!));
    this.signless = anyOf(signless);
  }

  /** Each place from `from` on, in order. Near the end, all count that more could make one. `text` is the same as `bytes`. */
  *in(bytes: Buffer, text: string, from: number, isFinal: boolean): Generator<number> {
    const windows = this.windowsIn(bytes, text, from);
    for (const { index } of text.slice(from).matchAll(this.signless)) windows.push([from + index, from + index + 1]);
    if (!isFinal) windows.push([text.length - WIDEST_BYTE * (this.furthest + 1), text.length]);
    let next = from;
    for (const [start, end] of windows.sort((a, b) => a[0] - b[0])) {
      const offset = Math.max(start, next);
      for (const { index } of text.slice(offset, end).matchAll(this.possible)) yield offset + index;
      next = Math.max(next, end);
    }
  }

  /** A sign of fewer than three bytes stands for all that begin with it. */
  private add(sign: Buffer, at: number): void {
    const first = tripleAt(sign, 0);
    for (let key = first; key < first + 64 ** (3 - sign.length); key++)
      this.signs[key] = Math.max(this.signs[key]!, at + 1);
    this.furthest = Math.max(this.furthest, at);
    this.addPairs(sign);
  }

  private addPairs(sign: Buffer): void {
    if (bitsAt(sign, 1) !== 0) this.pairs[sign.readUInt16BE()] = 1;
    else this.pairs.fill(1, sign[0]! * 256, (sign[0]! + 1) * 256);
  }

  /** Looks at three bytes in a row as they are written, and near an interruption also as they read without it. */
  private windowsIn(bytes: Buffer, text: string, from: number): [number, number][] {
    const windows: [number, number][] = [];
    // `unsettled` is the number of further bytes that have an interruption among the two before them.
    let [read, resumeAt, unsettled] = [0, 0, 0];
    for (let at = from; at < text.length || unsettled > 0; at++) {
      if (unsettled === 0) at = nextPair(bytes, at, this.pairs);
      const written = this.signs[tripleAt(bytes, at)]!;
      if (written > 0) windows.push([at - WIDEST_BYTE * (written - 1), at + 1]);
      if (at < resumeAt) continue;
      INTERRUPTION.lastIndex = at;
      const found = at < bytes.length && MAY_INTERRUPT.has(bytes[at]!) && INTERRUPTION.exec(text);
      if (found) resumeAt = INTERRUPTION.lastIndex;
      else if (unsettled === 0) continue;
      if (unsettled === 0) read = tripleAt(bytes, at - 3);
      unsettled = found ? 2 : unsettled - 1;
      const bits = found ? bitsOf(found) : bitsAt(bytes, at);
      if (bits === undefined) continue;
      read = ((read << 6) | bits) % TRIPLES;
      if (this.signs[read] !== 0) windows.push([at - WIDEST_BYTE * this.signs[read]!, at + 1]);
    }
    return windows;
  }
}
