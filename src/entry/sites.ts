// Whether a login is for an address. The public suffix list is slow to load, so import this only when it is needed.
import { isIP } from "node:net";
import { parse } from "tldts";
import { invalid } from "../system/errors.ts";
import { splitUrl } from "./urls.ts";

/** A site that an entry names, or the address of a page. */
export interface Site {
  /** Lower case, in punycode, with no final dot. */
  host: string;
  /** An entry with none serves every port. */
  port: string | undefined;
  isHttp: boolean;
  hasWildcard: boolean;
}

/** `subdomain` needs the person's approval, since many sites hand their subdomains out. */
export type SiteMatch = "own" | "subdomain" | "none";

const HOST_AND_PORT = /^(?<wildcard>\*\.)?(?<host>\[[\da-f:.]+\]|[^\s/\\?#@%:*,()[\]]+)(?::(?<port>\d+))?$/i;
const DOTTED_NAME = /^[^.]+(\.[^.]+)+$/;
const SCHEME_OR_USER_INFO = /^([a-z][a-z\d+.-]*:\/\/|[^/\\?#]*@)/i;
const SIGN_IN_LABEL = /^(www\d?|m|log-?[io]n|sign-?[io]n|accounts?|o?auth|sso|idp?|identity|secure)\./;
/** One label alone, or a suffix that is kept for local networks. */
const PRIVATE_NAME = /^[^.]+$|\.(localhost|local|lan|internal|home\.arpa)$/;
/** Loopback, and the ranges of RFC 1918. */
const PRIVATE_IPV4 = /^(127|10|192\.168|172\.(1[6-9]|2\d|3[01]))\./;
/** Loopback, and fc00::/7. */
const PRIVATE_IPV6 = /^\[(::1\]|f[cd][\da-f]{2}:)/;

function isPrivate(host: string): boolean {
  if (host.startsWith("[")) return PRIVATE_IPV6.test(host);
  if (isIP(host)) return PRIVATE_IPV4.test(host);
  return PRIVATE_NAME.test(host);
}

function defaultPort(isHttp: boolean): string {
  return isHttp ? "80" : "443";
}

function suffixFacts(host: string): ReturnType<typeof parse> {
  return parse(host, { allowPrivateDomains: true, extractHostname: false, validateHostname: false });
}

/** The part of a host that one owner has registered. An address or a public suffix is its own. */
export function domainOf(host: string): string {
  return suffixFacts(host).domain ?? host;
}

/** Whether a host ends as real ones do, unlike `john.doe`. */
export function hasKnownSuffix(host: string): boolean {
  const { isIcann, isPrivate: isListed, isIp } = suffixFacts(host);
  return Boolean(isIcann || isListed || isIp) || isPrivate(host) || /\.(test|example)$/.test(host);
}

/** Spells the host and the port as a browser does. */
function normalized(site: Site): Site {
  const host = new URL(`http://${site.host}`).hostname.replace(/\.$/, "");
  const port = site.port === undefined ? undefined : String(Number(site.port));
  return { ...site, host, port };
}

/** The site that one part of an entry's name stands for. A lone word such as "web" is only a folder. */
export function siteInName(part: string): Site | undefined {
  const { wildcard, host, port } = HOST_AND_PORT.exec(part)?.groups ?? {};
  if (!host || !URL.canParse(`http://${host}:${port ?? 80}`)) return undefined;
  const site = normalized({ host, port, isHttp: false, hasWildcard: wildcard !== undefined });
  if (port !== undefined) return site;
  // A URL takes a number such as 2024 for an IPv4 address.
  if (/^\d+$/.test(host)) return undefined;
  const isHost = DOTTED_NAME.test(site.host) || site.host === "localhost" || site.host.startsWith("[");
  return isHost ? site : undefined;
}

/** Undefined for what is no web address. */
export function siteInUrl(text: string): Site | undefined {
  const url = splitUrl(text);
  if (!url || !["", "http://", "https://"].includes(url.scheme)) return undefined;
  const { scheme, host, port, hasWildcard } = url;
  return normalized({ host, port, isHttp: scheme === "http://", hasWildcard });
}

/** Reads a page's address as a browser does. A bare host means https. */
export function parseAddress(given: string): Site {
  const text = given.trim();
  // With no scheme, "data:,x@example.com" would read as a user at example.com.
  const url = URL.parse(SCHEME_OR_USER_INFO.test(text) ? text : `https://${text}`);
  if (!url || !["http:", "https:"].includes(url.protocol) || url.hostname.includes("*")) {
    throw invalid("`site` is neither an http(s) URL nor a host.", "Give the page's address.");
  }
  const isHttp = url.protocol === "http:";
  return normalized({ host: url.hostname, port: url.port || defaultPort(isHttp), isHttp, hasWildcard: false });
}

export function describeSite({ host, port, isHttp, hasWildcard }: Site): string {
  const scheme = isHttp ? "http" : "https";
  const wildcard = hasWildcard ? "*." : "";
  const portSuffix = port === undefined || port === defaultPort(isHttp) ? "" : `:${port}`;
  return `${scheme}://${wildcard}${host}${portSuffix}`;
}

export function isBelow(host: string, parent: string): boolean {
  return host.endsWith(`.${parent}`);
}

export function isAtOrBelow(host: string, parent: string): boolean {
  return host === parent || isBelow(host, parent);
}

/** Takes labels such as `www.` and `login.` off the front, but never part of the registered domain. */
function withoutSignInLabels(host: string): string {
  let rest = host;
  while (SIGN_IN_LABEL.test(rest) && rest !== domainOf(rest)) rest = rest.replace(SIGN_IN_LABEL, "");
  return rest;
}

/** The one judge of whether a site that an entry names serves an address. */
export function fitOf(site: Site, address: Site): SiteMatch {
  const isPortRight = site.port === undefined || site.port === address.port;
  const isSchemeRight = !address.isHttp || site.isHttp || isPrivate(address.host);
  if (!isPortRight || !isSchemeRight || domainOf(site.host) !== domainOf(address.host)) return "none";
  const base = withoutSignInLabels(site.host);
  if (base === withoutSignInLabels(address.host)) return "own";
  if (site.hasWildcard && isBelow(address.host, site.host)) return "own";
  return isBelow(address.host, base) ? "subdomain" : "none";
}

/** Points for how closely a site fits. Each outweighs all that follow it together, as a host has under 256 labels. */
const POINTS = { ownSite: 1024, eachLabel: 4, namesPort: 2, sameHost: 1 };

function closenessOf(site: Site, address: Site, fit: SiteMatch): number {
  if (fit === "none") return 0;
  let points = POINTS.eachLabel * withoutSignInLabels(site.host).split(".").length;
  if (fit === "own") points += POINTS.ownSite;
  if (site.port !== undefined) points += POINTS.namesPort;
  if (site.host === address.host) points += POINTS.sameHost;
  return points;
}

/** The best fit of any of these sites, and a number that is higher for a closer one. */
export function bestFit(sites: Site[], address: Site): { fit: SiteMatch; closeness: number } {
  let best: { fit: SiteMatch; closeness: number } = { fit: "none", closeness: 0 };
  for (const site of sites) {
    const fit = fitOf(site, address);
    const closeness = closenessOf(site, address, fit);
    if (closeness > best.closeness) best = { fit, closeness };
  }
  return best;
}

/** Whether an entry with the site `old` already serves all that `site` would. */
function covers(old: Site, site: Site): boolean {
  if (fitOf(old, site) !== "own" || old.port !== site.port) return false;
  if (!site.hasWildcard) return true;
  return old.hasWildcard && isAtOrBelow(site.host, old.host);
}

/** The sites of `after` that `before` does not have. Another port, plain http and `*.` each make a new one. */
export function gainedSites(before: Site[], after: Site[]): Site[] {
  return after.filter((site) => !before.some((old) => covers(old, site)));
}
