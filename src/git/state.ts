import { join, resolve } from "node:path";
import { PassError } from "../system/errors.ts";
import { statOf } from "../system/files.ts";
import type { Outcome } from "../system/process.ts";
import { literal, type Repository, splitNul } from "./repository.ts";

/** What a change must know of a repository. It all comes from git, whose own files differ between versions. */
export interface State {
  /** Undefined before the first commit. */
  head: string | undefined;
  /** The blob that HEAD holds at one of the paths that were asked about. */
  blobAt: (path: string) => string | undefined;
  /** Whether a merge, rebase or the like is paused. Aborting it would throw away whatever was saved meanwhile. */
  isPaused: boolean;
  isOnNoBranch: boolean;
  hasPreCommitHook: boolean;
  signs: boolean;
  isSparse: boolean;
  verifiesSignatures: boolean;
  /** A path as git spells it. On macOS it composes those in its argv, but not those that it reads. */
  spell: (path: string) => string;
}

const PAUSED_REFS = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"];
const LOCATED = ["hooks/pre-commit", "rebase-merge", "rebase-apply"].flatMap((path) => ["--git-path", path]);
const OPTIONS = String.raw`^(pass\.signcommits|commit\.gpgsign|merge\.verifysignatures|core\.(sparsecheckout|precomposeunicode)|hook\..*)$`;
/** With more paths than this, listing the whole tree is quicker. */
const FEW = 50;

function linesOf({ status, stdout }: Outcome): string[] {
  if (status === null) throw new PassError("git_error", "git was killed before it finished.", "Try again.");
  return stdout.toString().split("\n");
}

/** The blobs in HEAD, by path. */
async function blobsInHead(repository: Repository): Promise<[string, string][]> {
  const rows = splitNul(await repository.run(["ls-tree", "-r", "-z", "HEAD"]));
  return rows.map((row) => /^\d+ \w+ (\w+)\t(.*)$/s.exec(row)!).map(([, blob, path]) => [path!, blob!]);
}

/** HEAD, whether a merge or the like is paused, and HEAD's blobs at these paths. Undefined if git will not work here. */
export async function objectsOf(
  repository: Repository,
  paths: string[],
): Promise<{ head: string | undefined; hasPausedRef: boolean; blobs: Map<string, string | undefined> } | undefined> {
  const isFew = paths.length <= FEW && !paths.some((path) => path.includes("\n"));
  const asked = isFew ? [...new Set(paths.flatMap((path) => [path, path.normalize("NFC")]))] : [];
  const input = `${["HEAD", ...PAUSED_REFS, ...asked.map((path) => `HEAD:${path}`)].join("\n")}\n`;
  const objects = await repository.try(["cat-file", "--batch-check=%(objectname)"], { input });
  const [head, ...others] = linesOf(objects).map((line) => /^[\da-f]{40,64}$/.exec(line)?.[0]);
  if (objects.status !== 0) return undefined;
  const few = asked.map((path, index) => [path, others[PAUSED_REFS.length + index]] as const);
  const blobs = new Map(isFew || !head ? few : await blobsInHead(repository));
  return { head, hasPausedRef: others.slice(0, PAUSED_REFS.length).some(Boolean), blobs };
}

/** Undefined if git is not installed, or will not work in this repository. */
export async function stateOf(repository: Repository, paths: string[] = []): Promise<State | undefined> {
  if (!repository.programs.find("git")) return undefined;
  const [objects, located, configured] = await Promise.all([
    objectsOf(repository, paths),
    repository.try(["rev-parse", ...LOCATED, "--symbolic-full-name", "HEAD"]),
    repository.try(["config", "--get-regexp", OPTIONS]),
  ]);
  if (!objects) return undefined;
  const { head, hasPausedRef, blobs } = objects;
  const [hook, rebase, apply, branch] = linesOf(located);
  const exists = (path = ""): boolean => statOf(resolve(repository.path, path)) !== undefined;
  // An option with no value is true, and the last one counts.
  const options = new Map(
    linesOf(configured)
      .map((line) => line.split(" "))
      .map(([key, value = "1"]) => [key!, value]),
  );
  const isOn = (key: string): boolean => /^(true|yes|on|[1-9]\d*)$/i.test(options.get(key) ?? "");
  const spell = (path: string): string =>
    process.platform === "darwin" && isOn("core.precomposeunicode") ? path.normalize("NFC") : path;
  return {
    head,
    blobAt: (path) => blobs.get(spell(path)),
    isPaused: hasPausedRef || exists(rebase) || exists(apply),
    isOnNoBranch: head !== undefined && branch === "HEAD",
    hasPreCommitHook: exists(hook) || [...options.keys()].some((key) => key.startsWith("hook.")),
    signs: isOn("pass.signcommits") || isOn("commit.gpgsign"),
    isSparse: isOn("core.sparsecheckout"),
    verifiesSignatures: isOn("merge.verifysignatures"),
    spell,
  };
}

export async function isSubmodule(repository: Repository): Promise<boolean> {
  const options = { env: { GIT_CEILING_DIRECTORIES: "" } };
  return (await repository.try(["rev-parse", "--show-superproject-working-tree"], options)).stdout.length > 0;
}

/** The submodules that a plain clone leaves as empty folders. */
export async function missingSubmodules(repository: Repository): Promise<string[]> {
  if (!statOf(join(repository.path, ".gitmodules"))) return [];
  const { stdout } = await repository.try(["config", "-z", "--file=.gitmodules", "--get-regexp", String.raw`\.path$`]);
  const paths = splitNul(stdout.toString()).map((record) => record.slice(record.indexOf("\n") + 1));
  return paths.filter((path) => !statOf(join(repository.path, path, ".git")));
}

/** The files under a folder that git tracks, and a sparse checkout leaves out. */
export async function notCheckedOut(repository: Repository, folder: string): Promise<string[]> {
  if (!repository.programs.find("git")) return [];
  if (linesOf(await repository.try(["config", "--bool", "core.sparseCheckout"]))[0] !== "true") return [];
  const rows = splitNul(await repository.run(["ls-files", "-t", "-z", "--", literal(folder || ".")]));
  const skipped = rows.filter((row) => row.startsWith("S ")).map((row) => row.slice(2));
  return skipped.filter((path) => !statOf(join(repository.path, path)));
}
