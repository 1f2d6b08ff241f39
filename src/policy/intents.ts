import type { EntryName } from "../entry/names.ts";

/** The gate for each kind of step. The last three are about a folder: its recipients, or all that is in it. */
export const GATE_FOR = {
  write: "write",
  copy: "write",
  reencrypt: "destructive",
  remove: "destructive",
  merge: "write",
  receive: "network",
  pull: "network",
  folder: "destructive",
  copyFolder: "write",
} as const;

export function isOfFolder({ kind }: Intent): boolean {
  return kind === "pull" || kind === "folder" || kind === "copyFolder";
}

/** One thing that a change is about to do. */
export interface Intent {
  kind: keyof typeof GATE_FOR;
  /** An entry, or for the last three kinds a folder. */
  name: string;
  /** The entry whose value is copied. */
  from?: EntryName;
  /** The SHA-256 of the file that the value is taken from. */
  digest?: string | null;
  /** What of an existing entry is lost, and the SHA-256 of its file. */
  replaces?: { what: "password" | "entry"; digest: string | null } | undefined;
  /** For a value that a site issues: who could get it beside the store's usual readers, and beside that site. */
  exposure?: { keys: string[]; sites: string[] };
  /** The field names that an edit was given. */
  fields?: string[];
  /** The keys that could not read this secret, or in this folder, and then can. */
  gained?: string[];
  /** The sites that this password could not be sent to, and then can. */
  sites?: string[];
  /** Whether the caller gets to see the new password. */
  isShown?: boolean;
  /** Whether the caller's choices leave a generated password easy to guess. */
  isGuessable?: boolean;
  /** Whether the new password goes into a page. */
  isFilled?: boolean;
  /** Whether an old version comes back from before a change that this product did not make. */
  predatesOutsideChange?: boolean;
}
