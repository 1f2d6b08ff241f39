import type { EntryName } from "../../entry/names.ts";
import type { Outline } from "../../policy/outline.ts";
import { hasCode } from "../../system/errors.ts";
import type { Ciphertext } from "../ciphertext.ts";
import type { Drafting } from "./drafting.ts";

/** An entry's text under a name. It is decrypted only if that is needed. */
export type Version = { name: EntryName } & ({ plaintext: Buffer } | { read(): Ciphertext });

/** Of a file that cannot be read, only the name counts. */
async function outlineOf(drafting: Drafting, version: Version): Promise<Outline> {
  try {
    const plaintext = "read" in version ? await drafting.decrypt(version.read()) : version.plaintext;
    return drafting.permit.outline(version.name, plaintext);
  } catch (error) {
    if (!hasCode(error, "no_secret_key", "gpg_error")) throw error;
    return drafting.permit.outline(version.name, Buffer.alloc(0));
  }
}

/**
 * The sites that the text of `now` has under `name`, and one of the former versions lacked. A new entry has no former
 * version, and gets one domain for nothing.
 */
export async function newSites(drafting: Drafting, name: string, now: Version, formerly: Version[]): Promise<string[]> {
  const { describeSite, domainOf, gainedSites, mayGainByName } = await import("../../entry/login.ts");
  if (formerly.length === 1 && formerly[0] === now && !mayGainByName(now.name, name)) return [];
  const outline = await outlineOf(drafting, now);
  const { sites } = await outline.login(name);
  const gained = formerly.length === 0 && new Set(sites.map(({ host }) => domainOf(host))).size > 1 ? sites : [];
  for (const version of sites.length > 0 ? formerly : []) {
    const former = version === now ? outline : await outlineOf(drafting, version);
    gained.push(...gainedSites((await former.login()).sites, sites));
  }
  return gained.map(describeSite);
}
