import * as z from "zod";

export const Paging = z.object({ limit: z.int().min(1).default(1000), offset: z.int().min(0).default(0) });
export const PageFacts = z.object({ count: z.number(), total: z.number(), next_offset: z.number().nullable() });

type Paging = z.infer<typeof Paging>;
type PageFacts = z.infer<typeof PageFacts>;

export function pageFacts({ offset }: Paging, count: number, total: number): PageFacts {
  return { count, total, next_offset: offset + count < total ? offset + count : null };
}

export function pageOf<T>(items: T[], paging: Paging): [T[], PageFacts] {
  const page = items.slice(paging.offset, paging.offset + paging.limit);
  return [page, pageFacts(paging, page.length, items.length)];
}
