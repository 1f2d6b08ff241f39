import { cached } from "../system/memo.ts";
import { ANY_SYMBOL, EscapeReader, isSymbol } from "./escapes.ts";
import { Starts, WIDEST_BYTE } from "./starts.ts";

export const MASK = "[masked]";

/** One encoding of a value, one byte to a character. Any of its bytes may also come escaped. */
interface Form {
  bytes: string;
  /** Encoders break base64 and hex into lines. */
  wraps?: boolean;
  /** Whether it is left alone inside a longer word. */
  isWord?: boolean;
}

const WRAP_COLUMN = 60;
const FULL_LINE = new RegExp(String.raw`[\w+/-]{${WRAP_COLUMN}}(\r|\\r)?$`);
const LOOK_BACK = WRAP_COLUMN + 2;
/** A shorter value turns up by chance in other words. */
const SHORTEST_IN_WORDS = 6;

/** Quoting puts these beside a symbol, as a shell does in `'\''`. */
const BESIDE_SYMBOLS = new Set(["'", '"', "\\", "\r", ANY_SYMBOL]);

/** The characters that the value alone decides when `shift` bytes of something else come before it. */
function base64Core(bytes: Buffer, shift: number, alphabet: "base64" | "base64url"): string {
  const encoded = Buffer.concat([Buffer.alloc(shift), bytes]).toString(alphabet);
  return encoded.slice(Math.ceil((shift * 4) / 3), Math.floor(((shift + bytes.length) * 4) / 3));
}

function formsOf(value: string, isWord: boolean): Form[] {
  const [bytes, wide] = [Buffer.from(value), Buffer.from(value, "utf16le")];
  const texts = [bytes.toString("latin1"), ...(/^[\0-\xff]*$/.test(value) ? [value] : [])];
  for (const each of [wide, Buffer.from(wide).swap16()]) texts.push(each.toString("latin1").replace(/^\0|\0$/, ""));
  const inners = [value, JSON.stringify(value).slice(1, -1), encodeURIComponent(bytes.toString())];
  const base64 = [...new Set(inners)].flatMap((inner) =>
    [0, 1, 2].flatMap((shift) =>
      (["base64", "base64url"] as const).map((it) => base64Core(Buffer.from(inner), shift, it)),
    ),
  );
  const encoded = [bytes.toString("hex"), bytes.toString("hex").toUpperCase(), ...base64];
  return [
    ...[...new Set(texts)].map((text) => ({ bytes: text, isWord })),
    ...[...new Set(encoded)].filter(({ length }) => length >= 4).map((text) => ({ bytes: text, wraps: true })),
  ];
}

