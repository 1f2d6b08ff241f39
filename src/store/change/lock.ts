import { randomInt, randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { hostname } from "node:os";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { type Call, inQueue, untilCancelled } from "../../system/call.ts";
import { errno, PassError } from "../../system/errors.ts";
import { namesIn, removeIfEmpty, statOf, unlessMissing } from "../../system/files.ts";
import { sha256 } from "../../system/text.ts";
import { symlinkRefused } from "../files.ts";
import { WORK_FOLDER, type WorkFolder } from "./work-folder.ts";

const HEARTBEAT_MS = 1000;
const STALE_MS = 6000;

/** Process IDs mean the same only on one machine and in one namespace. */
function processSpace(): string {
  return sha256(`${hostname()} ${unlessMissing(() => fs.readlinkSync("/proc/self/ns/pid"))}`).slice(0, 12);
}

/**
 * Whoever puts down a ticket and then sees no other live one holds the lock. No two tickets share a name, so clearing
 * a dead one can never free a live holder's lock, as it can with one lock file.
 */
export class Lock {
  private readonly inTurn = pLimit(1);

  constructor(private readonly folder: WorkFolder) {}

  isHeld(): boolean {
    return this.tickets().some(this.isAlive);
  }

  /** Runs `work` as the only changer of the store. `checkHeld` throws if this process stalled and lost the lock. */
  hold<T>(call: Call, work: (checkHeld: () => void) => Promise<T>): Promise<T> {
    return inQueue(this.inTurn, call, async () => {
      const ticket = `lock.${processSpace()}.${process.pid}.${randomUUID()}`;
      while (!this.tryLock(ticket)) await untilCancelled(sleep(randomInt(2, 20)), call);
      const path = this.folder.path(ticket);
      const heartbeat = setInterval(() => fs.utimes(path, new Date(), new Date(), () => {}), HEARTBEAT_MS);
      try {
        return await work(() => {
          if (statOf(path)) return;
          throw new PassError("conflict", "This server stalled and another took over.", "Try again.");
        });
      } finally {
        clearInterval(heartbeat);
        this.release(ticket);
      }
    });
  }

  private tickets(): string[] {
    return namesIn(this.folder.path()).filter((name) => name.startsWith("lock."));
  }

  private readonly isAlive = (ticket: string): boolean => {
    const [, space, pid] = ticket.split(".");
    const beat = statOf(this.folder.path(ticket))?.mtimeMs;
    if (beat === undefined || Math.abs(Date.now() - beat) > STALE_MS) return false;
    try {
      return space !== processSpace() || process.kill(Number(pid), 0);
    } catch (error) {
      return errno(error) !== "ESRCH";
    }
  };

  private tryLock(ticket: string): boolean {
    const folder = this.folder.path();
    if ([dirname(folder), folder].some((path) => statOf(path)?.isSymbolicLink())) throw symlinkRefused(WORK_FOLDER);
    if (this.isHeld()) return false;
    try {
      fs.mkdirSync(folder, { recursive: true });
      fs.writeFileSync(this.folder.path(ticket), "");
    } catch (error) {
      // The last holder is removing the folder.
      if (errno(error) === "ENOENT") return false;
      this.release(ticket);
      throw error;
    }
    const others = this.tickets().filter((other) => other !== ticket);
    const contested = others.some(this.isAlive);
    for (const spent of contested ? [ticket] : others) fs.rmSync(this.folder.path(spent), { force: true });
    return !contested;
  }

  private release(ticket: string): void {
    fs.rmSync(this.folder.path(ticket), { force: true });
    if (removeIfEmpty(this.folder.path())) removeIfEmpty(dirname(this.folder.path()));
  }
}
