import { hasIdentity } from "../../git/commit.ts";
import { stateOf } from "../../git/state.ts";
import { type Status, status } from "../../git/status.ts";
import type { Store } from "../../store/store.ts";
import type { Call } from "../../system/call.ts";
import { type Report, reportError } from "../../system/checks.ts";

const OLDEST_GIT = "2.28";
const MAJOR_AND_MINOR = /\d+\.\d+/;

export async function checkGit(store: Store, call: Call, report: Report): Promise<string | undefined> {
  if (store.files.findRoot() === undefined) return undefined;
  if (store.repositories.holding("") === undefined) {
    return "no repository; replaced versions are backed up in the state folder";
  }
  const repository = store.repositories.at("", call);
  let state: Status;
  try {
    state = await status(repository);
  } catch (error) {
    reportError(report, error);
    return undefined;
  }
  const version = MAJOR_AND_MINOR.exec(await repository.run(["--version"]))?.[0] ?? "";
  if (version.localeCompare(OLDEST_GIT, "en", { numeric: true }) < 0) {
    report(`git ${version} is too old.`, `Install git ${OLDEST_GIT} or later.`, true);
  }
  if (!(await hasIdentity(repository))) {
    report("git has no identity to commit with.", "Set user.name and user.email with `pass git config`.");
  }
  if (state.branch === null || (await stateOf(repository))?.isPaused) {
    report("The repository is on no branch or in a merge, so changes may be refused.", "See `pass git status`.");
  }
  const upstream = state.upstream ? `upstream ${state.upstream}` : "no upstream";
  return `branch ${state.branch}, ${upstream}`;
}
