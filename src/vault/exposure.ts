import { type EntryName, folderOf, inFolder, isValidName } from "../entry/names.ts";
import { type Histories, type OldVersion, oldVersions } from "../store/history/old-versions.ts";
import type { Recipients } from "../store/recipients.ts";
import { paced } from "../system/call.ts";
import { hasCode } from "../system/errors.ts";
import type { Context } from "./context.ts";

/** Finds the passwords that someone can still read who is no longer meant to. */
export class Exposure {
  /** The others who are meant to read in each folder. Undefined where its recipients cannot be used. */
  private readonly meant = new Map<string, string[] | undefined>();
  /** For each password's keyed hash, the others who can read a version with it, and those who are meant to. */
  private readonly readers = new Map<string, { can: Set<string>; may: Set<string> }>();

  constructor(
    private readonly context: Context,
    private readonly recipients: Recipients,
  ) {}

  /** The old versions that must be opened: those with a reader who is not meant to read all of these entries. */
  async suspects(names: EntryName[], histories: Histories): Promise<OldVersion[]> {
    const { store, policy, call } = this.context;
    for await (const folder of paced(new Set(names.map(folderOf)))) {
      const others = this.recipients.othersIn(folder).catch((error: unknown) => {
        if (!hasCode(error, "bad_recipient", "store_misconfigured", "symlink_refused")) throw error;
        return undefined;
      });
      this.meant.set(folder, await others);
    }
    // What the user has moved out of sight must not be found out by comparing guesses with its old name's past.
    const mayCompare = (name: string): boolean => isValidName(name) && /open|asked/.test(policy.levels.of(name));
    const hidden = new Set<string | undefined>();
    for (const [folder, history] of policy.levels.mayDiffer ? histories : []) {
      const nameOf = (path: string): string | undefined => store.files.nameOf(inFolder(folder, path));
      for (const { files } of history.filter((it) =>
        it.files.some(({ path, after }) => after && nameOf(path) && !mayCompare(nameOf(path)!)),
      )) {
        for (const { path, from, after } of files) if (from || !after) hidden.add(nameOf(from ?? path));
      }
    }
    const isWanted = (name: string, keyIds?: string[]): boolean =>
      keyIds?.length !== 0 && mayCompare(name) && !hidden.has(name);
    const lists = [...new Map([...this.meant.values()].map((list) => [String(list), list])).values()];
    const suspects: OldVersion[] = [];
    for await (const version of paced(await oldVersions(store, histories, isWanted, call))) {
      const others = await this.recipients.othersAmong(version.keyIds);
      if (others.some((owner) => lists.some((list) => list?.includes(owner) === false))) suspects.push(version);
    }
    return suspects;
  }

  /** Notes who can read a file with this password. `name` is given for an entry as it is now. */
  async note(passwordHash: string, message: Buffer, name?: string): Promise<void> {
    const { can, may } = this.readers.getOrInsertComputed(passwordHash, () => ({
      can: new Set<string>(),
      may: new Set<string>(),
    }));
    const others = await this.recipients.othersAmong(this.context.store.readersOf(message).keyIds);
    for (const owner of others) can.add(owner);
    for (const owner of name === undefined ? [] : (this.meant.get(folderOf(name)) ?? others)) may.add(owner);
  }

  /** Those who can read this password somewhere, and are meant to read no entry that has it. */
  formerReaders(passwordHash: string): string[] {
    const { can, may } = this.readers.get(passwordHash)!;
    return [...can].filter((owner) => !may.has(owner));
  }
}
