import * as z from "zod";
import { gitError, literal, type Repository, splitNul } from "./repository.ts";

export const LoggedCommit = z.object({ hash: z.string(), subject: z.string(), date: z.string() });
export type LoggedCommit = z.infer<typeof LoggedCommit>;

export interface FileCommit extends LoggedCommit {
  /** Undefined if the commit removed the file. */
  blob: string | undefined;
}

export interface CommitChanges {
  hash: string;
  time: number;
  subject: string;
  /** `blob` is undefined for a removal; `from` is set for a rename that changed no byte. */
  files: { path: string; blob: string | undefined; from: string | undefined }[];
}

/** Newest first. `selection` is what follows `git log`. */
export async function log(repository: Repository, selection: string[]): Promise<LoggedCommit[]> {
  const output = await repository.log(["--format=%H %cI %s", ...selection]);
  return splitNul(output).map((record) => {
    const [hash, date, ...words] = record.split(" ");
    return { hash: hash!, subject: words.join(" "), date: date! };
  });
}

/** The commits that changed one file, newest first. */
export async function fileHistory(repository: Repository, path: string): Promise<FileCommit[]> {
  const commits = await log(repository, ["--topo-order", "--", literal(path)]);
  if (commits.length === 0) return [];
  const input = commits.map(({ hash }) => `${hash}:${path}\n`).join("");
  const rows = (await repository.run(["cat-file", "--batch-check"], { input })).split("\n");
  return commits.map((commit, index) => ({ ...commit, blob: /^(\w+) blob \d+$/.exec(rows[index]!)?.[1] }));
}

export async function readBlob(repository: Repository, blob: string): Promise<Buffer> {
  const outcome = await repository.try(["cat-file", "blob", blob]);
  if (outcome.status !== 0) throw gitError("That version cannot be read.", outcome);
  return outcome.stdout;
}

/** What each commit changed, newest first. `selection` is what follows `git log`. */
async function changes(repository: Repository, selection: string[], input?: string): Promise<CommitChanges[]> {
  const args = ["--format=%H %ct %s", "--raw", "--root", "--no-abbrev", ...selection];
  const records = splitNul(await repository.log(args, { input })).values();
  const nextPath = (): string => records.next().value ?? "";
  const commits: CommitChanges[] = [];
  for (const record of records) {
    const words = record.trimStart().split(" ");
    if (words[0]!.startsWith(":")) {
      const [, , , blob, kind = ""] = words;
      const from = kind.startsWith("R") ? nextPath() : undefined;
      commits.at(-1)!.files.push({ from, path: nextPath(), blob: kind === "D" ? undefined : blob });
    } else
      commits.push({ hash: words[0]!, time: Number(words[1]) * 1000, subject: words.slice(2).join(" "), files: [] });
  }
  return commits;
}

export function allChanges(repository: Repository): Promise<CommitChanges[]> {
  return changes(repository, ["--find-renames=100%"]);
}

/** Every commit that removed a file, with all else that it changed. A merge counts against each parent. */
export async function removingCommits(repository: Repository): Promise<CommitChanges[]> {
  const options = ["--no-renames", "--diff-merges=separate"];
  const removing = await changes(repository, [...options, "--diff-filter=D"]);
  if (removing.length === 0) return [];
  const input = removing.map(({ hash }) => `${hash}\n`).join("");
  return changes(repository, [...options, "--no-walk", "--stdin"], input);
}
