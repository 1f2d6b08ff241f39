// Reads the text closely from a place where a value may start.
import { cached, groupBy } from "../system/memo.ts";
import { Branch } from "./branch.ts";
import { ANY_SYMBOL, COLOUR_CODE, EscapeReader, isAlphanumeric, isPlain, isSymbol, type Reading } from "./escapes.ts";
import { endsFullLine, type Form } from "./forms.ts";
import { WIDEST_BYTE } from "./starts.ts";

/** How much of the text before a start is looked at: enough for the longest colour code, and for a full line. */
export const LOOK_BACK = 68;
const AFTER_ESCAPE = new RegExp(String.raw`(\\[nrt]|%[\da-f]{2}|\\u[\da-f]{4}|${COLOUR_CODE})$`, "i");
const COLOUR = new RegExp(COLOUR_CODE, "y");
/** Quoting puts these beside a symbol, as a shell does in `'\''`. */
const BESIDE_SYMBOLS = new Set(["'", '"', "\\", "\r"]);

/** All the forms of one kind. */
export interface Tree {
  kind: Form["kind"];
  root: Branch;
}

/** One way to read the text so far: as the first `index` bytes of a branch, up to the place `at`. */
type Way = [branch: Branch, index: number, at: number, endsInSkip?: boolean];

export function treesOf(forms: Form[]): Tree[] {
  const groups = [...groupBy(forms, ({ kind }) => kind)];
  return groups.map(([kind, own]) => ({ kind, root: new Branch(own.map(({ bytes }) => bytes).sort()) }));
}

/** The ways on past one symbol, which in UTF-8 may have several bytes. */
function pastSymbol(branch: Branch, index: number, at: number, length = 0): Way[] {
  const isFurtherByte = (byte = ""): boolean => length < 4 && byte >= "\x80" && byte <= "\xbf";
  return branch
    .where(index, length === 0 ? isSymbol : isFurtherByte)
    .flatMap((next) => [[next, index + 1, at] as Way, ...pastSymbol(next, index + 1, at, length + 1)]);
}

/** One text's search, which is given its starts in order. */
export class Search {
  private readonly reader: EscapeReader;
  /**
   * Starts that lie close together share the ways that they have tried, or a run of quotes would be read again from each.
   * A way that an earlier start has tried leads nowhere, or to an end that is masked already.
   */
  private readonly tried = new Map<Branch, Set<number>>();
  private triedFrom = -WIDEST_BYTE;

  constructor(
    private readonly text: string,
    private readonly trees: Tree[],
  ) {
    this.reader = new EscapeReader(text);
  }

  /** Whether more text could change an answer that was given. */
  get ranOut(): boolean {
    return this.reader.ranOut;
  }

  /** Where the longest value that starts here ends, or 0. */
  endFrom(start: number): number {
    if (start >= this.triedFrom + WIDEST_BYTE) {
      this.triedFrom = start;
      if (this.tried.size > 0) this.tried.clear();
    }
    let end = 0;
    for (const tree of this.trees) {
      if (tree.kind !== "word" || !this.followsWord(start)) end = Math.max(end, this.endIn(tree, start));
    }
    return end;
  }

  private endIn({ kind, root }: Tree, start: number): number {
    const ways: Way[] = [[root, 0, start]];
    let furthest = 0;
    ways: for (let way = ways.pop(); way; way = ways.pop()) {
      let [branch, index, at] = way;
      let next: Branch | undefined;
      for (; isPlain(this.text, at) && !branch.endsAt(index); at++) {
        next = branch.having(index++, this.text[at]);
        if (!next) continue ways;
        branch = next;
      }
      // A quote that was skipped for the sake of a longer value is no part of a shorter one.
      const isWhole = branch.endsAt(index) && !(way[3] && at === way[2]);
      if (isWhole && (kind !== "word" || !this.precedesWord(at))) furthest = Math.max(furthest, at);
      if (!branch.goesOnAt(index)) continue;
      for (const reading of this.reader.readings(at)) {
        const [bytes, end] = reading;
        if (bytes === ANY_SYMBOL) for (const past of pastSymbol(branch, index, end)) this.add(ways, past);
        else {
          next = branch;
          for (let offset = 0; offset < bytes.length; offset++) next = next?.having(index + offset, bytes[offset]);
          if (next) this.add(ways, [next, index + bytes.length, end]);
        }
        const after = index > 0 && this.skipped(kind, [branch, index, at], reading);
        if (after) this.add(ways, [branch, index, after, true]);
      }
    }
    return furthest;
  }

  /** Unless it has been tried, or has taken up too much text. */
  private add(ways: Way[], way: Way): void {
    const [branch, index, at, endsInSkip = false] = way;
    if (at - this.triedFrom > WIDEST_BYTE * (index + 2)) return;
    const tried = cached(this.tried, branch, () => new Set());
    const key = 2 * ((at - this.triedFrom) * (branch.shared.length + 1) + index) + Number(endsInSkip);
    if (!tried.has(key)) ways.push(way);
    tried.add(key);
  }

  /** Where text that is no part of the value ends, if some starts here: quoting, a colour, or an encoder's line break. */
  private skipped(kind: Form["kind"], [branch, index, at]: Way, [bytes, end]: Reading): number | false {
    if (bytes === "\x1b") return this.reader.match(COLOUR, end) !== null && COLOUR.lastIndex;
    if (kind === "wrapped") return /[\r\n]/.test(bytes) && endsFullLine(this.text, at) && end;
    return (
      BESIDE_SYMBOLS.has(bytes) &&
      (isSymbol(branch.shared[index - 1]) || branch.where(index, isSymbol).length > 0) &&
      end
    );
  }

  private followsWord(start: number): boolean {
    return (
      isAlphanumeric(this.text[start - 1]) && !AFTER_ESCAPE.test(this.text.slice(Math.max(0, start - LOOK_BACK), start))
    );
  }

  private precedesWord(end: number): boolean {
    return isAlphanumeric(this.reader.readings(end, 0)[0]?.[0]);
  }
}
