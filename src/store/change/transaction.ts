import { type Call, uncancellable } from "../../system/call.ts";
import { toPassError } from "../../system/errors.ts";
import type { Files } from "../files.ts";
import type { Backups } from "../history/backups.ts";
import type { Changes } from "../history/changes.ts";
import { withTrailer } from "../history/subjects.ts";
import type { Repositories } from "../repositories.ts";
import { BackingUp } from "./backing-up.ts";
import { checkCommittable, commit, type PendingCommit, pendingCommits } from "./commit.ts";
import type { Draft } from "./draft.ts";
import { type Journal, type Step } from "./journal.ts";
import { Lock } from "./lock.ts";
import type { WorkFolder } from "./work-folder.ts";

/** Drafts a change, and gives its commit message and what to report of it. */
export type Plan<Result> = (draft: Draft) => Promise<{ message: string; result: Result }>;

export type Changed<Result> = Result & { ok: true; committed: boolean; added_recipients?: string[] };

function cannotRollBack(error: unknown): never {
  throw toPassError(error).about("The change failed part way. No entry is lost, and the next change will undo it.");
}

/** Makes each change happen wholly or not at all, whenever the server is killed. */
export class Transactions {
  private readonly lock: Lock;
  private readonly backingUp: BackingUp;

  constructor(
    private readonly files: Files,
    private readonly work: WorkFolder,
    private readonly repositories: Repositories,
    private readonly backups: Backups,
    private readonly changes: Changes,
  ) {
    this.lock = new Lock(work);
    this.backingUp = new BackingUp(files, work, backups);
  }

  wasInterrupted(): boolean {
    return !this.lock.isHeld() && this.work.readJournal() !== undefined;
  }

  /** Runs `work` with the store locked and no interrupted change in it. */
  exclusively<T>(call: Call, work: (checkHeld: () => void) => Promise<T>): Promise<T> {
    this.files.requireRoot();
    return this.lock.hold(call, async (checkHeld) => {
      await this.recover(uncancellable(call));
      return work(checkHeld);
    });
  }

  /** Undefined, with nothing changed, if the person must approve first. */
  run<Result>(draft: Draft, plan: Plan<Result>, call: Call): Promise<Changed<Result> | undefined> {
    return this.exclusively(call, async (checkHeld) => {
      const { message, result } = await plan(draft);
      const unstoppable = uncancellable(call);
      const journal: Journal = { version: 1, id: call.record.id, message, steps: [], discard: draft.discard };
      // git answers while gpg works.
      const asking = pendingCommits(this.repositories, draft.steps, unstoppable);
      const added = await draft.conclude();
      if (!added) return undefined;
      let commits: PendingCommit[];
      try {
        await draft.stage();
        commits = await asking;
        for (const pending of commits) checkCommittable(pending, call);
        const steps = draft.steps.toSorted((a, b) => this.rank(a) - this.rank(b));
        const destructive = steps.filter((step) => !draft.reencryptions.has(step));
        const backups = this.backingUp.plan(destructive, commits);
        checkHeld();
        journal.steps = steps;
        if (steps.length > 0) await this.work.writeJournal(journal);
        await this.backingUp.write(backups, call);
        await draft.checkUnchanged();
        call.signal.throwIfAborted();
        await this.work.apply(steps, checkHeld);
      } catch (error) {
        // Whoever took the lock over has dealt with the journal, and the work folder is theirs now.
        checkHeld();
        await this.rollBack(journal).catch(cannotRollBack);
        throw error;
      }
      draft.noteApplied();
      const committed = await this.finish(journal, commits, unstoppable);
      return { ...result, ok: true, committed, ...(added.length > 0 && { added_recipients: added }) };
    });
  }

  /** New files, then replacements, then removals, so that a moved secret is never in neither place. */
  private rank({ path, before, after }: Step): number {
    const phase = before === null ? 0 : after === null ? 2 : 1;
    return 2 * phase + (this.files.nameOf(path) === undefined ? 1 : 0);
  }

  private async rollBack({ steps }: Journal): Promise<void> {
    await this.work.rollBack(steps);
    const intact = steps.filter(({ path, before }) => this.files.digest(path) === before);
    this.backups.discard(intact.flatMap(({ kept }) => kept ?? []));
    await this.work.clear();
  }

  /** All that follows the last rename. The change has happened by now, so a failure here is only a warning. */
  private async finish(journal: Journal, commits: PendingCommit[], call: Call): Promise<boolean> {
    const warn = (error: unknown): void =>
      call.warn(`The change is saved, but tidying up after it failed. ${toPassError(error).message}`);
    const settling = this.work.settleFolders(journal.steps).catch(warn);
    const saving = journal.steps.length > 0 && this.changes.save(journal).catch(warn);
    let committed = commits.length > 0;
    for (const pending of commits) {
      if (!(await commit(this.files, pending, withTrailer(journal), call).catch(warn))) committed = false;
    }
    await saving;
    await settling;
    try {
      this.backups.discard(journal.discard);
      await this.work.clear();
    } catch (error) {
      warn(error);
    }
    return committed;
  }

  /** Finishes or undoes the change of a server that was killed. */
  private async recover(call: Call): Promise<void> {
    const journal = this.work.readJournal();
    if (journal && this.work.wasApplied(journal.steps)) {
      const untouchedSince = journal.steps.filter((step) => this.files.digest(step.path) === step.after);
      await this.finish(journal, await pendingCommits(this.repositories, untouchedSince, call), call);
      call.warn("An earlier change had been interrupted, and is now complete.");
    } else if (journal) {
      await this.rollBack(journal);
      call.warn("An earlier change had been interrupted, and is now undone.");
    } else await this.work.clear();
    this.backups.discardExpired();
  }
}
