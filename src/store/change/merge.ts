import { type MergeRules, mergeEntries, type Side } from "../../entry/merge.ts";
import { type EntryName, folderOf } from "../../entry/names.ts";
import { type FileChange, readBlob, type TreeEntry } from "../../git/history.ts";
import { storeBlob, type TreeEdits } from "../../git/pull.ts";
import type { Repository } from "../../git/repository.ts";
import { hasCode, PassError, userMust } from "../../system/errors.ts";
import { upFrom } from "../../system/files.ts";
import { quote, quoteSome } from "../../system/text.ts";
import { Ciphertext } from "../ciphertext.ts";
import type { ChangeBuilder } from "./builder.ts";

/** `earlier` holds what each local commit made of the file. */
type Versions = Record<"base" | Side, TreeEntry | undefined> & { earlier: TreeEntry[] };

const CONFLICT = Symbol("conflict");

function isSame(a: TreeEntry | undefined, b: TreeEntry | undefined): boolean {
  return a?.blob === b?.blob && a?.mode === b?.mode;
}

interface OpenVersion {
  message: Buffer;
  plaintext: Buffer;
}

/** An entry that both sides have changed, each in another way. */
interface Contested extends Versions {
  path: string;
}

type OpenVersions = Record<"base" | Side, OpenVersion | undefined> & { earlier: OpenVersion[] };

async function openVersions(
  builder: ChangeBuilder,
  repository: Repository,
  name: EntryName,
  versions: Versions,
): Promise<OpenVersions> {
  const open = async ({ blob }: TreeEntry): Promise<OpenVersion> => {
    const message = await readBlob(repository, blob);
    return { message, plaintext: await builder.decrypt(new Ciphertext(name, message, new Date())) };
  };
  const base = versions.base && (await open(versions.base));
  const local = versions.local && (await open(versions.local));
  const remote = versions.remote && (await open(versions.remote));
  const earlier: OpenVersion[] = [];
  for (const version of versions.earlier) earlier.push(await open(version));
  return { base, local, remote, earlier };
}

/** The merged text, or undefined if the entry is to be removed. */
function mergeTexts(versions: OpenVersions, rules: MergeRules): Buffer | undefined | typeof CONFLICT {
  const { base, local, remote, earlier } = versions;
  if (local && remote) {
    const texts = { base: base?.plaintext ?? Buffer.alloc(0), local: local.plaintext, remote: remote.plaintext };
    // A part that was changed and changed back counts too, or one guess after another could be tried at its old value.
    if (earlier.some(({ plaintext }) => !mergeEntries({ ...texts, local: plaintext }, rules))) return CONFLICT;
    return mergeEntries(texts, rules) ?? CONFLICT;
  }
  // One side has removed the entry. That gives way only to a real edit, and a re-encryption is none.
  const kept = local ?? remote;
  if (!kept || (!rules.isStrict && base?.plaintext.equals(kept.plaintext))) return undefined;
  return rules.prefer ? versions[rules.prefer]?.plaintext : CONFLICT;
}

/** Plaintext stays in memory. git gets only the new ciphertext, and the caller only whether there was a conflict. */
async function mergeEntry(
  builder: ChangeBuilder,
  repository: Repository,
  name: EntryName,
  versions: Versions,
  prefer: Side | undefined,
): Promise<TreeEntry | undefined | typeof CONFLICT> {
  const intent = builder.intend({ kind: "merge", name });
  const rules: MergeRules = { prefer, isStrict: builder.permit.mustConceal(name) };
  const earlier = rules.isStrict && !prefer ? versions.earlier : [];
  let opened: OpenVersions;
  try {
    opened = await openVersions(builder, repository, name, { ...versions, earlier });
  } catch (error) {
    if (!hasCode(error, "no_secret_key", "gpg_error", "too_large")) throw error;
    return prefer ? versions[prefer] : CONFLICT;
  }
  const merged = mergeTexts(opened, rules);
  if (merged === undefined || merged === CONFLICT) return merged;

  const recipients = await builder.after.of(folderOf(name));
  await builder.after.checkNoLockOut(recipients, "Ask the user to merge it with `pass git`.");
  const sides = [opened.local, opened.remote].filter((side) => side !== undefined);
  const formerTexts = sides.map(({ plaintext }) => ({ name, plaintext }));
  builder.noteNewSites(intent, { name, plaintext: merged }, formerTexts);
  const message = await builder.encrypt(name, merged);
  for (const side of sides) await builder.noteNewReadersOf(intent, side.message, message);
  return { mode: "100644", blob: await storeBlob(repository, message) };
}

