import { cached } from "../system/memo.ts";

export const MASK = "[masked]";

/** One encoding of a value: for each of its characters, the byte strings that may stand for it. */
interface Form {
  spellings: string[][];
  /** Encoders break base64 and hex into lines. */
  wraps: boolean;
}

const WRAP_COLUMN = 60;
const LINE_BREAKS = ["", "\n", "\r\n", "\\n", "\\r\\n"];
const FULL_LINE = new RegExp(`^[\\w+/-]{${WRAP_COLUMN}}$`);
const ENTITIES: Record<string, string[]> = {
  "&": ["&amp;"],
  "<": ["&lt;"],
  ">": ["&gt;"],
  '"': ["&quot;", "&#34;"],
  "'": ["&#39;", "&#x27;", "&apos;"],
};
const ALIASES: Record<string, string[]> = { " ": ["+"], "/": ["\\/"], "\n": ["\r\n"] };

function bothCases(prefix: string, hexUnits: string[]): string[] {
  return [hexUnits, hexUnits.map((unit) => unit.toUpperCase())].map((units) =>
    units.map((unit) => prefix + unit).join(""),
  );
}

function hexUnits(bytes: Buffer, width: number): string[] {
  return bytes.toString("hex").match(new RegExp(`.{${width}}`, "g")) ?? [];
}

/** Escapers disagree on which characters to escape, so each character may come plain or escaped by itself. */
function spellingsOf(char: string): string[] {
  const bytes = Buffer.from(char);
  const all = [
    bytes.toString("latin1"),
    Buffer.from(JSON.stringify(char).slice(1, -1)).toString("latin1"),
    ...bothCases("%", hexUnits(bytes, 2)),
    ...bothCases("\\u", hexUnits(Buffer.from(char, "utf16le").swap16(), 4)),
    ...(ENTITIES[char] ?? []),
    ...(ALIASES[char] ?? []),
  ];
  // JSON inside JSON, as in the answers of an MCP server, escapes the escapes.
  const twice = all.filter((each) => each.startsWith("\\")).map((each) => JSON.stringify(each).slice(1, -1));
  const latin1 = char <= "\xff" ? [char] : [];
  return [...new Set([...all, ...twice, ...latin1])];
}

const BASE64_SPELLINGS: Record<string, string[]> = { "+": [...spellingsOf("+"), "-"], "/": [...spellingsOf("/"), "_"] };

/** The characters that the value alone decides when `shift` bytes of something else come before it. */
function base64Core(bytes: Buffer, shift: number): string {
  const encoded = Buffer.concat([Buffer.alloc(shift), bytes]).toString("base64");
  return encoded.slice(Math.ceil((shift * 4) / 3), Math.floor(((shift + bytes.length) * 4) / 3));
}

function formsOf(value: string): Form[] {
  const bytes = Buffer.from(value);
  const base64 = [0, 1, 2].map((shift) => base64Core(bytes, shift)).filter((core) => core.length >= 4);
  const known = new Map<string, string[]>();
  return [
    { spellings: Array.from(value, (char) => cached(known, char, () => spellingsOf(char))), wraps: false },
    { spellings: hexUnits(bytes, 2).map((unit) => [...new Set(bothCases("", [unit]))]), wraps: true },
    ...base64.map((core) => ({ spellings: Array.from(core, (char) => BASE64_SPELLINGS[char] ?? [char]), wraps: true })),
  ];
}

/** Where a form that starts at `start` ends, or 0; and whether more text could still complete or lengthen it. */
function match({ spellings, wraps }: Form, text: string, start: number): { end: number; open: boolean } {
  let ends = [start];
  let open = false;
  for (const options of spellings) {
    const next: number[] = [];
    for (const at of ends) {
      const breaks =
        wraps &&
        at > start &&
        /[\r\n\\]/.test(text[at] ?? "") &&
        FULL_LINE.test(text.slice(Math.max(0, at - WRAP_COLUMN), at));
      for (const option of breaks ? options.flatMap((each) => LINE_BREAKS.map((mark) => mark + each)) : options) {
        if (text.startsWith(option, at)) {
          if (!next.includes(at + option.length)) next.push(at + option.length);
        } else if (at + option.length > text.length && option.startsWith(text.slice(at))) open = true;
      }
    }
    if (next.length === 0) return { end: 0, open };
    ends = next;
  }
  return { end: Math.max(...ends), open };
}

/** Replaces values, in each of their encodings, in a stream of bytes. It holds back only what may be the start of one. */
export class Masker {
  private readonly byFirstByte: (Form[] | undefined)[] = Array.from({ length: 256 });
  /** One byte per character: the end of what was already passed on, then what is held back. */
  private text = "";
  /** No value that starts before here is still undecided. */
  private scanned = 0;
  /** All before here has been passed on or masked. */
  private passed = 0;

  constructor(values: readonly string[]) {
    // Servers and shells trim what they are given, and what is left is still the secret.
    for (const form of [...new Set(values.map((value) => value.trim()))].filter(Boolean).flatMap(formsOf)) {
      for (const first of new Set(form.spellings[0]!.map((option) => option.charCodeAt(0)))) {
        (this.byFirstByte[first] ??= []).push(form);
      }
    }
  }

  push(chunk: Buffer): Buffer {
    this.text += chunk.toString("latin1");
    return this.scan(false);
  }

  /** For the true end of the stream. After a cut, do not call it: what is held back may be half a value. */
  end(): Buffer {
    return this.scan(true);
  }

  private scan(isFinal: boolean): Buffer {
    const { text } = this;
    let output = "";
    let at = this.scanned;
    for (; at < text.length; at++) {
      const forms = this.byFirstByte[text.charCodeAt(at)];
      if (!forms) continue;
      let end = 0;
      let open = false;
      for (const form of forms) {
        const found = match(form, text, at);
        end = Math.max(end, found.end);
        open ||= found.open;
      }
      if (end > this.passed) {
        if (at >= this.passed) output += text.slice(this.passed, at) + MASK;
        this.passed = end;
      }
      if (open && !isFinal) break;
    }
    output += text.slice(this.passed, at);
    const dropped = Math.max(0, at - WRAP_COLUMN);
    this.text = text.slice(dropped);
    this.scanned = at - dropped;
    this.passed = Math.max(this.passed, at) - dropped;
    return Buffer.from(output, "latin1");
  }
}
