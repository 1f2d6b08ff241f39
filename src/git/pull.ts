import { mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { uncancellable } from "../system/call.ts";
import { PassError, toPassError } from "../system/errors.ts";
import { statOf, upFrom } from "../system/files.ts";
import { quoteSome } from "../system/text.ts";
import { signingOption } from "./commit.ts";
import { SLOW } from "./remote.ts";
import { gitError, literal, PATHS_FROM_INPUT, type Repository, splitNul } from "./repository.ts";
import { status } from "./status.ts";

/** A move of the branch that is known to collide with nothing. */
export interface Pull {
  head: string;
  target: string;
  ahead: number;
  behind: number;
  /** The paths that the move changes, and those that the replayed commits do. */
  incoming: string[];
  replayed: string[];
}

function conflict(files: string[], fix: string): PassError {
  return new PassError("conflict", `Nothing was pulled, because of changes to ${quoteSome(files)}.`, fix);
}

/** Rebases a scratch checkout, so that neither a conflict nor a kill can leave the store in the middle of a rebase. */
async function replay(repository: Repository, head: string, onto: string): Promise<string> {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "unix-pass-mcp-rebase-")));
  const scratch = repository.with({ path });
  const quietly = ["-c", "core.hooksPath=/dev/null", "-c", "rerere.enabled=false", "-c", "rebase.updateRefs=false"];
  try {
    await repository.run([...quietly, "worktree", "add", "--detach", path, head], SLOW);
    const options = ["--merge", "--no-autostash", "--no-autosquash", ...(await signingOption(repository))];
    const outcome = await scratch.try([...quietly, "rebase", ...options, onto], SLOW);
    if (outcome.status === 0) return (await scratch.head())!;
    const files = splitNul(await scratch.run(["diff", "--name-only", "-z", "--diff-filter=U"]));
    if (files.length === 0) throw gitError("The local commits could not be replayed.", outcome);
    throw conflict(files, "Both sides changed them. Ask the user to choose, with `pass git pull --rebase`.");
  } finally {
    await repository.with({ call: uncancellable() }).try(["worktree", "remove", "--force", "--force", path], SLOW);
    rmSync(path, { recursive: true, force: true });
  }
}

async function changedBetween(repository: Repository, from: string, to: string): Promise<string[]> {
  return splitNul(await repository.run(["diff-tree", "-r", "-z", "--name-only", "--ignore-submodules", from, to]));
}

async function dirtyAmong(repository: Repository, paths: string[]): Promise<string[]> {
  const wanted = new Set(paths);
  return (await status(repository)).dirty_files.map(({ path }) => path).filter((path) => wanted.has(path));
}

/** git deletes ignored files without a word, also where a file and a folder want the same name. */
async function untrackedInTheWay(repository: Repository, paths: string[]): Promise<string[]> {
  const [files, needed] = [new Set(paths), new Set(paths.flatMap(upFrom))];
  const untracked = splitNul(await repository.run(["ls-files", "--others", "-z"]));
  return untracked.filter((path) => needed.has(path) || upFrom(path).some((above) => files.has(above)));
}

/** Works out where the branch should go, and changes nothing. Undefined if it is up to date. */
export async function planPull(repository: Repository, ref: string, rebase: boolean): Promise<Pull | undefined> {
  const counts = await repository.run(["rev-list", "--left-right", "--count", `HEAD...${ref}`]);
  const [ahead = 0, behind = 0] = counts.split("\t").map(Number);
  if (behind === 0) return undefined;
  if (ahead > 0 && !rebase) {
    throw new PassError("diverged", "The store and its remote both have new commits.", "Pull with rebase=true.");
  }
  const head = (await repository.head())!;
  const commitFirst = "Ask the user to commit or discard these local changes.";
  const dirty = (await status(repository)).dirty_files;
  const modified = dirty.filter((file) => file.status !== "??").map(({ path }) => path);
  if (rebase && modified.length > 0) throw conflict(modified, commitFirst);

  const theirs = (await repository.run(["rev-parse", ref])).trim();
  // A merge checks this by itself, and a rebase does not.
  if (ahead > 0 && (await repository.isConfigured("merge.verifySignatures"))) {
    const outcome = await repository.try(["-c", "gpg.minTrustLevel=marginal", "verify-commit", theirs]);
    if (outcome.status !== 0) throw gitError("The remote's newest commit has no trusted signature.", outcome);
  }
  const target = ahead > 0 ? await replay(repository, head, theirs) : theirs;
  const incoming = await changedBetween(repository, head, target);
  const touched = new Set(incoming);
  const inTheWay = await untrackedInTheWay(repository, incoming);
  const colliding = [...modified.filter((path) => touched.has(path)), ...inTheWay];
  if (colliding.length > 0) throw conflict(colliding, commitFirst);
  return { head, target, ahead, behind, incoming, replayed: await changedBetween(repository, theirs, target) };
}

