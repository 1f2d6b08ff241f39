import { readFileSync } from "node:fs";
import { type EntryName, folderOf } from "../../entry/names.ts";
import { readBlobs } from "../../git/history.ts";
import type { Intent } from "../../policy/change-permit.ts";
import { paced } from "../../system/call.ts";
import { PassError } from "../../system/errors.ts";
import { digestAt } from "../../system/files.ts";
import { quote, quoteSome } from "../../system/text.ts";
import { Ciphertext } from "../ciphertext.ts";
import { onDisk } from "../spelling.ts";
import type { ChangeBuilder } from "./builder.ts";
import type { Journal, Step } from "./journal.ts";

export interface Undone {
  id: string;
  /** How many entries it brings back or removes. */
  count: number;
  /** Whether no plaintext changes. */
  onlyRekeys: boolean;
  /** The folders whose recipients change. */
  folders: string[];
}

/** Copies the old file of each step into the work folder, from git or a backup. Gives the path of each copy. */
async function fetchOldFiles({ parts, work, call }: ChangeBuilder, steps: Step[]): Promise<Map<Step, string>> {
  const copies = new Map<Step, string>();
  for (const [folder, own] of parts.repositories.group(steps, (step) => step.path)) {
    const byBlob = Map.groupBy(own, (step) => step.blob);
    const blobs = [...byBlob.keys()].filter((blob) => blob !== undefined);
    await readBlobs(parts.repositories.at(folder, call), blobs, (blob, bytes) => {
      for (const step of byBlob.get(blob) ?? []) copies.set(step, work.scratch(bytes));
    });
  }
  for await (const step of paced(steps)) {
    const kept = step.kept ? parts.backups.readFile(step.kept) : undefined;
    if (kept) copies.set(step, work.scratch(kept.bytes, kept.modified));
    const copy = copies.get(step);
    if (copy && digestAt(copy) === step.before) continue;
    const cause = `The old version of ${quote(step.path)} is no longer in git or among the backups.`;
    throw new PassError("not_found", cause, "Use history and restore for the entries that have one.");
  }
  return copies;
}

/** A value that was moved goes back from its new name, and is judged as any move is. */
function intentFor(name: EntryName, step: Step, movedTo: EntryName | undefined, { pull }: Journal): Intent {
  if (step.rekeys) return { kind: "reencrypt", name };
  // A pull may have brought the user's own hiding of the entry.
  return step.before === null
    ? { kind: "write", name }
    : { kind: "copy", from: movedTo ?? name, name, predatesOutsideChange: Boolean(pull) };
}

/** Brings back the very bytes, unless the folder's recipients have changed since and those bytes do not suit them. */
async function bringBack(builder: ChangeBuilder, intent: Intent, step: Step, scratch: string): Promise<Step> {
  const name = intent.name as EntryName;
  const { files } = builder.parts;
  const read = (): Ciphertext => new Ciphertext(name, readFileSync(scratch), new Date());
  const old = read().bytes;
  const folder = folderOf(name);
  const isExact = builder.after.digestFor(folder) === step.list || (await builder.after.suits(old, folder));
  const holder = intent.from ?? name;
  const present = files.hasEntry(holder) ? builder.relyOn(holder).bytes : old;
  const standing = { name: holder, read: () => builder.relyOn(holder) };
  // What was only moved, or only re-encrypted, has the text that it has now.
  if (!step.rekeys && files.hasEntry(holder))
    builder.noteNewSites(intent, holder === name ? { name, read } : standing, [standing]);
  if (!isExact) await builder.noteNewReaders(intent, old);
  else if (!present.equals(old)) await builder.noteNewReadersOf(intent, present, old);
  return builder.add(step.path, step.after, isExact ? async () => ({ scratch }) : builder.reencrypting(name, read));
}

/** Drafts the reverse of a change. Policy judges all of it before anything is told of the files. */
export async function draftUndo(builder: ChangeBuilder, id: string | undefined): Promise<Undone> {
  const { files, changes } = builder.parts;
  const journal = changes.find(id);
  builder.journalExtras.undoes = journal.id;
  const entries = journal.steps.filter(({ path }) => files.nameOf(path));
  const lists = journal.steps.filter(({ path }) => files.isRecipientFile(path));
  const arrivals = new Map(entries.map((step) => [step.source, files.nameOf(step.path)]));
  const intents = new Map<Step, Intent>();
  for (const step of entries) {
    const name = files.nameOf(step.path);
    if (name) intents.set(step, builder.intend(intentFor(name, step, arrivals.get(step.path), journal)));
  }
  const kindOf = (step: Step): "folder" | "copyFolder" => (step.rekeys || journal.pull ? "folder" : "copyFolder");
  for (const step of lists) builder.permit.check({ kind: kindOf(step), name: folderOf(step.path) });

  const changed: string[] = [];
  const listings = new Map();
  for await (const { path, after } of paced([...entries, ...lists])) {
    if (onDisk(files, path, listings) !== path || files.digest(path) !== after)
      changed.push(files.nameOf(path) ?? path);
  }
  if (changed.length > 0) {
    const cause = `Nothing was undone, because of later changes to ${quoteSome(changed)}.`;
    throw new PassError("conflict", cause, "Undo those first, or use history and restore.");
  }
  if (journal.pull)
    builder.call.warn(
      "This took back a pull. The next push takes those changes back for everyone: ask the user first.",
    );
  if (entries.length + lists.length < journal.steps.length)
    builder.call.warn("Files that are not entries were left as they are.");

  for (const step of lists) {
    const reverse = builder.addRecipientFile(
      kindOf(step),
      step.path,
      step.text === undefined ? undefined : Buffer.from(step.text, "base64"),
    );
    if (reverse) reverse.rekeys = step.rekeys;
  }
  const oldFiles = await fetchOldFiles(
    builder,
    entries.filter(({ before }) => before !== null),
  );
  const touched = new Set(entries.map(({ path }) => path));
  for await (const [step, intent] of paced(intents)) {
    const scratch = oldFiles.get(step);
    const reverse = scratch
      ? await bringBack(builder, intent, step, scratch)
      : builder.add(step.path, step.after, undefined);
    reverse.rekeys = step.rekeys;
    if (intent.from && intent.from !== intent.name) reverse.source = files.pathOf(intent.from);
    if (!scratch && step.source && touched.has(step.source)) reverse.movedTo = files.nameOf(step.source);
  }
  const onlyRekeys = entries.length > 0 && entries.every(({ rekeys }) => rekeys);
  return {
    id: journal.id,
    count: entries.length,
    onlyRekeys,
    folders: [...new Set(lists.map(({ path }) => folderOf(path)))],
  };
}
