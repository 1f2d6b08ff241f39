import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { folderOf } from "../../entry/names.ts";
import { forEachInOrder, paced, uncancellable } from "../../system/call.ts";
import { errno, misconfigured } from "../../system/errors.ts";
import {
  digestAt,
  flush,
  namesIn,
  removeIfEmpty,
  statOf,
  unlessMissing,
  upFrom,
  writePrivate,
} from "../../system/files.ts";
import { quote } from "../../system/text.ts";
import { type Files, OWN_FOLDER, symlinkRefused } from "../files.ts";
import { changedMeanwhile, Journal, type Step } from "./journal.ts";

/** A step's new file: its bytes, or a file in the work folder that has them. */
export type NewFile = { bytes: Buffer; modified?: Date } | { scratch: string };

/**
 * One change's journal and staged files. Every change to the store is a rename into or out of this folder. So a server
 * that has stalled, and whose folder another has taken away, can change nothing when it wakes.
 */
export class WorkFolder {
  private isRemoved = false;

  constructor(
    private readonly files: Files,
    private readonly umask: number,
    readonly path: string,
  ) {}

  /** False once another server has taken over. */
  get exists(): boolean {
    return statOf(this.path) !== undefined;
  }

  /** Whether it went without our removing it. */
  get wasTakenOver(): boolean {
    return !this.isRemoved && !this.exists;
  }

  /** The same for a folder that was taken over into this one. */
  inside(name: string): WorkFolder {
    return new WorkFolder(this.files, this.umask, join(this.path, name));
  }

  staged({ id }: Step, side: "old" | "new"): string {
    return join(this.path, `${id}.${side}`);
  }

  /** Keeps bytes for a later step, so that memory need not. */
  scratch(bytes: Buffer, modified?: Date): string {
    const path = join(this.path, randomUUID());
    fs.writeFileSync(path, bytes, { mode: 0o666 & ~this.umask });
    if (modified) fs.utimesSync(path, modified, modified);
    return path;
  }

  /**
   * Stages the step's new file and a copy of its old one, and waits for them to reach the disk. A step that
   * `isAlone` is a single rename, which a power cut cannot leave half done, so its old file is not waited for.
   */
  async stage(step: Step, file: NewFile | undefined, isAlone: boolean): Promise<void> {
    const fresh = this.staged(step, "new");
    const old = this.staged(step, "old");
    const present = this.files.absolute(step.path);
    if (file) fs.renameSync("scratch" in file ? file.scratch : this.scratch(file.bytes, file.modified), fresh);
    step.after = digestAt(fresh);
    const stats = step.before === null ? undefined : statOf(present);
    if (stats?.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(present), old);
    else if (stats?.isFile()) {
      fs.copyFileSync(present, old);
      fs.utimesSync(old, stats.atime, stats.mtime);
    }
    if (digestAt(old) !== step.before) throw changedMeanwhile(step.path);
    await Promise.all((isAlone ? [fresh] : [fresh, old]).filter((path) => statOf(path)?.isFile()).map(flush));
  }

  /** One rename is whole by itself, so only a change of several files waits for its journal to reach the disk. */
  async writeJournal(journal: Journal): Promise<void> {
    const durable = journal.steps.length > 1;
    await writePrivate(join(this.path, "journal"), JSON.stringify(journal), { durable });
    const above = upFrom(this.path.slice(this.files.absolute("").length + 1));
    if (durable) await Promise.all(above.map((folder) => flush(this.files.absolute(folder))));
  }

  readJournal(): Journal | undefined {
    const text = unlessMissing(() => fs.readFileSync(join(this.path, "journal"), "utf8"));
    // A power cut can leave the journal of a single rename empty.
    if (!text?.replaceAll("\0", "")) return undefined;
    try {
      return Journal.parse(JSON.parse(text));
    } catch {
      const fix = `Check the store with \`pass git status\`, then remove ${quote(this.files.absolute(OWN_FOLDER))}.`;
      throw misconfigured("The journal of an interrupted change cannot be read.", fix);
    }
  }

  /** The journal goes first: staged files without one are only litter. */
  async remove(): Promise<void> {
    fs.rmSync(join(this.path, "journal"), { force: true });
    for await (const name of paced(namesIn(this.path)))
      fs.rmSync(join(this.path, name), { force: true, recursive: true });
    this.isRemoved ||= this.exists;
    removeIfEmpty(this.path);
  }

  /** `pass` and phones take no lock, so each file is compared once more right before it is replaced. */
  async apply(steps: Step[]): Promise<void> {
    for await (const step of paced(steps)) {
      if (this.files.digest(step.path) !== step.before) throw changedMeanwhile(step.path);
      this.put(step.path, step.after === null ? undefined : this.staged(step, "new"));
    }
  }

  /** Whether every step was done: its staged file has left this folder, and its old file the store. */
  wasApplied(steps: Step[]): boolean {
    // It is not compared with `after`, since someone may have edited it since.
    return steps.every((step) => !statOf(this.staged(step, "new")) && this.files.digest(step.path) !== step.before);
  }

  /** Puts back what the steps replaced, but never over a file that someone has changed since. Safe to repeat. */
  async rollBack(steps: Step[]): Promise<void> {
    const firstNotReached = steps.findIndex((step) => statOf(this.staged(step, "new")));
    const reached = firstNotReached < 0 ? steps : steps.slice(0, firstNotReached);
    for await (const step of paced(reached.toReversed())) {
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

  /** Puts a staged file at a path of the store. With none, takes the file there away. */
  private put(path: string, staged: string | undefined): void {
    const target = this.files.absolute(path);
    const link = upFrom(folderOf(path)).find((folder) => this.files.stat(folder)?.isSymbolicLink());
    if (link !== undefined) throw symlinkRefused(link);
    if (staged === undefined) return fs.renameSync(target, join(this.path, randomUUID()));
    // A pull can put a file where it has just emptied a folder.
    if (statOf(target)?.isDirectory()) removeEmptyTree(target);
    for (let attempt = 1; ; attempt++) {
      fs.mkdirSync(dirname(target), { recursive: true, mode: 0o777 & ~this.umask });
      try {
        return fs.renameSync(staged, target);
      } catch (error) {
        // Others tidy empty folders away, too.
        if (errno(error) !== "ENOENT" || attempt === 2) throw error;
      }
    }
  }
}

function removeEmptyTree(folder: string): void {
  const below = namesIn(folder).map((name) => join(folder, name));
  for (const path of below) if (statOf(path)?.isDirectory()) removeEmptyTree(path);
  removeIfEmpty(folder);
}
