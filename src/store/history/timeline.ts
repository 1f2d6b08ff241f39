import { type EntryName, inFolder, relativeTo } from "../../entry/names.ts";
import { blobId } from "../../git/commit.ts";
import { type Commit, commits, log, readBlob } from "../../git/history.ts";
import { literal, type Repository } from "../../git/repository.ts";
import type { Call } from "../../system/call.ts";
import { once } from "../../system/once.ts";
import { sha256 } from "../../system/text.ts";
import { Ciphertext } from "../ciphertext.ts";
import { MAX_FILE_BYTES } from "../files.ts";
import type { Store } from "../store.ts";
import { type Backup, Backups, numberOf } from "./backups.ts";
import { isReencryption, namesOnly, renamedFrom, TRAILER } from "./subjects.ts";

export interface Version {
  /** The name that the entry had then. */
  name: EntryName;
  revision: string;
  date: string;
  subject: string;
  blob: string;
  isCommit: boolean;
  /** Whether it has the text of the version before it, and was only moved or re-encrypted. */
  keepsText: boolean;
  /** Whether it is of another entry, which had the name before this one was moved there. */
  isOfFormerEntry: boolean;
  /** Whether a later commit that this product did not make touched the entry. */
  predatesOutsideCommit: boolean;
  read(): Promise<Ciphertext>;
}

/** When something happened: at a commit, or between two as a backup. */
type When = { commit: Commit } | { id: string; backup: Backup };
type Moment = When & { name: EntryName; isOfFormerEntry: boolean };

/** Its revision comes from its bytes, so it stays the same when the present version becomes a backup. */
function localVersion(file: Ciphertext, subject: string, like: string | undefined): Version {
  const revision = `local-${sha256(file.bytes).slice(0, 16)}`;
  const date = file.modified.toISOString();
  const facts = { isCommit: false, keepsText: false, isOfFormerEntry: false, predatesOutsideCommit: false };
  return { name: file.name, revision, date, subject, blob: blobId(file.bytes, like), ...facts, read: async () => file };
}

/** The same file twice in a row is one version, and a commit's hash names one only. */
function withoutRepeats(versions: Version[]): Version[] {
  const result: Version[] = [];
  const revisions = new Set<string>();
  for (const version of versions) {
    const newer = result.at(-1);
    if (newer?.blob === version.blob && newer.isOfFormerEntry === version.isOfFormerEntry) {
      const kept = version.isCommit && !newer.isCommit && version.name === newer.name ? version : newer;
      result[result.length - 1] = { ...kept, keepsText: version.keepsText };
    } else if (!(version.isCommit && revisions.has(version.revision))) result.push(version);
    revisions.add(version.revision);
  }
  return result;
}

/** Gathers one entry's past from git and the backups. */
class Timeline {
  private readonly repository: Repository;
  private readonly backupIds: string[];
  /** Only needed to order the moments of several sources. */
  private readonly allCommits = once(async () => {
    const all = this.folder === undefined ? [] : await log(this.repository, ["--topo-order"]);
    return { all, places: new Map(all.map(({ hash }, index) => [hash, index])) };
  });

  constructor(
    private readonly store: Store,
    private readonly folder: string | undefined,
    private readonly mayFollow: (name: string) => boolean,
    call: Call,
  ) {
    this.repository = store.repositories.at(folder ?? "", call);
    this.backupIds = store.backups.ids();
  }

  async versionsOf(name: EntryName): Promise<Version[]> {
    const moments = await this.momentsOf(name);
    const like = moments.find((moment) => "commit" in moment)?.commit.hash;
    const { files } = this.store;
    const versions = files.hasEntry(name)
      ? [localVersion(files.entry(name, MAX_FILE_BYTES), "Present version, not in git.", like)]
      : [];
    let predatesOutsideCommit = false;
    let newer = versions[0];
    for (const moment of moments) {
      const version = this.versionAt(moment, like);
      if (version)
        versions.push(Object.assign(version, { isOfFormerEntry: moment.isOfFormerEntry, predatesOutsideCommit }));
      if ("commit" in moment) predatesOutsideCommit ||= !moment.commit.message.includes(TRAILER);
      if (!version || moment.isOfFormerEntry) continue;
      if (newer)
        newer.keepsText ||= newer.name !== version.name || ("id" in moment && moment.backup.event === "reencrypted");
      newer = version;
    }
    return withoutRepeats(versions);
  }

  private versionAt(moment: Moment, like: string | undefined): Version | undefined {
    const { name } = moment;
    if ("id" in moment) {
      // Read again when needed, so that a long history is never in memory at once.
      const read = async (): Promise<Ciphertext> => this.store.backups.requireFile(moment.id);
      const file = this.store.backups.readFile(moment.id);
      return file && { ...localVersion(file, "Version kept outside git.", like), read };
    }
    const { hash: revision, date, subject, files } = moment.commit;
    const blob = files[0]?.after?.blob;
    if (blob === undefined) return undefined;
    const read = async (): Promise<Ciphertext> =>
      new Ciphertext(name, await readBlob(this.repository, blob), new Date(date));
    const facts = {
      isCommit: true,
      keepsText: isReencryption(subject),
      isOfFormerEntry: false,
      predatesOutsideCommit: false,
    };
    return { name, revision, date, subject, blob, ...facts, read };
  }

