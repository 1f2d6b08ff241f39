import { join, resolve } from "node:path";
import { statOf } from "../system/files.ts";
import { type Options, optionsOf } from "./options.ts";
import { linesOf, literal, type Repository, splitNul } from "./repository.ts";

/** What a change must know of a repository. It all comes from git, whose own files differ between versions. */
export interface State {
  /** Undefined before the first commit. */
  head: string | undefined;
  /** The blob that HEAD holds at one of the paths that were asked about. */
  blobAt: (path: string) => string | undefined;
  /** Whether a merge, rebase or the like is paused. Aborting it would throw away whatever was saved meanwhile. */
  isPaused: boolean;
  isOnNoBranch: boolean;
  options: Options;
  /** A path as git spells it. On macOS it composes those in its argv, but not those that it reads. */
  spell: (path: string) => string;
}

const PAUSED_REFS = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"];
const LOCATED = ["rebase-merge", "rebase-apply"].flatMap((path) => ["--git-path", path]);

/** With more paths than this, listing the whole tree is quicker. */
const FEW = 50;

/** The blobs in HEAD, by path. */
async function blobsInHead(repository: Repository): Promise<[string, string][]> {
  const rows = splitNul(await repository.run(["ls-tree", "-r", "-z", "HEAD"]));
  // Each is "MODE TYPE BLOB<tab>PATH".
  return rows.map((row) => {
    const tab = row.indexOf("\t");
    return [row.slice(tab + 1), row.slice(row.lastIndexOf(" ", tab) + 1, tab)];
  });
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
  if (!repository.hasGit) return undefined;
  const [objects, located, options] = await Promise.all([
    objectsOf(repository, paths),
    repository.try(["rev-parse", ...LOCATED, "--symbolic-full-name", "HEAD"]),
    optionsOf(repository),
  ]);
  if (!objects) return undefined;
  const { head, hasPausedRef, blobs } = objects;
  const [rebase, apply, branch] = linesOf(located);
  const composes = process.platform === "darwin" && options.precomposesUnicode;
  const exists = (path = ""): boolean => statOf(resolve(repository.path, path)) !== undefined;
  const spell = (path: string): string => (composes ? path.normalize("NFC") : path);
  return {
    head,
    blobAt: (path) => blobs.get(spell(path)),
    isPaused: hasPausedRef || exists(rebase) || exists(apply),
    isOnNoBranch: head !== undefined && branch === "HEAD",
    options,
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
  if (!repository.hasGit || !(await optionsOf(repository)).isSparse) return [];
  const rows = splitNul(await repository.run(["ls-files", "-t", "-z", "--", literal(folder || ".")]));
  const skipped = rows.filter((row) => row.startsWith("S ")).map((row) => row.slice(2));
  return skipped.filter((path) => !statOf(join(repository.path, path)));
}
