// What a piece of output may stand for, if printers have escaped it, and escaped their escapes.

/** Bytes, one to a character, and where their spelling ends. */
export type Reading = [bytes: string, end: number];

/** HTML has a name for nearly every symbol, so an unknown name may stand for any. */
export const ANY_SYMBOL = "";

/** What follows the escape character in a colour, or in `tput`'s reset of one. */
export const COLOUR_CODE = String.raw`(?:\[[\d;:]{0,64}[mK]|\(B)`;
const DEPTH = 3;
const CONTROLS: Record<string, string> = { n: "\n", r: "\r", t: "\t", e: "\x1b", E: "\x1b" };
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };
/** The codes that can follow a backslash, a percent sign, and `&#`, each with its base. */
const CODES: Record<string, [RegExp, number][]> = {
  "\\": [
    [/x([\da-f]{2})|u([\da-f]{4})|[ux]\{([\da-f]{1,6})\}/iy, 16],
    [/U([\da-fA-F]{8})/y, 16],
    [/([0-7]{3})/y, 8],
  ],
  "%": [[/([\da-f]{2})|u([\da-f]{4})/iy, 16]],
  "#": [
    [/x([\da-f]{1,8})/iy, 16],
    [/(\d{1,8})/y, 10],
  ],
};

const IS_ALPHANUMERIC = Array.from({ length: 128 }, (_, code) => /[A-Za-z\d]/.test(String.fromCharCode(code)));

export function isSymbol(char: string | undefined): boolean {
  return char !== undefined && IS_ALPHANUMERIC[char.charCodeAt(0)] !== true;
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

/** Reads text that has one byte to a character. */
export class EscapeReader {
  /** Set when a reading needed more than the text has so far. */
  ranOut = false;
  private readonly known = new Map<number, { readings: Reading[]; ranOut: boolean }>();

  constructor(readonly text: string) {}

  /** Everything that the text from here may stand for, its own first byte included. */
  readings(at: number, depth = DEPTH): Reading[] {
    const char = this.text[at];
    if (char === undefined) this.ranOut = true;

    if (depth === 0 || (char !== "\\" && char !== "%" && char !== "&")) return char ? add([], char, at + 1) : [];
    const key = at * (DEPTH + 1) + depth;
    const before = this.ranOut;
    let found = this.known.get(key);
    if (!found) {
      this.ranOut = false;
      const inner = this.readings(at, depth - 1);
      const readings = [...inner];
      for (const reading of inner) this.addEscapes(readings, reading, depth - 1);
      found = { readings, ranOut: this.ranOut };
      if (this.known.size > 4096) this.known.clear();
      this.known.set(key, found);
    }
    this.ranOut = before || found.ranOut;
    return found.readings;
  }

  /** Matches a pattern that has the sticky flag, and spans at most one short word or colour. */
  match(pattern: RegExp, at: number): RegExpExecArray | null {
    pattern.lastIndex = at;
    if (this.text.length - at < 66 && /^([\w{]{0,23}|\[[\d;:]*|\()$/.test(this.text.slice(at))) this.ranOut = true;
    return pattern.exec(this.text);
  }

  /** Adds what the text stands for if this reading begins an escape. */
  private addEscapes(found: Reading[], [bytes, at]: Reading, depth: number): void {
    const is = (symbol: string): boolean => bytes === symbol || bytes === ANY_SYMBOL;
    if (is("%")) for (const code of this.codes("%", at)) add(found, ...code);
    if (is("&")) for (const entity of this.entities(at, depth)) add(found, ...entity);
    if (!is("\\")) return;
    for (const [next, end] of this.readings(at, depth)) {
      if (next === ANY_SYMBOL || isSymbol(next[0])) add(found, next, end);
      else if (CONTROLS[next]) add(found, CONTROLS[next], end);
    }
    for (const [code, end] of this.codes("\\", at)) {
      if (code < "\ud800") add(found, code, end);
      else
        for (const [low, last] of this.endsOf("\\", end, depth).flatMap((next) => this.codes("\\", next)))
          add(found, Buffer.from(code + low).toString("latin1"), last);
    }
  }

  private entities(at: number, depth: number): Reading[] {
    const [name] = this.match(/[a-z][a-z\d]{1,15}/iy, at) ?? [];
    const named: Reading[] = name
      ? [[Object.hasOwn(ENTITIES, name) ? ENTITIES[name]! : ANY_SYMBOL, at + name.length]]
      : [];
    const open = [...named, ...this.endsOf("#", at, depth).flatMap((next) => this.codes("#", next))];
    return open.flatMap(([bytes, end]) => this.endsOf(";", end, depth).map((last): Reading => [bytes, last]));
  }

  private endsOf(symbol: string, at: number, depth: number): number[] {
    return this.readings(at, depth).flatMap(([bytes, end]) => (bytes === symbol || bytes === ANY_SYMBOL ? end : []));
  }

  private codes(lead: string, at: number): Reading[] {
    if (isSymbol(this.text[at])) return [];
    return CODES[lead]!.flatMap(([pattern, base]) => {
      const [whole, ...digits] = this.match(pattern, at) ?? [];
      const code = Number.parseInt(digits.find(Boolean) ?? "", base);
      return whole ? bytesFor(code).map((bytes): Reading => [bytes, at + whole.length]) : [];
    });
  }
}