/** An edit that wins over a move brings the entry back under its old name, beside the moved one. */
function warnOfMovedCopy(
  { parts, call }: ChangeBuilder,
  name: string,
  versions: Versions,
  changes: Record<Side, FileChange[]>,
): void {
  if (versions.local && versions.remote) return;
  const added = changes[versions.local ? "remote" : "local"].filter(({ before }) => !before);
  // A move that re-encrypts leaves no trace but the new file.
  const sameBytes = added.filter(({ after }) => isSame(after, versions.base));
  const copies = (sameBytes.length > 0 ? sameBytes : added).flatMap(({ path }) => parts.files.nameOf(path) ?? []);
  if (copies.length === 0) return;
  const how = sameBytes.length > 0 ? "had moved it to" : "had removed it, or moved it to one of";
  call.warn(
    `${quote(name)} has the edit. The other side ${how} ${quoteSome(copies)}, which lacks the edit. Tell the user.`,
  );
}

function contestedFiles(changes: Record<Side | "eachLocal", FileChange[]>): Contested[] {
  const remoteByPath = new Map(changes.remote.map((change) => [change.path, change]));
  const commitsByPath = Map.groupBy(changes.eachLocal, (change) => change.path);
  const contested: Contested[] = [];
  for (const { path, before, after } of changes.local) {
    const remote = remoteByPath.get(path);
    if (!remote || isSame(after, remote.after)) continue;
    const earlier = (commitsByPath.get(path) ?? []).flatMap((change) => change.after ?? []);
    contested.push({ path, base: before, local: after, remote: remote.after, earlier });
  }
  return contested;
}

/** Gives the entries among the contested files. Throws `conflict` if anything else is contested. */
function entriesAmong({ parts }: ChangeBuilder, contested: Contested[], edits: TreeEdits): Map<EntryName, Contested> {
  const entries = new Map<EntryName, Contested>();
  const others: string[] = [];
  for (const file of contested) {
    const name = parts.files.nameOf(file.path);
    const isPlainFile = [file.base, file.local, file.remote].every((entry) => !entry || entry.mode.startsWith("100"));
    if (name && isPlainFile) entries.set(name, file);
    else others.push(file.path);
  }
  // One side has made a file of what the other uses as a folder.
  for (const [path, entry] of edits) {
    if (entry && upFrom(folderOf(path)).some((above) => edits.get(above))) others.push(path);
  }
  if (others.length === 0) return entries;
  const cause = `Nothing was pulled, because both sides changed ${quoteSome(others)}.`;
  throw new PassError("conflict", cause, userMust("settle that with `pass git pull --rebase`."));
}

/** What the tree must hold where either side has changed it. Throws `conflict` where the two cannot be joined. */
export async function mergeTrees(
  builder: ChangeBuilder,
  repository: Repository,
  changes: Record<Side | "eachLocal", FileChange[]>,
  prefer: Side | undefined,
): Promise<{ edits: TreeEdits; merged: string[] }> {
  const edits: TreeEdits = new Map([...changes.remote, ...changes.local].map(({ path, after }) => [path, after]));
  const entries = entriesAmong(builder, contestedFiles(changes), edits);
  if (entries.size === 0) return { edits, merged: [] };

  // A merged entry goes to the recipients that the pull brings.
  for (const { path, after } of changes.remote) {
    if (!builder.parts.files.isRecipientFile(path)) continue;
    builder.after.seen.set(path, after && (await readBlob(repository, after.blob)));
  }
  const merged: string[] = [];
  const conflicts: string[] = [];
  let done = 0;
  for (const [name, versions] of entries) {
    const result = await mergeEntry(builder, repository, name, versions, prefer);
    builder.call.progress(++done, entries.size);
    if (result === CONFLICT) {
      conflicts.push(name);
      continue;
    }
    edits.set(versions.path, result);
    if (!result) continue;
    merged.push(name);
    warnOfMovedCopy(builder, name, versions, changes);
  }
  if (conflicts.length === 0) return { edits, merged };
  const cause = `Nothing was pulled: the changes that the two sides made to ${quoteSome(conflicts)} cannot be merged.`;
  const fix =
    'Ask the user which should win, then pull again with prefer="local" or "remote". That takes the whole entry from that side; the other stays in history.';
  throw new PassError("conflict", cause, fix);
}
