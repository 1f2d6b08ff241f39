import { readFileSync } from "node:fs";
import { join } from "node:path";
import type * as z from "zod";
import { PassError } from "../../system/errors.ts";
import { namesIn, writePrivate } from "../../system/files.ts";
import { sha256 } from "../../system/text.ts";
import { Journal, type Step } from "../change/journal.ts";
import type { Ciphertext } from "../ciphertext.ts";
import type { Files } from "../files.ts";
import type { StateFolder } from "./state-folder.ts";

/** The journal of a change that has happened. */
const ChangeRecord = Journal.required({ id: true });
type ChangeRecord = z.infer<typeof ChangeRecord>;

/** The journals of the changes that this product has made to a store on this machine. They hold no secret. */
export class Changes {
  /** The IDs of those that this process has made. */
  private readonly own = new Set<string>();

  constructor(
    private readonly state: StateFolder,
    private readonly files: Files,
  ) {}

  noteOwn(id: string): void {
    this.own.add(id);
  }

  has(id: string): boolean {
    return this.list().some((file) => file.endsWith(`-${id}.json`));
  }

  /** A journal of version 1 has no ID, and is not kept. One that is finished twice is kept once. */
  async save(journal: Journal): Promise<void> {
    if (!journal.id) return;
    const folder = await this.state.make("changes");
    const files = this.list(folder);
    if (files.some((file) => file.endsWith(`-${journal.id}.json`))) return;
    const number = String(Number.parseInt(files.at(-1) ?? "0", 10) + 1).padStart(10, "0");
    await writePrivate(join(folder, `${number}-${journal.id}.json`), JSON.stringify(journal), { durable: false });
  }

  /** The change with this ID. With none, this process's latest that is no undo and has not been undone. */
  find(id: string | undefined): ChangeRecord {
    const undone = new Set<string | undefined>();
    for (const journal of id === undefined && this.own.size === 0 ? [] : this.newestFirst(id)) {
      if (id !== undefined) return journal;
      if (undone.has(journal.id)) continue;
      if (journal.undoes) undone.add(journal.undoes);
      else if (this.own.has(journal.id)) return journal;
    }
    const cause =
      id === undefined
        ? "This server has made no change that still stands."
        : "There is no such change on this machine.";
    throw new PassError("not_found", cause, "Give the `change` of an earlier result, or use history and restore.");
  }

  /**
   * The steps that led from a version to the file now at `path`, through moves, newest first. Undefined if anything
   * else had a part in that, a pull included.
   */
  stepsSince(version: Ciphertext, path: string): { step: Step; journal: Journal }[] | undefined {
    const wanted = sha256(version.bytes);
    const found: { step: Step; journal: Journal }[] = [];
    let at = { path, digest: this.files.digest(path) };
    const isThere = (): boolean => at.digest === wanted && at.path === this.files.pathOf(version.name);
    for (const journal of isThere() ? [] : this.newestFirst()) {
      const stepAt = (where?: string): Step | undefined => journal.steps.find((step) => step.path === where);
      const step = stepAt(at.path);
      if (!step) continue;
      if (step.after !== at.digest || journal.pull) return undefined;
      found.push({ step, journal });
      const isOwnPast = at.path === this.files.pathOf(version.name);
      const former = (isOwnPast ? undefined : stepAt(step.source)) ?? step;
      at = { path: former.path, digest: former.before };
      if (isThere()) break;
    }
    return isThere() ? found : undefined;
  }

  /** Oldest first. A file is named `NUMBER-ID.json`, so that no clock decides the order. */
  private list(folder = this.state.path("changes")): string[] {
    return namesIn(folder)
      .filter((file) => file.endsWith(".json"))
      .sort();
  }

  /** A damaged record is passed over. */
  private *newestFirst(id?: string): Generator<ChangeRecord> {
    const folder = this.state.path("changes");
    for (const file of this.list(folder).reverse()) {
      if (id !== undefined && file.replace(/^\d+-/, "") !== `${id}.json`) continue;
      try {
        yield ChangeRecord.parse(JSON.parse(readFileSync(join(folder, file), "utf8")));
      } catch {}
    }
  }
}
