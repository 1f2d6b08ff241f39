import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { start } from "../system/process.ts";
import { memoryPath } from "../system/streams.ts";

/**
 * Gives `work` a path for each value, in memory where the system has such files. They are gone when it ends, and a
 * watcher removes them if this process is killed, which closes the watcher's stdin.
 */
export async function withSecretFiles<T>(
  values: Record<string, string>,
  work: (paths: Record<string, string>) => Promise<T>,
): Promise<T> {
  if (Object.keys(values).length === 0) return work({});
  const folder = process.platform === "linux" ? memoryPath() : join(tmpdir(), randomUUID());
  const args = ["-c", 'read _; [ ! -d "$1" ] || rm -r -- "$1"', "sh", folder];
  const watcher = start(
    "/bin/sh",
    args,
    { env: { PATH: "/usr/bin:/bin" }, stdio: ["pipe", "ignore", "ignore"], detached: true },
    [],
  );
  watcher.on("error", () => {});
  try {
    mkdirSync(folder, { mode: 0o700 });
    for (const [name, value] of Object.entries(values)) writeFileSync(join(folder, name), value, { mode: 0o600 });
    return await work(Object.fromEntries(Object.keys(values).map((name) => [name, join(folder, name)])));
  } finally {
    rmSync(folder, { recursive: true, force: true });
    watcher.stdin?.destroy();
  }
}
