// All that follows the last rename of a change, or takes it back. The next server does the same after a kill.
import { join } from "node:path";
import { isBlob } from "../../git/commit.ts";
import { waitForOrphanedGit } from "../../git/fence.ts";
import { optionsOf } from "../../git/options.ts";
import { type BranchMove, moveBranch, tidyAfterPull, unstage } from "../../git/pull.ts";
import type { Repository } from "../../git/repository.ts";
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

export class ChangeFinisher {
  /** `call` must be one that cannot be cancelled. */
  constructor(
    private readonly parts: StoreParts,
    private readonly work: WorkFolder,
    private readonly call: Call,
  ) {}

  /** A pull has happened only once its branch has moved. Throws if it has not. */
  async moveBranch({ pull }: Journal): Promise<void> {
    if (pull) await moveBranch(this.fencedRoot(), pull);
  }

  /** Commits and records the change, and says whether git has all of it. It has happened, so a failure only warns. */
  async finish(journal: Journal, commits: PendingCommit[]): Promise<boolean> {
    const { parts, work, call } = this;
    const warn = (error: unknown): void => {
      if (work.exists) call.warn(`The change is saved, but tidying up after it failed. ${toPassError(error).message}`);
    };
    await work.settleFolders(journal.steps).catch(warn);
    await parts.changes.save(journal).catch(warn);
    let isCommitted = commits.length > 0;
    for (const pending of commits) {
      const fenced = pending.repository.fencedBy(work.path);
      const hasWorked = await commit(parts.files, pending, withTrailer(journal), fenced, call).catch(warn);
      if (!hasWorked) isCommitted = false;
    }
    if (journal.pull) await this.tidyAfterPull(journal.pull).catch(warn);
    await work.remove().catch(warn);
    return isCommitted;
  }

  /** If this throws, the journal stays for the next change to try again. */
  async rollBack({ steps, pull }: Pick<Journal, "steps" | "pull">): Promise<void> {
    // The files come before git's index, as they need no room on the disk.
    await this.work.rollBack(pull ? await this.notCommitted(steps) : steps);
    if (pull) await unstage(this.fencedRoot(), pathsOf(steps));
    await this.work.remove();
  }

  /** Finishes or undoes each change whose work folder the lock has moved into this one, the oldest first. */
  async recoverInside(): Promise<void> {
    for (const name of namesIn(this.work.path).filter(isTicket)) {
      if (!statOf(join(this.work.path, name))?.isDirectory()) continue;
      const interrupted = new ChangeFinisher(this.parts, this.work.inside(name), this.call);
      // That server may itself have been killed while it recovered another's change.
      await interrupted.recoverInside();
      await interrupted.recover();
    }
  }

  /** With no journal, the store was never touched. With one, the change is finished only if every file is in place. */
  private async recover(): Promise<void> {
    const { files, repositories } = this.parts;
    const { work, call } = this;
    const journal = work.readJournal();
    if (!journal) return work.remove();
    await waitForOrphanedGit(work.path, this.repositoriesOf(journal));
    if (work.wasApplied(journal.steps) && (await this.tryMoveBranch(journal))) {
      const untouchedSince = journal.steps.filter((step) => files.digest(step.path) === step.after);
      await this.finish(journal, await pendingCommits(repositories, journal.pull ? [] : untouchedSince, call));
      call.warn("An earlier change had been interrupted, and is now complete.");
    } else {
      await this.rollBack(journal);
      call.warn("An earlier change had been interrupted, and is now undone.");
    }
  }

  private async tryMoveBranch(journal: Journal): Promise<boolean> {
    try {
      await this.moveBranch(journal);
      return true;
    } catch {
      return false;
    }
  }

  private repositoriesOf({ steps, pull }: Journal): Repository[] {
    const { repositories } = this.parts;
    const folders = pull ? [""] : repositories.group(steps, (step) => step.path).map(([folder]) => folder);
    return folders.map((folder) => repositories.at(folder, this.call));
  }

  private root(): Repository {
    return this.parts.repositories.at("", this.call);
  }

  private fencedRoot(): Repository {
    return this.root().fencedBy(this.work.path);
  }

  private async tidyAfterPull(pull: BranchMove): Promise<void> {
    await tidyAfterPull(this.fencedRoot(), pull, await optionsOf(this.root()));
  }

  /** The steps of a pull that are to be taken back: not those that someone has committed since. */
  private async notCommitted(steps: Step[]): Promise<Step[]> {
    const { files } = this.parts;
    const state = await stateOf(this.root(), pathsOf(steps));
    if (!state) return steps;
    const isCommitted = ({ path, after }: Step): boolean => {
      if (after === null) return state.blobAt(path) === undefined;
      const file = files.stat(path)?.isFile() ? files.read(path) : undefined;
      return file !== undefined && isBlob(file.bytes, state.blobAt(path));
    };
    return steps.filter((step) => !isCommitted(step));
  }
}

function pathsOf(steps: Step[]): string[] {
  return steps.map((step) => step.path);
}
