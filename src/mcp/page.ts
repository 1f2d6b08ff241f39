import * as z from "zod";

const DEFAULT_ITEMS = 1000;
/** Hosts cut a result of more than 25,000 characters, or write it to a file in clear. The rest is for its other keys. */
const DEFAULT_CHARACTERS = 20_000;
const ASIDE_CHARACTERS = 2000;

export const Paging = z.object({
  limit: z.int().min(1).optional().describe("By default, as many as fit in 25,000 characters"),
  offset: z.int().min(0).default(0),
});
export const PageFacts = z.object({ count: z.number(), total: z.number(), next_offset: z.number().nullable() });

type Paging = z.infer<typeof Paging>;
type PageFacts = z.infer<typeof PageFacts>;

/** The first items that fit in so many characters of JSON, and at least one. */
function fitting<T>(items: T[], characters: number): T[] {
  const page: T[] = [];
  let size = 0;
  for (const item of items) {
    size += JSON.stringify(item).length + 1;
    if (size > characters && page.length > 0) break;
    page.push(item);
  }
  return page;
}

/** How many items to gather for a page, and the longest that a line in it can be even if every character is escaped. */
export function boundsOf({ limit, offset }: Paging): { limit: number; offset: number; longestLine: number } {
  return { limit: limit ?? DEFAULT_ITEMS, offset, longestLine: limit ? 65_536 : DEFAULT_CHARACTERS / 8 };
}

/** For items that already start at the offset. */
export function pageFrom<T>(items: T[], total: number, { limit, offset }: Paging): [T[], PageFacts] {
  const page = limit ? items : fitting(items, DEFAULT_CHARACTERS);
  return [page, { count: page.length, total, next_offset: offset + page.length < total ? offset + page.length : null }];
}

export function pageOf<T>(items: T[], paging: Paging): [T[], PageFacts] {
  return pageFrom(items.slice(paging.offset, paging.offset + boundsOf(paging).limit), items.length, paging);
}

/** For a second list beside a page. It warns if some are left out. */
export function aside<T>(items: T[], { limit }: Paging, what: string, warn: (message: string) => void): T[] {
  const shown = limit ? items.slice(0, Math.max(limit, DEFAULT_ITEMS)) : fitting(items, ASIDE_CHARACTERS);
  if (shown.length < items.length)
    warn(`${items.length} entries are ${what}; ${shown.length} are listed. A \`limit\` lists more.`);
  return shown;
}
