// From the names that a caller gives to those on disk. The scope is checked first, so that existence tells nothing.
import {
  checkFolderName,
  checkName,
  type EntryName,
  inFolder,
  isListed,
  isWithin,
  relativeTo,
} from "../entry/names.ts";
import { notCheckedOut } from "../git/state.ts";
import { outOfScope } from "../policy/scope.ts";
import { notFound } from "../store/files.ts";
import { type Listings, onDisk } from "../store/spelling.ts";
import { type Contents, walk } from "../store/walk.ts";
import { hasCode, misconfigured, tooLarge, userMust } from "../system/errors.ts";
import { fold, quoteSome } from "../system/text.ts";
import type { Context } from "./context.ts";

const MAX_SEARCH_LENGTH = 1024;

/** The name on disk that a caller's name stands for, whether or not the entry exists. The scope must allow both. */
export function resolveEntry({ policy, stores }: Context, given: string, listings?: Listings): EntryName {
  policy.scope.check(checkName(given));
  const { files } = stores.holding(given);
  files.requireRoot();
  const path = onDisk(files, files.pathOf(given), listings);
  // On a case-insensitive disk the extension may be spelled otherwise too, so it is cut off by its length.
  const extension = files.pathOf("");
  const name = files.nameOf(path.slice(0, -extension.length) + extension);
  if (name === undefined) throw notFound(given);
  return policy.scope.check(name);
}

/** False too if the name cannot be used. */
export function hasEntry(context: Context, given: string): boolean {
  try {
    return context.stores.hasEntry(resolveEntry(context, given));
  } catch {
    return false;
  }
}

/** A folder that the scope shows nothing of is refused alike, whether it exists, is missing or is a link. */
export async function walkFolder(context: Context, given: string): Promise<Contents & { folder: string }> {
  const { files } = context.stores.holding(given);
  const { scope } = context.policy;
  const name = checkFolderName(given);
  files.requireRoot();
  if (name === "") return { ...(await walk(files, "", context.call)), folder: "" };
  try {
    const folder = onDisk(files, name);
    if (!files.stat(folder)?.isDirectory()) throw notFound(name, "folder");
    const found = await walk(files, folder, context.call);
    if (scope.covers(folder) || found.entries.some(scope.has)) return { ...found, folder };
  } catch (error) {
    if (scope.covers(name) || hasCode(error, "cancelled", "timeout")) throw error;
  }
  throw outOfScope();
}

/** For a change to a whole folder, which must not miss a part of it. */
export async function checkWhole({ policy, stores, call }: Context, top: string, found: Contents): Promise<void> {
  const store = stores.holding(top);
  const { unreadable, repositories } = found;
  for (const folder of unreadable) policy.scope.checkFolder(folder);
  if (unreadable.length > 0)
    throw misconfigured(`${quoteSome(unreadable)} cannot be listed.`, "Check the permissions.");
  const enclosing = store.repositories.holding(inFolder(top, "any-entry"));
  for (const folder of new Set([enclosing, ...repositories])) {
    if (folder === undefined) continue;
    const missing = await notCheckedOut(
      store.repositories.at(folder, call),
      isWithin(top, folder) ? "" : relativeTo(folder, top),
    );
    if (!missing.some((path) => store.files.nameOf(path))) continue;
    const cause = "A sparse checkout leaves out some of these entries, and they would stay as they are.";
    throw misconfigured(cause, userMust("run `pass git sparse-checkout disable`, or do this in a full clone."));
  }
}

/** The names that discovery shows under a folder, sorted. */
export async function listEntries(context: Context, subfolder: string): Promise<EntryName[]> {
  const { entries, unreadable, folder } = await walkFolder(context, subfolder);
  const missed = unreadable.filter(context.policy.scope.covers);
  if (missed.length > 0) context.call.warn(`${quoteSome(missed)} cannot be listed. Check the permissions.`);
  // A dot-named folder hides its entries only from above.
  return entries.filter((name) => isListed(relativeTo(folder, name)) && context.policy.scope.has(name));
}

export function checkSearchText(text: string): string {
  if (text.length <= MAX_SEARCH_LENGTH) return text;
  throw tooLarge("The text to search for is longer than 1,024 characters.", "Shorten it.");
}

export async function findEntries(context: Context, query: string, subfolder: string): Promise<string[]> {
  const wanted = fold(checkSearchText(query));
  return (await listEntries(context, subfolder)).filter((name) => fold(name).includes(wanted));
}
