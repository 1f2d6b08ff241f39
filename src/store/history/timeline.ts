import { type EntryName, relativeTo } from "../../entry/names.ts";
import { blobId } from "../../git/commit.ts";
import { fileHistory, log, readBlob } from "../../git/history.ts";
import type { Call } from "../../system/call.ts";
import { sha256 } from "../../system/text.ts";
import { Ciphertext } from "../ciphertext.ts";
import { MAX_FILE_BYTES } from "../files.ts";
import type { Store } from "../store.ts";
import { type Backup, bytesOf } from "./backups.ts";
import { TRAILER } from "./subjects.ts";

export interface Version {
  revision: string;
  date: string;
  subject: string;
  blob: string;
  isCommit: boolean;
  /** Whether a later commit that this product did not make touched the entry. */
  isPastOthersCommit?: boolean;
  read(): Promise<Ciphertext>;
}

/** Its revision comes from its bytes, so it stays the same when the present version becomes a backup. */
function localVersion(file: Ciphertext, subject: string, like: string | undefined): Version {
  const [revision, date] = [`local-${sha256(file.bytes).slice(0, 16)}`, file.modified.toISOString()];
  return { revision, date, subject, blob: blobId(file.bytes, like), isCommit: false, read: async () => file };
}

/** A backup that a commit next to it also holds is one version, not two. */
function withoutRepeats(versions: Version[]): Version[] {
  const result: Version[] = [];
  for (const version of versions) {
    const newer = result.at(-1);
    if (newer?.blob !== version.blob) result.push(version);
    else if (version.isCommit && !newer.isCommit) result[result.length - 1] = version;
  }
  return result;
}

/** Every version of one entry, newest first: the present one, those in git, and backups. */
export async function timeline(store: Store, name: EntryName, call: Call): Promise<Version[]> {
  const { files, repositories, backups } = store;
  const path = files.pathOf(name);
  const present = files.hasEntry(name) ? files.entry(name, MAX_FILE_BYTES) : undefined;
  const folder = repositories.holding(path);
  const repository = repositories.at(folder ?? "", call);
  const commits = folder === undefined ? [] : await fileHistory(repository, relativeTo(folder, path));
  const like = commits[0]?.hash;
  const ids = backups.ids(name).reverse();

  // Commit times are too coarse to order by, so a backup is placed just after the commit that was HEAD then.
  const all = ids.length > 0 && commits.length > 0 ? await log(repository, ["--topo-order"]) : commits;
  const places = new Map(all.map(({ hash }, index) => [hash, index]));
  const placeOf = ({ head = "", time }: Backup): number => {
    const place = places.get(head) ?? all.findIndex(({ date }) => Date.parse(date) + 1000 <= time);
    return (place < 0 ? all.length : place) - 0.5;
  };

  const placed: [number, Version][] = [];
  for (const { hash, blob, date, subject } of commits) {
    if (blob === undefined) continue;
    const read = async (): Promise<Ciphertext> =>
      new Ciphertext(name, await readBlob(repository, blob), new Date(date));
    placed.push([places.get(hash)!, { revision: hash, date, subject, blob, isCommit: true, read }]);
  }
  for (const id of ids) {
    const backup = backups.read(id);
    if (!backup?.ciphertext) continue;
    const fileOf = (it: Backup): Ciphertext => new Ciphertext(name, bytesOf(it)!, new Date(it.modified ?? it.time));
    const version = localVersion(fileOf(backup), "Version kept outside git.", like);
    // Read again when needed, so that a long history is never in memory at once.
    placed.push([placeOf(backup), { ...version, read: async () => fileOf(backups.read(id)!) }]);
  }
  const newestByOthers = places.get(commits.find(({ body }) => !body.includes(TRAILER))?.hash ?? "") ?? all.length;
  const past = placed
    .sort(([a], [b]) => a - b)
    .map(([place, it]) => ({ ...it, isPastOthersCommit: place > newestByOthers }));
  const now = present && localVersion(present, "Present version, not in git.", like);
  return withoutRepeats(now ? [now, ...past] : past);
}
