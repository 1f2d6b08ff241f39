import { type Form, formsOf } from "./forms.ts";
import { piecesOf } from "./pieces.ts";
import { LOOK_BACK, Search, type Tree, treesOf } from "./search.ts";
import { Starts } from "./starts.ts";

export const MASK = "[masked]";
/** A shorter value turns up by chance in other words. */
const SHORTEST_IN_WORDS = 6;

/**
 * A `public` value, such as a user's name, is masked only where it stands alone. One that is `theirs` comes from the
 * destination: a cookie, a key that it issues, or the key that this replaces.
 */
type Role = "secret" | "public" | "theirs";

/** What is shown in place of a value, given the text in which it was found, one byte to a character. */
export type Label = (found: string) => string;

/** The values that must not come back, ready to be looked for. */
export class Secrets {
  private readonly values = new Map<string, { value: string; role: Role }>();
  private readonly forms: Form[] = [];
  private prepared: { starts: Starts; trees: Tree[] } | undefined;

  constructor(values: readonly string[] = []) {
    for (const value of values) this.add(value);
  }

  get isEmpty(): boolean {
    return this.values.size === 0;
  }

  add(given: string, role: Role = "secret"): void {
    // Servers and shells trim what they are given, and what is left is still the secret.
    const value = given.trim();
    if (value === "" || this.values.has(`${role} ${value}`)) return;
    this.values.set(`${role} ${value}`, { value, role });
    this.forms.push(...formsOf(value, role === "public" || value.length < SHORTEST_IN_WORDS ? "word" : "text"));
    this.prepared = undefined;
  }

  /** Only the secrets that a new key could not hold by chance or by design, as it can a part of the `former` one. */
  unmistakable(former = ""): Secrets {
    const pieces = new Set(piecesOf(former).map((piece) => piece.trim()));
    const isPart = (value: string): boolean => value !== former && (pieces.has(value) || former.includes(value));
    const kept = [...this.values.values()].filter(
      ({ value, role }) => role === "secret" && value.length >= SHORTEST_IN_WORDS && !isPart(value),
    );
    return new Secrets(kept.map(({ value }) => value));
  }

  mask(text: string): string {
    return this.maskBytes(Buffer.from(text))?.toString() ?? text;
  }

  /** Undefined if there is nothing to mask. */
  maskBytes(bytes: Buffer): Buffer | undefined {
    const masked = this.masked(bytes);
    return masked.equals(bytes) ? undefined : masked;
  }

  masked(bytes: Buffer, label?: Label): Buffer {
    return this.isEmpty ? bytes : new Masker(this, label).end(bytes);
  }

  get finders(): { starts: Starts; trees: Tree[] } {
    return (this.prepared ??= { starts: new Starts(this.forms), trees: treesOf(this.forms) });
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

  constructor(
    private readonly secrets: Secrets,
    private readonly label: Label = () => MASK,
  ) {}

  push(chunk: Buffer): Buffer {
    return this.scan(chunk, false);
  }

  /** For the true end of the stream. After a cut, do not call it: what is held back may be half a value. */
  end(chunk: Buffer = Buffer.alloc(0)): Buffer {
    return this.scan(chunk, true);
  }

  private scan(chunk: Buffer, isFinal: boolean): Buffer {
    const bytes = this.held.length > 0 ? Buffer.concat([this.held, chunk]) : chunk;
    const text = bytes.toString("latin1");
    const { starts, trees } = this.secrets.finders;
    const search = new Search(text, trees);
    let output = "";
    let at = text.length;
    for (const start of starts.in(bytes, text, this.scanned, isFinal)) {
      const end = search.endFrom(start);
      // What follows may yet show that it is part of a word, or make it longer.
      if (search.ranOut && !isFinal) {
        at = start;
        break;
      }
      if (end <= this.passed) continue;
      if (start >= this.passed) output += text.slice(this.passed, start) + this.label(text.slice(start, end));
      this.passed = end;
    }
    const masked = output
      ? Buffer.from(output + text.slice(this.passed, at), "latin1")
      : bytes.subarray(this.passed, at);
    const dropped = Math.max(0, at - LOOK_BACK);
    this.held = bytes.subarray(dropped);
    this.scanned = at - dropped;
    this.passed = Math.max(this.passed, at) - dropped;
    return masked;
  }
}
