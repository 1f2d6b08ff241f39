import { isIP } from "node:net";
import { invalid } from "../system/errors.ts";

export interface Host {
  /** Lower case, in punycode, with no final dot. */
  name: string;
  port: string | undefined;
}

const HOST_AND_PORT = /^(\[[\da-f:.]+\]|[^\s/\\?#@%:*,()[\]]+)(?::(\d+))?$/i;

function parseHost(text: string): Host | undefined {
  const [, host, port] = HOST_AND_PORT.exec(text) ?? [];
  if (!host || !URL.canParse(`http://${text}`)) return undefined;
  const name = new URL(`http://${host}`).hostname.replace(/\.$/, "");
  // A lone word such as "web" is a folder, unless it can only be a host.
  const isHost = /^[^.]+(\.[^.]+)+$/.test(name) || name === "localhost" || name.startsWith("[") || port !== undefined;
  return isHost ? { name, port: port && String(Number(port)) } : undefined;
}

function isSubdomain(name: string, parent: string): boolean {
  return name.endsWith(`.${parent}`);
}

/** The host that an entry is for, and whether that is its file name. Outer folders only group: the innermost counts. */
export function hostOf(entry: string): { host: Host | undefined; isLeaf: boolean } {
  const segments = entry.split("/").map(parseHost);
  const leaf = segments.pop();
  const folder = segments.findLast((host) => host !== undefined);
  // Below a host, a file such as john.dev is a user name.
  const isLeaf = leaf !== undefined && (!folder || isSubdomain(`.${leaf.name}`, folder.name));
  return { host: isLeaf ? leaf : folder, isLeaf };
}

function parseSite(site: string): Host {
  const text = site.trim();
  // With no scheme, "data:,x@example.com" would read as a user at example.com.
  const written = /^([a-z][a-z\d+.-]*:\/\/|[^/\\?#]*@)/i.test(text) ? text : `https://${text}`;
  const url = URL.canParse(written) ? new URL(written) : undefined;
  const port = url?.port || (url?.protocol === "http:" ? "80" : "443");
  const host = url && /^https?:$/.test(url.protocol) ? parseHost(`${url.hostname}:${port}`) : undefined;
  if (host) return host;
  throw invalid("`site` is neither an http(s) URL nor a host. Give the page's address.");
}

/** The entries that fit a site best: its own host or a parent, never past the public suffix. */
export async function closestEntries(site: string, entries: string[]): Promise<string[]> {
  const wanted = parseSite(site);
  const { getDomain } = await import("tldts");
  const domainOf = (name: string): string =>
    isIP(name) ? name : (getDomain(name, { allowPrivateDomains: true, validateHostname: false }) ?? name);
  const domain = domainOf(wanted.name);

  const closeness = (host: Host | undefined): number => {
    if (!host) return 0;
    const { name, port } = host;
    if (port !== undefined && port !== wanted.port) return 0;
    // www.HOST stands for HOST, a little less well than HOST itself, but not for HOST's other subdomains.
    const isAlias = name === `www.${wanted.name}`;
    if (!(isAlias || name === wanted.name || isSubdomain(wanted.name, name)) || domainOf(name) !== domain) return 0;
    return 4 * (isAlias ? wanted.name : name).split(".").length + (port === undefined ? 0 : 2) + (isAlias ? 0 : 1);
  };

  // Parsing every name as a URL is slow, and a plain name that lacks the domain cannot fit.
  const mayFit = (entry: string): boolean => /[^ -~]|\[/.test(entry) || entry.toLowerCase().includes(domain);
  const scored = entries.filter(mayFit).map((entry) => ({ entry, score: closeness(hostOf(entry).host) }));
  const best = scored.reduce((most, { score }) => Math.max(most, score), 1);
  return scored.filter(({ score }) => score === best).map(({ entry }) => entry);
}
