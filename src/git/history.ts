import * as z from "zod";
import { gitError, type Repository, splitNul } from "./repository.ts";

export const LoggedCommit = z.object({ hash: z.string(), subject: z.string(), date: z.string() });
export type LoggedCommit = z.infer<typeof LoggedCommit>;

/** A file in a commit. */
export interface TreeEntry {
  mode: string;
  blob: string;
}

export interface FileChange {
  path: string;
  /** Undefined where there is no file. For a merge, `before` is by its first parent. */
  before: TreeEntry | undefined;
  after: TreeEntry | undefined;
  /** The old path, for a rename. */
  from?: string;
}

export interface Commit extends LoggedCommit {
  hasParent: boolean;
  author: { name: string; email: string; date: string };
  message: string;
  files: FileChange[];
}

const NO_FILE = "000000";
const RAW = ["--raw", "--no-abbrev", "--no-renames"];

/** Newest first. `selection` is what follows `git log`. */
export async function log(repository: Repository, selection: string[]): Promise<LoggedCommit[]> {
  return splitNul(await repository.log(["--format=%H %cI %s", ...selection])).map((record) => {
    const [hash = "", date = "", ...words] = record.split(" ");
    return { hash, subject: words.join(" "), date };
  });
}

/** Reads one line of git's raw format: a colon for each parent, the modes, the blobs, a status, and then the paths. */
function fileChange(line: string, nextPath: () => string): FileChange {
  const text = line.trimStart();
  const parents = text.lastIndexOf(":") + 1;
  const words = text.slice(parents).split(" ");
  const modes = words.slice(0, parents + 1);
  const blobs = words.slice(parents + 1, -1);
  const entryAt = (index: number): TreeEntry | undefined => {
    const mode = modes[index];
    const blob = blobs[index];
    return mode && blob && mode !== NO_FILE ? { mode, blob } : undefined;
  };
  const isRename = parents === 1 && words.at(-1)?.startsWith("R");
  const from = isRename ? { from: nextPath() } : {};
  return { ...from, path: nextPath(), before: entryAt(0), after: entryAt(parents) };
}

/** Commits with what each changed, newest first. `selection` is what follows `git log`. */
export async function commits(repository: Repository, selection: string[]): Promise<Commit[]> {
  const format = "--format=%H%n%P%n%cI%n%an%n%ae%n%aI%n%s%n%B";
  const records = splitNul(await repository.log([format, ...RAW, "--root", ...selection])).values();
  const found: Commit[] = [];
  for (const record of records) {
    if (record.trimStart().startsWith(":"))
      found.at(-1)?.files.push(fileChange(record, () => records.next().value ?? ""));
    else if (record.trim()) {
      const [hash = "", parents, date = "", name = "", email = "", written = "", subject = "", ...rest] = record
        .trimStart()
        .split("\n");
      const author = { name, email, date: written };
      found.push({ hash, date, subject, hasParent: Boolean(parents), author, message: rest.join("\n"), files: [] });
    }
  }
  return found;
}

export async function changesBetween(repository: Repository, from: string, to: string): Promise<FileChange[]> {
  const records = splitNul(await repository.run(["diff-tree", "-r", "-z", ...RAW, from, to])).values();
  return Array.from(records, (record) => fileChange(record, () => records.next().value ?? ""));
}

export async function readBlob(repository: Repository, blob: string): Promise<Buffer> {
  const outcome = await repository.try(["cat-file", "blob", blob]);
  if (outcome.status !== 0) throw gitError("That version cannot be read.", outcome);
  return outcome.stdout;
}

/** Hands over each blob that git has, as it comes, so that they are never in memory together. */
export async function readBlobs(
  repository: Repository,
  blobs: string[],
  take: (blob: string, bytes: Buffer) => void,
): Promise<void> {
  if (blobs.length === 0) return;
  let chunks: Buffer[] = [];
  let size = 0;
  let needed = 0;
  let failure: unknown;
  const onOutput = (stream: string, chunk: Buffer): void => {
    if (stream !== "stdout" || failure) return;
    chunks.push(chunk);
    size += chunk.length;
    if (size < needed) return;
    let rest = Buffer.concat(chunks);
    for (let end = rest.indexOf("\n"); end >= 0; end = rest.indexOf("\n")) {
      const [blob = "", , length] = rest.toString("latin1", 0, end).split(" ");
      needed = end + 1 + (length === undefined ? 0 : Number(length) + 1);
      if (rest.length < needed) break;
      try {
        if (length !== undefined) take(blob, rest.subarray(end + 1, needed - 1));
      } catch (error) {
        failure ??= error;
      }
      [rest, needed] = [rest.subarray(needed), 0];
    }
    [chunks, size] = [[rest], rest.length];
  };
  const options = { input: `${blobs.join("\n")}\n`, onOutput, maxOutput: Number.POSITIVE_INFINITY };
  await repository.run(["cat-file", "--batch"], {
    ...options,
    seconds: repository.timeoutSeconds * Math.ceil(blobs.length / 1000),
  });
  if (failure) throw failure;
}
