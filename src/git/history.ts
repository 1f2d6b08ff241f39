import * as z from "zod";
import { gitError, literal, type Repository, splitNul } from "./repository.ts";

export const LoggedCommit = z.object({ hash: z.string(), subject: z.string(), date: z.string() });
export type LoggedCommit = z.infer<typeof LoggedCommit>;

export interface FileCommit extends LoggedCommit {
  /** Undefined if the commit removed the file. */
  blob: string | undefined;
  body: string;
}

export interface CommitChanges {
  hash: string;
  time: number;
  subject: string;
  /** `blob` is undefined for a removal; `from` is set for a rename that changed no byte. */
  files: { path: string; blob: string | undefined; from: string | undefined }[];
}

async function logWithBodies(
  repository: Repository,
  selection: string[],
): Promise<(LoggedCommit & { body: string })[]> {
  return splitNul(await repository.log(["--format=%H %cI %s%n%b", ...selection])).map((record) => {
    const [, hash, date, subject, body] = /^(\S+) (\S+) ([^\n]*)\n(.*)$/s.exec(record)!;
    return { hash: hash!, subject: subject!, date: date!, body: body! };
  });
}

/** Newest first. `selection` is what follows `git log`. */
export async function log(repository: Repository, selection: string[]): Promise<LoggedCommit[]> {
  return (await logWithBodies(repository, selection)).map(({ hash, subject, date }) => ({ hash, subject, date }));
}

/** The commits that changed one file, newest first. */
export async function fileHistory(repository: Repository, path: string): Promise<FileCommit[]> {
  const commits = await logWithBodies(repository, ["--topo-order", "--", literal(path)]);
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

/** What each commit changed, newest first. */
export async function allChanges(repository: Repository): Promise<CommitChanges[]> {
  const args = ["--format=%H %ct %s", "--raw", "--root", "--no-abbrev", "--find-renames=100%"];
  const records = splitNul(await repository.log(args)).values();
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