/** git's messages, for a move that must not be cut short. Only its outcome tells whether it worked. */
async function move(repository: Repository, { head, target, ahead }: Pull): Promise<string> {
  // Unlike a checkout or a reset, update-ref does nothing if someone has committed meanwhile.
  const commands =
    ahead === 0
      ? [["merge", "--ff-only", "--no-squash", "--no-autostash", "--no-stat", target]]
      : [
          ["update-index", "--ignore-submodules", "--refresh"],
          ["read-tree", "-m", "-u", head, target],
          ["update-ref", "-m", "pull: rebase", "HEAD", target, head],
        ];
  for (const args of commands) {
    const outcome = await repository.try(args, SLOW).catch(toPassError);
    if (outcome instanceof PassError) return outcome.message;
    if (outcome.status !== 0) return outcome.stderr;
  }
  return "";
}

type Progress = "done" | "partial" | "other";

/** Whether a file is as the pull should leave it, is the pull's unfinished work, or is someone else's. */
async function progressOf(repository: Repository, { target }: Pull, path: string): Promise<Progress> {
  const { status: exit, stdout } = await repository.try(["cat-file", "blob", `${target}:${path}`]);
  const stats = statOf(join(repository.path, path));
  if (!stats) return exit === 0 ? "partial" : "done";
  const bytes = stats.isFile() && exit === 0 ? readFileSync(join(repository.path, path)) : undefined;
  if (!bytes?.equals(stdout.subarray(0, bytes.length))) return "other";
  return bytes.length === stdout.length ? "done" : "partial";
}

/** The files as they were before the pull. */
export interface Backup {
  isIntact(path: string): boolean;
  putBack(path: string): void;
}

/** Moves the branch and its files, or puts both back. git can stop half way, and even exit with 0 then. */
export async function advance(repository: Repository, pull: Pull, backup: Backup): Promise<void> {
  const { head, target, incoming } = pull;
  const stderr = await move(repository, pull);
  const hasMoved = (await repository.try(["merge-base", "--is-ancestor", target, "HEAD"])).status === 0;
  const unfinished: string[] = [];
  for (const path of hasMoved ? await dirtyAmong(repository, incoming) : []) {
    const progress = await progressOf(repository, pull, path);
    if (progress === "partial" || (progress === "other" && backup.isIntact(path))) unfinished.push(path);
  }
  if (hasMoved && unfinished.length === 0) return;

  // The deepest first, so that a new folder is gone before the file that it displaced comes back.
  for (const path of incoming.toSorted((a, b) => b.length - a.length)) {
    if (!backup.isIntact(path) && (await progressOf(repository, pull, path)) !== "other") backup.putBack(path);
  }
  if (hasMoved) await repository.run(["update-ref", "HEAD", head, target]);
  const input = incoming.map((path) => `${literal(path)}\0`).join("");
  if (input) await repository.try(["reset", "--quiet", ...PATHS_FROM_INPUT], { input });
  const what = hasMoved ? quoteSome(unfinished) : "the store changed meanwhile or";
  const left = await dirtyAmong(repository, incoming);
  const caveat = left.length > 0 ? ` Check these, which now differ from the last commit: ${quoteSome(left)}.` : "";
  throw gitError(`The pull was not made, because ${what} could not be written.${caveat}`, { stderr });
}
