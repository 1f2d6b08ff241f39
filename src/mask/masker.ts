// A secret is found by taking the escapes off the output, layer by layer, and searching each layer for each of its
// spellings. A match is then traced back to the bytes that it was written in, and those are replaced.
import { LONGEST_ESCAPE, layersOf } from "./escapes.ts";
import type { Finder, Match } from "./finder.ts";

export const MASK = "[masked]";

/** What is shown in place of a secret. */
export type Label = (secret: string) => string;

export interface MaskerSource {
  readonly finder: Finder;
  readonly onOverlap: ((first: Match, second: Match) => void) | undefined;
}

/** In the order in which they start, and the longer one first. */
export function inOrder(matches: Match[]): Match[] {
  return matches.sort((a, b) => a.start - b.start || b.end - a.end);
}

/** The matches in every layer of a text, by their places in the text itself. See `Finder.search`. */
function search(finder: Finder, text: string, isWhole: boolean): { matches: Match[]; undecidedFrom: number } {
  const matches: Match[] = [];
  let undecidedFrom = text.length;
  for (const layer of layersOf(text, { isWhole })) {
    const found = finder.search(layer.text, isWhole);
    for (const { start, end, secret } of found.matches) {
      matches.push({ start: layer.originalStart(start), end: layer.originalEnd(end), secret });
    }
    undecidedFrom = Math.min(undecidedFrom, layer.originalStart(found.undecidedFrom));
  }
  // A match may span any number of quotes, so there must be a cap on how much is held back.
  const earliestHeld = text.length - LONGEST_ESCAPE * (finder.longest + 1);
  return { matches: inOrder(matches), undecidedFrom: Math.max(undecidedFrom, earliestHeld) };
}

/** Replaces secrets in a stream of bytes. It holds back only what may be the beginning of one. */
export class Masker {
  /** The last bytes that were passed on, as context, and then those that are held back. */
  private window = "";
  /** How many of those bytes have been passed on or masked. */
  private emittedUpTo = 0;

  constructor(
    private readonly secrets: MaskerSource,
    private readonly label: Label = () => MASK,
  ) {}

  push(chunk: Buffer): Buffer {
    return this.mask(chunk, false);
  }

  /** For the true end of the stream. After a cut, do not call it: what is held back may be half a secret. */
  end(chunk: Buffer = Buffer.alloc(0)): Buffer {
    return this.mask(chunk, true);
  }

  private mask(chunk: Buffer, isLast: boolean): Buffer {
    const text = this.window + chunk.toString("latin1");
    const { matches, undecidedFrom } = search(this.secrets.finder, text, isLast);
    let output = "";
    let previous: Match | undefined;
    for (const match of matches) {
      if (match.start >= undecidedFrom || match.end <= this.emittedUpTo) continue;
      if (match.start >= this.emittedUpTo)
        output += text.slice(this.emittedUpTo, match.start) + this.label(match.secret);
      else if (previous) this.secrets.onOverlap?.(previous, match);
      this.emittedUpTo = match.end;
      previous = match;
    }
    output += text.slice(this.emittedUpTo, undecidedFrom);
    // Keep some of the emitted bytes as context, and shift the offset to match.
    const keptFrom = Math.max(0, undecidedFrom - LONGEST_ESCAPE);
    this.window = text.slice(keptFrom);
    this.emittedUpTo = Math.max(this.emittedUpTo, undecidedFrom) - keptFrom;
    return Buffer.from(output, "latin1");
  }
}
