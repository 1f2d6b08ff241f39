import { describeSite, domainOf, gainedSites, mayGainByName } from "../../entry/login.ts";
import type { EntryName } from "../../entry/names.ts";
import type { Outline } from "../../policy/outline.ts";
import { hasCode } from "../../system/errors.ts";
import type { Ciphertext } from "../ciphertext.ts";
import type { ChangeBuilder } from "./builder.ts";

/** An entry's text under a name. It is decrypted only if that is needed. */
export type Version = { name: EntryName } & ({ plaintext: Buffer } | { read(): Ciphertext });

/** Of a file that cannot be read, only the name counts. */
async function outlineOf(builder: ChangeBuilder, version: Version): Promise<Outline> {
  try {
    const plaintext = "read" in version ? await builder.decrypt(version.read()) : version.plaintext;
    return builder.permit.outline(version.name, plaintext);
  } catch (error) {
    if (!hasCode(error, "no_secret_key", "gpg_error")) throw error;
    return builder.permit.outline(version.name, Buffer.alloc(0));
  }
}

/**
 * The sites that the text of `now` has under `name`, and one of the former versions lacked. A new entry has no former
 * version, and may name one domain without approval.
 */
export async function newSites(
  builder: ChangeBuilder,
  name: string,
  now: Version,
  formerly: Version[],
): Promise<string[]> {
  const isOnlyRenamed = formerly.length === 1 && formerly[0] === now;
  if (isOnlyRenamed && !mayGainByName(now.name, name)) return [];
  const outline = await outlineOf(builder, now);
  const { sites } = outline.login(name);
  if (sites.length === 0) return [];
  if (formerly.length === 0) {
    const domains = new Set(sites.map(({ host }) => domainOf(host)));
    return domains.size > 1 ? sites.map(describeSite) : [];
  }
  const gained: typeof sites = [];
  for (const version of formerly) {
    const former = version === now ? outline : await outlineOf(builder, version);
    gained.push(...gainedSites(former.login().sites, sites));
  }
  return gained.map(describeSite);
}
