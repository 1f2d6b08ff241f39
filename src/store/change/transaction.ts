import type { ChangePermit } from "../../policy/change-permit.ts";
import { type Call, uncancellable } from "../../system/call.ts";
import { PassError, toPassError } from "../../system/errors.ts";
import { digestOf } from "../../system/text.ts";
import { decrypt } from "../decrypt.ts";
import type { StoreParts } from "../parts.ts";
import { backUp } from "./back-up.ts";
import { ChangeBuilder, PassphraseNeeded, type PlaintextsByDigest } from "./builder.ts";
import { areCommitted, checkCommittable, type PendingCommit, pendingCommits } from "./commit.ts";
import { Draft } from "./draft.ts";
import { ChangeFinisher } from "./finisher.ts";
import type { Journal, Step } from "./journal.ts";
import { Lock } from "./lock.ts";
import type { WorkFolder } from "./work-folder.ts";

/** Drafts a change, and gives its commit message and what to report of it. */
export type Plan<Result> = (draft: Draft) => Promise<{ message: string; result: Result }>;

export type Changed<Result> = Result & { ok: true; committed: boolean; change: string; added_recipients?: string[] };

/** One try at a change, with the store locked. */
interface Attempt<Result> {
  builder: ChangeBuilder;
  result: Result;
  /** The keys that become able to read something. */
  addedRecipients: string[];
  journal: Journal & { id: string };
  commits: PendingCommit[];
}

function cannotRollBack(error: unknown): never {
  throw toPassError(error).about("The change failed part way. No entry is lost, and the next change will undo it.");
}

/**
 * Makes each change happen wholly or not at all, whenever the server is killed or stalls:
 *
 * 1. `exclusively` takes the lock, and finishes or undoes what a killed server has left.
 * 2. `prepare` drafts the change, has policy judge it, and stages its files. The store is not touched yet.
 * 3. `apply` writes the journal, and then renames the files into place.
 * 4. `ChangeFinisher.finish` commits. After a kill, the next server does that, or rolls back, from the journal.
 */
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
        await new ChangeFinisher(this.parts, folder, uncancellable(call)).recoverInside();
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
    const plaintexts: PlaintextsByDigest = new Map();
    while (true) {
      try {
        const changed = await this.exclusively(call, (work) =>
          this.tryOnce(new ChangeBuilder(this.parts, permit, work, call, plaintexts), plan, isRehearsal),
        );
        if (changed) return changed;
        await permit.ask();
      } catch (error) {
        if (!(error instanceof PassphraseNeeded)) throw error;
        const { file, maxBytes } = error;
        plaintexts.set(digestOf(file.bytes), await decrypt(this.parts.cipher, file, { maxBytes }, call));
      }
    }
  }

  /** Undefined, with nothing changed, if the person must approve first. */
  private async tryOnce<Result>(
    builder: ChangeBuilder,
    plan: Plan<Result>,
    isRehearsal: boolean,
  ): Promise<Changed<Result> | undefined> {
    const { work, call } = builder;
    const finisher = new ChangeFinisher(this.parts, work, uncancellable(call));
    let attempt: Attempt<Result> | undefined;
    try {
      attempt = await this.prepare(builder, plan, isRehearsal);
      if (!attempt || isRehearsal) {
        await work.remove();
        return attempt && this.report(attempt, false);
      }
      await this.apply(attempt);
      await finisher.moveBranch(attempt.journal);
    } catch (error) {
      if (work.exists) {
        await finisher.rollBack(attempt?.journal ?? { steps: [] }).catch(cannotRollBack);
        throw error;
      }
      // This server has stalled and lost its folder. If its last file was in place, the next has finished the change.
      if (attempt && this.parts.changes.has(attempt.journal.id)) {
        return this.report(attempt, await areCommitted(this.parts.files, attempt.commits));
      }
      await work.settleFolders(builder.steps);
      throw error;
    }
    builder.noteApplied();
    return this.report(attempt, await finisher.finish(attempt.journal, attempt.commits));
  }

  /** Undefined if the person must approve first. The journal gets its steps only in `apply`. */
  private async prepare<Result>(
    builder: ChangeBuilder,
    plan: Plan<Result>,
    isRehearsal: boolean,
  ): Promise<Attempt<Result> | undefined> {
    const { call } = builder;
    const { message, result } = await plan(new Draft(builder));
    const verdict = await builder.conclude(isRehearsal);
    if (verdict === "needs approval") return undefined;
    const { addedRecipients } = verdict;
    await builder.stage();
    // A pull moves the branch, and so makes no commit of its own.
    const stepsToCommit = builder.journalExtras.pull ? [] : builder.steps;
    const commits = await pendingCommits(this.parts.repositories, stepsToCommit, uncancellable(call));
    for (const pending of commits) await checkCommittable(pending);
    return {
      builder,
      result,
      addedRecipients,
      commits,
      journal: { version: 2, id: call.record.id, message, steps: [] },
    };
  }

  private async apply({ builder, journal, commits }: Attempt<unknown>): Promise<void> {
    const { work, call } = builder;
    const isPull = builder.journalExtras.pull !== undefined;
    const steps = this.inSafeOrder(builder.steps, isPull);
    if (steps.length === 0 && !isPull) return;
    await backUp(this.parts, work, steps, commits, call);
    await builder.checkUnchanged();
    call.signal.throwIfAborted();
    // The steps are set only now, so that an earlier failure leaves `tryOnce` nothing to roll back.
    Object.assign(journal, builder.journalExtras, { steps });
    await work.writeJournal(journal);
    await work.apply(steps);
  }

  private report<Result>(
    { builder, result, addedRecipients, journal }: Attempt<Result>,
    committed: boolean,
  ): Changed<Result> {
    // A bare `undo` must not take back a key that a grant has renewed: the old one is dead.
    if (journal.steps.length > 0 && builder.permit.author !== "grant") this.parts.changes.noteOwn(journal.id);
    const changed: Changed<Result> = { ...result, ok: true, committed, change: journal.id };
    if (addedRecipients.length > 0) changed.added_recipients = addedRecipients;
    return changed;
  }

  /**
   * New files, then replacements, then removals, so that a moved secret is never in neither place. A pull removes first:
   * git holds all that it removes, and a folder may have to make way for a file. In each group, entries come first.
   */
  private inSafeOrder(steps: Step[], isPull: boolean): Step[] {
    const isEntry = (step: Step): boolean => this.parts.files.nameOf(step.path) !== undefined;
    const entriesFirst = [...steps.filter(isEntry), ...steps.filter((step) => !isEntry(step))];
    const added = entriesFirst.filter((step) => step.before === null);
    const replaced = entriesFirst.filter((step) => step.before !== null && step.after !== null);
    const removed = entriesFirst.filter((step) => step.before !== null && step.after === null);
    return isPull ? [...removed, ...added, ...replaced] : [...added, ...replaced, ...removed];
  }
}
