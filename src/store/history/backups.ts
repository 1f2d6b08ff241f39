import { randomUUID } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import type { EntryName } from "../../entry/names.ts";
import { PassError } from "../../system/errors.ts";
import { flush, namesIn, writePrivate } from "../../system/files.ts";
import { once } from "../../system/once.ts";
import { sha256 } from "../../system/text.ts";
import { Ciphertext } from "../ciphertext.ts";
import type { StateFolder } from "./state-folder.ts";

const Backup = z.object({
  version: z.literal([1, 2]),
  name: z.string(),
  /**
   * What became of this version. Version 2 adds `reencrypted`, and `written` for a new file that git may drop. Only
   * version 1 has `absent`, which holds no file.
   */
  event: z.enum(["replaced", "removed", "reencrypted", "written", "absent"]),
  time: z.number(),
  /** The repository's newest commit at the time, which places the backup among the commits. */
  head: z.string().optional(),
  movedTo: z.string().optional(),
  /** The file in base64. */
  ciphertext: z.string().optional(),
  modified: z.number().optional(),
});

export type Backup = z.infer<typeof Backup>;

/** An encrypted value that is kept outside the store. */
export interface Rescued {
  path: string;
  discard: () => void;
}

function nameTag(name: string): string {
  return sha256(name).slice(0, 16);
}

/** The backups of one change have the same number, and later ones a higher. */
export function numberOf(id: string): number {
  return Number.parseInt(id, 10);
}

/** Versions that git does not hold, kept for good and privately outside the store. They are still encrypted. */
export class Backups {
  constructor(private readonly state: StateFolder) {}

  /** Oldest first. An ID is a file name, `NUMBER-NAMETAG-EVENT-TAG.json`, whose last tag is the new name's or random. */
  ids(): string[] {
    const ids = namesIn(this.state.path("kept")).filter((id) => id.endsWith(".json"));
    return ids.sort((a, b) => numberOf(a) - numberOf(b));
  }

  /** Of these IDs, those of a name's own versions, and those of the entries that were moved to it. */
  static about(ids: string[], name: string): { own: string[]; arrivals: string[] } {
    const tag = nameTag(name);
    return {
      own: ids.filter((id) => id.includes(`-${tag}-`)),
      arrivals: ids.filter((id) => id.endsWith(`-${tag}.json`)),
    };
  }

  /** Undefined if the backup is damaged or has been purged. */
  read(id: string): Backup | undefined {
    try {
      return Backup.parse(JSON.parse(readFileSync(join(this.state.path("kept"), id), "utf8")));
    } catch {
      return undefined;
    }
  }

  /** The encrypted file in a backup. Undefined if it holds none, is damaged, or has been purged. */
  readFile(id: string): Ciphertext | undefined {
    const backup = this.read(id);
    if (backup?.ciphertext === undefined) return undefined;
    const modified = new Date(backup.modified ?? backup.time);
    return new Ciphertext(backup.name as EntryName, Buffer.from(backup.ciphertext, "base64"), modified);
  }

  /** As `readFile`, for a backup that was there a moment ago. Throws if it has gone. */
  requireFile(id: string): Ciphertext {
    const file = this.readFile(id);
    if (file) return file;
    throw new PassError("not_found", "That backup has just been removed.", "Call history again.");
  }

  /** Gives a function that saves one change's backups. Their IDs sort last, even if the clock was set back. */
  saver(): (backup: Omit<Backup, "version" | "time">) => Promise<string> {
    const number = Math.max(Date.now(), numberOf(this.ids().at(-1) ?? "0") + 1);
    const folder = once(() => this.state.make("kept"));
    return async (backup) => {
      const { name, event, movedTo = randomUUID() } = backup;
      const id = `${number + Number(event === "written")}-${nameTag(name)}-${event}-${nameTag(movedTo)}.json`;
      await writePrivate(join(await folder(), id), JSON.stringify({ version: 2, time: Date.now(), ...backup }));
      return id;
    };
  }

  /** Keeps a message that the store does not hold, as a file that gpg can open. It survives a power cut. */
  async rescue(message: Buffer): Promise<Rescued> {
    const folder = await this.state.make("rescued");
    const path = join(folder, `${randomUUID()}.gpg`);
    await writePrivate(path, message);
    await flush(folder);
    return { path, discard: () => rmSync(path, { force: true }) };
  }

  rescuedFiles(): string[] {
    const folder = this.state.path("rescued");
    return namesIn(folder)
      .filter((name) => name.endsWith(".gpg"))
      .map((name) => join(folder, name));
  }

  flush(): Promise<void> {
    return flush(this.state.path("kept"));
  }
}
