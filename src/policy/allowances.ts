import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { folderOf } from "../entry/names.ts";
import { namesIn, unlessMissing, upFrom, writePrivate } from "../system/files.ts";
import { GlobList, globFor } from "../system/globs.ts";
import type { Settings } from "../system/settings.ts";
import { shellWord } from "../system/text.ts";

export const MAX_ALLOWED_MS = 12 * 60 * 60 * 1000;

const Allowance = z.object({
  version: z.literal(1),
  store: z.string(),
  globs: z.string(),
  from: z.number(),
  until: z.number(),
});
type Allowance = z.infer<typeof Allowance>;

/** A clock that is set back ends an approval, and does not lengthen it. */
export function isCurrent({ from, until }: Pick<Allowance, "from" | "until">): boolean {
  return from <= Date.now() && Date.now() < Math.min(until, from + MAX_ALLOWED_MS);
}

/** What the person has approved with `allow`. Each is a file in the state folder, so running servers see it. */
export class Allowances {
  private readonly folder: string;

  constructor(private readonly settings: Settings) {
    this.folder = join(settings.stateDir, "allowed");
  }

  private get store(): string {
    return unlessMissing(() => realpathSync(this.settings.storeDir)) ?? this.settings.storeDir;
  }

  /** Those of this store that have not run out. */
  current(): Allowance[] {
    const all = namesIn(this.folder).flatMap((file) => this.read(file) ?? []);
    return all.filter((allowance) => isCurrent(allowance) && allowance.store === this.store);
  }

  /** Gives a test of whether an entry is allowed just now. */
  matcher(): (name: string) => boolean {
    const lists = this.current().map(({ globs }) => new GlobList(globs, { restricts: false }));
    return (name) => lists.some((list) => list.matches(name));
  }

  async add(globs: GlobList, milliseconds: number): Promise<void> {
    const from = Date.now();
    this.remove((allowance) => !isCurrent(allowance));
    await this.write(
      `${randomUUID()}.json`,
      JSON.stringify({ version: 1, store: this.store, globs: globs.text, from, until: from + milliseconds }),
    );
  }

  /** Ends every allowance of every store, and every approval that a running server remembers. */
  async endAll(): Promise<void> {
    this.remove(() => true);
    await this.write("lock", randomUUID());
  }

  /** Changes at each `endAll`. */
  get lastLock(): string {
    return unlessMissing(() => readFileSync(join(this.folder, "lock"), "utf8")) ?? "";
  }

  /** One of our commands, with the variable that lets it find this server's state folder. */
  commandLine(words: string[]): string {
    const { XDG_STATE_HOME } = this.settings.env;
    const variables = XDG_STATE_HOME ? [`XDG_STATE_HOME=${shellWord(XDG_STATE_HOME)}`] : [];
    return [...variables, "unix-pass-mcp", ...words.map(shellWord)].join(" ");
  }

  /** The command that allows these entries for this very server. */
  commandFor(names: string[]): string {
    const { storeDir, home } = this.settings;
    const glob = names.length <= 3 ? names.map(globFor).join() : `${globFor(commonFolder(names))}*`;
    const command = this.commandLine(glob.startsWith("-") ? ["allow", "--", glob] : ["allow", glob]);
    return storeDir === join(home, ".password-store")
      ? command
      : `PASSWORD_STORE_DIR=${shellWord(storeDir)} ${command}`;
  }

  private read(file: string): Allowance | undefined {
    try {
      return Allowance.parse(JSON.parse(readFileSync(join(this.folder, file), "utf8")));
    } catch {
      return undefined;
    }
  }

  private write(file: string, text: string): Promise<void> {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    return writePrivate(join(this.folder, file), text);
  }

  private remove(isOver: (allowance: Allowance) => boolean): void {
    for (const file of namesIn(this.folder)) {
      const allowance = this.read(file);
      if (allowance && isOver(allowance)) rmSync(join(this.folder, file), { force: true });
    }
  }
}

/** With its final slash; empty if the names share no folder. */
function commonFolder(names: string[]): string {
  const folders = upFrom(folderOf(names[0] ?? ""));
  const shared = folders.find((folder) => names.every((name) => name.startsWith(`${folder}/`)));
  return shared === undefined ? "" : `${shared}/`;
}
