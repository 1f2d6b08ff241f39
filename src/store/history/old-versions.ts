import { type EntryName, inFolder } from "../../entry/names.ts";
import { type Commit, commits, readBlob, readBlobs } from "../../git/history.ts";
import { type Call, paced } from "../../system/call.ts";
import { KIB } from "../../system/text.ts";
import { Ciphertext } from "../ciphertext.ts";
import type { Store } from "../store.ts";

/** Each repository's commits, newest first, by its folder. */
export type Histories = Map<string, Commit[]>;

export interface OldVersion {
  name: EntryName;
  keyIds: string[];
  read(): Promise<Ciphertext>;
}

/** A larger file is read again when it is needed. */
const HELD_BYTES = 4 * KIB;

/** The histories of the repositories that hold these entries. One that cannot be read is left out, with a warning. */
export async function historiesOf({ repositories }: Store, names: string[], call: Call): Promise<Histories> {
  const histories: Histories = new Map();
  for (const [folder] of repositories.group(["", ...names], (name) => name)) {
    try {
      histories.set(
        folder,
        await commits(repositories.at(folder, call), ["-c", "--find-renames=100%", "--branches", "--remotes", "HEAD"]),
      );
    } catch {
      call.signal.throwIfAborted();
      call.warn("git's history could not be read, so ages and old versions are not known from it.");
    }
  }
  return histories;
}

/** Every version in git or among the backups for which `isWanted` holds, under the first name that it holds for. */
export async function oldVersions(
  store: Store,
  histories: Histories,
  isWanted: (name: EntryName, keyIds?: string[]) => boolean,
  call: Call,
): Promise<OldVersion[]> {
  const found: OldVersion[] = [];
  const add = (name: EntryName, bytes: Buffer, again: () => Promise<Buffer>): void => {
    const { keyIds } = store.readersOf(bytes);
    if (!isWanted(name, keyIds)) return;
    const held = bytes.length <= HELD_BYTES ? Buffer.from(bytes) : undefined;
    found.push({ name, keyIds, read: async () => new Ciphertext(name, held ?? (await again()), new Date()) });
  };
  for (const [folder, history] of histories) {
    const repository = store.repositories.at(folder, call);
    const names = new Map<string, EntryName>();
    for (const { path, after } of history.flatMap(({ files }) => files)) {
      const name = store.files.nameOf(inFolder(folder, path));
      if (name && after?.mode.startsWith("100") && isWanted(name)) names.getOrInsertComputed(after.blob, () => name);
    }
    await readBlobs(repository, [...names.keys()], (blob, bytes) => {
      const name = names.get(blob);
      if (name) add(name, bytes, () => readBlob(repository, blob));
    });
  }
  for await (const id of paced(store.backups.ids())) {
    const file = store.backups.readFile(id);
    if (file) add(file.name, file.bytes, async () => store.backups.requireFile(id).bytes);
  }
  return found;
}
