import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { folderOf } from "../../entry/names.ts";
import { forEachInOrder, paced, uncancellable } from "../../system/call.ts";
import { misconfigured } from "../../system/errors.ts";
import { flush, namesIn, removeIfEmpty, statOf, unlessMissing, upFrom, writePrivate } from "../../system/files.ts";
import { quote } from "../../system/text.ts";
import type { Files } from "../files.ts";
import { changedMeanwhile, Journal, type Step } from "./journal.ts";

/** Under the name `.git`, git never adds it and no remote can plant files in it. */
export const WORK_FOLDER = ".unix-pass-mcp/.git";

/**
 * Holds the lock, the journal and staged files while a change runs, and moves those files into place. It is inside the
 * store, so that every server finds it and a rename is atomic.
 */
export class WorkFolder {
  constructor(
    private readonly files: Files,
    private readonly umask: number,
  ) {}

  path(name = ""): string {
    return join(this.files.absolute(WORK_FOLDER), name);
  }

  staged({ id }: Pick<Step, "id">, side: "old" | "new"): string {
    return this.path(`${id}.${side}`);
  }

  async stage(step: Step, side: "old" | "new", bytes: Buffer, modified?: Date): Promise<void> {
    const path = this.staged(step, side);
    fs.writeFileSync(path, bytes, { mode: 0o666 & ~this.umask });
    if (modified) fs.utimesSync(path, modified, modified);
    await flush(path);
  }

  /** One rename is whole by itself, so only a change of several files waits for its journal to reach the disk. */
  async writeJournal(journal: Journal): Promise<void> {
    const durable = journal.steps.length > 1;
    await writePrivate(this.path("journal"), JSON.stringify(journal), { durable });
    if (durable) await Promise.all(upFrom(WORK_FOLDER).map((folder) => flush(this.files.absolute(folder))));
  }

  readJournal(): Journal | undefined {
    const text = unlessMissing(() => fs.readFileSync(this.path("journal"), "utf8"));
    // A power cut can leave the journal of a single rename empty.
    if (!text?.replaceAll("\0", "")) return undefined;
    try {
      return Journal.parse(JSON.parse(text));
    } catch {
      const fix = `Check the store with \`pass git status\`, then remove ${quote(dirname(this.path()))}.`;
      throw misconfigured("The journal of an interrupted change cannot be read.", fix);
    }
  }

  /** The journal goes first: staged files without one are only litter. */
  async clear(): Promise<void> {
    const litter = namesIn(this.path()).filter((name) => !name.startsWith("lock.") && name !== "journal");
    for await (const name of paced(["journal", ...litter])) fs.rmSync(this.path(name), { force: true });
  }

  /** Puts a staged file at a path of the store. With none, removes the file there. */
  put(path: string, staged: string | undefined): void {
    if (staged === undefined) return fs.unlinkSync(this.files.absolute(path));
    fs.mkdirSync(this.files.absolute(folderOf(path)), { recursive: true, mode: 0o777 & ~this.umask });
    fs.renameSync(staged, this.files.absolute(path));
  }

  /** `pass` and phones take no lock, so each file is compared once more right before it is replaced. */
  async apply(steps: Step[], checkHeld: () => void): Promise<void> {
    for await (const step of paced(steps)) {
      checkHeld();
      if (this.files.digest(step.path) !== step.before) throw changedMeanwhile(step.path);
      this.put(step.path, step.after === null ? undefined : this.staged(step, "new"));
    }
  }

  wasApplied(steps: Step[]): boolean {
    return !steps.some((step) => statOf(this.staged(step, "new")) || this.files.digest(step.path) === step.before);
  }

  /** Puts back what the steps replaced, but never over a file that someone has changed since. Safe to repeat. */
  async rollBack(steps: Step[]): Promise<void> {
    const firstNotReached = steps.findIndex((step) => statOf(this.staged(step, "new")));
    for await (const step of paced(steps.slice(0, firstNotReached < 0 ? undefined : firstNotReached).reverse())) {
      // Someone who finished the move by hand has removed the source, and this is now the only copy.
      const isOnlyCopy = step.source !== undefined && !this.files.stat(step.source)?.isFile();
      if (isOnlyCopy || this.files.digest(step.path) !== step.after) continue;
      this.put(step.path, step.before === null ? undefined : this.staged(step, "old"));
    }
    await this.settleFolders(steps);
  }

  /** Removes the folders that the steps left empty, and waits for the rest to reach the disk. */
  async settleFolders(steps: Step[]): Promise<void> {
    const touched = new Set(steps.flatMap(({ path }) => upFrom(folderOf(path))));
    const deepestFirst = [...touched].sort((a, b) => b.length - a.length);
    await forEachInOrder(deepestFirst, uncancellable(), async (folder) => {
      const path = this.files.absolute(folder);
      if (statOf(path)?.isDirectory() && (folder === "" || !removeIfEmpty(path))) await flush(path);
    });
  }
}
