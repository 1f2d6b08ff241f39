import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "../system/errors.ts";
import type { Outcome } from "../system/process.ts";
import { MAX_SECONDS } from "../system/settings.ts";
import { literal, PATHS_FROM_INPUT, type Repository, splitNul } from "./repository.ts";

/** git's own words are not passed on: they may name other entries, and a hook may print anything. */
const CAUSES: [RegExp, string][] = [
  [/\.lock': File exists/, "another git process holds a lock (if none is running, remove the .lock file in .git)"],
  [/tell me who you are|auto-detect|empty ident/i, "git has no user.name or user.email"],
  [/failed to sign/, "the commit could not be signed"],
  [/are ignored by/, "git is told to ignore the file"],
  [/unmerged/, "a file has an unresolved conflict"],
  [/No space left|quota exceeded|Out of diskspace/, "the disk is full"],
];

/** Repacking is left to the next fetch, or commit by `pass`: asking whether it is due costs a process each time. */
const COMMIT = ["-c", "maintenance.auto=false", "commit", "--quiet", "--only", ...PATHS_FROM_INPUT];

/** The name that git gives these bytes, in a repository whose names are as long as `like`. */
export function blobId(bytes: Buffer, like = ""): string {
  const hash = createHash(like.length === 64 ? "sha256" : "sha1");
  return hash.update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
}

export function isBlob(bytes: Buffer, id: string | undefined): boolean {
  return id !== undefined && blobId(bytes, id) === id;
}

/** Blob IDs by path. Undefined if git cannot tell. */
export type Blobs = Map<string, string> | undefined;

/** The blobs in HEAD, at least for `paths`. */
export async function committedBlobs(repository: Repository, paths: string[]): Promise<Blobs> {
  const only = paths.length > 50 ? [] : paths.map(literal);
  const outcome = await repository.try(["ls-tree", "-r", "-z", "HEAD", "--", ...only]).catch(() => undefined);
  const hasNoCommit = outcome?.stderr.includes("Not a valid object name HEAD");
  if (!outcome || (outcome.status !== 0 && !hasNoCommit)) return undefined;
  const rows = splitNul(outcome.stdout.toString()).map((row) => /^\d+ \w+ (\w+)\t(.*)$/s.exec(row)!);
  return new Map(rows.map(([, id, path]) => [path!, id!]));
}

/** The option that `pass.signcommits` asks for. */
export async function signingOption(repository: Repository): Promise<string[]> {
  return (await repository.isConfigured("pass.signcommits")) ? ["--gpg-sign"] : [];
}

export async function hasIdentity(repository: Repository): Promise<boolean> {
  return (await repository.try(["var", "GIT_COMMITTER_IDENT"])).status === 0;
}

/** An editor's or a prompt's `git status` holds the index for a moment, so a held lock gets a second. */
async function withPaths(repository: Repository, args: string[], paths: string[]): Promise<Outcome> {
  // The limit is meant for one entry's worth of work, and a whole store may be in this commit.
  const seconds = Math.min(MAX_SECONDS, repository.programs.timeoutSeconds * Math.ceil(paths.length / 50));
  for (let attempt = 1; ; attempt++) {
    const outcome = await repository.try(args, { input: `${paths.join("\0")}\0`, seconds });
    if (outcome.status === 0 || !outcome.stderr.includes("index.lock': File exists") || attempt === 6) return outcome;
    await sleep(attempt * 60);
  }
}

export interface Commit {
  message: string;
  written: string[];
  removed: string[];
  inHead: Blobs;
  signing: string[] | undefined;
}

/** Commits these paths and no others. Gives the cause if git did not report success. */
export async function commitPaths(repository: Repository, commit: Commit): Promise<string | undefined> {
  const { message, written, removed, inHead } = commit;
  const isTracked = (path: string): boolean => inHead?.has(path) ?? false;
  try {
    const committing = [...COMMIT, ...(commit.signing ?? (await signingOption(repository))), `--message=${message}`];
    const steps: [string[], string[]][] = [
      [["update-index", "--force-remove", "-z", "--stdin"], removed.filter((path) => !isTracked(path))],
      [["add", ...PATHS_FROM_INPUT], written.filter((path) => !isTracked(path)).map(literal)],
      [committing, [...written, ...removed.filter((path) => !inHead || isTracked(path))].map(literal)],
    ];
    for (const [args, paths] of steps) {
      if (paths.length === 0) continue;
      const { status, stderr } = await withPaths(repository, args, paths);
      if (status !== 0) return CAUSES.find(([sign]) => sign.test(stderr))?.[1] ?? "a hook refused it, or git failed";
    }
    return undefined;
  } catch (error) {
    return hasCode(error, "timeout") ? "git or a hook ran out of time" : "git could not be run";
  }
}
