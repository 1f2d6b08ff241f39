import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Side } from "../../entry/merge.ts";
import { isBlob } from "../../git/commit.ts";
import { changesBetween, commits, type FileChange } from "../../git/history.ts";
import type { Options } from "../../git/options.ts";
import {
  aheadAndBehind,
  checkOutChanges,
  checkSigned,
  holdsBlob,
  mergeBase,
  replay,
  untrackedInTheWay,
  wasRewritten,
} from "../../git/pull.ts";
import { gitError, type Repository } from "../../git/repository.ts";
import { stateOf } from "../../git/state.ts";
import { status } from "../../git/status.ts";
import { paced } from "../../system/call.ts";
import { PassError, userMust } from "../../system/errors.ts";
import { statOf } from "../../system/files.ts";
import { quote, quoteSome } from "../../system/text.ts";
import { SUBJECTS } from "../history/subjects.ts";
import type { ChangeBuilder } from "./builder.ts";
import { checkNotPaused } from "./commit.ts";
import { mergeTrees } from "./merge.ts";

export interface PullRequest {
  /** The ref that holds what was fetched. */
  ref: string;
  rebase: boolean;
  prefer: Side | undefined;
}

export interface Pulled {
  ahead: number;
  behind: number;
  /** The paths that change here, and those that the local commits had changed. */
  incoming: string[];
  outgoing: string[];
  /** The entries that both sides had changed. */
  merged: string[];
}

const SUBMODULE = "160000";

/** Throws `conflict` if the pull would destroy anything that is not committed. */
async function checkNothingInTheWay(repository: Repository, paths: string[]): Promise<void> {
  const [{ dirty_files }, untracked] = await Promise.all([status(repository), untrackedInTheWay(repository, paths)]);
  const touched = new Set(paths);
  const colliding = new Set([...dirty_files.map(({ path }) => path).filter((path) => touched.has(path)), ...untracked]);
  if (colliding.size === 0) return;
  const cause = `Nothing was pulled, because of changes to ${quoteSome([...colliding])}.`;
  throw new PassError("conflict", cause, userMust("commit or discard these local changes."));
}

/** False if the file is removed, or a sparse checkout leaves it out. Throws if git did not write it whole, as on a full disk. */
async function isCheckedOut(
  repository: Repository,
  { isSparse }: Options,
  file: string,
  { path, after }: FileChange,
): Promise<boolean> {
  if (!after) return false;
  const stats = statOf(file);
  // U+FFFD stands for a name that is not UTF-8, whose file we could not find even if git has written it.
  if (!stats && isSparse && !path.includes("\ufffd")) return false;
  const isWhole =
    stats?.isFile() &&
    (isBlob(readFileSync(file), after.blob) || (await holdsBlob(repository, file, path, after.blob)));
  if (isWhole || stats?.isSymbolicLink()) return true;
  throw gitError(`Nothing was pulled, because ${quote(path)} could not be written.`, { stderr: "" });
}

/** Works out the commit that the branch will move to, and drafts the files that differ. */
export async function draftPull(builder: ChangeBuilder, { ref, rebase, prefer }: PullRequest): Promise<Pulled> {
  const {
    parts: { files, repositories },
    work,
    call,
  } = builder;
  builder.intend({ kind: "pull", name: "" });
  const repository = repositories.at("", call);
  const remote = (await repository.run(["rev-parse", ref])).trim();
  const [state, [ahead, behind]] = await Promise.all([stateOf(repository), aheadAndBehind(repository, remote)]);
  const pulled: Pulled = { ahead, behind, incoming: [], outgoing: [], merged: [] };
  if (!state?.head || behind === 0) return pulled;
  checkNotPaused(state);
  const base = ahead > 0 ? await mergeBase(repository, state.head, remote) : state.head;
  if (ahead > 0 && !rebase)
    throw new PassError("diverged", "The store and its remote both have new commits.", "Pull with rebase=true.");
  const options = state.options;
  if (options.verifiesSignatures) await checkSigned(repository, remote);

  const pull = { head: state.head, target: remote };
  if (ahead > 0) {
    const local = await commits(repository, ["--no-merges", "--topo-order", "--reverse", `${remote}..${state.head}`]);
    const changes = {
      eachLocal: local.flatMap((commit) => commit.files),
      local: await changesBetween(repository, base, state.head),
      remote: await changesBetween(repository, base, remote),
    };
    const { edits, merged } = await mergeTrees(builder, repository, changes, prefer);
    pull.target = await replay(
      repository,
      options,
      { target: remote, local },
      { edits, message: SUBJECTS.merge() },
      work.path,
    );
    if (await wasRewritten(repository, ref, base))
      call.warn(
        "A forced push dropped commits from the remote. They are kept here, and the next push sends them again: ask the user first.",
      );
    Object.assign(pulled, { merged, outgoing: changes.local.map(({ path }) => path) });
  }
  builder.journalExtras.pull = pull;
  const isFile = ({ before, after }: FileChange): boolean => before?.mode !== SUBMODULE && after?.mode !== SUBMODULE;
  const incoming = (await changesBetween(repository, pull.head, pull.target)).filter(isFile);
  pulled.incoming = incoming.map(({ path }) => path);
  // Read before git is asked, so that an edit in between is noticed by one or the other.
  const digests = new Map<string, string | null>();
  for await (const { path, before } of paced(incoming)) digests.set(path, before ? files.digest(path) : null);
  await checkNothingInTheWay(repository, pulled.incoming);

  const checkout = await checkOutChanges(repository, pull, work.path);
  for await (const change of paced(incoming)) {
    const scratch = join(checkout, change.path);
    const before = digests.get(change.path) ?? null;
    const name = files.nameOf(change.path);
    const isWritten = await isCheckedOut(repository, options, scratch, change);
    if (!isWritten && before === null) continue;
    if (name) builder.intend({ kind: "receive", name });
    builder.add(change.path, before, isWritten ? async () => ({ scratch }) : undefined).blob = change.before?.blob;
  }
  return pulled;
}
