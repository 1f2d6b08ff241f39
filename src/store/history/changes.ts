import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { namesIn, writePrivate } from "../../system/files.ts";
import { sha256 } from "../../system/text.ts";
import { Journal, type Step } from "../change/journal.ts";
import type { Files } from "../files.ts";

/** The journals of the changes that this product has made to a store on this machine. They hold no secret. */
export class Changes {
  constructor(
    private readonly stateDir: string,
    private readonly files: Files,
  ) {}

  private get folder(): string {
    return join(this.stateDir, "changes", this.files.id());
  }

  /** Oldest first. A file is named `NUMBER-ID.json`, so that no clock decides the order. */
  private list(): string[] {
    return namesIn(this.folder)
      .filter((file) => file.endsWith(".json"))
      .sort();
  }

  async save(journal: Journal): Promise<void> {
    const last = this.list().at(-1) ?? "0";
    // A server that was killed just after saving leaves a journal that the next one finishes again.
    if (last.endsWith(`-${journal.id}.json`)) return;
    const number = Number.parseInt(last, 10) + 1;
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    const file = `${String(number).padStart(10, "0")}-${journal.id}.json`;
    await writePrivate(join(this.folder, file), JSON.stringify(journal), { durable: false });
  }

  /** A damaged record is passed over. */
  *newestFirst(): Generator<Journal> {
    for (const file of this.list().reverse()) {
      let journal: Journal;
      try {
        journal = Journal.parse(JSON.parse(readFileSync(join(this.folder, file), "utf8")));
      } catch {
        continue;
      }
      yield journal;
    }
  }

  /** The steps that led from these bytes to the file as it is, newest first. Undefined if anything else had a part. */
  stepsSince(path: string, bytes: Buffer): { step: Step; journal: Journal }[] | undefined {
    const [wanted, found] = [sha256(bytes), [] as { step: Step; journal: Journal }[]];
    let digest = this.files.digest(path);
    for (const journal of digest === wanted ? [] : this.newestFirst()) {
      const step = journal.steps.find((each) => each.path === path);
      if (!step) continue;
      if (step.after !== digest) return undefined;
      found.push({ step, journal });
      digest = step.before;
      if (digest === wanted) break;
    }
    return digest === wanted ? found : undefined;
  }
}
