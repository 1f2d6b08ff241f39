import { inFolder, isWithin, relativeTo } from "../../entry/names.ts";
import { commitPaths, committedBlobs, isBlob, signingOption } from "../../git/commit.ts";
import type { Repository } from "../../git/repository.ts";
import { hasPreCommitHook, isOnNoBranch, isPaused, missingSubmodules } from "../../git/state.ts";
import { type Call, paced } from "../../system/call.ts";
import { misconfigured, PassError, userMust } from "../../system/errors.ts";
import { once } from "../../system/memo.ts";
import { quote } from "../../system/text.ts";
import type { Files } from "../files.ts";
import type { Repositories } from "../repositories.ts";
import type { Step } from "./journal.ts";

/** The part of a change that lies in one repository. */
export interface PendingCommit {
  repository: Repository;
  folder: string;
  steps: Step[];
  /** The blobs that HEAD held before the change, by path. If git could not tell, nothing is entrusted to it. */
  inHead: Map<string, string> | undefined;
  /** Undefined if git could not tell whether to sign. */
  signing: string[] | undefined;
  head(): Promise<string | undefined>;
}

/** Never throws: if git cannot be run, the commit will say so. */
export function pendingCommits(repositories: Repositories, all: Step[], call: Call): Promise<PendingCommit[]> {
  const groups = repositories.group(all, (step) => step.path);
  const commits = groups.map(async ([folder, steps]) => {
    const repository = repositories.at(folder, call);
    const [inHead, signing] = await Promise.all([
      committedBlobs(repository, pathsIn(folder, steps)),
      signingOption(repository).catch(() => undefined),
    ]);
    const head = once(() => repository.head().catch(() => undefined));
    return { repository, folder, steps, inHead, signing, head };
  });
  return Promise.all(commits);
}

function pathsIn(folder: string, steps: Step[]): string[] {
  return steps.map((step) => relativeTo(folder, step.path));
}

export function checkNotPaused({ path }: Repository): void {
  if (!isPaused(path)) return;
  const fix = userMust("finish or abort it first; `pass git status` says how.");
  throw new PassError("conflict", "git is in the middle of a merge or rebase, which could undo this change.", fix);
}

/** Refuses a change that git could take back, or that belongs to a repository which is not here. */
export function checkCommittable({ repository, folder, steps }: PendingCommit, call: Call): void {
  checkNotPaused(repository);
  const isTouched = (path: string): boolean => steps.some((step) => isWithin(inFolder(folder, path), step.path));
  const missing = missingSubmodules(repository.path).find(isTouched);
  if (missing !== undefined) {
    const cause = `${quote(missing)} is a submodule that is not checked out, so its recipients are unknown.`;
    throw misconfigured(cause, userMust("run `pass git submodule update --init`."));
  }
  if (!isOnNoBranch(repository.path)) return;
  call.warn("The repository is on no branch, so a checkout would drop this change. Ask the user to put it on one.");
}

/** Whether HEAD now has the files as they are on disk. Undefined if git cannot tell. */
async function isInHead(files: Files, { repository, folder, steps }: PendingCommit): Promise<boolean | undefined> {
  const blobs = await committedBlobs(repository, pathsIn(folder, steps));
  if (!blobs) return undefined;
  for await (const { path } of paced(steps)) {
    const [file, blob] = [files.read(path), blobs.get(relativeTo(folder, path))];
    if (file ? !isBlob(file.bytes, blob) : blob) return false;
  }
  return true;
}

/** Commits, or warns and gives false. False too if git never knew the files that were removed. */
export async function commit(files: Files, pending: PendingCommit, message: string, call: Call): Promise<boolean> {
  const { repository, folder, steps, inHead, signing } = pending;
  const removals = steps.filter((step) => step.after === null);
  const writes = steps.filter((step) => step.after !== null);
  const [written, removed] = [pathsIn(folder, writes), pathsIn(folder, removals)];
  const failure = await commitPaths(repository, { message, written, removed, inHead, signing });
  if (!failure && written.length === 0 && inHead && !removed.some((path) => inHead.has(path))) return false;
  // git's success is enough only for one file that no hook could have taken out. And git can fail after committing.
  if (!failure && steps.length === 1 && !hasPreCommitHook(repository.path)) return true;
  if ((await isInHead(files, pending)) ?? !failure) return true;
  const cause = failure ?? "git or a hook left a file out of the commit";
  call.warn(`The change is saved but not committed: ${cause}. Ask the user to see to it with \`pass git\`.`);
  return false;
}
