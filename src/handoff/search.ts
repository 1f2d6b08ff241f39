// Reads the text closely from a place where a value may start.
import { cached } from "../system/memo.ts";
import { ANY_SYMBOL, EscapeReader, isSymbol, type Reading } from "./escapes.ts";
import { type Form, FULL_LINE, WRAP_COLUMN } from "./forms.ts";
import { WIDEST_BYTE } from "./starts.ts";

const AFTER_FULL_LINE = new RegExp(`${FULL_LINE}$`);
/** How much of the text before a start is looked at. */
export const LOOK_BACK = WRAP_COLUMN + 2;
/** Quoting puts these beside a symbol, as a shell does in `'\''`. */
const BESIDE_SYMBOLS = new Set(["'", '"', "\\", "\r", ANY_SYMBOL]);

/** One text's search, which is given its starts in order. */
export class Search {
  private readonly reader: EscapeReader;
  /**
   * Starts that lie close together share what they have tried, or a run of quotes would be read again from each. A way
   * that an earlier start has gone leads nowhere, or to an end that is masked already.
   */
  private readonly tried = new Map<Form, Set<number>>();
  private triedFrom = -WIDEST_BYTE;

  constructor(
    private readonly text: string,
    private readonly byFirstByte: Map<string, Form[]>,
  ) {
    this.reader = new EscapeReader(text);
  }

  /** Whether more text could change an answer that was given. */
  get ranOut(): boolean {
    return this.reader.ranOut;
  }

  /** Where the longest value that starts here ends, or 0. */
  endFrom(start: number): number {
    if (start >= this.triedFrom + WIDEST_BYTE) {
      this.triedFrom = start;
      this.tried.clear();
    }
    let end = 0;
    for (const first of new Set(this.reader.readings(start).map(([bytes]) => bytes.slice(0, 1)))) {
      for (const form of this.byFirstByte.get(first) ?? []) {
        if (!form.isWord || !this.followsWord(start)) end = Math.max(end, this.endOf(form, start));
      }
    }
    return end;
  }

  /** Each way is a byte of the form and a place in the text. */
  private endOf(form: Form, start: number): number {
    const { reader, text, triedFrom } = this;
    const wanted = form.bytes;
    const ways: [number, number][] = [[0, start]];
    let furthest = 0;
    const goOn = (index: number, at: number): void => {
      if (at - triedFrom > WIDEST_BYTE * (index + 2)) return;
      const tried = cached(this.tried, form, () => new Set());
      const key = (at - triedFrom) * (wanted.length + 1) + index;
      if (!tried.has(key)) ways.push([index, at]);
      tried.add(key);
    };
    for (let way = ways.pop(); way; way = ways.pop()) {
      let [index, at] = way;
      while (index < wanted.length && wanted[index] === text[at] && !isSymbol(wanted[index])) {
        index++;
        at++;
      }
      if (index === wanted.length) {
        if (!form.isWord || !this.precedesWord(at)) furthest = Math.max(furthest, at);
        continue;
      }
      for (const reading of reader.readings(at)) {
        const [bytes, end] = reading;
        if (bytes !== ANY_SYMBOL && wanted.startsWith(bytes, index)) goOn(index + bytes.length, end);
        if (bytes === ANY_SYMBOL && isSymbol(wanted[index]))
          goOn(index + /^.[\x80-\xbf]*/s.exec(wanted.slice(index, index + 4))![0].length, end);
        const after = index > 0 && this.skipped(form, index, at, reading);
        if (after) goOn(index, after);
      }
    }
    return furthest;
  }

  /** Where text that is no part of the value ends, if some starts here: quoting, a colour, or an encoder's line break. */
  private skipped({ bytes: wanted, wraps }: Form, index: number, at: number, [bytes, end]: Reading): number | false {
    if (bytes === "\x1b") return end + (this.reader.match(/\[[\d;]{0,20}[mK]/y, end)?.[0].length ?? 0);
    if (wraps)
      return /[\r\n]/.test(bytes) && AFTER_FULL_LINE.test(this.text.slice(Math.max(0, at - LOOK_BACK), at)) && end;
    return BESIDE_SYMBOLS.has(bytes) && (isSymbol(wanted[index - 1]) || isSymbol(wanted[index])) && end;
  }

  private followsWord(start: number): boolean {
    const before = this.text.slice(Math.max(0, start - 6), start);
    return /[A-Za-z\d]$/.test(before) && !/(\\[nrt]|%[\da-f]{2}|\\u[\da-f]{4}|\[[\d;]*[mK])$/i.test(before);
  }

  private precedesWord(end: number): boolean {
    return /[A-Za-z\d]/.test(this.reader.readings(end, 0)[0]?.[0] ?? "");
  }
}
