// The encodings that change a whole value, where an escape changes one byte.

/** One encoding of a value, one byte to a character. Any of its bytes may also come escaped. */
export interface Form {
  bytes: string;
  /** A `word` is left alone inside a longer word. Encoders break what is `wrapped`, base64 and hex, into lines. */
  kind: "text" | "word" | "wrapped";
  /** UTF-16, which is not escaped as well. */
  isWide?: boolean;
}

/** No usual encoder breaks its lines sooner than `od`, with 16 bytes. */
const WRAP_COLUMN = 32;
/** A line's own symbols, and its carriage return, may be escaped. A dump of other bytes is no such line. */
const AFTER_FULL_LINE = new RegExp(String.raw`(?<=(?:[\w+/&#;-]|%(?=[0-7])|\\(?!x)){${WRAP_COLUMN}}\r?)`, "y");

/** Whether an encoder could have broken its line here. */
export function endsFullLine(text: string, at: number): boolean {
  AFTER_FULL_LINE.lastIndex = at;
  return AFTER_FULL_LINE.test(text);
}

/** The characters that the value alone decides when `shift` bytes of something else come before it. */
function base64Core(bytes: Buffer, shift: number, alphabet: "base64" | "base64url"): string {
  const encoded = Buffer.concat([Buffer.alloc(shift), bytes]).toString(alphabet);
  return encoded.slice(Math.ceil((shift * 4) / 3), Math.floor(((shift + bytes.length) * 4) / 3));
}

export function formsOf(value: string, kind: "text" | "word"): Form[] {
  const bytes = Buffer.from(value);
  const wide = Buffer.from(value, "utf16le");
  const texts = [bytes.toString("latin1"), ...(/^[\0-\xff]*$/.test(value) ? [value] : [])];
  const wides = [wide, Buffer.from(wide).swap16()].map((each) => each.toString("latin1").replace(/^\0|\0$/, ""));
  const inners = [value, JSON.stringify(value).slice(1, -1), encodeURIComponent(bytes.toString())];
  const base64 = [...new Set(inners)].flatMap((inner) =>
    [0, 1, 2].flatMap((shift) =>
      (["base64", "base64url"] as const).map((it) => base64Core(Buffer.from(inner), shift, it)),
    ),
  );
  const encoded = [bytes.toString("hex"), bytes.toString("hex").toUpperCase(), ...base64];
  return [
    ...[...new Set(texts)].map((text) => ({ bytes: text, kind })),
    ...[...new Set(wides)].map((text) => ({ bytes: text, kind, isWide: true })),
    ...[...new Set(encoded)]
      .filter(({ length }) => length >= 4)
      .map((text) => ({ bytes: text, kind: "wrapped" as const })),
  ];
}
