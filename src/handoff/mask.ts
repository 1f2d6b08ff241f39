import { cached } from "../system/memo.ts";
import { ANY_SYMBOL, isSymbol } from "./escapes.ts";
import { type Form, formsOf } from "./forms.ts";
import { LOOK_BACK, Search } from "./search.ts";
import { Starts } from "./starts.ts";

export const MASK = "[masked]";
/** A shorter value turns up by chance in other words. */
const SHORTEST_IN_WORDS = 6;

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
    const value = given.trim();
    const key = `${isPublic} ${given.trim()}`;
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
    if (this.isEmpty) return undefined;
    const masked = new Masker(this).end(bytes);
    return masked.equals(bytes) ? undefined : masked;
  }

  get starts(): Starts {
    return (this.finder ??= new Starts([...this.byFirstByte.values()].flat()));
  }

  searchIn(text: string): Search {
    return new Search(text, this.byFirstByte);
  }
}

/** Replaces secrets in a stream of bytes. It holds back only what may be the start of one. */
export class Masker {
  /** The end of what was already passed on, then what is held back. */
  private held: Buffer = Buffer.alloc(0);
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
    const bytes = this.held.length > 0 ? Buffer.concat([this.held, chunk]) : chunk;
    const secrets = this.secrets;
    const text = bytes.toString("latin1");
    const search = secrets.searchIn(text);
    const output: Buffer[] = [];
    let at = text.length;
    for (const start of secrets.starts.in(bytes, text, this.scanned, isFinal)) {
      const end = search.endFrom(start);
      // What follows may yet show that it is part of a word, or make it longer.
      if (search.ranOut && !isFinal) {
        at = start;
        break;
      }
      if (end <= this.passed) continue;
      if (start >= this.passed) output.push(bytes.subarray(this.passed, start), Buffer.from(secrets.replacement));
      this.passed = end;
    }
    const rest = bytes.subarray(this.passed, at);
    const dropped = Math.max(0, at - LOOK_BACK);
    this.held = bytes.subarray(dropped);
    this.scanned = at - dropped;
    this.passed = Math.max(this.passed, at) - dropped;
    return output.length > 0 ? Buffer.concat([...output, rest]) : rest;
  }
}
