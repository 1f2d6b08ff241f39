import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { errno } from "./errors.ts";
import { sha256 } from "./text.ts";

const fsync = promisify(fs.fsync);

/** What `lookUp` gives, or undefined if the path that it looks at does not exist. */
export function unlessMissing<T>(lookUp: () => T): T | undefined {
  try {
    return lookUp();
  } catch (error) {
    if (["ENOENT", "ENOTDIR", "ENAMETOOLONG"].includes(errno(error) ?? "")) return undefined;
    throw error;
  }
}

export function statOf(path: string): fs.Stats | undefined {
  return unlessMissing(() => fs.lstatSync(path, { throwIfNoEntry: false }));
}

/** The SHA-256 of a file, or of where a link points. Null if neither is there. */
export function digestAt(path: string): string | null {
  const stats = statOf(path);
  if (stats?.isSymbolicLink()) return sha256(`link ${fs.readlinkSync(path)}`);
  return stats?.isFile() ? sha256(fs.readFileSync(path)) : null;
}

export function namesIn(folder: string): string[] {
  return unlessMissing(() => fs.readdirSync(folder)) ?? [];
}

/** A relative path, then each folder above it, up to the root, which is "". */
export function upFrom(path: string): string[] {
  if (path === "") return [""];
  const parent = path.slice(0, Math.max(0, path.lastIndexOf("/")));
  return [path, ...upFrom(parent)];
}

/** Returns whether the folder is now gone. */
export function removeIfEmpty(folder: string): boolean {
  try {
    fs.rmdirSync(folder);
    return true;
  } catch (error) {
    return errno(error) === "ENOENT";
  }
}

/** Waits until a file, or the names in a folder, would survive a power cut. */
export async function flush(path: string): Promise<void> {
  const descriptor = fs.openSync(path, "r");
  try {
    await fsync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** Puts a private file in place whole or not at all. */
export async function writePrivate(path: string, data: Buffer | string, { durable = true } = {}): Promise<void> {
  const partial = `${path}.${process.pid}.partial`;
  try {
    fs.writeFileSync(partial, data, { mode: 0o600 });
    if (durable) await flush(partial);
    fs.renameSync(partial, path);
  } catch (error) {
    fs.rmSync(partial, { force: true });
    throw error;
  }
}

/** The path with every link resolved, as far as it exists. */
export function realPathOf(path: string): string {
  return unlessMissing(() => fs.realpathSync.native(path)) ?? join(realPathOf(dirname(path)), basename(path));
}

/** For two absolute paths. A folder contains itself. */
export function contains(folder: string, path: string): boolean {
  return join(path, "/").startsWith(join(folder, "/"));
}
