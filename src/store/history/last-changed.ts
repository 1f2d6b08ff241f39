import { inFolder } from "../../entry/names.ts";
import { isBlob } from "../../git/commit.ts";
import type { Ciphertext } from "../ciphertext.ts";
import type { Files } from "../files.ts";
import type { Histories } from "./old-versions.ts";
import { isReencryption } from "./subjects.ts";

/**
 * Gives a function that tells when an entry last changed. A clone gives every file today's date, so git's word counts
 * if it is earlier. A rename or a re-encryption does not make a password new.
 */
export function lastChanged(files: Files, histories: Histories): (file: Ciphertext) => number {
  const known = new Map<string, { blob: string | undefined; time: number }>();
  for (const [folder, history] of histories) {
    for (const commit of history.toReversed()) {
      for (const { path, after, from } of commit.files) {
        const earlier = from || isReencryption(commit.subject) ? known.get(inFolder(folder, from ?? path)) : undefined;
        known.set(inFolder(folder, path), { blob: after?.blob, time: earlier?.time ?? Date.parse(commit.date) });
      }
    }
  }
  return ({ name, bytes, modified }) => {
    const last = known.get(files.pathOf(name));
    return last && isBlob(bytes, last.blob) ? Math.min(last.time, modified.getTime()) : modified.getTime();
  };
}
