// Where a secret may be saved that a site has issued, given that the model chooses the entry's name.

import type { Site } from "../entry/login.ts";
import { describeSite, fitOf, parseAddress } from "../entry/login.ts";
import { folderOf } from "../entry/names.ts";
import type { Outline } from "../policy/outline.ts";
import type { Draft } from "../store/change/draft.ts";
import { PassError } from "../system/errors.ts";
import { quote } from "../system/text.ts";
import type { Context } from "./context.ts";

/**
 * Throws if a new entry would serve another site than the `issuer`, which is an origin, or null for a program. Has
 * the person approve an existing entry that does, and a folder with readers that the store's root lacks.
 */
export async function checkIssuedValue(
  { stores }: Context,
  draft: Draft,
  entry: Outline,
  issuer: string | null,
): Promise<void> {
  const isIssuers = (site: Site): boolean =>
    issuer !== null && !site.hasWildcard && fitOf(site, parseAddress(issuer)) === "own";
  const sites = entry
    .login()
    .sites.filter((site) => !isIssuers(site))
    .map(describeSite);
  if (sites.length > 0 && !stores.hasEntry(entry.name)) {
    const cause = `Under the name ${quote(entry.name)}, the secret could be sent to ${sites.join(", ")}, which did not issue it.`;
    throw new PassError("wrong_site", cause, "Choose a name with no other host in it, such as api/NAME.");
  }
  const usualReaders = await draft.after.othersIn("").catch((): string[] => []);
  const readers = await draft.after.othersIn(folderOf(entry.name));
  draft.declareExposure(entry.name, { keys: readers.filter((key) => !usualReaders.includes(key)), sites });
}
