// Takes escapes off a text, one layer at a time. Texts here are binary strings: each character is one byte.
import { decodeHTMLStrict } from "entities/decode";

/** For three printers inside each other, and then for what looks like an escape in the secret itself. */
const MAX_DECODINGS = 4;
/** No escape or colour code is longer. */
export const LONGEST_ESCAPE = 80;

/** A terminal's colour, or `tput`'s reset of one. */
const COLOUR = String.raw`\x1b(?:\[[\d;:]{0,64}[mK]|\(B)`;
/** The end of a full line of base64 or hex. No usual encoder breaks its lines sooner than `od`, at column 32. */
const WRAP = String.raw`\n(?<=[\w+/-]{32}\r?\n)`;
/** A soft hyphen, a zero-width or direction mark, a word joiner or a BOM, in UTF-8. Pages break long words with them. */
const INVISIBLE = String.raw`\xc2\xad|\xe2\x80[\x8b-\x8f]|\xe2\x81\xa0|\xef\xbb\xbf`;
/** Each layer of quoting doubles a backslash, so any number of them counts as one. */
const BACKSLASHES = String.raw`\\+`;

const ESCAPE = new RegExp(
  [
    // The two halves of a character beyond U+FFFF, as JSON and JavaScript write them.
    String.raw`(?:\\{1,8}|%)u[dD][89abAB]\p{AHex}{2}(?:\\{1,8}|%)u[dD][c-fC-F]\p{AHex}{2}`,
    // %41 and %u0041.
    String.raw`%(?:\p{AHex}{2}|u\p{AHex}{4})`,
    // &#65;, &#x41; and &amp;.
    String.raw`&(?:#\d{1,8}|#[xX]\p{AHex}{1,8}|[A-Za-z][A-Za-z\d]{1,31});`,
    // \x41, \101, \u0041, \U00000041, \u{41} and \n, or a backslash that only quotes the next character.
    String.raw`${BACKSLASHES}(?:x\p{AHex}{2}|[0-3][0-7]{2}|u\p{AHex}{4}|U\p{AHex}{8}|[ux]\{\p{AHex}{1,6}\}|[nrteE])?`,
    COLOUR,
    WRAP,
    INVISIBLE,
  ].join("|"),
  "gu",
);

