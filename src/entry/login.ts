// What an entry's name and fields say of its sites and its user. Import it only when needed, as it loads sites.ts.
import { domainToUnicode } from "node:url";
import { fold } from "../system/text.ts";
import { type Body, fieldsNamed, lossyText, valueAt } from "./body.ts";
import { LOOSE_USERNAME_FIELDS, SITE_FIELDS, USERNAME_FIELDS } from "./labels.ts";
import { domainOf, fitOf, hasKnownSuffix, isBelow, type Site, siteInName, siteInUrl } from "./sites.ts";

export * from "./sites.ts";

export interface Login {
  sites: Site[];
  username: string | null;
  /** The label of the field that holds the username. Undefined if that comes from the entry's name. */
  usernameField: string | undefined;
  /** The hosts of an entry that reads two ways. None of them is served. */
  unclear: Site[];
}

function valuesOf(body: Body | undefined, labels: string[]): string[] {
  const values = body && labels.flatMap((label) => fieldsNamed(body, label).map((at) => valueAt(body, at, lossyText)));
  return values?.filter(Boolean) ?? [];
}

/** A field may list several, and a remark may follow one. Importers also write the IDs of phone apps there. */
function urlsIn(values: string[]): string[] {
  const items = values.flatMap((value) => value.split(/\n|[,;] +| +(?=https?:\/\/)/i));
  const urls = items.map((item) =>
    item.replace(/^\s*(- +)?["'<]?|["'>]?\s*$/g, "").replace(/^(\S+:\/\/\S+) .*| \(.*/, "$1"),
  );
  return urls.filter((url) => /\S\.\S|:\/\/\S|localhost/.test(url) && !/^(android|ios)(app)?:/i.test(url));
}

/** The Android app can file a login as `USER/password`. */
function partsOf(name: string): string[] {
  return name.replace(/\/password$/, "").split("/");
}

/** Sites that the entry mentions outside its url fields, and which a host in its name should then agree with. */
function mentionedSites(parts: string[], body: Body | undefined): Site[] {
  const lines = siteInName(parts.at(-1)!)
    ? (body?.lines.slice(1).filter((line) => /^https?:\/\/\S+\s*$/.test(line)) ?? [])
    : [];
  return urlsIn([...valuesOf(body, ["site", "launch"]), ...lines]).flatMap((url) => siteInUrl(url) ?? []);
}

/** A test for text that holds the first label of a host's domain as a whole word, as `Amazon Prime` does. */
function titleTest(host: string): (text: string) => boolean {
  const domain = domainOf(host);
  const label = /^[\d.]+$/.test(domain) ? domain : domain.split(".")[0]!;
  const words = [label, domainToUnicode(label) || label].map((word) => word.replace(/[^\p{L}\p{N}]/gu, "[^/]"));
  const pattern = new RegExp(`(?<![\\p{L}\\p{N}])(${words.join("|")})(?![\\p{L}\\p{N}])`, "u");
  return (text) => pattern.test(fold(text));
}

/** The host that a name alone stands for. Outer folders only group, so the innermost counts. */
function readName(parts: string[], user: string | undefined): Pick<Login, "sites" | "unclear"> {
  const folders = parts.map(siteInName);
  const leaf = folders.pop();
  const folder = folders.findLast(Boolean);
  if (!leaf || !folder || isBelow(`.${leaf.host}`, folder.host))
    return { sites: [leaf ?? folder ?? []].flat(), unclear: [] };
  // Below a host, a file such as john.dev is a user, unless a field names another one.
  const isUser = !user || !hasKnownSuffix(leaf.host) || `${fold(user)}@`.startsWith(`${fold(parts.at(-1)!)}@`);
  return isUser ? { sites: [folder], unclear: [] } : { sites: [], unclear: [folder, leaf] };
}

/** A file's name is a user only under a folder that names the site.  */
function userInName(path: string[], sites: Site[]): string | undefined {
  const tests = sites.map(({ host }) => titleTest(host));

  const [leaf = "", own] = [path.at(-1), siteInName(path.at(-1) ?? "")];
  if (own && sites.some(({ host }) => domainOf(host) === domainOf(own.host))) return undefined;
  return path.slice(0, -1).some((folder) => tests.some((test) => test(folder))) ? leaf : undefined;
}

/** With no body, what the name says by itself. */
export function loginOf(name: string, body: Body | undefined): Login {
  const parts = partsOf(name);
  const urls = urlsIn(valuesOf(body, SITE_FIELDS));
  const hasValue = (label: string): boolean => valuesOf(body, [label]).length > 0;
  const [user] = valuesOf(body, USERNAME_FIELDS);
  const told = urls.length > 0 ? urls.flatMap((url) => siteInUrl(url) ?? []) : mentionedSites(parts, body);
  const isAgreed = ({ host }: Site): boolean => told.some((site) => domainOf(site.host) === domainOf(host));
  let { sites, unclear } = readName(parts, user);
  if (urls.length > 0) [sites, unclear] = [[...told, ...[...sites, ...unclear].filter(isAgreed)], []];
  else if (told.length > 0 && !sites.some(isAgreed)) [sites, unclear] = [[], [...sites, ...unclear, ...told]];
  const inName = user === undefined ? userInName(parts, sites) : undefined;
  if (inName !== undefined) return { sites, unclear, username: inName, usernameField: undefined };
  const usernameField = [...USERNAME_FIELDS, ...LOOSE_USERNAME_FIELDS].find(hasValue);
  const [username = null] = usernameField ? valuesOf(body, [usernameField]) : [];
  return { sites, unclear, username, usernameField };
}

/** Whether an entry could gain a site by this change of name. If not, it need not be opened. */
export function mayGainByName(from: string, to: string): boolean {
  const hostsIn = (name: string): string[] =>
    partsOf(name).flatMap((part, index, all) => (siteInName(part) ? `${part} ${index === all.length - 1}` : []));
  return hostsIn(to).length > 0 && hostsIn(to).join("/") !== hostsIn(from).join("/");
}

/** The names that may be for an address: first those that hold its host, then those that hold only its title. */
export function candidatesFor(address: Site, names: string[]): [byHost: string[], byTitle: string[]] {
  const hasTitle = titleTest(address.host);
  const holdsHost = (name: string): boolean =>
    name.split("/").some((part) => {
      const site = siteInName(part);
      return site && fitOf({ ...site, isHttp: true }, address) === "own";
    });
  const titled = names.filter(hasTitle);
  const byHost = new Set(titled.filter(holdsHost));
  return [[...byHost], titled.filter((name) => !byHost.has(name))];
}
