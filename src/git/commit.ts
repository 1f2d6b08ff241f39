import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "../system/errors.ts";
import type { Outcome } from "../system/process.ts";
import { MAX_SECONDS, PERSON_SECONDS } from "../system/settings.ts";
import type { Options } from "./options.ts";
import { literal, PATHS_FROM_INPUT, type Repository } from "./repository.ts";
import type { State } from "./state.ts";

/** git's own words are not passed on: they may name other entries, and a hook may print anything. */
const CAUSES: [RegExp, string][] = [
  [/\.lock': File exists/, "another git process holds a lock (if none is running, remove the .lock file in .git)"],
  [/tell me who you are|auto-detect|empty ident/i, "git has no user.name or user.email"],
  [/failed to sign/, "the commit could not be signed"],
  [/are ignored by/, "git is told to ignore the file"],
  [/sparse-checkout/, "the file is outside the sparse checkout"],
  [/unmerged/, "a file has an unresolved conflict"],
  [/No space left|quota exceeded|Out of diskspace/, "the disk is full"],
];

/** git compares each path that it is given with each that it has, so with more than these, they go by the index. */
const FEW_PATHS = 100;

/** Without `--ignore-skip-worktree-entries`, git would take a file with that mark for a removed one. */
const STAGE = ["update-index", "--add", "--remove", "--ignore-skip-worktree-entries", "-z", "--stdin"];

/** The name that git gives these bytes, in a repository whose names are as long as `like`. */
export function blobId(bytes: Buffer, like = ""): string {
  const hash = createHash(like.length === 64 ? "sha256" : "sha1");
  return hash.update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
}

export function isBlob(bytes: Buffer, id: string | undefined): boolean {
  return id !== undefined && blobId(bytes, id) === id;
}

export async function hasIdentity(repository: Repository): Promise<boolean> {
  return (await repository.try(["var", "GIT_COMMITTER_IDENT"])).status === 0;
}

/** The usual limit is meant for one entry's worth of work. And a signature may wait for a person. */
export function secondsFor({ timeoutSeconds }: Repository, files: number, { signs }: Pick<Options, "signs">): number {
  return Math.min(MAX_SECONDS, timeoutSeconds * Math.ceil((files + 1) / 50) + (signs ? PERSON_SECONDS : 0));
}

/** An editor's or a prompt's `git status` holds the index for a moment, so a held lock gets a second. */
export async function withIndex(run: () => Promise<Outcome>): Promise<Outcome> {
  for (let attempt = 1; ; attempt++) {
    const outcome = await run();
    if (outcome.status === 0 || !outcome.stderr.includes("index.lock': File exists") || attempt === 6) return outcome;
    await sleep(attempt * 60);
  }
}

export interface Commit {
  message: string;
  written: string[];
  removed: string[];
}

/** Whether the index can be committed as a whole: it holds no other change, and git is not told to leave a file out. */
async function mayCommitIndex(repository: Repository, { head, options }: State, added: string[]): Promise<boolean> {
  if (!head || options.isSparse) return false;
  const input = added.map((path) => `./${path}\0`).join("");
  if (input && (await repository.try(["check-ignore", "--no-index", "-z", "--stdin"], { input })).status !== 1)
    return false;
  return (await repository.try(["diff-index", "--cached", "--quiet", "HEAD"])).status === 0;
}

/** Commits these paths and no others. Gives the cause if git did not report success. */
export async function commitPaths(repository: Repository, state: State, commit: Commit): Promise<string | undefined> {
  const written = commit.written.map(state.spell);
  const removed = commit.removed.map(state.spell);
  const isNew = (path: string): boolean => state.blobAt(path) === undefined;
  const all = [...removed, ...written];
  const added = written.filter(isNew);
  const run = async (args: string[], paths: string[], signs = false): Promise<string | undefined> => {
    if (paths.length === 0) return undefined;
    const options = { input: `${paths.join("\0")}\0`, seconds: secondsFor(repository, paths.length, { signs }) };
    const { status, stderr } = await withIndex(() => repository.try(args, options));
    return status === 0
      ? undefined
      : (CAUSES.find(([sign]) => sign.test(stderr))?.[1] ?? "a hook refused it, or git failed");
  };
  const stageByPath = async (): Promise<string | undefined> =>
    (await run(["update-index", "--force-remove", "-z", "--stdin"], removed.filter(isNew))) ??
    run(["add", ...PATHS_FROM_INPUT], added.map(literal));

  try {
    const changed = [...written, ...removed.filter((path) => !isNew(path))];
    const isByIndex = all.length > FEW_PATHS && changed.length > 0 && (await mayCommitIndex(repository, state, added));
    const failure = isByIndex ? await run(STAGE, all) : await stageByPath();
    if (failure) return failure;
    const { signs } = state.options;
    const args = ["commit", "--quiet", `--message=${commit.message}`];
    if (signs) args.push("--gpg-sign");
    if (!isByIndex) args.push("--only", ...PATHS_FROM_INPUT);
    return await run(args, changed.map(literal), signs);
  } catch (error) {
    return hasCode(error, "timeout") ? "git or a hook ran out of time" : "git could not be run";
  }
}
