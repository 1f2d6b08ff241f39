import { inFolder, isWithin, relativeTo } from "../../entry/names.ts";
import { commitPaths, isBlob } from "../../git/commit.ts";
import { holdsBlob, unstage } from "../../git/pull.ts";
import type { Repository } from "../../git/repository.ts";
import { isSubmodule, missingSubmodules, objectsOf, type State, stateOf } from "../../git/state.ts";
import { type Call, paced } from "../../system/call.ts";
import { misconfigured, PassError, userMust } from "../../system/errors.ts";
import { digestOf, quote } from "../../system/text.ts";
import type { Files } from "../files.ts";
import type { Repositories } from "../repositories.ts";
import type { Step } from "./journal.ts";

/** The part of a change that lies in one repository. */
export interface PendingCommit {
  repository: Repository;
  folder: string;
  steps: Step[];
  /** From before the change. Undefined if git will not work here, and then nothing is entrusted to it. */
  state: State | undefined;
}

function pathsIn(folder: string, steps: Step[]): string[] {
  return steps.map((step) => relativeTo(folder, step.path));
}

export function pendingCommits(repositories: Repositories, all: Step[], call: Call): Promise<PendingCommit[]> {
  const commits = repositories
    .group(all, (step) => step.path)
    .map(async ([folder, steps]) => {
      const repository = repositories.at(folder, call);
      return { repository, folder, steps, state: await stateOf(repository, pathsIn(folder, steps)) };
    });
  return Promise.all(commits);
}

export function checkNotPaused({ isPaused }: State): void {
  if (!isPaused) return;
  const fix = userMust("finish or abort it first; `pass git status` says how.");
  throw new PassError("conflict", "git is in the middle of a merge or rebase, which could undo this change.", fix);
}

/** Refuses a change that git could take back, or that belongs to a repository which is not here. */
export async function checkCommittable({ repository, folder, steps, state }: PendingCommit): Promise<void> {
  if (!state) return;
  checkNotPaused(state);
  const isTouched = (path: string): boolean => steps.some((step) => isWithin(inFolder(folder, path), step.path));
  const missing = (await missingSubmodules(repository)).find(isTouched);
  if (missing !== undefined) {
    const cause = `${quote(missing)} is a submodule that is not checked out, so its recipients are unknown.`;
    throw misconfigured(cause, userMust("run `pass git submodule update --init`."));
  }
  // That is how a submodule usually is, so there the new version is backed up instead.
  if (!state.isOnNoBranch || (await isSubmodule(repository))) return;
  const cause = "The repository is on no branch, so its next checkout would drop this change.";
  throw new PassError("conflict", cause, userMust("check out a branch, with `pass git switch BRANCH`."));
}

/** Whether HEAD now has the change's files. One that has been changed since is not judged. */
async function isInHead(
  files: Files,
  { repository, folder, steps, state }: PendingCommit,
): Promise<boolean | undefined> {
  const objects = state && (await objectsOf(repository, pathsIn(folder, steps)).catch(() => undefined));
  if (!objects) return undefined;
  for await (const { path, after } of paced(steps)) {
    const bytes = files.read(path)?.bytes;
    const blob = objects.blobs.get(state.spell(relativeTo(folder, path)));
    if (digestOf(bytes) !== after) continue;
    if (!bytes && blob === undefined) continue;
    if (!bytes || blob === undefined) return false;
    if (isBlob(bytes, blob)) continue;
    // A filter of the user's may have converted it.
    if (!(await holdsBlob(repository, files.absolute(path), relativeTo(folder, path), blob))) return false;
  }
  return true;
}

/** Whether git surely has all of a change. */
export async function areCommitted(files: Files, commits: PendingCommit[]): Promise<boolean> {
  const verdicts = await Promise.all(commits.map((pending) => isInHead(files, pending)));
  return commits.length > 0 && verdicts.every((verdict) => verdict === true);
}

/** Commits, or warns and gives false. False too if git never knew the files that were removed. */
export async function commit(
  files: Files,
  pending: PendingCommit,
  message: string,
  fenced: Repository,
  call: Call,
): Promise<boolean> {
  const { folder, steps, state } = pending;
  const warn = (cause: string): false => {
    call.warn(`The change is saved but not committed: ${cause}. Ask the user to see to it with \`pass git\`.`);
    return false;
  };
  if (!state) return warn("git is missing or will not work here");
  const removals = steps.filter((step) => step.after === null);
  const writes = steps.filter((step) => step.after !== null);
  const removed = pathsIn(folder, removals);
  const written = pathsIn(folder, writes);

  const failure = await commitPaths(fenced, state, { message, written, removed });
  const hadNothingToCommit = written.length === 0 && !removed.some(state.blobAt);
  if (!failure && hadNothingToCommit) return false;
  // HEAD decides: a hook can take a file out of a commit, and git can fail after committing.
  const isCommitted = (await isInHead(files, pending)) ?? !failure;
  if (!isCommitted) return warn(failure ?? "git or a hook left a file out of the commit");
  // A git that was killed between the branch and the index leaves the old files staged.
  if (failure) await unstage(fenced, [...written, ...removed]).catch(() => {});
  return true;
}
