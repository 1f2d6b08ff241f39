import { readFileSync, statSync } from "node:fs";
import { relativeTo } from "../../entry/names.ts";
import { blobId, isBlob } from "../../git/commit.ts";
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

  /** The old versions that git does not hold, and the entries that come back after leaving without a trace. */
  plan(steps: Step[], commits: PendingCommit[]): DueBackup[] {
    const index = this.backups.index();
    const commitOf = new Map(commits.flatMap((commit) => commit.steps.map((step) => [step, commit])));
    return steps.flatMap((step) => {
      const [name, commit] = [this.files.nameOf(step.path), commitOf.get(step)];
      if (name === undefined) return [];
      const blob = commit?.inHead?.get(relativeTo(commit.folder, step.path));
      const event = step.before === null ? "absent" : step.after === null ? "removed" : "replaced";
      const isDue =
        event === "absent" ? blob || index.has(name) : !isBlob(readFileSync(this.work.staged(step, "old")), blob);
      if (isDue) step.kept = index.newId(name, event, step.movedTo);
      return isDue ? [{ step, name, event, commit }] : [];
    });
  }

  /** With no commit to show for a removal, history would take it for a move made behind this server's back. */
  planUncommitted(commit: PendingCommit): DueBackup[] {
    const removals = commit.steps.filter((step) => step.after === null && !step.kept);
    return this.plan(removals, [{ ...commit, inHead: undefined }]);
  }

  async write(due: DueBackup[], call: Call): Promise<void> {
    if (due.length === 0) return;
    try {
      await forEachInOrder(due, { ...call, progress() {} }, async ({ step, name, event, commit }) => {
        const old = this.work.staged(step, "old");
        const copy = event !== "absent" && { ciphertext: readFileSync(old, "base64"), modified: statSync(old).mtimeMs };
        const head = await commit?.head();
        const next = event === "replaced" ? blobId(readFileSync(this.work.staged(step, "new")), head) : undefined;
        await this.backups.save(step.kept!, { name, event, movedTo: step.movedTo, head, next, ...copy });
      });
      await this.backups.flush();
    } catch (error) {
      call.signal.throwIfAborted();
      throw toPassError(error).about("Nothing was changed, since the state folder could not take a backup.");
    }
  }
}
