import { randomInt, randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { hostname } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { type Call, inQueue, untilCancelled } from "../../system/call.ts";
import { errno } from "../../system/errors.ts";
import { namesIn, removeIfEmpty, statOf, unlessMissing } from "../../system/files.ts";
import { isRunning } from "../../system/process.ts";
import { sha256 } from "../../system/text.ts";
import { type Files, OWN_FOLDER, symlinkRefused } from "../files.ts";

const HEARTBEAT_MS = 1000;
const STALE_MS = 6000;

function shortHash(...parts: unknown[]): string {
  return sha256(parts.join(" ")).slice(0, 12);
}

/** Process IDs mean the same only on one machine and in one namespace. */
function processSpace(): string {
  return shortHash(hostname(), `${unlessMissing(() => fs.readlinkSync("/proc/self/ns/pid"))}`);
}

export function isTicket(name: string): boolean {
  return name.startsWith("lock.");
}

/**
 * A mutex between servers, kept in the store so that each finds it. Whoever puts down a ticket and then sees no other
 * live one holds it. A ticket is a folder named `lock.SPACE.PID.RANDOM.INODE.PLACE`. It is dead once its process has
 * gone, or its heartbeat has stopped.
 */
export class Tickets {
  private readonly inThisProcess = pLimit(1);

  /** `name` is that of the mutex's own folder. */
  constructor(
    private readonly files: Files,
    private readonly name: string,
  ) {}

  /** Runs `work` as the only holder. A ticket that is not empty by then stays, dead, for the next holder. */
  hold<T>(call: Call, work: (ticket: string) => Promise<T>): Promise<T> {
    return inQueue(this.inThisProcess, call, async () => {
      const ticket = ["lock", processSpace(), process.pid, randomUUID(), ...this.origin()].join(".");
      while (!this.tryToTake(ticket)) await untilCancelled(sleep(randomInt(2, 20)), call);
      const heartbeat = setInterval(() => fs.utimes(this.path(ticket), new Date(), new Date(), () => {}), HEARTBEAT_MS);
      try {
        return await work(ticket);
      } finally {
        clearInterval(heartbeat);
        this.release(ticket);
      }
    });
  }

  /** With no name, the path of the mutex's own folder. */
  path(name = ""): string {
    return join(this.files.absolute(OWN_FOLDER), this.name, name);
  }

  all(): string[] {
    return namesIn(this.path()).filter(isTicket);
  }

  dead(): string[] {
    return this.all().filter((ticket) => !this.isAlive(ticket));
  }

  /** False for a ticket that a synced folder has brought. One of version 1 tells only of its process space. */
  isFromHere(ticket: string): boolean {
    const [, space, , , ...origin] = ticket.split(".");
    return origin.length === 0 ? space === processSpace() : this.origin().some((part, index) => part === origin[index]);
  }

  /** A copy of the store has another inode, and another host or path. A store that was renamed or remounted keeps one. */
  private origin(): string[] {
    return [shortHash(this.files.stat("")?.ino), shortHash(hostname(), this.files.absolute(""))];
  }

  private isAlive(ticket: string): boolean {
    const [, space, pid] = ticket.split(".");
    const heartbeat = statOf(this.path(ticket))?.mtimeMs;
    if (heartbeat === undefined || Math.abs(Date.now() - heartbeat) > STALE_MS) return false;
    return space !== processSpace() || isRunning(Number(pid));
  }

  private tryToTake(ticket: string): boolean {
    const above = [dirname(this.path()), this.path()];
    if (above.some((folder) => statOf(folder)?.isSymbolicLink())) throw symlinkRefused(join(OWN_FOLDER, this.name));
    if (this.all().some((other) => this.isAlive(other))) return false;
    // One at a time, because a recursive mkdir reports a read-only disk as a missing folder.
    for (const folder of [...above, this.path(ticket)]) {
      try {
        fs.mkdirSync(folder);
      } catch (error) {
        // The last holder is removing the folders.
        if (errno(error) === "ENOENT" && folder !== above[0]) return false;
        if (errno(error) === "EEXIST") continue;
        this.release(ticket);
        throw error;
      }
    }
    const isContested = this.all().some((other) => other !== ticket && this.isAlive(other));
    if (isContested) this.release(ticket);
    return !isContested;
  }

  private release(ticket: string): void {
    if (!removeIfEmpty(this.path(ticket))) unlessMissing(() => fs.utimesSync(this.path(ticket), 0, 0));
    if (removeIfEmpty(this.path())) removeIfEmpty(dirname(this.path()));
  }
}
