// git's part of a pull. None of it touches the store's files: the transaction puts those in place.
import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { statOf, upFrom } from "../system/files.ts";
import { secondsFor, withIndex } from "./commit.ts";
import type { Commit, TreeEntry } from "./history.ts";
import type { Options } from "./options.ts";
import { SLOW } from "./remote.ts";
import { gitError, literal, PATHS_FROM_INPUT, type Repository, splitNul } from "./repository.ts";

/** The commit that a branch is on, and the one that it goes to. */
export interface BranchMove {
  head: string;
  target: string;
}

/** What each path is to hold. Undefined removes it. */
export type TreeEdits = Map<string, TreeEntry | undefined>;

const READ_TREE = ["-c", "core.fsmonitor=false", "read-tree", "--no-recurse-submodules"];

export async function aheadAndBehind(repository: Repository, ref: string): Promise<[ahead: number, behind: number]> {
  const counts = await repository.run(["rev-list", "--left-right", "--count", `HEAD...${ref}`]);
  return counts.split("\t").map(Number) as [number, number];
}

/** The newest commit that both have. Throws if they have none in common. */
export async function mergeBase(repository: Repository, head: string, remote: string): Promise<string> {
  const outcome = await repository.try(["merge-base", head, remote]);
  if (outcome.status === 0) return outcome.stdout.toString().trim();
  if (outcome.status !== 1) throw gitError("git failed.", outcome);
  throw gitError(
    "Nothing was pulled: the store and its remote have unrelated histories, with no commit in common.",
    outcome,
  );
}

/** Whether the remote once had commits of this branch that it has since dropped. */
export async function wasRewritten(repository: Repository, ref: string, base: string): Promise<boolean> {
  const { status, stdout } = await repository.try(["merge-base", "--fork-point", ref, "HEAD"]);
  return status === 0 && stdout.toString().trim() !== base;
}

export async function checkSigned(repository: Repository, commit: string): Promise<void> {
  const outcome = await repository.try(["-c", "gpg.minTrustLevel=marginal", "verify-commit", commit]);
  if (outcome.status !== 0) throw gitError("The remote's newest commit has no trusted signature.", outcome);
}

/** Untracked and ignored files that these paths would destroy, also where a file and a folder want the same name. */
export async function untrackedInTheWay(repository: Repository, paths: string[]): Promise<string[]> {
  const files = new Set(paths);
  const needed = new Set(paths.flatMap(upFrom));
  const untracked = splitNul(await repository.run(["ls-files", "--others", "-z"])).map((path) =>
    path.replace(/\/$/, ""),
  );
  return untracked.filter((path) => needed.has(path) || upFrom(path).some((above) => files.has(above)));
}

export async function storeBlob(repository: Repository, bytes: Buffer): Promise<string> {
  return (await repository.run(["hash-object", "-w", "--no-filters", "--stdin"], { input: bytes })).trim();
}

/**
 * Puts the local commits on top of `target`, each with its files as they were, so that every version of both sides
 * stays in history. A last commit then makes the `merged` edits, if they differ. Gives the new commit.
 */
export async function replay(
  repository: Repository,
  { signs }: Options,
  { target, local }: { target: string; local: Commit[] },
  merged: { edits: TreeEdits; message: string },
  scratch: string,
): Promise<string> {
  const env = { GIT_INDEX_FILE: join(scratch, "replay-index") };
  const run = async (args: string[], options = {}): Promise<string> =>
    (await repository.run(args, { env, ...SLOW, ...options })).trim();
  await run([...READ_TREE, target]);
  let tip = target;
  let tree = await run(["write-tree"]);
  const commit = async (edits: TreeEdits, message: string, author?: Commit["author"]): Promise<void> => {
    const lines = [...edits].map(([path, entry]) => `${entry?.mode ?? 0} ${entry?.blob ?? tip}\t${path}\0`);
    await run(["update-index", "-z", "--index-info"], { input: lines.join("") });
    const former = tree;
    tree = await run(["write-tree"]);
    if (tree === former) return;
    const by = author && { GIT_AUTHOR_NAME: author.name, GIT_AUTHOR_EMAIL: author.email, GIT_AUTHOR_DATE: author.date };
    const options = { input: message, env: by, seconds: secondsFor(repository, 0, { signs }) };
    tip = await run(["commit-tree", ...(signs ? ["-S"] : []), "-p", tip, tree], options);
  };
  for (const { files, message, author } of local) {
    await commit(new Map(files.map(({ path, after }) => [path, after])), message, author);
  }
  await commit(merged.edits, merged.message);
  return tip;
}

