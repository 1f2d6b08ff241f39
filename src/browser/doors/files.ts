// Files: the agent has one folder. The browser and its server never touch it, and work on copies in a private one.
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { basename, dirname, join, parse, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { errno, invalid, misconfigured, PassError } from "../../system/errors.ts";
import { contains, realPathOf, statOf } from "../../system/files.ts";
import type { PrivateFolder } from "../../system/private-folder.ts";
import { expandPath, type Settings } from "../../system/settings.ts";
import { quote } from "../../system/text.ts";

const { O_NOFOLLOW, O_NONBLOCK, O_RDONLY } = fs.constants;

/** Gives the folder's real path. Throws if the agent could reach our own files through it. */
export function checkFilesFolder(settings: Settings): string {
  const folder = realPathOf(settings.browserFiles);
  const guarded = {
    "the store": settings.storeDir,
    "the keys": settings.gnupgHome,
    "the grants": settings.grantsFile,
    "the state folder": settings.stateDir,
    "the cache": settings.cacheDir,
    "the audit log": settings.auditLog,
  };
  for (const [what, path] of Object.entries(guarded)) {
    if (path === undefined || !(contains(folder, realPathOf(path)) || contains(realPathOf(path), folder))) continue;
    throw misconfigured(`PASS_MCP_BROWSER_FILES overlaps ${what}.`, "Give the browser a folder of its own.");
  }
  return folder;
}

/**
 * The agent's folder. It has no subfolders, since a program could swap one for a link between our check and our use.
 * A link at the end of a path is never followed.
 */
export class BrowserFiles {
  constructor(
    readonly folder: string,
    private readonly home: string,
    private readonly workspace: PrivateFolder,
  ) {}

  /** Copies a file of the agent's folder to where the browser may read it, and gives the copy's path. */
  async stageUpload(given: unknown): Promise<string> {
    const name = this.nameOf(given);
    const copy = join(this.workspace.subfolder("uploads", randomUUID()), name);
    const missing = new PassError(
      "not_found",
      `${quote(this.folder)} has no plain file ${quote(name)}.`,
      "Ask the user to put it there.",
    );
    await using file = await fs.promises.open(join(this.folder, name), O_RDONLY | O_NOFOLLOW | O_NONBLOCK).catch(() => {
      throw missing;
    });
    const stats = await file.stat();
    // A second hard link may be a file from anywhere else.
    if (!stats.isFile() || stats.nlink > 1) throw missing;
    await pipeline(file.createReadStream(), fs.createWriteStream(copy));
    return copy;
  }

  isStagedUpload(path: string): boolean {
    return contains(join(this.workspace.path, "uploads"), realPathOf(resolve(path)));
  }

  /** Where the browser's server is to write the file that the agent has named. It is alone in its folder. */
  stageOutput(given: unknown): string {
    const name = this.nameOf(given);
    return join(this.workspace.subfolder("output", randomUUID()), name);
  }

  /** Puts a private file into the agent's folder, in place of any of that name. Gives its path. */
  async deliver(source: string, name: string): Promise<string> {
    fs.mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    const partial = join(this.folder, `.${randomUUID()}`);
    try {
      await fs.promises.copyFile(source, partial, fs.constants.COPYFILE_EXCL);
      fs.renameSync(partial, join(this.folder, name));
    } catch (error) {
      fs.rmSync(partial, { force: true });
      throw new PassError(
        "pass_error",
        `${quote(name)} could not be written (${errno(error)}).`,
        "Choose another name.",
      );
    }
    return join(this.folder, name);
  }

  /** A plain name like the one that a site suggests, which no file has yet. */
  freeName(suggested: string): string {
    const { name, ext } = parse(suggested.replace(/^\.+|[/\p{C}]/gu, "_").slice(-100) || "download");
    let free = name + ext;
    for (let number = 2; statOf(join(this.folder, free)); number++) free = `${name} (${number})${ext}`;
    return free;
  }

  /** Throws unless the path leads straight into the agent's folder. */
  nameOf(given: unknown): string {
    if (typeof given === "string" && !/\p{Cc}/u.test(given)) {
      const path = given.startsWith("~") ? expandPath(given, this.home) : resolve(this.folder, given);
      const name = basename(path);
      if (realPathOf(dirname(path)) === this.folder && !name.startsWith(".")) return name;
    }
    throw invalid(
      `Files must lie directly in ${quote(this.folder)}.`,
      "Give a plain file name that starts with no dot.",
    );
  }
}
