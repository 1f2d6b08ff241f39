// A git that is killed outright leaves its lock files behind, and then no other git can work.
import { rmSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { statOf } from "../system/files.ts";
import type { Outcome } from "../system/process.ts";

interface Repository {
  path: string;
  try(args: string[]): Promise<Outcome>;
}

/** A live git holds a ref's lock for a few milliseconds. */
const PATIENCE_MS = 500;

/**
 * Removes the locks on these refs, or on `index`, that were taken within the given times and are not let go. The caller
 * must know that a git of its own died then.
 */
export async function clearLocks(repository: Repository, locked: string[], from: number, until: number): Promise<void> {
  const args = [...locked, "reftable/tables.list"].flatMap((name) => ["--git-path", `${name}.lock`]);
  const lines = (await repository.try(["rev-parse", ...args])).stdout.toString().split("\n").filter(Boolean);
  const takenAt = (path: string): number => statOf(path)?.mtimeMs ?? Number.NaN;
  const locks = lines.map((line) => resolve(repository.path, line)).map((path) => ({ path, at: takenAt(path) }));
  const suspects = locks.filter(({ at }) => from <= at && at <= until);
  if (suspects.length > 0) await sleep(PATIENCE_MS);
  for (const { path, at } of suspects) if (takenAt(path) === at) rmSync(path, { force: true });
}

/** As `clearLocks`, for all that a commit or a pull locks. */
export async function clearCommitLocks(repository: Repository, from: number, until: number): Promise<void> {
  const branch = (await repository.try(["symbolic-ref", "--quiet", "HEAD"])).stdout.toString().trim();
  await clearLocks(repository, ["index", "HEAD", ...(branch ? [branch] : [])], from, until);
}
