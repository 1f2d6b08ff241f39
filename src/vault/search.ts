import { setImmediate } from "node:timers/promises";
import { lineText } from "../entry/body.ts";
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

/** Searches the lines of every entry that is not sealed. Gives one page of the matches, and counts them all. */
export async function searchEntries(
  context: Context,
  { pattern, subfolder, limit, offset, longestLine }: Search,
): Promise<Found> {
  checkSearchText(pattern.text);
  const [, all] = await Promise.all([
    context.machine.matchingLines(pattern, [], context.call),
    setImmediate().then(() => listEntries(context, subfolder)),
  ]);
  const names = all.filter((name) => context.policy.levels.of(name) !== "sealed");
  const found: Found = { matches: [], unreadable: [], total: 0, skipped: all.length - names.length };
  // A count alone tells of a value too, so the audit log names entries beyond the page as well.
  const matched = new Set<string>();
  let pageSize = 0;
  let batch: typeof found.matches = [];
  let batchSize = 0;

  const matchBatch = async (): Promise<void> => {
    const lines = batch.map(({ line }) => line);
    for (const index of await context.machine.matchingLines(pattern, lines, context.call)) {
      matched.add(batch[index]!.name);
      if (found.total++ < offset || found.matches.length >= limit || pageSize >= PAGE_CHARACTERS) continue;
      const line = lines[index]!.slice(0, longestLine);
      if (line !== lines[index])
        context.call.warn("A very long line is cut short. Use show with `line` for all of it.");
      found.matches.push({ ...batch[index]!, line });
      pageSize += line.length;
    }
    batch = [];
    batchSize = 0;
  };

  await openMany(context, names, "search", async ({ name, body, failure }) => {
    let code = failure?.code;
    for (let index = 0; body && index < body.lines.length; index++) {
      try {
        batch.push({ name, line: lineText(body, index), line_number: index + 1 });
      } catch {
        code = "not_text";
      }
      batchSize += body.lines[index]!.length;
      if (batchSize >= BATCH.characters || batch.length >= BATCH.lines) await matchBatch();
    }
    if (code) found.unreadable.push({ name, code });
  });
  await matchBatch();
  context.call.record.names = [...matched];
  return found;
}
