import { type EntryName, relativeTo } from "../../entry/names.ts";
import { blobId } from "../../git/commit.ts";
import { fileHistory, log, readBlob } from "../../git/history.ts";
import type { Call } from "../../system/call.ts";
import { sha256 } from "../../system/text.ts";
import type { Store } from "../store.ts";
import { type Backup, type Backups, bytesOf } from "./backups.ts";

export interface Version {
  kind: "version";
  revision: string;
  date: string;
  subject: string;
  blob: string;
  /** The blob that a tool replaced it with, for a backup. */
  next?: string | undefined;
  isCommit: boolean;
  read(): Promise<Buffer>;
}

/** `absent` says only that the entry was not there. If no removal precedes it, someone else took the entry away. */
export type Moment = Version | { kind: "removal"; commit?: string; movedTo?: string | undefined } | { kind: "absent" };

/** Its revision comes from its bytes, so it stays the same when the present version becomes a backup. */
function localVersion(bytes: Buffer, modified: number, subject: string, like: string | undefined): Version {
  const [revision, date] = [`local-${sha256(bytes).slice(0, 16)}`, new Date(modified).toISOString()];
  const read = async (): Promise<Buffer> => bytes;
  return { kind: "version", revision, date, subject, blob: blobId(bytes, like), isCommit: false, read };
}

function momentsOf(backups: Backups, id: string, backup: Backup, like: string | undefined): Moment[] {
  const bytes = bytesOf(backup);
  if (!bytes) return [{ kind: "absent" }];
  const version = localVersion(bytes, backup.modified ?? backup.time, "Version kept outside git.", like);
  version.next = backup.next;
  // Read again when needed, so that a long history is never in memory at once.
  version.read = async () => bytesOf(backups.read(id)!)!;
  return backup.event === "removed" ? [{ kind: "removal", movedTo: backup.movedTo }, version] : [version];
}

/** A backup that a commit next to it also holds is one version, not two. */
function withoutRepeats(moments: Moment[]): Moment[] {
  const result: Moment[] = [];
  for (const moment of moments) {
    const newer = result.at(-1);
    if (moment.kind !== "version" || newer?.kind !== "version" || newer.blob !== moment.blob) result.push(moment);
    else if (moment.isCommit && !newer.isCommit) result[result.length - 1] = moment;
  }
  return result;
}

/** All that is known of one entry, newest first: the present, its commits and its backups. */
export async function timeline(store: Store, name: EntryName, call: Call): Promise<Moment[]> {
  const { files, repositories, backups } = store;
  const path = files.pathOf(name);
  const present = files.read(path);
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

  const placed = commits.map(({ hash, blob, ...commit }): [number, Moment[]] => {
    if (blob === undefined) return [places.get(hash)!, [{ kind: "removal", commit: hash }]];
    const read = (): Promise<Buffer> => readBlob(repository, blob);
    return [places.get(hash)!, [{ kind: "version", revision: hash, ...commit, blob, isCommit: true, read }]];
  });
  for (const id of ids) {
    const backup = backups.read(id);
    if (backup) placed.push([placeOf(backup), momentsOf(backups, id, backup, like)]);
  }
  const now: Moment = present
    ? localVersion(present.bytes, present.modified.getTime(), "Present version, not in git.", like)
    : { kind: "absent" };
  return withoutRepeats([now, ...placed.sort(([a], [b]) => a - b).flatMap(([, moments]) => moments)]);
}