  /** Newest first, and none after `until`. It goes on under the name that the entry was last moved from. */
  private async momentsOf(name: EntryName, until?: When): Promise<Moment[]> {
    const { own, arrivals } = Backups.about(this.backupIds, name);
    const whens = await this.sorted([...(await this.commitsOf(name)), ...this.backupsIn(own)], until);
    const created = whens.find((when) => "commit" in when && when.commit.files[0]?.before === undefined);
    // A move that replaced an entry is a change of that entry, and is not followed.
    const moves = this.backupsIn(arrivals.filter((id) => !own.some((other) => numberOf(other) === numberOf(id))));
    const [arrival] = await this.sorted([...(created ? [created] : []), ...moves], until);
    const from =
      arrival && ("id" in arrival ? (arrival.backup.name as EntryName) : await this.sourceOf(name, arrival.commit));
    const moments = whens.map((when) => ({ ...when, name, isOfFormerEntry: false }));
    if (!from || !this.mayFollow(from)) return moments;
    const older = new Set(await this.sorted(moments, arrival));
    for (const moment of older)
      moment.isOfFormerEntry = !("commit" in moment && "commit" in arrival && moment.commit === arrival.commit);
    const earlier = await this.momentsOf(from, arrival);
    const isMove = (moment: Moment): boolean =>
      "commit" in moment && "commit" in arrival && moment.commit.hash === arrival.commit.hash;
    return this.sorted([
      ...moments.filter((it) => !it.isOfFormerEntry),
      ...earlier.filter((it) => !isMove(it)),
      ...moments.filter((it) => it.isOfFormerEntry),
    ]);
  }

  private backupsIn(ids: string[]): When[] {
    return ids.flatMap((id) => {
      const backup = this.store.backups.read(id);
      return backup?.ciphertext === undefined ? [] : [{ id, backup: { ...backup, ciphertext: "" } }];
    });
  }

  private async commitsOf(name: string): Promise<When[]> {
    const path = this.store.files.pathOf(name);
    if (this.folder === undefined || this.store.repositories.holding(path) !== this.folder) return [];
    const own = relativeTo(this.folder, path);
    const isOwn = (file: { path: string }): boolean => file.path.normalize("NFC") === own.normalize("NFC");
    const found = await commits(this.repository, ["--topo-order", "-c", "--", literal(own)]);
    return found
      .map((commit) => ({ commit: { ...commit, files: commit.files.filter(isOwn) } }))
      .filter(({ commit }) => commit.files.length > 0);
  }

  /** The entry that a commit moved to this name: the same file, or one that it says it renamed and did remove. */
  private async sourceOf(name: EntryName, { hash, subject, hasParent }: Commit): Promise<EntryName | undefined> {
    if (!hasParent || namesOnly(subject, name)) return undefined;
    const nameOf = (path: string): EntryName | undefined => this.store.files.nameOf(inFolder(this.folder ?? "", path));
    const selection = ["--no-walk", "--find-renames=100%", "--diff-filter=RD", hash];
    const files = (await commits(this.repository, selection))[0]?.files ?? [];
    const same = files.find(({ path, from }) => from && nameOf(path) === name)?.from;
    const said = renamedFrom(subject, name);
    return same
      ? nameOf(same)
      : files
          .map(({ path, from }) => nameOf(from ?? path))
          .find((removed) => removed !== undefined && said.includes(removed));
  }

  /** Newest first. Commit times are too coarse to order by, so a backup lies just after the commit that was HEAD then. */
  private async sorted<T extends When>(whens: T[], until?: When): Promise<T[]> {
    const isInOrder = !until && whens.every((when) => "commit" in when && !("name" in when));
    if (isInOrder || whens.length === 0) return whens;
    const { all, places } = await this.allCommits();
    const placeOf = (when: When): number => {
      if ("commit" in when) return places.get(when.commit.hash) ?? all.length;
      const { head = "", time } = when.backup;
      const place = places.get(head) ?? all.findIndex(({ date }) => Date.parse(date) + 1000 <= time);
      return (place < 0 ? all.length : place) - 0.5;
    };
    const order = (a: When, b: When): number =>
      placeOf(a) - placeOf(b) || ("id" in a && "id" in b ? numberOf(b.id) - numberOf(a.id) : 0);
    return whens.filter((when) => !until || order(when, until) >= 0).sort(order);
  }
}

/** Every version of one entry, newest first, also under earlier names as far as `mayFollow` allows. */
export function timeline(
  store: Store,
  name: EntryName,
  mayFollow: (name: string) => boolean,
  call: Call,
): Promise<Version[]> {
  return new Timeline(store, store.repositories.holding(store.files.pathOf(name)), mayFollow, call).versionsOf(name);
}