/** Has git write the files that differ into an empty folder, with its own modes, filters and sparse rules. Gives it. */
export async function checkOutChanges(
  repository: Repository,
  { head, target }: BranchMove,
  scratch: string,
): Promise<string> {
  const env = { GIT_INDEX_FILE: join(scratch, "checkout-index"), GIT_WORK_TREE: join(scratch, "checkout") };
  mkdirSync(env.GIT_WORK_TREE);
  await repository.run([...READ_TREE, head], { env, ...SLOW });
  await repository.run([...READ_TREE, "-m", "-u", head, target], { env, ...SLOW });
  return env.GIT_WORK_TREE;
}

/** Whether a file that git wrote is the blob, once git's own conversions are taken back. */
export async function holdsBlob(repository: Repository, file: string, path: string, blob: string): Promise<boolean> {
  return (await repository.run(["hash-object", `--path=${path}`, "--", file])).trim() === blob;
}

/** Moves the index and then the branch, once the files are in place. Throws if the branch did not move. Safe to repeat. */
export async function moveBranch(repository: Repository, { head, target }: BranchMove): Promise<void> {
  const hasMoved = async (): Promise<boolean> =>
    (await repository.try(["merge-base", "--is-ancestor", target, "HEAD"])).status === 0;
  if (await hasMoved()) return;
  let outcome = await withIndex(() => repository.try([...READ_TREE, "-m", "-i", head, target], SLOW));
  // This does nothing if someone has committed meanwhile.
  if (outcome.status === 0) outcome = await repository.try(["update-ref", "-m", "pull", "HEAD", target, head]);
  if (outcome.status === 0 || (await hasMoved())) return;
  throw gitError("Nothing was pulled, because the store changed meanwhile or git could not write.", outcome);
}

/** Takes what `moveBranch` may have put into the index out again. Throws if some of it stays, as on a full disk. */
export async function unstage(repository: Repository, paths: string[]): Promise<void> {
  if (paths.length === 0) return;
  const input = paths.map((path) => `${literal(path)}\0`).join("");
  const outcome = await withIndex(() => repository.try(["reset", "--quiet", ...PATHS_FROM_INPUT], { input, ...SLOW }));
  if (outcome.status === 0) return;
  const staged = splitNul(await repository.run(["diff-index", "--cached", "--name-only", "-z", "HEAD"]));
  if (!new Set(staged).isDisjointFrom(new Set(paths))) throw gitError("git could not put its index back.", outcome);
}

/** What git itself does after a pull. None of it can fail the pull. */
export async function tidyAfterPull(
  repository: Repository,
  { head }: BranchMove,
  { isSparse }: Options,
): Promise<void> {
  await repository.try(
    isSparse ? [...READ_TREE, "-m", "-u", "HEAD"] : ["update-index", "-q", "--ignore-submodules", "--refresh"],
    SLOW,
  );
  const hook = resolve(repository.path, (await repository.run(["rev-parse", "--git-path", "hooks/post-merge"])).trim());
  if (!statOf(hook)) return;
  await repository.try(["update-ref", "ORIG_HEAD", head]);
  await repository.try(["hook", "run", "post-merge", "--", "0"], SLOW);
}
