import { setImmediate } from "node:timers/promises";
import type { ChangePermit } from "../../policy/change-permit.ts";
import { type Call, uncancellable } from "../../system/call.ts";
import { PassError, toPassError } from "../../system/errors.ts";
import { digestOf } from "../../system/text.ts";
import { decrypt } from "../decrypt.ts";
import type { StoreParts } from "../parts.ts";
import { backUp } from "./backing-up.ts";
import { checkCommittable, type PendingCommit, pendingCommits } from "./commit.ts";
import { Draft } from "./draft.ts";
import { Drafting, NeedsPerson, type Unlocked } from "./drafting.ts";
import type { Journal, Step } from "./journal.ts";
import { Landing } from "./landing.ts";
import { Lock } from "./lock.ts";
import type { WorkFolder } from "./work-folder.ts";

/** Drafts a change, and gives its commit message and what to report of it. */
export type Plan<Result> = (draft: Draft) => Promise<{ message: string; result: Result }>;

export type Changed<Result> = Result & { ok: true; committed: boolean; change: string; added_recipients?: string[] };

function cannotRollBack(error: unknown): never {
  throw toPassError(error).about("The change failed part way. No entry is lost, and the next change will undo it.");
}

/** Makes each change happen wholly or not at all, whenever the server is killed or stalls. */
export class Transactions {
  readonly lock: Lock;

  constructor(private readonly parts: StoreParts) {
    this.lock = new Lock(parts.files, parts.settings.umask);
  }

  /** Runs `work` with the store locked and no interrupted change in it. */
  exclusively<T>(call: Call, work: (folder: WorkFolder) => Promise<T>): Promise<T> {
    this.parts.files.requireRoot();
    return this.lock.hold(call, async (folder) => {
      try {
        await new Landing(this.parts, folder, uncancellable(call)).recoverInside();
        return await work(folder);
      } catch (error) {
        if (!folder.wasTakenOver) throw error;
        throw new PassError(
          "conflict",
          "This server stalled and another took over, so nothing was changed.",
          "Try again.",
        );
      }
    });
  }

  /**
   * A rehearsal ends just before the first write. The lock is free while the person approves or gives a passphrase, so
   * the change is then drafted anew.
   */
  async run<Result>(
    permit: ChangePermit,
    plan: Plan<Result>,
    call: Call,
    isRehearsal = false,
  ): Promise<Changed<Result>> {
    for (const unlocked: Unlocked = new Map(); ; ) {
      try {
        const changed = await this.attempt(
          (work) => new Drafting(this.parts, permit, work, call, unlocked),
          plan,
          call,
          isRehearsal,
        );
        if (changed) return changed;
        await permit.ask();
      } catch (error) {
        if (!(error instanceof NeedsPerson)) throw error;
        const { file, maxBytes } = error;
        unlocked.set(digestOf(file.bytes), await decrypt(this.parts.cipher, file, { maxBytes }, call));
      }
    }
  }

  /** Undefined, with nothing changed, if the person must approve first. */
  private attempt<Result>(
    begin: (work: WorkFolder) => Drafting,
    plan: Plan<Result>,
    call: Call,
    isRehearsal: boolean,
  ): Promise<Changed<Result> | undefined> {
    return this.exclusively(call, async (work) => {
      const drafting = begin(work);
      const landing = new Landing(this.parts, work, uncancellable(call));
      const journal: Journal = { version: 2, id: call.record.id, message: "", steps: [] };
      let commits: PendingCommit[];
      let result: Result;
      let added: string[] | undefined;
      try {
        ({ message: journal.message, result } = await plan(new Draft(drafting)));
        // gpg has been started by now, and git answers while it works.
        await setImmediate();
        const asking = pendingCommits(
          this.parts.repositories,
          drafting.journal.pull ? [] : drafting.steps,
          uncancellable(call),
        );
        asking.catch(() => {});
        added = await drafting.conclude(isRehearsal);
        if (!added) return await work.remove().then(() => undefined);
        await drafting.stage();
        commits = await asking;
        for (const pending of commits) await checkCommittable(pending);
        if (isRehearsal) return await work.remove().then(() => this.report(drafting, result, journal, added!, false));
        await this.apply(drafting, journal, commits);
        await landing.moveBranch(journal);
      } catch (error) {
        if (work.exists) await landing.rollBack(journal).catch(cannotRollBack);
        // A stalled server can have put its last file in place, and then the next one has finished the change.
        else if (this.parts.changes.has(journal.id!)) return this.report(drafting, result!, journal, added!, true);
        else await work.settleFolders(drafting.steps);
        throw error;
      }
      drafting.noteApplied();
      return this.report(drafting, result, journal, added, await landing.finish(journal, commits));
    });
  }

  private async apply(drafting: Drafting, journal: Journal, commits: PendingCommit[]): Promise<void> {
    const { work, call } = drafting;
    const steps = drafting.steps.toSorted((a, b) => this.rank(a, drafting) - this.rank(b, drafting));
    if (steps.length === 0 && !drafting.journal.pull) return;
    await backUp(this.parts, work, steps, commits, call);
    await drafting.checkUnchanged();
    call.signal.throwIfAborted();
    Object.assign(journal, drafting.journal, { steps });
    await work.writeJournal(journal);
    await work.apply(steps);
  }

  private report<Result>(
    { permit }: Drafting,
    result: Result,
    { id, steps }: Journal,
    added: string[],
    committed: boolean,
  ): Changed<Result> {
    // A bare `undo` must not take back a key that a grant has renewed: the old one is dead.
    if (steps.length > 0 && permit.author !== "grant") this.parts.changes.noteOwn(id!);
    return { ...result, ok: true, committed, change: id!, ...(added.length > 0 && { added_recipients: added }) };
  }

  /**
   * New files, then replacements, then removals, so that a moved secret is never in neither place. In a pull git holds
   * all that is removed, and a folder may have to make way for a file.
   */
  private rank({ path, before, after }: Step, { journal }: Drafting): number {
    const phase = before === null ? 1 : after !== null ? 2 : journal.pull ? 0 : 3;
    return 2 * phase + (this.parts.files.nameOf(path) === undefined ? 1 : 0);
  }
}
