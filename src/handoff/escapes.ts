// What a piece of output may stand for, if printers have escaped it, and escaped their escapes.

/** Bytes, one to a character, and where their spelling ends. */
export type Reading = [bytes: string, end: number];

/** HTML has a name for nearly every symbol, so an unknown name may stand for any of a value's. */
export const ANY_SYMBOL = "";

/** What follows the escape character in a colour, or in `tput`'s reset of one. */
export const COLOUR_CODE = String.raw`(?:\[[\d;:]{0,64}[mK]|\(B)`;
/** The bytes that an escape begins with. */
export const LEADS = "%&\\";
const DEPTH = 3;
const CONTROLS: Record<string, string> = { n: "\n", r: "\r", t: "\t", e: "\x1b", E: "\x1b" };
/** Every name for a symbol that escapes or quotes, and the other usual ones. */
const ENTITIES = new Map(
  Object.entries({
    amp: "&",
    AMP: "&",
    quot: '"',
    QUOT: '"',
    apos: "'",
    bsol: "\\",
    percnt: "%",
    num: "#",
    semi: ";",
    NewLine: "\n",
    lt: "<",
    gt: ">",
  }),
);
const NAME = /[a-z][a-z\d]{1,15}/iy;
/** The codes that can follow a backslash, a percent sign, `\u{` and `&#`, each with its base. */
const CODES: Record<string, [RegExp, number][]> = {
  "\\": [
    [/x([\da-f]{2})|u([\da-f]{4})/iy, 16],
    [/U([\da-fA-F]{8})/y, 16],
    [/([0-7]{3})/y, 8],
  ],
  "%": [[/([\da-f]{2})|u([\da-f]{4})/iy, 16]],
  "{": [[/([\da-f]{1,6})/iy, 16]],
  "#": [
    [/x([\da-f]{1,8})/iy, 16],
    [/(\d{1,8})/y, 10],
  ],
};

const IS_ALPHANUMERIC = Array.from({ length: 128 }, (_, code) => /[A-Za-z\d]/.test(String.fromCharCode(code)));

export function isAlphanumeric(char: string | undefined): boolean {
  return char !== undefined && IS_ALPHANUMERIC[char.charCodeAt(0)] === true;
}

export function isSymbol(char: string | undefined): boolean {
  return char !== undefined && !isAlphanumeric(char);
}

