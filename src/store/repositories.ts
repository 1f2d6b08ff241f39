import { folderOf, inFolder } from "../entry/names.ts";
import { Repository } from "../git/repository.ts";
import type { Call } from "../system/call.ts";
import { upFrom } from "../system/files.ts";
import type { Programs } from "../system/programs.ts";
import type { Files } from "./files.ts";

/** The git repositories inside the store, each known by its folder. */
export class Repositories {
  constructor(
    private readonly files: Files,
    private readonly programs: Programs,
  ) {}

  at(folder: string, call: Call): Repository {
    return new Repository(this.programs, this.files.absolute(folder), call);
  }

  /** The folder of the innermost repository that holds a file. */
  holding(path: string): string | undefined {
    return upFrom(folderOf(path)).find((folder) => this.files.stat(inFolder(folder, ".git")));
  }

  /** Items by the folder of their repository. Those that no repository holds are left out. */
  group<Item>(items: readonly Item[], pathOf: (item: Item) => string): [string, Item[]][] {
    const known = new Map<string, string | undefined>();
    const groups = Map.groupBy(items, (item) =>
      known.getOrInsertComputed(folderOf(pathOf(item)), () => this.holding(pathOf(item))),
    );
    return [...groups].filter((group): group is [string, Item[]] => group[0] !== undefined);
  }
}
