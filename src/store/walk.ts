import { type Dirent, readdirSync } from "node:fs";
import { type EntryName, inFolder, isReserved } from "../entry/names.ts";
import { type Call, paced } from "../system/call.ts";
import { unlessMissing } from "../system/files.ts";
import { type Files, OWN_FOLDER } from "./files.ts";

/** All that is under a folder, whatever the scope. */
export interface Contents {
  /** Sorted, dot-named ones included. */
  entries: EntryName[];
  /** Lists of recipients, and their signatures. */
  recipientFiles: string[];
  repositories: string[];
  links: string[];
  others: string[];
  unreadable: string[];
}

export async function walk(files: Files, top: string, call: Call): Promise<Contents> {
  const found: Contents = { entries: [], recipientFiles: [], repositories: [], links: [], others: [], unreadable: [] };
  const recipientFiles = files.recipientFilesIn("");
  const folders = [top];
  for await (const folder of paced(folders)) {
    call.signal.throwIfAborted();
    let items: Dirent[] = [];
    try {
      const list = (): Dirent[] => readdirSync(files.absolute(folder), { withFileTypes: true });
      // A name that is not UTF-8 cannot be opened, and must not pass for a folder that has just gone.
      items = folder.includes("\ufffd") ? list() : (unlessMissing(list) ?? []);
    } catch (error) {
      if (folder === top) throw error;
      found.unreadable.push(folder);
    }
    for (const item of items) {
      if (item.name === ".git" && folder !== OWN_FOLDER) found.repositories.push(folder);
      if (isReserved(item.name)) continue;
      const path = inFolder(folder, item.name);
      const name = item.isFile() ? files.nameOf(path) : undefined;
      if (name !== undefined) found.entries.push(name);
      else if (item.isDirectory()) folders.push(path);
      else if (item.isSymbolicLink()) found.links.push(path);
      else (recipientFiles.includes(item.name) ? found.recipientFiles : found.others).push(path);
    }
  }
  found.entries.sort();
  return found;
}
