import type { Match } from "../mask/finder.ts";
import { Secrets } from "../mask/secrets.ts";

/** A shorter secret may be a common word or number, which also stands in a page for other reasons. */
const SHORTEST_DISTINCTIVE = 12;
const SHORTEST_PART = 8;

/** Text without the gaps, the invisible characters and the letter case by which pages make a key readable. */
export function compact(text: string): string {
  return text.replace(/[\s\p{Dash}\p{Default_Ignorable_Code_Point}]+/gu, "").toLowerCase();
}

export function isDistinctive(secret: string): boolean {
  return secret.length >= SHORTEST_DISTINCTIVE;
}

/** Whether a page could find it by listing every number, and seeing which is masked. */
function isShortNumber(value: string): boolean {
  return /^\d{1,12}$/.test(compact(value));
}

/** The secrets to hide in one page. */
export class PageSecrets {
  readonly all = new Secrets();
  /** Those that stand nowhere by chance. */
  readonly distinctive = new Secrets();
  /** Each secret by its `compact` form, for finding one that a page has split among several elements. */
  readonly compacted = new Map<string, string>();

  constructor(readonly onOverlap: (first: Match, second: Match) => void) {
    this.all.onOverlap = onOverlap;
    this.distinctive.onOverlap = onOverlap;
  }

  add(value: string): void {
    this.all.add(value);
    if (isDistinctive(value)) this.distinctive.add(value);
    // Without its gaps and case, a password such as "Sign-in-now" would be ordinary text.
    const isWords = /^\p{L}{0,15}$/u.test(compact(value));
    if (compact(value).length >= SHORTEST_PART && !isWords) this.compacted.set(compact(value), value);
  }
}

/** All that must not come out of the browser. It only grows, until this process ends. */
export class BrowserSecrets {
  /** What anyone but us has put into a password field. */
  readonly otherPasswords = new Set<string>();
  /** The domains that may show a known seed as a QR code. */
  readonly seedDomains = new Set<string>();
  /** The domains at which `save_from_page` has looked for a secret. */
  readonly savedDomains = new Set<string>();
  /**
   * Whether two secrets from different calls have overlapped in a page. The model can choose a secret of its own that
   * ends in a guess at the next letter of a real one, and see the two masks become one. That never happens by chance.
   */
  isBeingGuessed = false;
  private readonly callOfSecret = new Map<string, number>();
  private calls = 0;
  private readonly hiddenEverywhere: string[] = [];
  private readonly elsewhere = this.newPageSecrets();
  private readonly byDomain = new Map<string, PageSecrets>();

  /** Those that are hidden in every page. */
  get everywhere(): Secrets {
    return this.elsewhere.all;
  }

  get dependOnDomain(): boolean {
    return this.byDomain.size > 0;
  }

  at(domain: string | undefined): PageSecrets {
    return this.byDomain.get(domain ?? "") ?? this.elsewhere;
  }

  /** A short number, such as a recovery code, is hidden only at its own `domain`, if one is given. */
  add(values: string[], domain?: string): void {
    this.calls++;
    // A page that echoes a password without escaping it loses what looks like a tag.
    const parts = values.flatMap((value) => value.split(/[<>]/)).filter(({ length }) => length >= SHORTEST_PART);
    for (const value of new Set([...values, ...parts].map((each) => each.trim()))) {
      this.callOfSecret.getOrInsert(value, this.calls);
      if (domain !== undefined && isShortNumber(value)) {
        this.byDomain.getOrInsertComputed(domain, () => this.newPageSecrets()).add(value);
      } else {
        this.hiddenEverywhere.push(value);
        for (const secrets of [this.elsewhere, ...this.byDomain.values()]) secrets.add(value);
      }
    }
  }

  /** Undefined for what is no web address. A host's name can hold a secret too. */
  loggableOrigin(url: string): string | undefined {
    const origin = URL.parse(url)?.origin;
    return origin?.startsWith("http") ? this.everywhere.mask(origin) : undefined;
  }

  private newPageSecrets(): PageSecrets {
    const secrets = new PageSecrets((first, second) => {
      // Short numbers do overlap by chance, in a longer one.
      if (isShortNumber(first.secret) && isShortNumber(second.secret)) return;
      if (this.callOfSecret.get(first.secret) !== this.callOfSecret.get(second.secret)) this.isBeingGuessed = true;
    });
    for (const value of this.hiddenEverywhere) secrets.add(value);
    return secrets;
  }
}
