// What an entry's name and fields say of its sites and its user. Import it only when needed, as it loads sites.ts.
import { domainToUnicode } from "node:url";
import { fold } from "../system/text.ts";
import { type Body, fieldsNamed, lossyText, valueAt } from "./body.ts";
import { LOOSE_USERNAME_FIELDS, SITE_FIELDS, USERNAME_FIELDS } from "./labels.ts";
import { leafOf } from "./names.ts";
import { domainOf, fitOf, hasKnownSuffix, isAtOrBelow, type Site, siteInName, siteInUrl } from "./sites.ts";

export * from "./sites.ts";

export interface Login {
  sites: Site[];
  username: string | null;
  /** The label of the field that holds the username. Undefined if that comes from the entry's name. */
  usernameField: string | undefined;
  /** The hosts of an entry that reads two ways. None of them is served. */
  unclear: Site[];
}

type Hosts = Pick<Login, "sites" | "unclear">;

/** An entry's name, cut at its slashes. */
interface Path {
  folders: string[];
  leaf: string;
}

const URL_SEPARATOR = /\n|[,;] +| +(?=https?:\/\/)/i;
const LIST_MARKER_AND_QUOTES = /^\s*(- +)?["'<]?|["'>]?\s*$/g;
/** Whatever follows a full URL after a space, or a bare host in parentheses. The group is the full URL. */
const REMARK = /^(\S+:\/\/\S+) .*| \(.*/;
const LIKE_AN_ADDRESS = /\S\.\S|:\/\/\S|localhost/;
const PHONE_APP_ID = /^(android|ios)(app)?:/i;
const URL_ALONE = /^https?:\/\/\S+\s*$/;
const IPV4_ADDRESS = /^[\d.]+$/;
const LETTER_OR_DIGIT = String.raw`[\p{L}\p{N}]`;
const PUNCTUATION = /[^\p{L}\p{N}]/gu;

/** The values that are not empty, in the order of `labels`. */
function valuesOf(body: Body | undefined, labels: string[]): string[] {
  if (!body) return [];
  const fields = labels.flatMap((label) => fieldsNamed(body, label));
  return fields.map((field) => valueAt(body, field, lossyText)).filter((value) => value !== "");
}

/** A field may list several, and a remark may follow one. Importers also write the IDs of phone apps there. */
function urlsIn(values: string[]): string[] {
  return values
    .flatMap((value) => value.split(URL_SEPARATOR))
    .map((item) => item.replace(LIST_MARKER_AND_QUOTES, "").replace(REMARK, "$1"))
    .filter((url) => LIKE_AN_ADDRESS.test(url) && !PHONE_APP_ID.test(url));
}

function sitesIn(urls: string[]): Site[] {
  return urls.map(siteInUrl).filter((site) => site !== undefined);
}

function sharesDomain(site: Site, others: Site[]): boolean {
  return others.some((other) => domainOf(other.host) === domainOf(site.host));
}

/** The Android app can file a login as `USER/password`, and then the leaf is `USER`. */
function pathOf(name: string): Path {
  const path = name.replace(/\/password$/, "");
  return { folders: path.split("/").slice(0, -1), leaf: leafOf(path) };
}

/** Sites that the entry mentions outside its url fields, and which a host in its name should then agree with. */
function mentionedSites({ leaf }: Path, body: Body | undefined): Site[] {
  const values = valuesOf(body, ["site", "launch"]);
  const bareUrls = body && siteInName(leaf) ? body.lines.slice(1).filter((line) => URL_ALONE.test(line)) : [];
  return sitesIn(urlsIn([...values, ...bareUrls]));
}

/** A test for text that holds the first label of a host's domain as a whole word, as `Amazon Prime` does. */
function titleTest(host: string): (text: string) => boolean {
  const domain = domainOf(host);
  const [firstLabel = domain] = domain.split(".");
  const title = IPV4_ADDRESS.test(domain) ? domain : firstLabel;
  // Any character may stand for a hyphen, so that `my bank` is a title of my-bank.com.
  const spellings = [title, domainToUnicode(title) || title].map((word) => word.replace(PUNCTUATION, "[^/]"));
  const pattern = new RegExp(`(?<!${LETTER_OR_DIGIT})(${spellings.join("|")})(?!${LETTER_OR_DIGIT})`, "u");
  return (text) => pattern.test(fold(text));
}

/** The host that a name alone stands for. Outer folders only group, so the innermost counts. */
function hostsByName(path: Path, user: string | undefined): Hosts {
  const leaf = siteInName(path.leaf);
  const folder = path.folders.map(siteInName).findLast((site) => site !== undefined);
  if (!leaf) return { sites: folder ? [folder] : [], unclear: [] };
  if (!folder || isAtOrBelow(leaf.host, folder.host)) return { sites: [leaf], unclear: [] };
  // Below a host, a file such as john.dev is a user, unless a field names another one.
  const namesOtherUser = user !== undefined && !isSameUser(user, path.leaf);
  if (namesOtherUser && hasKnownSuffix(leaf.host)) return { sites: [], unclear: [folder, leaf] };
  return { sites: [folder], unclear: [] };
}

/** Whether a username is `name`, or an email address that starts with `name@`. */
function isSameUser(username: string, name: string): boolean {
  return fold(username) === fold(name) || fold(username).startsWith(`${fold(name)}@`);
}

/** The url fields decide. Without any, the name does, unless the entry mentions only other sites. */
function hostsOf(path: Path, body: Body | undefined, user: string | undefined): Hosts {
  const byName = hostsByName(path, user);
  const allInName = [...byName.sites, ...byName.unclear];
  const urls = urlsIn(valuesOf(body, SITE_FIELDS));
  if (urls.length > 0) {
    const inFields = sitesIn(urls);
    const agreeing = allInName.filter((site) => sharesDomain(site, inFields));
    return { sites: [...inFields, ...agreeing], unclear: [] };
  }
  const mentioned = mentionedSites(path, body);
  if (mentioned.length === 0 || byName.sites.some((site) => sharesDomain(site, mentioned))) return byName;
  return { sites: [], unclear: [...allInName, ...mentioned] };
}

/** A file's name is a user only under a folder that names the site. */
function isLeafAUser({ folders, leaf }: Path, sites: Site[]): boolean {
  const leafAsSite = siteInName(leaf);
  if (leafAsSite && sharesDomain(leafAsSite, sites)) return false;
  return sites.some(({ host }) => folders.some(titleTest(host)));
}

/** With no body, what the name says by itself. */
export function loginOf(name: string, body: Body | undefined): Login {
  const path = pathOf(name);
  const [user] = valuesOf(body, USERNAME_FIELDS);
  const hosts = hostsOf(path, body, user);
  if (user === undefined && isLeafAUser(path, hosts.sites)) {
    return { ...hosts, username: path.leaf, usernameField: undefined };
  }
  for (const usernameField of [...USERNAME_FIELDS, ...LOOSE_USERNAME_FIELDS]) {
    const [username] = valuesOf(body, [usernameField]);
    if (username !== undefined) return { ...hosts, username, usernameField };
  }
  return { ...hosts, username: null, usernameField: undefined };
}

/** The parts of a name that are hosts. A folder ends in its slash, since a host means something else as the leaf. */
function hostPartsOf(name: string): string {
  const { folders, leaf } = pathOf(name);
  const parts = folders.filter((folder) => siteInName(folder)).map((folder) => `${folder}/`);
  if (siteInName(leaf)) parts.push(leaf);
  return parts.join("");
}

/** Whether an entry could gain a site by this change of name. If not, it need not be opened. */
export function mayGainByName(from: string, to: string): boolean {
  const after = hostPartsOf(to);
  return after !== "" && after !== hostPartsOf(from);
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
