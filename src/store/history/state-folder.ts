import { mkdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { namesIn, writePrivate } from "../../system/files.ts";
import { sha256 } from "../../system/text.ts";
import type { Files } from "../files.ts";

/** Where a store was last seen, and what tells its folder from any other on that disk, whatever its name. */
const Mark = z.object({ version: z.literal(1), path: z.string(), inode: z.string() });

/** Where a store's backups and records lie. They follow the store when its folder is renamed. */
export class StateFolder {
  constructor(
    private readonly stateDir: string,
    private readonly files: Files,
  ) {}

  path(kind: "kept" | "changes" | "rescued"): string {
    return join(this.stateDir, kind, this.find().id);
  }

  /** As `path`, but ready to be written to. */
  async make(kind: "kept" | "changes" | "rescued"): Promise<string> {
    const { id, mark, isMarked } = this.find();
    const path = join(this.stateDir, kind, id);
    mkdirSync(path, { recursive: true, mode: 0o700 });
    if (isMarked) return path;
    mkdirSync(join(this.stateDir, "stores"), { recursive: true, mode: 0o700 });
    await writePrivate(join(this.stateDir, "stores", `${id}.json`), JSON.stringify(mark));
    return path;
  }

  private find(): { id: string; mark: z.infer<typeof Mark>; isMarked: boolean } {
    const { ino, birthtimeMs } = statSync(this.files.absolute(""));
    const mark = { version: 1 as const, path: this.files.absolute(""), inode: `${ino} ${birthtimeMs}` };
    const known = namesIn(join(this.stateDir, "stores")).flatMap((file) => {
      try {
        const read = Mark.parse(JSON.parse(readFileSync(join(this.stateDir, "stores", file), "utf8")));
        return file.endsWith(".json") ? [{ ...read, id: file.slice(0, -".json".length) }] : [];
      } catch {
        return [];
      }
    });
    const own = known.find(({ inode }) => inode === mark.inode) ?? known.find(({ path }) => path === mark.path);
    // A store that has moved away keeps the ID of its first path.
    const fresh = known.some(({ id }) => id === this.files.id()) ? sha256(mark.inode).slice(0, 16) : this.files.id();
    return { id: own?.id ?? fresh, mark, isMarked: own?.path === mark.path && own.inode === mark.inode };
  }
}
