import { inFolder } from "../../entry/names.ts";
import { isBlob } from "../../git/commit.ts";
import { allChanges } from "../../git/history.ts";
import type { Call } from "../../system/call.ts";
import type { Ciphertext } from "../ciphertext.ts";
import type { Store } from "../store.ts";
import { isReencryption } from "./subjects.ts";

/**
 * Gives a function that tells when an entry last changed. A clone gives every file today's date, so git's word counts
 * if it is earlier. A rename or a re-encryption does not make a password new.
 */
export async function lastChanged(store: Store, names: string[], call: Call): Promise<(file: Ciphertext) => number> {
  const known = new Map<string, { blob: string | undefined; time: number }>();
  for (const [folder] of store.repositories.group(names, (name) => name)) {
    const commits = await allChanges(store.repositories.at(folder, call)).catch(() => {
      call.signal.throwIfAborted();
      call.warn("git's history could not be read, so ages come from file dates alone.");
      return [];
    });
    for (const { time, subject, files } of commits.reverse()) {
      for (const { path, blob, from } of files) {
        const earlier = from || isReencryption(subject) ? known.get(inFolder(folder, from ?? path)) : undefined;
        known.set(inFolder(folder, path), { blob, time: earlier?.time ?? time });
      }
    }
  }
  return ({ name, bytes, modified }) => {
    const last = known.get(store.files.pathOf(name));
    return last && isBlob(bytes, last.blob) ? Math.min(last.time, modified.getTime()) : modified.getTime();
  };
}
