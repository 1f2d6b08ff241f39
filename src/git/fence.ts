// What a git that changes a repository leaves in its change's work folder, so that the next server can tidy up after it.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { statOf, unlessMissing } from "../system/files.ts";
import { isRunning } from "../system/process.ts";
import { clearCommitLocks } from "./locks.ts";
import { FENCE_FILES, type Repository } from "./repository.ts";

/** File times are coarse, and a heartbeat comes only once a second. */
const SLACK_MS = 2000;

/** Waits for the git of a server that was killed. If it was killed too, clears the locks that it left. */
export async function waitForOrphanedGit(workFolder: string, repositories: Repository[]): Promise<void> {
  const started = statOf(join(workFolder, FENCE_FILES.input))?.mtimeMs;
  const [anyRepository] = repositories;
  if (started === undefined || !anyRepository) return;
  const lastSeen = Math.max(started, statSync(workFolder).mtimeMs);
  const pid = Number(unlessMissing(() => readFileSync(join(workFolder, FENCE_FILES.pid), "utf8")));
  const deadline = performance.now() + anyRepository.timeoutSeconds * 1000;
  while (pid > 0 && isRunning(pid)) {
    if (performance.now() > deadline) return;
    await sleep(20);
  }
  for (const repository of repositories) await clearCommitLocks(repository, started - SLACK_MS, lastSeen + SLACK_MS);
}
