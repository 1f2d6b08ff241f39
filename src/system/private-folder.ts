import type { ChildProcess } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { start } from "./process.ts";

/** It tries twice, since a program that is ending too may still write there. */
const REMOVE_AT_END_OF_INPUT = 'read _; [ ! -d "$1" ] || { rm -rf -- "$1"; sleep 2; rm -rf -- "$1"; }';

/** A folder that only this user can enter. It is gone once disposed of, and also if this process is killed. */
export class PrivateFolder implements Disposable {
  readonly path: string;
  private readonly watcher: ChildProcess;

  constructor(parent: string, prefix = "") {
    mkdirSync(parent, { recursive: true, mode: 0o700 });
    this.path = mkdtempSync(`${join(realpathSync(parent), "/")}${prefix}`);
    // The watcher's stdin closes when this process ends, however it does.
    const options = { env: { PATH: "/usr/bin:/bin" }, cwd: "/", detached: true };
    const args = ["-c", REMOVE_AT_END_OF_INPUT, "sh", this.path];
    this.watcher = start("/bin/sh", args, { ...options, stdio: ["pipe", "ignore", "ignore"] });
    this.watcher.on("error", () => {});
  }

  /** In memory on Linux. Elsewhere it lies in the temporary folder, which is on disk. */
  static inMemory(): PrivateFolder {
    return new PrivateFolder(process.platform === "linux" ? "/dev/shm" : tmpdir(), "unix-pass-mcp-");
  }

  /** Gives the path of a folder inside, which it makes if need be. */
  subfolder(...names: string[]): string {
    const path = join(this.path, ...names);
    mkdirSync(path, { recursive: true, mode: 0o700 });
    return path;
  }

  [Symbol.dispose](): void {
    try {
      rmSync(this.path, { recursive: true, force: true, maxRetries: 3 });
    } catch {
      // The watcher tries again.
    }
    this.watcher.stdin?.destroy();
  }
}
