import { readFileSync, statSync } from "node:fs";
import { relativeTo } from "../../entry/names.ts";
import { isBlob } from "../../git/commit.ts";
import { type Call, forEachInOrder } from "../../system/call.ts";
import { toPassError } from "../../system/errors.ts";
import type { Files } from "../files.ts";
import type { Backup, Backups } from "../history/backups.ts";
import type { PendingCommit } from "./commit.ts";
import type { Step } from "./journal.ts";
import type { WorkFolder } from "./work-folder.ts";

interface DueBackup {
  step: Step;
  name: string;
  event: Backup["event"];
  commit: PendingCommit | undefined;
}

/** Saves what a change would otherwise destroy. */
export class BackingUp {
  constructor(
    private readonly files: Files,
    private readonly work: WorkFolder,
    private readonly backups: Backups,
  ) {}

  /** The old versions that git does not hold. */
  plan(steps: Step[], commits: PendingCommit[]): DueBackup[] {
    const newId = this.backups.idMaker();
    const commitOf = new Map(commits.flatMap((commit) => commit.steps.map((step) => [step, commit])));
    return steps.flatMap((step) => {
      const [name, commit] = [this.files.nameOf(step.path), commitOf.get(step)];
      if (name === undefined || step.before === null) return [];
      const blob = commit?.inHead?.get(relativeTo(commit.folder, step.path));
      if (isBlob(readFileSync(this.work.staged(step, "old")), blob)) return [];
      const event = step.after === null ? "removed" : "replaced";
      step.kept = newId(name, event);
      return [{ step, name, event, commit }];
    });
  }

  async write(due: DueBackup[], call: Call): Promise<void> {
    if (due.length === 0) return;
    try {
      await forEachInOrder(due, { ...call, progress() {} }, async ({ step, name, event, commit }) => {
        const old = this.work.staged(step, "old");
        const copy = { ciphertext: readFileSync(old, "base64"), modified: statSync(old).mtimeMs };
        const head = await commit?.head();
        await this.backups.save(step.kept!, { name, event, head, ...copy });
      });
      await this.backups.flush();
    } catch (error) {
      call.signal.throwIfAborted();
      throw toPassError(error).about("Nothing was changed, since the state folder could not take a backup.");
    }
  }
}
