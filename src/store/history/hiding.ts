import { type EntryName, inFolder } from "../../entry/names.ts";
import { blobId } from "../../git/commit.ts";
import { removingCommits } from "../../git/history.ts";
import type { Levels } from "../../policy/levels.ts";
import { type Call, paced } from "../../system/call.ts";
import type { Store } from "../store.ts";
import { walk } from "../walk.ts";
import type { Moment } from "./timeline.ts";

/** For each commit, and for each entry that was ever removed, the lists of entries that were written as it went. */
interface Departures {
  byCommit: Map<string, string[][]>;
  byName: Map<string, string[][]>;
  /** How often each entry was created anew. */
  absences: Map<string, number>;
}

function addTo(map: Map<string, string[][]>, key: string, written: string[]): void {
  map.set(key, [...(map.get(key) ?? []), written]);
}

async function departures(store: Store, name: string, call: Call): Promise<Departures> {
  const { files: disk, repositories, backups } = store;
  const found: Departures = { byCommit: new Map(), byName: new Map(), absences: new Map() };
  const folder = repositories.holding(disk.pathOf(name));
  for (const { hash, files } of folder === undefined ? [] : await removingCommits(repositories.at(folder, call))) {
    const entries = (removed: boolean): string[] =>
      files.flatMap(({ path, blob }) =>
        (blob === undefined) === removed ? (disk.nameOf(inFolder(folder!, path)) ?? []) : [],
      );
    const written = entries(false);
    addTo(found.byCommit, hash, written);
    for (const removed of entries(true)) addTo(found.byName, removed, written);
  }
  for (const id of backups.ids()) {
    const kept = id.includes("-replaced-") ? undefined : backups.read(id);
    if (kept?.event === "absent") found.absences.set(kept.name, (found.absences.get(kept.name) ?? 0) + 1);
    else if (kept) addTo(found.byName, kept.name, kept.movedTo === undefined ? [] : [kept.movedTo]);
  }
  return found;
}

/** Follows moves from name to name. An entry that once vanished with no record of where to may be hidden too. */
function leadsOutOfSight({ files }: Store, levels: Levels, start: string[][], known: Departures): boolean {
  const { byName, absences } = known;
  const lists = new Set(start);
  for (const names of lists) {
    for (const name of names) {
      const onward = byName.get(name) ?? [];
      const timesGone = (absences.get(name) ?? 0) + (files.hasEntry(name) ? 0 : 1);
      if (levels.of(name) !== "open" || timesGone > onward.length) return true;
      for (const list of onward) lists.add(list);
    }
  }
  return false;
}

/** A move that left no record, as into another repository, still shows if the file's bytes went along. */
async function hiddenBlobs({ files }: Store, levels: Levels, like: string, call: Call): Promise<Set<string>> {
  const blobs = new Set<string>();
  for await (const name of paced((await walk(files, "", call)).entries)) {
    try {
      if (levels.of(name) !== "open") blobs.add(blobId(files.read(files.pathOf(name))!.bytes, like));
    } catch {}
  }
  return blobs;
}

/** The file that left the name between two moments, if one did. */
function blobThatLeft(newer: Moment | undefined, moment: Moment): string | undefined {
  if (moment.kind !== "version") return undefined;
  if (newer?.kind === "removal") return moment.blob;
  return newer?.kind === "version" && newer.blob === moment.next ? undefined : moment.next;
}

/** Cuts a timeline where the entry was, or may have been, moved out of scope or under a seal. */
export async function sinceHidden(
  store: Store,
  levels: Levels,
  name: EntryName,
  moments: Moment[],
  call: Call,
): Promise<Moment[]> {
  if (levels.areAllOpen) return moments;
  const known = moments.some(({ kind }) => kind === "removal") ? await departures(store, name, call) : undefined;
  const left = moments.map((moment, index) => blobThatLeft(moments[index - 1], moment));
  const sample = left.find(Boolean);
  const hidden = sample === undefined ? new Set() : await hiddenBlobs(store, levels, sample, call);
  const cut = moments.findIndex((moment, index) => {
    if (moment.kind === "absent") return moments[index + 1]?.kind !== "removal";
    if (moment.kind === "version") return hidden.has(left[index]);
    const moved = moment.movedTo === undefined ? [] : [[moment.movedTo]];
    return leadsOutOfSight(store, levels, known!.byCommit.get(moment.commit ?? "") ?? moved, known!);
  });
  return cut < 0 ? moments : moments.slice(0, cut);
}