/** Shells and CSV quote a quote with more quotes, so none of them counts. Nor does the CR of a line end. */
const QUOTES = /["'\r]+/g;

const FIRST_SURROGATE = String.raw`(?:\\+|%)u[dD][89abAB]\w\w`;

/** The beginning of a match of `ESCAPE`, at the end of a text. More text may complete it. */
const UNFINISHED = new RegExp(
  [
    String.raw`(?:${FIRST_SURROGATE})?\\+(?:[0-3][0-7]?|[xuU]\{?\p{AHex}{0,7})?$`,
    String.raw`(?:${FIRST_SURROGATE})?%u?\p{AHex}{0,3}$`,
    `${FIRST_SURROGATE}$`,
    String.raw`&#?\w{0,32}$`,
    // Of a colour.
    String.raw`\x1b(?:\[[\d;:]*|\()?$`,
    // Of an invisible character.
    String.raw`(?:\xc2|\xe2[\x80\x81]?|\xef\xbb?)$`,
  ].join("|"),
  "u",
);

const CONTROLS: Record<string, string> = { n: "\n", r: "\r", t: "\t", e: "\x1b", E: "\x1b" };

export function toBinary(text: string): string {
  return Buffer.from(text).toString("latin1");
}

/** For `u0041`, `U00000041`, `u{41}`, or two such halves of one character. Undefined if there is no such character. */
function decodeUnicode(code: string): string | undefined {
  const codePoints = (code.match(/\p{AHex}+/gu) ?? []).map((digits) => Number.parseInt(digits, 16));
  if (codePoints.some((codePoint) => codePoint > 0x10ffff)) return undefined;
  return toBinary(String.fromCodePoint(...codePoints));
}

function byteOf(digits: string, base: 8 | 16): string {
  return String.fromCharCode(Number.parseInt(digits, base));
}

/** The bytes that a match of `ESCAPE` or `QUOTES` stands for. */
function decode(escape: string): string {
  if (escape.startsWith("&")) return toBinary(decodeHTMLStrict(escape));
  if (escape.startsWith("%u")) return decodeUnicode(escape) ?? escape;
  if (escape.startsWith("%")) return byteOf(escape.slice(1), 16);
  // Quotes, colours, line wraps and invisible characters stand for nothing.
  if (!escape.startsWith("\\")) return "";
  const code = escape.replace(/^\\+/, "");
  if (code.length <= 1) return CONTROLS[code] ?? "";
  if (/^\d/.test(code)) return byteOf(code, 8);
  if (/^x\p{AHex}/u.test(code)) return byteOf(code.slice(1), 16);
  return decodeUnicode(code) ?? escape;
}

/** A stretch of a text: from `start` up to, but without, `end`. */
export interface Span {
  start: number;
  end: number;
}

/** A text with some layers of escapes taken off. It can tell where each of its bytes stood in the original. */
export class Layer {
  /** For each byte, where its spelling starts and ends in the layer above. Worked out only when needed. */
  private sources: { starts: number[]; ends: number[] } | undefined;

  /** `text` is `escaped` with each match of `pattern` decoded. `escaped` is the beginning of the layer `above`. */
  constructor(
    readonly text: string,
    private readonly above?: Layer,
    private readonly escaped = "",
    private readonly pattern = ESCAPE,
  ) {}

  /** The next layer. Unless the text `isWhole`, it stops before an escape that may be unfinished. */
  decoded(isWhole: boolean): Layer {
    const unfinished = isWhole ? "" : (UNFINISHED.exec(this.text.slice(-LONGEST_ESCAPE))?.[0] ?? "");
    const escaped = this.text.slice(0, this.text.length - unfinished.length);
    return new Layer(escaped.replace(ESCAPE, decode), this, escaped);
  }

  withoutQuotes(): Layer {
    return new Layer(this.text.replace(QUOTES, ""), this, this.text, QUOTES);
  }

  /** Where the byte at this index starts in the original text. The index may also be this text's length. */
  originalStart(index: number): number {
    if (!this.above) return index;
    const start = index < this.text.length ? this.sourcesOfBytes().starts[index] : undefined;
    return this.above.originalStart(start ?? this.escaped.length);
  }

  /** Where the byte before this index ends in the original text. */
  originalEnd(index: number): number {
    return this.above ? this.above.originalEnd(this.sourcesOfBytes().ends[index - 1] ?? 0) : index;
  }

  private sourcesOfBytes(): { starts: number[]; ends: number[] } {
    if (this.sources) return this.sources;
    const starts: number[] = [];
    const ends: number[] = [];
    const addByte = (start: number, end: number): void => {
      starts.push(start);
      ends.push(end);
    };
    let at = 0;
    for (const { 0: escape, index } of this.escaped.matchAll(this.pattern)) {
      for (; at < index; at++) addByte(at, at + 1);
      at = index + escape.length;
      for (const _byte of decode(escape)) addByte(index, at);
    }
    for (; at < this.escaped.length; at++) addByte(at, at + 1);
    this.sources = { starts, ends };
    return this.sources;
  }
}

/** The text as it is, and then with one layer of escapes less each time, until none is left. The last has no quotes. */
export function layersOf(text: string, { isWhole }: { isWhole: boolean }): Layer[] {
  let layer = new Layer(text);
  const layers = [layer];
  while (layers.length <= MAX_DECODINGS) {
    const next = layer.decoded(isWhole);
    if (next.text === layer.text) break;
    layers.push(next);
    layer = next;
  }
  const unquoted = layer.withoutQuotes();
  return unquoted.text === layer.text ? layers : [...layers, unquoted];
}
