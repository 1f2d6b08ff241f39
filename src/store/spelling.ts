import { folderOf, inFolder, leafOf } from "../entry/names.ts";
import { PassError } from "../system/errors.ts";
import { namesIn, upFrom } from "../system/files.ts";
import { fold } from "../system/text.ts";
import { type Files, symlinkRefused } from "./files.ts";

/** Folder listings by folded name, which the look-ups of one call can share. */
export type Listings = Map<string, Map<string, string[]>>;

function swapCase(segment: string): string {
  return segment === segment.toUpperCase() ? segment.toLowerCase() : segment.toUpperCase();
}

/** True only where the disk tells case apart, so that no listing is needed to learn the spelling. */
function existsAsSpelled(files: Files, path: string): boolean {
  const isExact = (part: string): boolean =>
    files.stat(part)?.isSymbolicLink() === false && !files.stat(inFolder(folderOf(part), swapCase(leafOf(part))));
  return upFrom(path).slice(0, -1).every(isExact);
}

function spellings(files: Files, folder: string, segment: string, listings: Listings): string[] {
  const listing = listings.getOrInsertComputed(folder, () => Map.groupBy(namesIn(files.absolute(folder)), fold));
  const alike = listing.get(fold(segment)) ?? [];
  const equal = alike.filter((name) => name.normalize("NFC") === segment.normalize("NFC"));
  // A case-insensitive disk takes the name for an existing one, and policy must see which.
  const found = equal.length === 0 && files.stat(inFolder(folder, segment)) ? alike : equal;
  return found.map((name) => inFolder(folder, name));
}

/**
 * A path as the disk spells it, as far as it exists: with exactly these bytes, else the one that is equal after NFC.
 * Throws if it leads through a link.
 */
export function onDisk(files: Files, path: string, listings: Listings = new Map()): string {
  if (existsAsSpelled(files, path)) return path;
  const segments = path.split("/");
  let found = [""];
  let depth = 0;
  for (const segment of segments) {
    const next = found.flatMap((folder) => spellings(files, folder, segment, listings));
    if (next.length === 0) break;
    const link = next.find((each) => files.stat(each)?.isSymbolicLink());
    if (link !== undefined) throw symlinkRefused(link);
    found = next;
    depth++;
  }
  const exact = segments.slice(0, depth).join("/");
  const [existing, ...alike] = found.includes(exact) ? [exact] : found;
  if (existing === undefined || alike.length > 0) {
    throw new PassError("ambiguous", "Several names differ only in their Unicode form.", "Give one as list does.");
  }
  return segments.slice(depth).reduce(inFolder, existing);
}
