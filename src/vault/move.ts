import type { EntryName } from "../entry/names.ts";
import { checkFolderName, checkName, folderOf, inFolder, isWithin, leafOf, relativeTo } from "../entry/names.ts";

import { outOfScope } from "../policy/scope.ts";
import type { Draft } from "../store/change/draft.ts";
import { notFound, symlinkRefused } from "../store/files.ts";
import { SUBJECTS } from "../store/history/subjects.ts";
import { type Listings, onDisk } from "../store/spelling.ts";
import { paced } from "../system/call.ts";
import { hasCode, invalid, PassError } from "../system/errors.ts";
import { quote, quoteSome } from "../system/text.ts";
import { type Context, change, permitToChange } from "./context.ts";
import { checkWhole, resolveEntry, walkFolder } from "./list.ts";
import type { Removed, Transferred } from "./results.ts";
import { alreadyExists } from "./write.ts";

/** An entry, or a folder and all that tools may touch in it. */
interface Selection {
  name: string;
  isFolder: boolean;
  entries: EntryName[];
  /** The folders that have recipients of their own. */
  folders: string[];
}

type Renaming = Map<EntryName, EntryName>;

interface Transfer {
  src: string;
  dst: string;
  force: boolean;
  keepSource: boolean;
}

/** Where a name is both an entry and a folder, it means the entry unless it ends in a slash. */
async function select(context: Context, given: string, takesAway: boolean): Promise<Selection> {
  const { files } = context.stores.holding(given);
  const { scope } = context.policy;
  const wanted = checkName(checkFolderName(given));
  const entry = !given.endsWith("/") && scope.has(wanted) ? resolveEntry(context, wanted) : undefined;
  if (entry && files.hasEntry(entry)) return { name: entry, isFolder: false, entries: [entry], folders: [] };
  const found = await walkFolder(context, wanted).catch((error: unknown) => {
    throw entry && hasCode(error, "path_not_allowed", "not_found") ? notFound(wanted, "entry or folder") : error;
  });
  await checkWhole(context, found.folder, found);
  const { folder, entries, recipientFiles } = found;
  if (!entries.every(scope.has)) throw outOfScope("All that this call would touch is");
  if (entries.length + recipientFiles.length === 0) throw notFound(wanted, "entry in");
  for (const file of recipientFiles) scope.checkFolder(folderOf(file));
  // Without it, the entries would go to the recipients of wherever they land.
  const linkedList = found.links.find((path) => files.isRecipientList(path));
  if (linkedList !== undefined) throw symlinkRefused(linkedList);
  if (takesAway && found.repositories.length > 0) {
    const fix = "Its entries would be deleted for all who share it. Use `pass git mv` or `pass git rm`.";
    throw invalid(`${quote(folder)} is or holds a git repository of its own.`, fix);
  }
  const left = scope.covers(folder) ? [...found.links, ...found.others] : [];
  if (left.length > 0) context.call.warn(`These are not entries and were left as they are: ${quoteSome(left)}.`);
  return { name: folder, isFolder: true, entries, folders: [...new Set(recipientFiles.map(folderOf))] };
}

export async function removeEntries(context: Context, given: string, recursive: boolean): Promise<Removed> {
  return change(context, "destructive", given, async (draft) => {
    const { name, isFolder, entries, folders } = await select(context, given, true);
    if (isFolder && !recursive) {
      throw invalid(`${quote(name)} is a folder.`, "Pass recursive=true to remove all of it.");
    }
    for await (const entry of paced(entries)) draft.remove(entry);
    for (const folder of folders) draft.removeRecipients(folder);
    if (folders.length > 0) {
      context.call.warn("The folder's own .gpg-id went too. undo brings it back; restore does not.");
    }
    return { message: SUBJECTS.remove(name), result: { name, count: entries.length } };
  });
}

/** The new name of each entry. */
function destinations(context: Context, source: Selection, dst: string): Renaming {
  const { files } = context.stores.holding(dst);
  const listings: Listings = new Map();
  const renamed = (name: string): string => (source.isFolder ? inFolder(dst, relativeTo(source.name, name)) : dst);
  const pairs = new Map(source.entries.map((name) => [name, resolveEntry(context, renamed(name), listings)]));
  const targets = [...pairs.values()];
  const intoItself = source.isFolder ? isWithin(source.name, onDisk(files, dst)) : targets[0] === source.name;
  if (intoItself || (source.folders.length > 0 && targets.some((name) => isWithin(source.name, name)))) {
    throw invalid("`dst` is `src` itself, or inside it.", "Choose another.");
  }
  if (new Set(targets).size < pairs.size) {
    throw new PassError("ambiguous", "Two of the entries differ only in their Unicode form.", "Rename one first.");
  }
  return pairs;
}

/** A folder takes its own recipients along, and must not impose them on entries that are already there. */
async function carryRecipients(context: Context, draft: Draft, source: Selection, transfer: Transfer): Promise<void> {
  const { files } = context.stores.holding(transfer.dst);
  for (const from of source.folders) {
    const folder = context.policy.scope.checkFolder(onDisk(files, transfer.dst + from.slice(source.name.length)));
    if (files.stat(folder)?.isDirectory()) {
      throw alreadyExists(folder, "A folder with its own .gpg-id never merges into another: choose a new name.");
    }
    await draft.copyRecipients(from, folder, { vacates: !transfer.keepSource });
  }
}

export async function transferEntries(context: Context, given: Transfer): Promise<Transferred> {
  const dstName = checkName(checkFolderName(given.dst));
  const permit = permitToChange(context, "write", dstName);
  return context.stores.change(permit, context.call, async (draft) => {
    const source = await select(context, given.src, !given.keepSource);
    const transfer = { ...given, dst: given.dst.endsWith("/") ? inFolder(dstName, leafOf(source.name)) : dstName };
    const pairs = destinations(context, source, transfer.dst);
    await carryRecipients(context, draft, source, transfer);
    const overwritten = new Set(pairs.values());
    for await (const [from, to] of paced(pairs)) {
      permit.check({ kind: "copy", from, name: to });
      const isInTheWay = context.stores.hasEntry(to) && (given.keepSource || !pairs.has(to));
      if (isInTheWay && !given.force) throw alreadyExists(to, "Pass force=true to replace it.");
      await draft.copy(from, to, { vacates: !given.keepSource && !overwritten.has(from) });
    }
    const src = source.name;
    const [firstTarget = transfer.dst] = pairs.values();
    const dst = source.isFolder ? transfer.dst : firstTarget;
    return { message: SUBJECTS[given.keepSource ? "copy" : "move"](src, dst), result: { src, dst, count: pairs.size } };
  });
}
