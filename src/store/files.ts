import * as fs from "node:fs";
import type { Cipher } from "../cipher/cipher.ts";
import { type EntryName, folderOf, inFolder, leafOf } from "../entry/names.ts";
import { misconfigured, PassError, tooLarge, userMust } from "../system/errors.ts";
import { digestAt, statOf, unlessMissing } from "../system/files.ts";
import { MIB, quote, sha256 } from "../system/text.ts";
import { Ciphertext } from "./ciphertext.ts";

/** The largest entry that can be shown, searched or edited. */
export const MAX_ENTRY_BYTES = 4 * MIB;
/** The largest that can be moved, removed or re-encrypted. */
export const MAX_FILE_BYTES = 64 * MIB;

/** Holds the lock and the work folders of changes, under a `.git` that is no repository. */
export const OWN_FOLDER = ".unix-pass-mcp";

/** A file as it was when it was read. */
export interface StoreFile {
  bytes: Buffer;
  modified: Date;
}

export function symlinkRefused(path: string): PassError {
  const fix = userMust("replace it with a copy, or use the name that it points to.");
  return new PassError("symlink_refused", `${quote(path)} is a symbolic link, and links are not followed.`, fix);
}

export function notFound(name: string, kind = "entry"): PassError {
  return new PassError("not_found", `The store has no ${kind} ${quote(name)}.`, {
    forModel: "Use find or list to get the exact name.",
    forPerson: "Use `pass ls` to get the exact name.",
  });
}

/** Reads the store's files, which are still encrypted. Paths are relative to the store. */
export class Files {
  private realRoot: string | undefined;

  constructor(
    private readonly storeDir: string,
    private readonly layout: Pick<Cipher, "extension" | "recipientsFile">,
  ) {}

  /** The name of the file that lists a folder's recipients. */
  get recipientsFile(): string {
    return this.layout.recipientsFile;
  }

  /** The store's folder with links resolved, or undefined while there is none. */
  findRoot(): string | undefined {
    const exists = unlessMissing(() => fs.statSync(this.storeDir))?.isDirectory();
    this.realRoot = exists ? fs.realpathSync.native(this.storeDir) : undefined;
    return this.realRoot;
  }

  /** As `findRoot`, but throws if there is no store. `absolute` goes by what either of them found last. */
  requireRoot(): string {
    const root = this.findRoot();
    if (root !== undefined) return root;
    const fix = "Set PASSWORD_STORE_DIR, or create one with `pass init`.";
    throw misconfigured(`There is no password store at ${quote(this.storeDir)}.`, fix);
  }

  absolute(path: string): string {
    const root = this.realRoot ?? this.requireRoot();
    return path === "" ? root : `${root}/${path}`;
  }

  /** Tells this store's private files from those of others. */
  id(...more: string[]): string {
    return sha256([this.absolute(""), ...more].join("\0")).slice(0, 16);
  }

  pathOf(name: string): string {
    return name + this.layout.extension;
  }

  /** The entry that a path on disk is, if it is one. A path with a `..` is none, as it could pass for another name. */
  nameOf(path: string): EntryName | undefined {
    const { extension } = this.layout;
    const isPlainPath = path.split("/").every((part) => part !== "" && part !== "." && part !== "..");
    const isEntry = isPlainPath && path.endsWith(extension) && leafOf(path) !== extension;
    return isEntry ? (path.slice(0, -extension.length) as EntryName) : undefined;
  }

  /** The paths of a folder's list of recipients, and of that list's signature. */
  recipientFilesIn(folder: string): [list: string, signature: string] {
    const list = inFolder(folder, this.layout.recipientsFile);
    return [list, `${list}.sig`];
  }

  /** Whether it is a list of recipients, or the signature of one. */
  isRecipientFile(path: string): boolean {
    return this.recipientFilesIn(folderOf(path)).includes(path);
  }

  isRecipientList(path: string): boolean {
    return leafOf(path) === this.layout.recipientsFile;
  }

  stat(path: string): fs.Stats | undefined {
    return statOf(this.absolute(path));
  }

  hasEntry(name: string): boolean {
    return this.stat(this.pathOf(name))?.isFile() ?? false;
  }

  /** Undefined if no file is there. Throws for a link, or a file that is too large. */
  read(path: string, maxBytes = MAX_FILE_BYTES): StoreFile | undefined {
    const stats = this.stat(path);
    if (stats?.isSymbolicLink()) throw symlinkRefused(path);
    if (!stats?.isFile()) return undefined;
    if (stats.size > maxBytes) throw tooLarge(`${quote(path)} is too large.`, "Use `pass` for it.");
    const descriptor = fs.openSync(this.absolute(path), fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK);
    try {
      return { bytes: fs.readFileSync(descriptor), modified: stats.mtime };
    } finally {
      fs.closeSync(descriptor);
    }
  }

  /** Throws `not_found` if there is none. By default it refuses what is too large to be shown, armored or not. */
  entry(name: EntryName, maxBytes = 1.5 * MAX_ENTRY_BYTES): Ciphertext {
    const file = this.read(this.pathOf(name), maxBytes);
    if (!file) throw notFound(name);
    return new Ciphertext(name, file.bytes, file.modified);
  }

  /** The SHA-256 of the file at a path now, or null if none is there. */
  digest(path: string): string | null {
    return digestAt(this.absolute(path));
  }
}
