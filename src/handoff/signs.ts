// Printers seldom touch a letter or a digit. So each form is looked for by a sign: a few letters in a row near its front.
import { cached } from "../system/memo.ts";
import { Branch } from "./branch.ts";
import { AMBIGUOUS, isAlphanumeric } from "./escapes.ts";
import type { Form } from "./forms.ts";
import { breaksLine, endOfEscape, FIRST_BYTES, interruptedLetter, tracesOf } from "./interruptions.ts";

/** Six bits for each byte: 36 for digits and letters of either case, one for interruptions, and the rest are shared. */
const INTERRUPTS = 36;
const BITS = Uint8Array.from({ length: 256 }, (_, byte) => {
  const char = String.fromCharCode(byte);
  if (FIRST_BYTES.includes(char)) return INTERRUPTS;
  return isAlphanumeric(char) ? Number.parseInt(char, 36) : 37 + (byte % 27);
});
const TRIPLES = 2 ** 18;

/** The bits of the three bytes from here on, with zeros past the end. */
function tripleAt(text: string, at: number): number {
  const bits = (index: number): number => (index < text.length ? BITS[text.charCodeAt(index)]! : 0);
  return (bits(at) << 12) | (bits(at + 1) << 6) | bits(at + 2);
}

/** The next place where one of these triples stands, or else the first with no room for one. Most time is spent here. */
function nextTriple(bytes: Buffer, from: number, triples: Uint8Array): number {
  const { length } = bytes;
  if (from + 2 >= length) return from;
  let triple = (BITS[bytes[from]!]! << 6) | BITS[bytes[from + 1]!]!;
  for (let at = from + 2; at < length; at++) {
    triple = ((triple << 6) | BITS[bytes[at]!]!) & (TRIPLES - 1);
    if (triples[triple] !== 0) return at - 2;
  }
  return length - 2;
}

/** Not from a letter that ends a colour code, or from the end of %20: another escape follows those too often. */
const LETTERS = /(?![mK0])[A-Za-z\d]{3,8}/;
/** In UTF-16 any bytes will do that stand only for themselves. */
const WIDE_BYTES = new RegExp(`(?:(?!${AMBIGUOUS.source})[^]){3,8}`);

/** A form's sign and where it stands, if it has one. */
export function signOf({ bytes, isWide }: Form): RegExpExecArray | null {
  return (isWide ? WIDE_BYTES : LETTERS).exec(bytes.slice(0, 16));
}

export class Signs {
  private readonly tree: Branch;
  /** The three bytes that a sign can begin with, as written, and those that give away an escape of its first letter. */
  private readonly triples = new Uint8Array(TRIPLES);
  private readonly escapes = new Map<number, { letter: string; length: number }[]>();
  readonly furthest: number;

  /** Each sign, with the most bytes of a form that stand before it. */
  constructor(private readonly befores: Map<string, number>) {
    const signs = [...befores.keys()].sort();
    this.tree = new Branch(signs);
    this.furthest = this.mostBefore(this.tree);
    // The "%" stands for any interruption, as they all have the same bits.
    for (const sign of signs) {
      for (const front of [sign.slice(0, 3), `${sign.slice(0, 2)}%`, `${sign[0]}%`]) this.mark(front);
    }
    for (const letter of new Set(signs.map((sign) => sign[0]!))) {
      if (!isAlphanumeric(letter)) continue;
      for (const { trace, length } of tracesOf(letter)) {
        this.mark(trace);
        cached(this.escapes, tripleAt(trace, 0), () => []).push({ letter, length });
      }
    }
  }

  /**
   * Reports each place where a sign may begin, in order, with the number of a form's bytes that may stand before the
   * place. One that is read up to `openFrom`, or to the end of an encoder's line, counts as whole. `text` is `bytes` as a string.
   */
  find(
    bytes: Buffer,
    text: string,
    from: number,
    openFrom: number,
    report: (at: number, before: number) => void,
  ): void {
    for (let at = from; (at = nextTriple(bytes, at, this.triples)) < text.length; at++) {
      const before = this.readOn(text, text[at]!, at + 1, openFrom);
      if (before >= 0) report(at, before);
      for (const { letter, length } of this.escapes.get(tripleAt(text, at)) ?? []) {
        const before = this.readOn(text, letter, endOfEscape(text, at + length), openFrom);
        if (before >= 0) report(at, before + 1);
      }
    }
  }

  private mostBefore({ texts }: Branch): number {
    return texts.reduce((most, sign) => Math.max(most, this.befores.get(sign)!), 0);
  }

  /** Fewer than three bytes stand for all the triples that begin with them. */
  private mark(front: string): void {
    const first = tripleAt(front, 0);
    this.triples.fill(1, first, first + 64 ** (3 - front.length));
  }

  /** The most bytes before a sign that begins with this letter and goes on as the text does from `at`, or -1. */
  private readOn(text: string, letter: string, at: number, openFrom: number): number {
    let most = -1;
    for (let branch = this.tree.having(0, letter), index = 1; branch; branch = branch.having(index++, letter)) {
      if (branch.endsAt(index)) most = Math.max(most, this.befores.get(branch.shared)!);
      if (!branch.goesOnAt(index)) break;
      const isInterrupted = BITS[text.charCodeAt(at)] === INTERRUPTS;
      const next = isInterrupted ? interruptedLetter(text, at) : undefined;
      if (at >= openFrom || (isInterrupted && !next && breaksLine(text, at)))
        return Math.max(most, this.mostBefore(branch));
      letter = next?.[0] ?? text[at]!;
      at = next?.[1] ?? at + 1;
    }
    return most;
  }
}
