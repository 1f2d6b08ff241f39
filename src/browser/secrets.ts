import { Secrets } from "../handoff/mask.ts";

/** A shorter secret may be a common word or number, which also stands in a page for other reasons. */
const SHORTEST_DISTINCTIVE = 12;
const SHORTEST_SPLIT = 8;

/** Text without the gaps and the letter case by which pages make a key readable. */
export function compact(text: string): string {
  return text.replace(/[\s-]+/g, "").toLowerCase();
}

export function isDistinctive(secret: string): boolean {
  return secret.length >= SHORTEST_DISTINCTIVE;
}

/** All that must not come out of the browser. It only grows, until this process ends. */
export class BrowserSecrets {
  /** Every value that was filled, saved or hidden, and the other secrets of each entry that was used. */
  readonly all = new Secrets();
  /** Those that stand nowhere by chance. */
  readonly distinctive = new Secrets();
  /** For finding a secret that a page has split among several elements. */
  readonly compacted = new Set<string>();
  /** What anyone but us has put into a password field. */
  readonly otherPasswords = new Set<string>();
  /** The domains that may show a known seed as a QR code. */
  readonly seedDomains = new Set<string>();
  /** The domains at which `save_from_page` has found a secret. */
  readonly savedDomains = new Set<string>();

  add(...values: string[]): void {
    for (const value of values) {
      this.all.add(value);
      if (isDistinctive(value)) this.distinctive.add(value);
      // Without its gaps and case, a password such as "Sign-in-now" would be ordinary text.
      const isWords = /^\p{L}{0,15}$/u.test(compact(value));
      if (compact(value).length >= SHORTEST_SPLIT && !isWords) this.compacted.add(compact(value));
    }
  }

  isIn(text: string): boolean {
    return this.all.mask(text) !== text;
  }

  /** Undefined for what is no web address. A host's name can hold a secret too. */
  loggableOrigin(url: string): string | undefined {
    const origin = URL.parse(url)?.origin;
    if (!origin?.startsWith("http")) return undefined;
    return this.all.mask(origin);
  }
}
