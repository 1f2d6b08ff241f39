import { randomUUID } from "node:crypto";
import { copyFileSync } from "node:fs";
import { folderOf } from "../../entry/names.ts";
import { advance, type Pull, planPull } from "../../git/pull.ts";
import type { Repository } from "../../git/repository.ts";
import { paced, uncancellable } from "../../system/call.ts";
import { removeIfEmpty, upFrom } from "../../system/files.ts";
import type { Files } from "../files.ts";
import { checkNotPaused } from "./commit.ts";
import type { WorkFolder } from "./work-folder.ts";

/** First copies what git may overwrite, so that it can be put back by a rename, which needs no room on the disk. */
export async function pull(
  repository: Repository,
  files: Files,
  work: WorkFolder,
  { ref, rebase }: { ref: string; rebase: boolean },
): Promise<Pull | undefined> {
  checkNotPaused(repository);
  const planned = await planPull(repository, ref, rebase);
  if (!planned) return undefined;
  const copies = new Map<string, { digest: string | null; copy: string | undefined }>();
  const isIntact = (path: string): boolean => files.digest(path) === copies.get(path)!.digest;
  const putBack = (path: string): void => {
    const { copy } = copies.get(path)!;
    if (copy || files.stat(path)?.isFile()) work.put(path, copy);
    if (!copy) for (const folder of upFrom(folderOf(path)).slice(0, -1)) removeIfEmpty(files.absolute(folder));
  };
  try {
    for await (const path of paced(planned.incoming)) {
      const copy = files.stat(path)?.isFile() ? work.staged({ id: randomUUID() }, "old") : undefined;
      if (copy) copyFileSync(files.absolute(path), copy);
      copies.set(path, { digest: files.digest(path), copy });
    }
    await advance(repository.with({ call: uncancellable() }), planned, { isIntact, putBack });
  } finally {
    await work.clear();
  }
  return planned;
}
