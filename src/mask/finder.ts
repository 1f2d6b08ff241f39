// Looks for many fixed texts at once.
import type { Span } from "./escapes.ts";

/** Needles are filed under this many of their first characters. */
const KEY_LENGTH = 4;

export interface Needle {
  text: string;
  /** Whether it counts only where no letter or digit stands beside it. */
  isWord: boolean;
  /** The secret that it is a spelling of. */
  secret: string;
}

export interface Match extends Span {
  secret: string;
}

function isAlphanumeric(char = ""): boolean {
  return /[A-Za-z\d]/.test(char);
}

export class Finder {
  readonly longest: number;
  private readonly byKey: Map<string, Needle[]>;
  private readonly anyKey: RegExp;

  constructor(needles: Needle[]) {
    this.longest = needles.reduce((longest, { text }) => Math.max(longest, text.length), 0);
    this.byKey = Map.groupBy(needles, ({ text }) => text.slice(0, KEY_LENGTH));
    const keys = [...this.byKey.keys()].sort().map((key) => RegExp.escape(key));
    this.anyKey = new RegExp(keys.join("|") || "(?!)", "g");
  }

  /**
   * Every match, also those that overlap. Unless the text `isWhole`, `undecidedFrom` is the first place where more text
   * could still complete one. Otherwise it is the text's length.
   */
  search(text: string, isWhole: boolean): { matches: Match[]; undecidedFrom: number } {
    const matches: Match[] = [];
    let undecidedFrom = isWhole ? text.length : this.startOfUnfinishedKey(text);
    for (const start of this.keysIn(text)) {
      for (const { text: needle, isWord, secret } of this.needlesAt(text, start)) {
        if (isWord && isAlphanumeric(text[start - 1])) continue;
        const end = start + needle.length;
        // Where a word ends, only the next character can tell.
        const needsMore = !isWhole && (isWord ? end >= text.length : end > text.length);
        if (needsMore && needle.startsWith(text.slice(start))) undecidedFrom = Math.min(undecidedFrom, start);
        else if (text.startsWith(needle, start) && !(isWord && isAlphanumeric(text[end])))
          matches.push({ start, end, secret });
      }
    }
    return { matches, undecidedFrom };
  }

  private *keysIn(text: string): Generator<number> {
    for (let from = 0; ; ) {
      this.anyKey.lastIndex = from;
      const found = this.anyKey.exec(text);
      if (!found) return;
      yield found.index;
      from = found.index + 1;
    }
  }

  /** A needle that is shorter than a key is filed under all of itself. */
  private needlesAt(text: string, start: number): Needle[] {
    const longestKey = text.slice(start, start + KEY_LENGTH);
    const needles: Needle[] = [];
    for (let length = 1; length <= longestKey.length; length++)
      needles.push(...(this.byKey.get(longestKey.slice(0, length)) ?? []));
    return needles;
  }

  /** Where the text ends in the beginning of a key, or else its length. */
  private startOfUnfinishedKey(text: string): number {
    for (let start = Math.max(0, text.length - KEY_LENGTH + 1); start < text.length; start++) {
      const ending = text.slice(start);
      if (this.byKey.keys().some((key) => key.length > ending.length && key.startsWith(ending))) return start;
    }
    return text.length;
  }
}
