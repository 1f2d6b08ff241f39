import { type MergeRules, mergeEntries, type Side } from "../../entry/merge.ts";
import { type EntryName, folderOf } from "../../entry/names.ts";
import { type FileChange, readBlob, type TreeEntry } from "../../git/history.ts";
import { storeBlob, type TreeEdits } from "../../git/pull.ts";
import type { Repository } from "../../git/repository.ts";
import { hasCode, PassError, userMust } from "../../system/errors.ts";
import { upFrom } from "../../system/files.ts";
import { quote, quoteSome } from "../../system/text.ts";
import { Ciphertext } from "../ciphertext.ts";
import type { Drafting } from "./drafting.ts";

/** `earlier` holds what each local commit made of the file. */
type Versions = Record<"base" | Side, TreeEntry | undefined> & { earlier: TreeEntry[] };

const CONFLICT = Symbol("conflict");

function isSame(a: TreeEntry | undefined, b: TreeEntry | undefined): boolean {
  return a?.blob === b?.blob && a?.mode === b?.mode;
}

/** Plaintext stays in memory. git gets only the new ciphertext, and the caller only whether there was a conflict. */
async function mergeEntry(
  drafting: Drafting,
  repository: Repository,
  name: EntryName,
  versions: Versions,
  prefer: Side | undefined,
): Promise<TreeEntry | undefined | typeof CONFLICT> {
  const intent = drafting.intend({ kind: "merge", name });
  const rules: MergeRules = { prefer, isStrict: drafting.permit.mustConceal(name) };
  const open = async (entry: TreeEntry | undefined): Promise<{ message: Buffer; plaintext: Buffer } | undefined> => {
    const message = entry && (await readBlob(repository, entry.blob));
    return message && { message, plaintext: await drafting.decrypt(new Ciphertext(name, message, new Date())) };
  };
  const opened: Awaited<ReturnType<typeof open>>[] = [];
  try {
    for (const entry of [
      versions.base,
      versions.local,
      versions.remote,
      ...(rules.isStrict && !prefer ? versions.earlier : []),
    ])
      opened.push(await open(entry));
  } catch (error) {
    if (hasCode(error, "no_secret_key", "gpg_error", "too_large")) return prefer ? versions[prefer] : CONFLICT;
    throw error;
  }
  const [base, local, remote, ...earlier] = opened;
  const kept = (local ?? remote)!;
  // A removal gives way to nothing but a real edit, and a re-encryption is none.
  if (
    !(local && remote) &&
    ((!rules.isStrict && base!.plaintext.equals(kept.plaintext)) || (prefer && !versions[prefer]))
  )
    return undefined;
  const plaintexts = local &&
    remote && { base: base?.plaintext ?? Buffer.alloc(0), local: local.plaintext, remote: remote.plaintext };
  const merged = plaintexts ? mergeEntries(plaintexts, rules) : prefer && kept.plaintext;
  // A part that was changed and changed back counts too, or one guess after another could be tried at its old value.
  const clashes = (it: (typeof opened)[number]): boolean =>
    !mergeEntries({ ...plaintexts!, local: it!.plaintext }, rules);
  if (!merged || earlier.some(clashes)) return CONFLICT;
  await drafting.after.checkNoLockOut(
    await drafting.after.of(folderOf(name)),
    "Ask the user to merge it with `pass git`.",
  );
  const sides = [local, remote].flatMap((side) => (side ? { name, plaintext: side.plaintext } : []));
  drafting.watchSites(intent, { name, plaintext: merged }, sides);
  const message = await drafting.encrypt(name, merged);
  for (const side of [local, remote]) if (side) await drafting.noteGainBy(intent, side.message, message);
  return { mode: "100644", blob: await storeBlob(repository, message) };
}

/** An edit that wins over a move brings the entry back under its old name, beside the moved one. */
function warnOfMovedCopy(
  { parts, call }: Drafting,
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

/** What the tree must hold where either side has changed it. Throws `conflict` where the two cannot be joined. */
export async function mergeTrees(
  drafting: Drafting,
  repository: Repository,
  changes: Record<Side | "eachLocal", FileChange[]>,
  prefer: Side | undefined,
): Promise<{ edits: TreeEdits; merged: string[] }> {
  const { files } = drafting.parts;
  const remote = new Map(changes.remote.map((change) => [change.path, change]));
  const edits: TreeEdits = new Map([...changes.remote, ...changes.local].map(({ path, after }) => [path, after]));

  const written = Map.groupBy(changes.eachLocal, ({ path }) => path);
  const contested = changes.local.flatMap(({ path, before, after }) => {
    const other = remote.get(path);
    return other && !isSame(after, other.after)
      ? [
          {
            path,
            base: before,
            local: after,
            remote: other.after,
            earlier: written.get(path)?.flatMap((it) => it.after ?? []) ?? [],
          },
        ]
      : [];
  });
  const isPlainFile = (entry: TreeEntry | undefined): boolean => entry?.mode.startsWith("100") !== false;
  const forTheUser = [
    ...contested
      .filter((it) => !files.nameOf(it.path) || ![it.base, it.local, it.remote].every(isPlainFile))
      .map(({ path }) => path),
    ...[...edits]
      .filter(([path, entry]) => entry && upFrom(folderOf(path)).some((above) => edits.get(above)))
      .map(([path]) => path),
  ];
  if (forTheUser.length > 0) {
    const cause = `Nothing was pulled, because both sides changed ${quoteSome(forTheUser)}.`;
    throw new PassError("conflict", cause, userMust("settle that with `pass git pull --rebase`."));
  }

  // A merged entry goes to the recipients that the pull brings.
  for (const { path, after } of changes.remote) {
    if (!files.isRecipientFile(path) || contested.length === 0) continue;
    drafting.after.seen.set(path, after && (await readBlob(repository, after.blob)));
  }
  const conflicts: string[] = [];
  for (const [index, { path, ...versions }] of contested.entries()) {
    const result = await mergeEntry(drafting, repository, files.nameOf(path)!, versions, prefer);
    if (result === CONFLICT) conflicts.push(files.nameOf(path)!);
    else edits.set(path, result);
    if (result && result !== CONFLICT) warnOfMovedCopy(drafting, files.nameOf(path)!, versions, changes);
    drafting.call.progress(index + 1, contested.length);
  }
  if (conflicts.length === 0)
    return { edits, merged: contested.flatMap(({ path }) => (edits.get(path) ? files.nameOf(path)! : [])) };
  const fix =
    'Ask the user which should win, then pull again with prefer="local" or "remote". That takes the whole entry from that side; the other stays in history.';
  throw new PassError(
    "conflict",
    `Nothing was pulled: the changes that the two sides made to ${quoteSome(conflicts)} cannot be merged.`,
    fix,
  );
}
