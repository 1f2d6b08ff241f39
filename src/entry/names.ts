import { PassError } from "../system/errors.ts";

const MAX_NAME_BYTES = 1024;
const RESERVED_PART = /(^|\/)\.(git|extensions)(\/|$)/i;
const CONTROL_OR_LONE_SURROGATE = /[\p{Cc}\p{Cs}]/u;

/** An entry's name as the disk spells it. Policy judges only these, never a name as a caller gave it. */
export type EntryName = string & { readonly isSpelledAsOnDisk: true };

/** Whether a part of the path belongs to git or to `pass` itself. */
export function isReserved(path: string): boolean {
  return RESERVED_PART.test(path);
}

function flaw(name: string): string | undefined {
  if (name === "") return "is empty";
  if (Buffer.byteLength(name) > MAX_NAME_BYTES) return "is longer than 1,024 bytes";
  if (CONTROL_OR_LONE_SURROGATE.test(name)) return "holds a control character";
  if (name.split("/").some((part) => part === "" || part === "." || part === "..")) {
    return 'starts or ends with "/", or has an empty, "." or ".." part';
  }
  if (isReserved(name)) return 'has a ".git" or ".extensions" part';
  return undefined;
}

export function isValidName(name: string): boolean {
  return flaw(name) === undefined;
}

export function checkName(name: string): string {
  const problem = flaw(name);
  if (problem) throw new PassError("invalid_pass_name", `The name ${problem}.`, "Give one like web/example.com/alice.");
  return name;
}

/** A folder's name without its optional final slash. The root is "". */
export function checkFolderName(folder: string): string {
  return folder === "" ? "" : checkName(folder.replace(/\/$/, ""));
}

export function isListed(name: string): boolean {
  const isHidden = name.split("/").some((part) => part.startsWith("."));
  return !isHidden && isValidName(name);
}

export function inFolder(folder: string, name: string): string {
  return folder === "" ? name : `${folder}/${name}`;
}

export function folderOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}

export function leafOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function isWithin(folder: string, path: string): boolean {
  return folder === "" || path === folder || path.startsWith(`${folder}/`);
}

export function relativeTo(folder: string, path: string): string {
  return folder === "" ? path : path.slice(folder.length + 1);
}
