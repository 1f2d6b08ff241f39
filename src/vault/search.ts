import { type Body, lineText } from "../entry/body.ts";
import type { Pattern } from "../system/grep.ts";
import { MIB } from "../system/text.ts";
import type { Context } from "./context.ts";
import { checkSearchText, listEntries } from "./list.ts";
import { openMany } from "./open-many.ts";
import type { Found } from "./results.ts";

/** One grep serves many entries, yet only this much plaintext waits for it. */
const BATCH = { characters: MIB, lines: 100_000 };
/** A page ends early once its lines are this long, so that it fits in a message. */
const PAGE_CHARACTERS = MIB / 2;

interface Search {
  pattern: Pattern;
  subfolder: string;
  limit: number;
  offset: number;
  longestLine: number;
}

type Line = Found["matches"][number];

/** Takes the lines of many entries, has grep match them in batches, and keeps one page of the matches. */
class Matches {
  readonly page: Line[] = [];
  /** The entries with a match, on this page or not. */
  readonly names = new Set<string>();
  total = 0;
  private pageSize = 0;
  private batch: Line[] = [];
  private batchSize = 0;

  constructor(
    private readonly context: Context,
    private readonly search: Search,
  ) {}

  /** Call `flush` when this gives true, and after the last line. */
  add(line: Line): boolean {
    this.batch.push(line);
    this.batchSize += line.line.length;
    return this.batchSize >= BATCH.characters || this.batch.length >= BATCH.lines;
  }

  async flush(): Promise<void> {
    const { batch } = this;
    this.batch = [];
    this.batchSize = 0;
    const texts = batch.map(({ line }) => line);
    const matching = new Set(await this.context.machine.matchingLines(this.search.pattern, texts, this.context.call));
    for (const [index, line] of batch.entries()) if (matching.has(index)) this.take(line);
  }

  private take(match: Line): void {
    const { offset, limit, longestLine } = this.search;
    this.names.add(match.name);
    this.total++;
    if (this.total <= offset || this.page.length >= limit || this.pageSize >= PAGE_CHARACTERS) return;
    const line = match.line.slice(0, longestLine);
    if (line !== match.line)
      this.context.call.warn("A very long line is cut short. Use show with `line` for all of it.");
    this.page.push({ ...match, line });
    this.pageSize += line.length;
  }
}

function textOrUndefined(body: Body, index: number): string | undefined {
  try {
    return lineText(body, index);
  } catch {
    return undefined;
  }
}

/** Searches the lines of every entry that is not sealed. Gives one page of the matches, and counts them all. */
export async function searchEntries(context: Context, search: Search): Promise<Found> {
  checkSearchText(search.pattern.text);
  // A bad pattern fails here, before the person is asked anything.
  await context.machine.matchingLines(search.pattern, [], context.call);
  const all = await listEntries(context, search.subfolder);
  const names = all.filter((name) => context.policy.levels.of(name) !== "sealed");
  const matches = new Matches(context, search);
  const unreadable: Found["unreadable"] = [];

  await openMany(context, names, "search", async ({ name, body, failure }) => {
    if (failure) unreadable.push({ name, code: failure.code });
    if (!body) return;
    let isAllText = true;
    for (const index of body.lines.keys()) {
      const line = textOrUndefined(body, index);
      if (line === undefined) isAllText = false;
      else if (matches.add({ name, line, line_number: index + 1 })) await matches.flush();
    }
    if (!isAllText) unreadable.push({ name, code: "not_text" });
  });
  await matches.flush();
  // A count alone tells of a value too, so the audit log names entries beyond the page as well.
  context.call.record.names = [...matches.names];
  return { matches: matches.page, unreadable, total: matches.total, skipped: all.length - names.length };
}
