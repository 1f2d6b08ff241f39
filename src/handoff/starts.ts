// Finds the few places in a text where a value may start, so that only those are read closely. It must give
// every place where `Search` would find one. It looks for signs: up to three bytes near the front of each form.
import { isSymbol } from "./escapes.ts";
import type { Form } from "./forms.ts";
import { byteOf, FIRST_BYTES, INTERRUPTION, PLAIN_COLOUR } from "./interruptions.ts";

/** The most text that one byte of a value can take up, with its escapes and all that is skipped beside it. */
export const WIDEST_BYTE = 96;

/** Six bits for each byte: letters, digits and NUL have their own, and all symbols share 0. */
const ALPHABET = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz\0";
const BITS = Uint8Array.from({ length: 256 }, (_, byte) => ALPHABET.indexOf(String.fromCharCode(byte)) + 1);
const TRIPLES = 2 ** 18;

/** A stretch of the text in which a value may start. */
type Window = [start: number, end: number];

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
  /** Match the bytes that a form can begin with: any form, and one that has no sign. */
  private readonly possible: RegExp;
  private readonly signless: RegExp;
  /** The most bytes that stand before a sign. */
  private furthest = 0;

  constructor(forms: Form[]) {
    const signless: string[] = [];
    for (const byte of FIRST_BYTES) this.addPairs(Buffer.of(byte));
    for (const { bytes } of forms) {
      const found = signOf(bytes);
      if (found) this.add(Buffer.from(found.sign, "latin1"), found.at);
      else signless.push(bytes[0]!);
    }
    this.possible = anyOf(forms.map(({ bytes }) => bytes[0]!));
    this.signless = anyOf(signless);
  }

  /**
   * Each place from `from` on, in order. Unless `isFinal`, also those near the end, where the next chunk could complete
   * a sign. `text` is `bytes` as a string.
   */
  *in(bytes: Buffer, text: string, from: number, isFinal: boolean): Generator<number> {
    const readings = bytes.includes(0x1b) ? [INTERRUPTION, PLAIN_COLOUR] : [INTERRUPTION];
    const windows = readings.flatMap((interruption) => this.windowsIn(bytes, text, from, interruption));
    for (const { index } of text.slice(from).matchAll(this.signless)) windows.push([from + index, from + index + 1]);
    if (!isFinal) windows.push([text.length - WIDEST_BYTE * (this.furthest + 2), text.length]);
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
  private windowsIn(bytes: Buffer, text: string, from: number, interruption: RegExp): Window[] {
    const windows: Window[] = [];
    // The last three bytes without their interruptions, and where the last interruption ends.
    let read = 0;
    let resumeAt = 0;
    // How many further bytes have an interruption among the two before them.
    let unsettled = 0;
    for (let at = from; at < text.length || unsettled > 0; at++) {
      if (unsettled === 0) at = nextPair(bytes, at, this.pairs);
      const written = this.signs[tripleAt(bytes, at)]!;
      if (written > 0) windows.push([at - WIDEST_BYTE * (written - 1), at + 1]);
      if (at < resumeAt) continue;
      interruption.lastIndex = at;
      const found = at < bytes.length && FIRST_BYTES.has(bytes[at]!) && interruption.exec(text);
      if (found) resumeAt = interruption.lastIndex;
      else if (unsettled === 0) continue;
      if (unsettled === 0) read = tripleAt(bytes, at - 3);
      unsettled = found ? 2 : unsettled - 1;
      const byte = found ? byteOf(found) : (bytes[at] ?? 0xff);
      if (byte === undefined) continue;
      read = ((read << 6) | BITS[byte]!) % TRIPLES;
      if (this.signs[read] !== 0) windows.push([at - WIDEST_BYTE * (this.signs[read]! + 1), at + 1]);
    }
    return windows;
  }
}
