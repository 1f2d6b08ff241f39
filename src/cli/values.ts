// Values that several commands take.
import { errno, invalid, PassError } from "../system/errors.ts";
import { GlobList } from "../system/globs.ts";
import { quote } from "../system/text.ts";

const SECONDS_PER_UNIT: Record<string, number> = { s: 1, m: 60, h: 60 * 60, d: 24 * 60 * 60 };

/** The milliseconds in a time such as 30m. Undefined if the text is no such time. */
export function parseDuration(text: string): number | undefined {
  const count = text.slice(0, -1);
  const seconds = SECONDS_PER_UNIT[text.slice(-1)];
  if (seconds === undefined || !/^\d+$/.test(count)) return undefined;
  return Number(count) * seconds * 1000;
}

export function parseGlobs(text: string, kind: { restricts: boolean }): GlobList {
  try {
    if (text !== "") return new GlobList(text, kind);
  } catch {
    // Refused below, like an empty list.
  }
  throw invalid("That is not a valid list of globs.", "Give them with commas between, such as 'web/*,api/*'.");
}

/** Runs `work`, and turns a failure of the file system into an error that names the user's file. */
export async function withFile<T>(path: string, how: "read" | "written", work: () => T): Promise<Awaited<T>> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof PassError) throw error;
    throw invalid(`${quote(path)} cannot be ${how} (${errno(error)}).`, "Check the path.");
  }
}
