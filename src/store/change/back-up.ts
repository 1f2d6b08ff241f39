// Saves what a change would otherwise destroy.
import { readFileSync, statSync } from "node:fs";
import { relativeTo } from "../../entry/names.ts";
import { isBlob } from "../../git/commit.ts";
import { type Call, forEachInOrder, paced } from "../../system/call.ts";
import { toPassError } from "../../system/errors.ts";
import type { Backup } from "../history/backups.ts";
import type { StoreParts } from "../parts.ts";
import type { PendingCommit } from "./commit.ts";
import type { Step } from "./journal.ts";
import type { WorkFolder } from "./work-folder.ts";

interface DueBackup {
  file: string;
  step: Step;
  backup: Pick<Backup, "name" | "event" | "head" | "movedTo">;
}

function eventOf(step: Step): Backup["event"] {
  if (step.rekeys) return "reencrypted";
  return step.after === null ? "removed" : "replaced";
}

/**
 * Notes in each step where its old file can be had, and backs up those that git does not hold. On no branch, git may
 * drop the new files as well, so there both are backed up.
 */
export async function backUp(
  parts: StoreParts,
  work: WorkFolder,
  steps: Step[],
  commits: PendingCommit[],
  call: Call,
): Promise<void> {
  const { files, backups } = parts;
  const commitOf = new Map(commits.flatMap((commit) => commit.steps.map((step) => [step, commit])));
  const due: DueBackup[] = [];
  for await (const step of paced(steps)) {
    const name = files.nameOf(step.path);
    const oldFile = work.staged(step, "old");
    const commit = commitOf.get(step);
    const { head, isOnNoBranch } = commit?.state ?? {};
    if (name && isOnNoBranch && step.after !== null) {
      due.push({ file: work.staged(step, "new"), step, backup: { name, head, event: "written" } });
    }
    if (step.before === null) continue;
    if (files.isRecipientFile(step.path)) step.text = readFileSync(oldFile, "base64");
    if (!name || step.blob) continue;
    const blobInHead = commit?.state?.blobAt(relativeTo(commit.folder, step.path));
    if (!isOnNoBranch && isBlob(readFileSync(oldFile), blobInHead)) step.blob = blobInHead;
    else due.push({ file: oldFile, step, backup: { name, head, event: eventOf(step), movedTo: step.movedTo } });
  }
  if (due.length === 0) return;
  try {
    const save = backups.saver();
    await forEachInOrder(due, { ...call, progress() {} }, async ({ file, step, backup }) => {
      const id = await save({ ...backup, ciphertext: readFileSync(file, "base64"), modified: statSync(file).mtimeMs });
      if (backup.event !== "written") step.kept = id;
    });
    await backups.flush();
  } catch (error) {
    call.signal.throwIfAborted();
    throw toPassError(error).about("Nothing was changed, since the state folder could not take a backup.");
  }
}
