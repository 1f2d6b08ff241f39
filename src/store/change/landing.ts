// All that follows the last rename of a change, or takes it back. The next server does the same after a kill.
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { isBlob } from "../../git/commit.ts";
import { awaitOrphan } from "../../git/fence.ts";
import { optionsOf } from "../../git/options.ts";
import { advance, tidyAfterPull, unstage } from "../../git/pull.ts";
import { stateOf } from "../../git/state.ts";
import type { Call } from "../../system/call.ts";
import { toPassError } from "../../system/errors.ts";
import { namesIn, statOf } from "../../system/files.ts";
import { withTrailer } from "../history/subjects.ts";
import type { StoreParts } from "../parts.ts";
import { commit, type PendingCommit, pendingCommits } from "./commit.ts";
import type { Journal, Step } from "./journal.ts";
import { isTicket } from "./tickets.ts";
import type { WorkFolder } from "./work-folder.ts";

export class Landing {
  /** `call` must be one that cannot be cancelled. */
  constructor(
    private readonly parts: StoreParts,
    private readonly work: WorkFolder,
    private readonly call: Call,
  ) {}

  /** A pull has happened only once its branch has moved. Throws if it has not. */
  async moveBranch({ pull }: Journal): Promise<void> {
    if (pull) await advance(this.parts.repositories.at("", this.call).fencedBy(this.work.path), pull);
  }

  /** Commits and records the change. It has happened by now, so a failure here is only a warning. */
  async finish(journal: Journal, commits: PendingCommit[]): Promise<boolean> {
    const {
      parts: { files, changes, repositories },
      work,
      call,
    } = this;
    const warn = (error: unknown): void => {
      if (work.exists) call.warn(`The change is saved, but tidying up after it failed. ${toPassError(error).message}`);
    };
    const commitAll = async (): Promise<boolean> => {
      let committed = commits.length > 0;
      for (const pending of commits) {
        const fenced = pending.repository.fencedBy(work.path);
        if (!(await commit(files, pending, withTrailer(journal), fenced, call).catch(warn))) committed = false;
      }
      return committed;
    };
    const tidy = async (): Promise<void> => {
      const repository = repositories.at("", call);
      await tidyAfterPull(repository.fencedBy(work.path), journal.pull!, await optionsOf(repository));
    };
    // git goes first, and works while the rest is written.
    const committing = commitAll();
    await setImmediate();
    const [committed] = await Promise.all([
      committing,
      work.settleFolders(journal.steps).catch(warn),
      changes.save(journal).catch(warn),
      journal.pull && tidy().catch(warn),
    ]);
    await work.remove().catch(warn);
    return committed;
  }

  /** If this throws, the journal stays for the next change to try again. */
  async rollBack({ steps, pull }: Journal): Promise<void> {
    await this.work.rollBack(pull ? await this.notCommitted(steps) : steps);
    // The files come first, as they need no room on the disk.
    if (pull)
      await unstage(
        this.parts.repositories.at("", this.call).fencedBy(this.work.path),
        steps.map(({ path }) => path),
      );
    await this.work.remove();
  }

  /** Finishes or undoes each change whose work folder was taken over into this one, the oldest first. */
  async recoverInside(): Promise<void> {
    for (const name of namesIn(this.work.path).filter(isTicket)) {
      const left = new Landing(this.parts, this.work.inside(name), this.call);
      if (!statOf(join(this.work.path, name))?.isDirectory()) continue;
      await left.recoverInside();
      await left.recover();
    }
  }

  private async recover(): Promise<void> {
    const {
      parts: { files, repositories },
      work,
      call,
    } = this;
    const journal = work.readJournal();
    if (!journal) return work.remove();
    const folders = journal.pull
      ? [""]
      : repositories.group(journal.steps, ({ path }) => path).map(([folder]) => folder);
    await awaitOrphan(
      work.path,
      folders.map((folder) => repositories.at(folder, call)),
    );
    const hasHappened =
      work.wasApplied(journal.steps) &&
      (await this.moveBranch(journal).then(
        () => true,
        () => false,
      ));
    if (hasHappened) {
      const untouchedSince = journal.pull ? [] : journal.steps.filter((step) => files.digest(step.path) === step.after);
      await this.finish(journal, await pendingCommits(repositories, untouchedSince, call));
    } else await this.rollBack(journal);
    call.warn(`An earlier change had been interrupted, and is now ${hasHappened ? "complete" : "undone"}.`);
  }

  /** The steps of a pull that are to be taken back: not those that someone has committed since. */
  private async notCommitted(steps: Step[]): Promise<Step[]> {
    const { files, repositories } = this.parts;
    const state = await stateOf(
      repositories.at("", this.call),
      steps.map(({ path }) => path),
    );
    const isCommitted = ({ path, after }: Step): boolean => {
      if (after === null) return state !== undefined && !state.blobAt(path);
      return files.stat(path)?.isFile() === true && isBlob(files.read(path)!.bytes, state?.blobAt(path));
    };
    return steps.filter((step) => !isCommitted(step));
  }
}
