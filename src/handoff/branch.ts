import { groupBy } from "../system/memo.ts";

/** Texts that begin alike, as a tree, so that what they share is compared only once. */
export class Branch {
  /** The bytes that all of them begin with. */
  readonly shared: string;
  /** Whether one of them has no more than those. */
  private readonly isEnd: boolean;
  private known: Map<string | undefined, Branch> | undefined;

  /** The texts must be sorted. */
  constructor(readonly texts: string[]) {
    const [first = "", last = ""] = [texts[0], texts.at(-1)];
    let length = texts.length === 1 ? first.length : 0;
    while (length < first.length && first[length] === last[length]) length++;
    this.shared = first.slice(0, length);
    this.isEnd = texts[0] === this.shared;
  }

  /** The branch of the texts that have this byte at this index, if any does. */
  having(index: number, byte: string | undefined): Branch | undefined {
    if (index >= this.shared.length) return this.children.get(byte);
    return this.shared[index] === byte ? this : undefined;
  }

  /** The branches of the texts whose byte at this index passes a test. */
  where(index: number, test: (byte: string | undefined) => boolean): Branch[] {
    if (index >= this.shared.length) return [...this.children].flatMap(([byte, child]) => (test(byte) ? child : []));
    return test(this.shared[index]) ? [this] : [];
  }

  endsAt(index: number): boolean {
    return this.isEnd && index === this.shared.length;
  }

  goesOnAt(index: number): boolean {
    return index < (this.texts.at(-1)?.length ?? 0);
  }

  private get children(): Map<string | undefined, Branch> {
    if (this.known) return this.known;
    const longer = this.texts.filter(({ length }) => length > this.shared.length);
    const groups = [...groupBy(longer, (text) => text[this.shared.length])];
    return (this.known = new Map(groups.map(([byte, texts]) => [byte, new Branch(texts)])));
  }
}