/** Any other byte stands only for itself, and is never skipped. */
export const AMBIGUOUS = /[%&\\'"+\r\n\x1b]/;
const IS_PLAIN = Array.from({ length: 256 }, (_, code) => !AMBIGUOUS.test(String.fromCharCode(code)));

export function isPlain(text: string, at: number): boolean {
  return at < text.length && IS_PLAIN[text.charCodeAt(at)]!;
}

/** A small number may be a byte or a character. Half a surrogate pair stays as it is, until its other half is read. */
function bytesFor(code: number): string[] {
  if (code < 0x80 || (code >= 0xd800 && code <= 0xdfff)) return [String.fromCharCode(code)];
  const encoded = code <= 0x10ffff ? [Buffer.from(String.fromCodePoint(code)).toString("latin1")] : [];
  return code <= 0xff ? [String.fromCharCode(code), ...encoded] : encoded;
}

/** Adds a reading unless it is there. In a form, a plus stands for a space. */
function add(readings: Reading[], bytes: string, end: number): Reading[] {
  if (!readings.some((known) => known[1] === end && known[0] === bytes)) readings.push([bytes, end]);
  return bytes === "+" ? add(readings, " ", end) : readings;
}

function beginsEscape(bytes: string): boolean {
  return bytes.length === 1 && LEADS.includes(bytes);
}

/** Reads text that has one byte to a character. */
export class EscapeReader {
  /** Set when a reading needed more than the text has so far. */
  ranOut = false;
  /** Counts what may begin an escape. One that meets none inside it reads the same at any depth. */
  private escapesMet = 0;
  private readonly known = new Map<number, { readings: Reading[]; ranOut: boolean }>();

  constructor(readonly text: string) {}

  /** Everything that the text from here may stand for, its own first byte included. */
  readings(at: number, depth = DEPTH): Reading[] {
    const char = this.text[at];
    if (char === undefined) {
      this.ranOut = true;
      return [];
    }
    if (!beginsEscape(char)) return add([], char, at + 1);
    this.escapesMet++;
    if (depth === 0) return [[char, at + 1]];
    const key = at * (DEPTH + 1) + depth;
    const before = this.ranOut;
    let found = this.known.get(key);
    if (!found) {
      this.ranOut = false;
      found = { readings: this.unescaped([char, at + 1], depth), ranOut: this.ranOut };
      if (this.known.size > 4096) this.known.clear();
      this.known.set(key, found);
    }
    this.ranOut = before || found.ranOut;
    return found.readings;
  }

  /** Matches a pattern that has the sticky flag, and spans at most one short word or colour. */
  match(pattern: RegExp, at: number): RegExpExecArray | null {
    pattern.lastIndex = at;
    if (this.text.length - at < 66 && /^(\w{0,23}|\[[\d;:]*|\()$/.test(this.text.slice(at))) this.ranOut = true;
    return pattern.exec(this.text);
  }

  /** Takes off one layer of escapes after the other. */
  private unescaped(written: Reading, depth: number): Reading[] {
    const found = [written];
    for (let inner = 0; inner < depth; inner++) {
      const met = this.escapesMet;
      for (let index = 0, { length } = found; index < length; index++) this.addEscapes(found, found[index]!, inner);
      if (met === this.escapesMet && !found.some((each) => each !== written && beginsEscape(each[0]))) break;
    }
    return found;
  }

  /** Adds what the text stands for if this reading begins an escape. */
  private addEscapes(found: Reading[], [bytes, at]: Reading, depth: number): void {
    if (bytes === "%") this.addCodes(found, "%", at, depth);
    if (bytes === "&") this.addEntities(found, at, depth);
    if (bytes !== "\\") return;
    for (const [next, end] of this.readings(at, depth)) {
      if (next === ANY_SYMBOL || isSymbol(next[0])) add(found, next, end);
      else if (CONTROLS[next]) add(found, CONTROLS[next], end);
    }
    this.addCodes(found, "\\", at, depth);
    if (this.text[at] === "u" || this.text[at] === "x") this.addEnclosed(found, "{}", at + 1, depth);
  }

  private addCodes(found: Reading[], lead: string, at: number, depth: number): void {
    for (const [code, end] of this.codes(lead, at)) {
      if (code < "\ud800") add(found, code, end);
      else
        for (const [low, last] of this.endsOf(lead, end, depth).flatMap((next) => this.codes(lead, next)))
          add(found, Buffer.from(code + low).toString("latin1"), last);
    }
  }

  private addEntities(found: Reading[], at: number, depth: number): void {
    this.addEnclosed(found, "#;", at, depth);
    const name = this.text[at] === "#" ? undefined : this.match(NAME, at)?.[0];
    if (!name) return;
    for (const end of this.endsOf(";", at + name.length, depth)) add(found, ENTITIES.get(name) ?? ANY_SYMBOL, end);
  }

  /** A code between two symbols, which may be escaped in their turn. */
  private addEnclosed(found: Reading[], symbols: "{}" | "#;", at: number, depth: number): void {
    for (const next of this.endsOf(symbols[0]!, at, depth)) {
      for (const [bytes, end] of this.codes(symbols[0]!, next))
        for (const last of this.endsOf(symbols[1]!, end, depth)) add(found, bytes, last);
    }
  }

  private endsOf(symbol: string, at: number, depth: number): number[] {
    const ends: number[] = [];
    for (const [bytes, end] of this.readings(at, depth)) if (bytes === symbol) ends.push(end);
    return ends;
  }

  private codes(lead: string, at: number): Reading[] {
    const codes: Reading[] = [];
    if (isSymbol(this.text[at])) return codes;
    for (const [pattern, base] of CODES[lead]!) {
      const found = this.match(pattern, at);
      if (!found) continue;
      const code = Number.parseInt((found[1] ?? found[2])!, base);
      for (const bytes of bytesFor(code)) codes.push([bytes, pattern.lastIndex]);
    }
    return codes;
  }
}