function isInWord(reader: EscapeReader, start: number, end: number): boolean {
  const [before, after] = [reader.text.slice(Math.max(0, start - 6), start), reader.readings(end, 0)[0]?.[0] ?? ""];
  const endsInEscape = /(\\[nrt]|%[\da-f]{2}|\\u[\da-f]{4}|\[[\d;]*[mK])$/i.test(before);
  return (/[A-Za-z\d]$/.test(before) && !endsInEscape) || /[A-Za-z\d]/.test(after);
}

/** Where text that is no part of the value ends, if some starts here: quoting, a colour, or a line break of an encoder. */
function skipped(
  form: Form,
  index: number,
  reader: EscapeReader,
  at: number,
  [bytes, end]: [string, number],
): number | undefined {
  if (bytes === "\x1b") return end + (reader.match(/\[[\d;]{0,20}[mK]/y, end)?.[0].length ?? 0);
  if (form.wraps)
    return /[\r\n]/.test(bytes) && FULL_LINE.test(reader.text.slice(Math.max(0, at - LOOK_BACK), at)) ? end : undefined;
  return BESIDE_SYMBOLS.has(bytes) && (isSymbol(form.bytes[index - 1]) || isSymbol(form.bytes[index]))
    ? end
    : undefined;
}

/** Where a form that starts here ends at the furthest, or 0. */
function endOf(form: Form, reader: EscapeReader, start: number): number {
  const [wanted, ways] = [form.bytes, [[0, start]] as [number, number][]];
  let seen: Set<number> | undefined;
  let furthest = 0;
  const goOn = (index: number, at: number): void => {
    const key = (at - start) * (wanted.length + 1) + index;
    if (at - start > WIDEST_BYTE * (index + 1) || (seen ??= new Set()).has(key)) return;
    seen.add(key);
    ways.push([index, at]);
  };
  for (let way = ways.pop(); way; way = ways.pop()) {
    let [index, at] = way;
    while (index < wanted.length && wanted[index] === reader.text[at] && !isSymbol(wanted[index]))
      [index, at] = [index + 1, at + 1];
    if (index === wanted.length && !(form.isWord && isInWord(reader, start, at))) furthest = Math.max(furthest, at);
    for (const reading of index < wanted.length ? reader.readings(at) : []) {
      const [bytes, end] = reading;
      if (bytes !== ANY_SYMBOL && wanted.startsWith(bytes, index)) goOn(index + bytes.length, end);
      if (bytes === ANY_SYMBOL && isSymbol(wanted[index]))
        goOn(index + /^.[\x80-\xbf]*/s.exec(wanted.slice(index, index + 4))![0].length, end);
      const after = index > 0 && skipped(form, index, reader, at, reading);
      if (after) goOn(index, after);
    }
  }
  return furthest;
}

/** The values that must not come back, ready to be looked for. */
export class Secrets {
  private readonly values = new Set<string>();
  private readonly byFirstByte = new Map<string, Form[]>();
  private finder: Starts | undefined;

  constructor(
    values: readonly string[] = [],
    readonly replacement = MASK,
  ) {
    for (const value of values) this.add(value);
  }

  get isEmpty(): boolean {
    return this.values.size === 0;
  }

  /** A public value, such as a user's name, is masked only where it stands alone. */
  add(given: string, { isPublic = false } = {}): void {
    // Servers and shells trim what they are given, and what is left is still the secret.
    const [value, key] = [given.trim(), `${isPublic} ${given.trim()}`];
    if (value === "" || this.values.has(key)) return;
    this.values.add(key);
    for (const form of formsOf(value, isPublic || value.length < SHORTEST_IN_WORDS)) {
      for (const first of [form.bytes[0]!, ...(isSymbol(form.bytes[0]) ? [ANY_SYMBOL] : [])])
        cached(this.byFirstByte, first, () => []).push(form);
    }
    this.finder = undefined;
  }

  mask(text: string): string {
    return this.maskBytes(Buffer.from(text))?.toString() ?? text;
  }

  /** Undefined if there is nothing to mask. */
  maskBytes(bytes: Buffer): Buffer | undefined {
    if (this.isEmpty || !this.isIn(bytes.toString("latin1"))) return undefined;
    const masked = new Masker(this).end(bytes);
    return masked.equals(bytes) ? undefined : masked;
  }

  private isIn(text: string): boolean {
    const reader = new EscapeReader(text);
    for (const start of this.starts.in(text, 0, true)) if (this.endFrom(reader, start) > 0) return true;
    return false;
  }

  get starts(): Starts {
    return (this.finder ??= new Starts([...this.byFirstByte.values()].flat()));
  }

  /** Where the longest value that starts here ends, or 0. */
  endFrom(reader: EscapeReader, start: number): number {
    let end = 0;
    for (const [bytes] of reader.readings(start)) {
      for (const form of this.byFirstByte.get(bytes.slice(0, 1)) ?? []) end = Math.max(end, endOf(form, reader, start));
    }
    return end;
  }
}

/** Replaces secrets in a stream of bytes. It holds back only what may be the start of one. */
export class Masker {
  /** One byte per character: the end of what was already passed on, then what is held back. */
  private text = "";
  /** No value that starts before here is still undecided. */
  private scanned = 0;
  /** All before here has been passed on or masked. */
  private passed = 0;

  constructor(private readonly secrets: Secrets) {}

  push(chunk: Buffer): Buffer {
    return this.scan(chunk, false);
  }

  /** For the true end of the stream. After a cut, do not call it: what is held back may be half a value. */
  end(chunk: Buffer = Buffer.alloc(0)): Buffer {
    return this.scan(chunk, true);
  }

  private scan(chunk: Buffer, isFinal: boolean): Buffer {
    const [text, secrets] = [this.text + chunk.toString("latin1"), this.secrets];
    const reader = new EscapeReader(text);
    let output = "";
    let at = text.length;
    for (const start of secrets.starts.in(text, this.scanned, isFinal)) {
      const end = secrets.endFrom(reader, start);
      // What follows may yet show that it is part of a word, or make it longer.
      if (reader.ranOut && !isFinal) {
        at = start;
        break;
      }
      if (end <= this.passed) continue;
      if (start >= this.passed) output += text.slice(this.passed, start) + secrets.replacement;
      this.passed = end;
    }
    output += text.slice(this.passed, at);
    const dropped = Math.max(0, at - LOOK_BACK);
    this.text = text.slice(dropped);
    this.scanned = at - dropped;
    this.passed = Math.max(this.passed, at) - dropped;
    return Buffer.from(output, "latin1");
  }
}
