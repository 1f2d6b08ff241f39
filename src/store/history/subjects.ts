import { folderOf, inFolder } from "../../entry/names.ts";
// The commit messages of this server, which follow those of `pass`, and what history reads back from them.
import { upFrom } from "../../system/files.ts";

const REENCRYPTION = "Reencrypt password store using new GPG id";

/** Marks a commit as this product's, since its subject is the same as one by `pass`. */
export const TRAILER = "Unix-Pass-MCP-Change";

export function withTrailer({ message, id }: { message: string; id?: string | undefined }): string {
  return id ? `${message}\n\n${TRAILER}: ${id}` : message;
}

function recipients(ids: string[], folder: string): string {
  return `${ids.join(", ")}${folder && ` (${folder})`}`;
}

export const SUBJECTS = {
  insert: (name: string) => `Add given password for ${name} to store.`,
  generate: (name: string) => `Add generated password for ${name}.`,
  rotate: (name: string) => `Replace generated password for ${name}.`,
  edit: (name: string) => `Edit password for ${name} using unix-pass-mcp.`,
  restore: (name: string, revision: string) => `Restore ${name} to ${revision}.`,
  remove: (name: string) => `Remove ${name} from store.`,
  copy: (from: string, to: string) => `Copy ${from} to ${to}.`,
  move: (from: string, to: string) => `Rename ${from} to ${to}.`,
  merge: () => "Merge the entries that both sides changed.",
  pull: () => "Pull.",
  undo: (id: string, onlyRekeys: boolean) => (onlyRekeys ? `${REENCRYPTION} (undo of ${id}).` : `Undo change ${id}.`),
  reencrypt: (ids: string[], folder: string) => `${REENCRYPTION} ${recipients(ids, folder)}.`,
  setRecipients: (ids: string[], folder: string) =>
    ids.length > 0 ? `Set GPG id to ${recipients(ids, folder)}.` : `Deinitialize ${folder}.`,
};

/** The messages that `pass` and this server write about one entry, with its name replaced by NUL. */
const ABOUT_ONE_ENTRY =
  /^((Add|Edit|Replace|Append) (given |generated )?(password|OTP secret) for \0( to store| using [\w-]+)?|Restore \0 to [\w-]+)\.$/;

/** Whether the commit changed who can read its files, and no plaintext. */
export function isReencryption(subject: string): boolean {
  return subject.startsWith(REENCRYPTION);
}

/** Whether the message is known to name no entry but this one. */
export function namesOnly(subject: string, name: string): boolean {
  return ABOUT_ONE_ENTRY.test(subject.replace(` for ${name}`, " for \0").replace(`Restore ${name} `, "Restore \0 "));
}

/** The old names that an entry may have had, if this is the message of a move. `pass` also moves into a folder. */
export function renamedFrom(subject: string, name: string): string[] {
  return upFrom(name).flatMap((above) => {
    const ending = [` to ${above}.`, ` to ${above}/.`].find((each) => subject.endsWith(each));
    if (!ending || !subject.startsWith("Rename ")) return [];
    const source = subject.slice("Rename ".length, -ending.length).replace(/\/$/, "");
    const rest = name.slice(above.length);
    return [source + rest, inFolder(folderOf(source), rest.slice(1))];
  });
}
