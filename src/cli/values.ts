// Values that several commands take.
import { errno, invalid, PassError } from "../system/errors.ts";
import { GlobList } from "../system/globs.ts";
import { quote } from "../system/text.ts";

const SECONDS = { s: 1, m: 60, h: 60 * 60, d: 24 * 60 * 60 };

/** The milliseconds in a time such as 30m. Undefined if it is none. */
export function parseDuration(text: string): number | undefined {
  const [, count, unit] = /^(\d+)([smhd])$/.exec(text) ?? [];
  return count === undefined ? undefined : Number(count) * SECONDS[unit as keyof typeof SECONDS] * 1000;
}

export function parseNames(text: string, kind: { restricts: boolean }): GlobList {
  try {
    if (text !== "") return new GlobList(text, kind);
  } catch {}
  throw invalid("That is no list of globs.", "Give them with commas between, such as 'web/*,api/*'.");
}

/** A failure of the disk names the file that the user gave. */
export async function withFile<T>(path: string, how: "read" | "written", work: () => T): Promise<Awaited<T>> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof PassError
      ? error
      : invalid(`${quote(path)} cannot be ${how} (${errno(error)}).`, "Check the path.");
  }
}
