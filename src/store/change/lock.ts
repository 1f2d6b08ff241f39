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
import { WorkFolder } from "./work-folder.ts";

/** In the store, so that every server finds it and a rename is atomic. git never adds or checks out a `.git`. */
const TICKETS = `${OWN_FOLDER}/.git`;
const HEARTBEAT_MS = 1000;
const STALE_MS = 6000;

function tag(...parts: unknown[]): string {
  return sha256(parts.join(" ")).slice(0, 12);
}

/** Process IDs mean the same only on one machine and in one namespace. */
function processSpace(): string {
  return tag(hostname(), `${unlessMissing(() => fs.readlinkSync("/proc/self/ns/pid"))}`);
}

export function isTicket(name: string): boolean {
  return name.startsWith("lock.");
}

/**
 * Whoever puts down a ticket and then sees no other live one holds the lock. A ticket is its holder's work folder,
 * named `lock.SPACE.PID.RANDOM.INODE.PLACE`. The next holder moves a dead one into its own, which also stops a holder
 * that was only stalled.
 */
export class Lock {
  private readonly inTurn = pLimit(1);

  constructor(
    private readonly files: Files,
    private readonly umask: number,
  ) {}

  /** The work folders of changes that were interrupted. Those that a synced folder brought are not ours to touch. */
  leftOver(): { own: WorkFolder[]; hasForeign: boolean } {
    const dead = this.tickets().filter((ticket) => !this.isAlive(ticket));
    const own = [...dead.filter((ticket) => this.isFromHere(ticket)), ...(this.hasOldJournal() ? [""] : [])];
    return { own: own.map((name) => this.folder(name)), hasForeign: dead.some((ticket) => !this.isFromHere(ticket)) };
  }

  /** Runs `work` as the only changer of the store. It must remove its folder, unless a change in it is unfinished. */
  hold<T>(call: Call, work: (folder: WorkFolder) => Promise<T>): Promise<T> {
    return inQueue(this.inTurn, call, async () => {
      const ticket = ["lock", processSpace(), process.pid, randomUUID(), ...this.origin()].join(".");
      while (!this.tryLock(ticket)) await untilCancelled(sleep(randomInt(2, 20)), call);
      const folder = this.folder(ticket);
      const heartbeat = setInterval(() => fs.utimes(folder.path, new Date(), new Date(), () => {}), HEARTBEAT_MS);
      try {
        this.takeOver(folder, ticket);
        return await work(folder);
      } finally {
        clearInterval(heartbeat);
        this.release(ticket);
      }
    });
  }

  private path(name = ""): string {
    return join(this.files.absolute(TICKETS), name);
  }

  private folder(ticket: string): WorkFolder {
    return new WorkFolder(this.files, this.umask, this.path(ticket));
  }

  private tickets(): string[] {
    return namesIn(this.path()).filter(isTicket);
  }

  /** A copy of the store has another inode, and another host or path. A store that was renamed or remounted keeps one. */
  private origin(): string[] {
    return [tag(this.files.stat("")?.ino), tag(hostname(), this.files.absolute(""))];
  }

  /** A ticket of version 1 is a file, and tells only of its process space. */
  private isFromHere(ticket: string): boolean {
    const [, space, , , ...origin] = ticket.split(".");
    return origin.length === 0 ? space === processSpace() : this.origin().some((part, index) => part === origin[index]);
  }

  /** Version 1 kept the journal and the staged files beside the tickets. */
  private hasOldJournal(): boolean {
    const isForeign = (ticket: string): boolean => ticket.split(".").length === 4 && !this.isFromHere(ticket);
    return namesIn(this.path()).some((name) => !isTicket(name)) && !this.tickets().some(isForeign);
  }

  private isAlive(ticket: string): boolean {
    const [, space, pid] = ticket.split(".");
    const beat = statOf(this.path(ticket))?.mtimeMs;
    if (beat === undefined || Math.abs(Date.now() - beat) > STALE_MS) return false;
    return space !== processSpace() || isRunning(Number(pid));
  }

  private tryLock(ticket: string): boolean {
    const path = this.path(ticket);
    const above = [dirname(this.path()), this.path()];
    if (above.some((folder) => statOf(folder)?.isSymbolicLink())) throw symlinkRefused(TICKETS);
    if (this.tickets().some((other) => this.isAlive(other))) return false;
    // One at a time, because a recursive mkdir reports a read-only disk as a missing folder.
    for (const folder of [...above, path]) {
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
    const isContested = this.tickets().some((other) => other !== ticket && this.isAlive(other));
    if (isContested) this.release(ticket);
    return !isContested;
  }

  private takeOver(folder: WorkFolder, own: string): void {
    const moveIn = (name: string, to: string): unknown => unlessMissing(() => fs.renameSync(this.path(name), to));
    if (this.hasOldJournal()) {
      // Copies first, so that a kill half way leaves the old journal whole.
      const names = namesIn(this.path()).filter((name) => !isTicket(name));
      const old = join(folder.path, "old");
      fs.mkdirSync(old);
      for (const name of names) fs.copyFileSync(this.path(name), join(old, name));
      fs.renameSync(old, join(folder.path, "lock.old"));
      for (const name of ["journal", ...names]) fs.rmSync(this.path(name), { force: true });
    }
    const dead = this.tickets().filter((ticket) => ticket !== own && !this.isAlive(ticket) && this.isFromHere(ticket));
    for (const [index, ticket] of dead.entries()) moveIn(ticket, join(folder.path, `lock.${index}`));
  }

  /** A folder that still holds a journal stays, as a dead ticket for the next holder. */
  private release(ticket: string): void {
    if (!removeIfEmpty(this.path(ticket))) unlessMissing(() => fs.utimesSync(this.path(ticket), 0, 0));
    if (removeIfEmpty(this.path())) removeIfEmpty(dirname(this.path()));
  }
}
