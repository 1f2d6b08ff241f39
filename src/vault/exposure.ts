import { type EntryName, folderOf, inFolder, isValidName } from "../entry/names.ts";
import { type Histories, type OldVersion, oldVersions } from "../store/history/old-versions.ts";
import type { Recipients } from "../store/recipients.ts";
import type { Store } from "../store/store.ts";
import { paced } from "../system/call.ts";
import { hasCode } from "../system/errors.ts";
import type { Context } from "./context.ts";

/** The other people, by their keys' owners, around one password. */
interface Readers {
  /** Those who can read some version of an entry that has it. */
  actual: Set<string>;
  /** Those who are meant to read an entry that has it now. */
  intended: Set<string>;
}

/** Finds the passwords that someone can still read who is no longer meant to. */
export class Exposure {
  /** The others who are meant to read in each folder. Undefined where its recipients cannot be used. */
  private readonly intendedByFolder = new Map<string, string[] | undefined>();
  private readonly readersByPasswordHash = new Map<string, Readers>();

  constructor(
    private readonly context: Context,
    private readonly store: Store,
    private readonly recipients: Recipients,
  ) {}

  /** The old versions that must be opened: those with a reader who is not meant to read all of these entries. */
  async suspects(names: EntryName[], histories: Histories): Promise<OldVersion[]> {
    for await (const folder of paced(new Set(names.map(folderOf)))) {
      this.intendedByFolder.set(folder, await this.intendedReaders(folder));
    }
    const lists = [...this.intendedByFolder.values()].filter((list) => list !== undefined);
    const readsEverywhere = new Map<string, boolean>();
    const isIntendedEverywhere = (owner: string): boolean =>
      readsEverywhere.getOrInsertComputed(owner, () => lists.every((list) => list.includes(owner)));

    const hidden = this.namesMovedOutOfSight(histories);
    const isWanted = (name: string, keyIds?: string[]): boolean =>
      keyIds?.length !== 0 && this.mayCompare(name) && !hidden.has(name);
    const suspects: OldVersion[] = [];
    for await (const version of paced(await oldVersions(this.store, histories, isWanted, this.context.call))) {
      const others = await this.recipients.othersAmong(version.keyIds);
      if (!others.every(isIntendedEverywhere)) suspects.push(version);
    }
    return suspects;
  }

  /** Notes who can read a file with this password. `name` is given for an entry as it is now. */
  async note(passwordHash: string, message: Buffer, name?: string): Promise<void> {
    const { actual, intended } = this.readersOf(passwordHash);
    const others = await this.recipients.othersAmong(this.store.readersOf(message).keyIds);
    for (const owner of others) actual.add(owner);
    if (name === undefined) return;
    for (const owner of this.intendedByFolder.get(folderOf(name)) ?? others) intended.add(owner);
  }

  /** Those who can read this password somewhere, and are meant to read no entry that has it. */
  formerReaders(passwordHash: string): string[] {
    const { actual, intended } = this.readersOf(passwordHash);
    return [...actual.difference(intended)];
  }

  private readersOf(passwordHash: string): Readers {
    return this.readersByPasswordHash.getOrInsertComputed(passwordHash, () => ({
      actual: new Set(),
      intended: new Set(),
    }));
  }

  private async intendedReaders(folder: string): Promise<string[] | undefined> {
    try {
      return await this.recipients.othersIn(folder);
    } catch (error) {
      if (!hasCode(error, "bad_recipient", "store_misconfigured", "symlink_refused")) throw error;
      return undefined;
    }
  }

  private mayCompare(name: string): boolean {
    return isValidName(name) && ["open", "asked"].includes(this.context.policy.levels.of(name));
  }

  /**
   * The names that a commit took away while it wrote a hidden or sealed entry. Their past may hold that entry's
   * password, which the model could find out by having it compared with guesses.
   */
  private namesMovedOutOfSight(histories: Histories): Set<string> {
    const names = new Set<string>();
    if (!this.context.policy.levels.mayDiffer) return names;
    for (const [folder, commits] of histories) {
      const nameOf = (path: string): string | undefined => this.store.files.nameOf(inFolder(folder, path));
      const isOutOfSight = (path: string): boolean => {
        const name = nameOf(path);
        return name !== undefined && !this.mayCompare(name);
      };
      for (const { files } of commits) {
        if (!files.some((file) => file.after && isOutOfSight(file.path))) continue;
        for (const file of files) {
          const isMovedOrRemoved = Boolean(file.from) || !file.after;
          const oldName = nameOf(file.from ?? file.path);
          if (isMovedOrRemoved && oldName !== undefined) names.add(oldName);
        }
      }
    }
    return names;
  }
}
