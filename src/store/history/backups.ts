import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { flush, namesIn, writePrivate } from "../../system/files.ts";
import { sha256 } from "../../system/text.ts";
import type { Files } from "../files.ts";

const KEEP_MS = 30 * 24 * 60 * 60 * 1000;

const Backup = z.object({
  version: z.literal(1),
  name: z.string(),
  /** Only 1.0.0 wrote `absent`, which holds no version. */
  event: z.enum(["replaced", "removed", "absent"]),
  time: z.number(),
  /** The repository's newest commit at the time, which places the record among the commits. */
  head: z.string().optional(),
  /** The old file in base64, unless git holds it. */
  ciphertext: z.string().optional(),
  modified: z.number().optional(),
});

export type Backup = z.infer<typeof Backup>;

function nameTag(name: string): string {
  return sha256(name).slice(0, 16);
}

function isExpired(id: string): boolean {
  const [time, , event] = id.split("-");
  return event !== "absent" && Date.now() - Number(time) > KEEP_MS;
}

export function bytesOf({ ciphertext }: Backup): Buffer | undefined {
  return ciphertext === undefined ? undefined : Buffer.from(ciphertext, "base64");
}

/** What git does not know of each entry's past, kept privately outside the store. */
export class Backups {
  constructor(
    private readonly stateDir: string,
    private readonly files: Files,
  ) {}

  private get folder(): string {
    return join(this.stateDir, "kept", this.files.id());
  }

  /** Oldest first. An ID is a file name, `TIME-NAMETAG-EVENT-RANDOM.json`. */
  ids(name?: string): string[] {
    const tag = name === undefined ? "" : `-${nameTag(name)}-`;
    return namesIn(this.folder)
      .filter((id) => id.endsWith(".json") && id.includes(tag) && !isExpired(id))
      .sort();
  }

  /** Hands out IDs that sort after those of all backups, even if the clock was set back. */
  idMaker(): (name: string, event: Backup["event"]) => string {
    const time = Math.max(Date.now(), Number.parseInt(this.ids().at(-1) ?? "0", 10) + 1);
    return (name, event) => `${time}-${nameTag(name)}-${event}-${randomUUID().slice(-12)}.json`;
  }

  /** Undefined if the backup is damaged or has just gone. */
  read(id: string): Backup | undefined {
    try {
      return Backup.parse(JSON.parse(readFileSync(join(this.folder, id), "utf8")));
    } catch {
      return undefined;
    }
  }

  async save(id: string, backup: Omit<Backup, "version" | "time">): Promise<void> {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    await writePrivate(join(this.folder, id), JSON.stringify({ version: 1, time: Date.now(), ...backup }));
  }

  flush(): Promise<void> {
    return flush(this.folder);
  }

  discard(ids: readonly string[]): void {
    const present = new Set(ids.length > 0 ? namesIn(this.folder) : []);
    for (const id of ids) if (present.has(id)) rmSync(join(this.folder, id), { force: true });
  }

  /** Also clears what a killed server left half written, so it must run under the lock. */
  discardExpired(): void {
    this.discard(namesIn(this.folder).filter((id) => isExpired(id) || id.endsWith(".partial")));
  }
}
