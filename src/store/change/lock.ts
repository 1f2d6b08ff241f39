import * as fs from "node:fs";
import { join } from "node:path";
import type { Call } from "../../system/call.ts";
import { namesIn, unlessMissing } from "../../system/files.ts";
import type { Files } from "../files.ts";
import { isTicket, Tickets } from "./tickets.ts";
import { WorkFolder } from "./work-folder.ts";

/** Version 1 had no folder for each change, and worked in the one that holds the tickets. */
const VERSION_1_FOLDER = "";

/**
 * The lock for changing a store. Its holder's ticket is also its work folder. The next holder moves a dead one into
 * its own, which also stops a holder that was only stalled.
 */
export class Lock {
  private readonly tickets: Tickets;

  constructor(
    private readonly files: Files,
    private readonly umask: number,
  ) {
    // git never adds or checks out a path named `.git`.
    this.tickets = new Tickets(files, ".git");
  }

  /** The work folders of changes that were interrupted. Those that a synced folder brought are not ours to touch. */
  leftOver(): { own: WorkFolder[]; hasForeign: boolean } {
    const dead = this.tickets.dead();
    const own = dead.filter((ticket) => this.tickets.isFromHere(ticket));
    const folders = this.hasOldJournal() ? [...own, VERSION_1_FOLDER] : own;
    return { own: folders.map((name) => this.workFolder(name)), hasForeign: own.length < dead.length };
  }

  /** Runs `task` as the only changer of the store. It must remove its folder, unless a change in it is unfinished. */
  hold<T>(call: Call, task: (folder: WorkFolder) => Promise<T>): Promise<T> {
    return this.tickets.hold(call, (ticket) => {
      const folder = this.workFolder(ticket);
      if (this.hasOldJournal()) this.takeOverOldJournal(folder);
      const dead = this.tickets.dead().filter((other) => other !== ticket && this.tickets.isFromHere(other));
      for (const [index, other] of dead.entries()) {
        unlessMissing(() => fs.renameSync(this.tickets.path(other), join(folder.path, `lock.${index}`)));
      }
      return task(folder);
    });
  }

  private workFolder(ticket: string): WorkFolder {
    return new WorkFolder(this.files, this.umask, this.tickets.path(ticket));
  }

  /** Version 1 kept the journal and the staged files beside the tickets. */
  private hasOldJournal(): boolean {
    const isForeign = (ticket: string): boolean => ticket.split(".").length === 4 && !this.tickets.isFromHere(ticket);
    return namesIn(this.tickets.path()).some((name) => !isTicket(name)) && !this.tickets.all().some(isForeign);
  }

  /** It copies first, so that a kill half way leaves the old journal whole. */
  private takeOverOldJournal(folder: WorkFolder): void {
    const names = namesIn(this.tickets.path()).filter((name) => !isTicket(name));
    const copy = join(folder.path, "old");
    fs.mkdirSync(copy);
    for (const name of names) fs.copyFileSync(this.tickets.path(name), join(copy, name));
    fs.renameSync(copy, join(folder.path, "lock.old"));
    for (const name of ["journal", ...names]) fs.rmSync(this.tickets.path(name), { force: true });
  }
}
