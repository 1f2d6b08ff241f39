import { Finder, type Match, type Needle } from "./finder.ts";
import { type Label, Masker } from "./masker.ts";
import { piecesOf } from "./pieces.ts";
import { encodedSpellings, plainSpellings } from "./spellings.ts";

/** A shorter text turns up by chance inside other words. */
const SHORTEST_INSIDE_WORDS = 6;

/**
 * A `public` value, such as a user's name, is masked only where it stands as a word. An `issued` one comes from the
 * destination: a cookie, a new key, or the key that this replaces.
 */
type Role = "secret" | "public" | "issued";

/** The values that must not come back. */
export class Secrets {
  /** Is told of two matches that partly overlap. They become one mask, which the reader can tell from two. */
  onOverlap: ((first: Match, second: Match) => void) | undefined;
  private readonly values: Record<Role, Set<string>> = { secret: new Set(), public: new Set(), issued: new Set() };
  private readonly needles: Needle[] = [];
  private builtFinder: Finder | undefined;

  constructor(values: readonly string[] = []) {
    for (const value of values) this.add(value);
  }

  get isEmpty(): boolean {
    return this.needles.length === 0;
  }

  get finder(): Finder {
    this.builtFinder ??= new Finder(this.needles);
    return this.builtFinder;
  }

  add(value: string, role: Role = "secret"): void {
    // Servers and shells trim what they are given, and what is left is still the secret.
    const secret = value.trim();
    if (secret === "" || this.values[role].has(secret)) return;
    this.values[role].add(secret);
    for (const text of plainSpellings(secret)) {
      const isShort = Math.min(text.length, secret.length) < SHORTEST_INSIDE_WORDS;
      this.needles.push({ text, secret, isWord: isShort || role === "public" });
    }
    for (const text of encodedSpellings(secret)) this.needles.push({ text, secret, isWord: false });
    this.builtFinder = undefined;
  }

  /** The secrets that a new key must not hold. It leaves out short ones, and parts of the key that is being replaced. */
  unmistakable(oldValue = ""): Secrets {
    const pieces = new Set(piecesOf(oldValue).map((piece) => piece.trim()));
    const isPartOfOld = (value: string): boolean =>
      value !== oldValue && (pieces.has(value) || oldValue.includes(value));
    return new Secrets(
      [...this.values.secret].filter((value) => value.length >= SHORTEST_INSIDE_WORDS && !isPartOfOld(value)),
    );
  }

  mask(text: string): string {
    const bytes = Buffer.from(text);
    const masked = this.maskBytes(bytes);
    return masked.equals(bytes) ? text : masked.toString();
  }

  maskBytes(bytes: Buffer, label?: Label): Buffer {
    return this.isEmpty ? bytes : new Masker(this, label).end(bytes);
  }

  isIn(text: string | Buffer): boolean {
    const bytes = typeof text === "string" ? Buffer.from(text) : text;
    return !this.maskBytes(bytes).equals(bytes);
  }
}
