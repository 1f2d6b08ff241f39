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

const HOST_AND_PORT = /^(\*\.)?(\[[\da-f:.]+\]|[^\s/\\?#@%:*,()[\]]+)(?::(\d+))?$/i;
const SIGN_IN_LABEL = /^(www\d?|m|log-?[io]n|sign-?[io]n|accounts?|o?auth|sso|idp?|identity|secure)\./;
const PRIVATE_NAME = /^[^.]+$|\.(localhost|local|lan|internal|home\.arpa)$/;

const PRIVATE_ADDRESS = /^(127|10|192\.168|172\.(1[6-9]|2\d|3[01]))\.|^\[(::1\]|f[cd][\da-f]{2}:)/;

function isPrivate(host: string): boolean {
  return (isIP(host) || host.startsWith("[") ? PRIVATE_ADDRESS : PRIVATE_NAME).test(host);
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

function siteAt(host: string, port: string | undefined, isHttp: boolean, hasWildcard: boolean): Site {
  const name = new URL(`http://${host}`).hostname.replace(/\.$/, "");
  return { host: name, port: port && String(Number(port)), isHttp, hasWildcard };
}

/** The site that one part of an entry's name stands for. A lone word such as "web" is only a folder. */
export function siteInName(part: string): Site | undefined {
  const [, wildcard, host, port] = HOST_AND_PORT.exec(part) ?? [];
  if (!host || !URL.canParse(`http://${host}:${port ?? 80}`)) return undefined;
  const site = siteAt(host, port, false, Boolean(wildcard));
  const isHost = /^[^.]+(\.[^.]+)+$|^localhost$|^\[/.test(site.host) && !(/^\d+$/.test(host) && isIP(site.host));
  return isHost || port !== undefined ? site : undefined;
}

/** Undefined for what is no web address. */
export function siteInUrl(text: string): Site | undefined {
  const url = splitUrl(text);
  if (!url || !/^(https?:\/\/)?$/.test(url.scheme)) return undefined;
  return siteAt(url.host, url.port, url.scheme === "http://", url.hasWildcard);
}

/** Reads a page's address as a browser does. A bare host means https. */
export function parseAddress(given: string): Site {
  const text = given.trim();
  // With no scheme, "data:,x@example.com" would read as a user at example.com.
  const written = /^([a-z][a-z\d+.-]*:\/\/|[^/\\?#]*@)/i.test(text) ? text : `https://${text}`;
  const url = URL.canParse(written) ? new URL(written) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.hostname.includes("*")) {
    throw invalid("`site` is neither an http(s) URL nor a host.", "Give the page's address.");
  }
  const isHttp = url.protocol === "http:";
  return siteAt(url.hostname, url.port || (isHttp ? "80" : "443"), isHttp, false);
}

export function describeSite({ host, port, isHttp, hasWildcard }: Site): string {
  const isUsual = port === undefined || port === (isHttp ? "80" : "443");
  return `${isHttp ? "http" : "https"}://${hasWildcard ? "*." : ""}${host}${isUsual ? "" : `:${port}`}`;
}

export function isBelow(host: string, parent: string): boolean {
  return host.endsWith(`.${parent}`);
}

function withoutSignInLabels(host: string): string {
  return SIGN_IN_LABEL.test(host) && host !== domainOf(host)
    ? withoutSignInLabels(host.replace(SIGN_IN_LABEL, ""))
    : host;
}

/** The one judge of whether a site that an entry names serves an address. */
export function fitOf(site: Site, address: Site): SiteMatch {
  const isPortRight = site.port === undefined || site.port === address.port;
  const isSchemeRight = !address.isHttp || site.isHttp || isPrivate(address.host);
  if (!isPortRight || !isSchemeRight || domainOf(site.host) !== domainOf(address.host)) return "none";
  const base = withoutSignInLabels(site.host);
  if (base === withoutSignInLabels(address.host) || (site.hasWildcard && isBelow(address.host, site.host)))
    return "own";
  return isBelow(address.host, base) ? "subdomain" : "none";
}

/** The best fit of any of these sites, and a number that is higher for a closer one. */
export function bestFit(sites: Site[], address: Site): { fit: SiteMatch; closeness: number } {
  const rated = sites.map((site) => {
    const fit = fitOf(site, address);
    const base = withoutSignInLabels(site.host);
    const ranks = [fit === "own", base.split(".").length, site.port !== undefined, site.host === address.host];
    return { fit, closeness: fit === "none" ? 0 : ranks.reduce<number>((sum, rank) => sum * 256 + Number(rank), 0) };
  });
  return rated.reduce((best, each) => (each.closeness > best.closeness ? each : best), { fit: "none", closeness: 0 });
}

/** The sites of `after` that `before` does not have. Another port, plain http and `*.` each make a new one. */
export function gainedSites(before: Site[], after: Site[]): Site[] {
  const covers = (old: Site, site: Site): boolean =>
    fitOf(old, site) === "own" &&
    old.port === site.port &&
    (!site.hasWildcard || (old.hasWildcard && isBelow(`.${site.host}`, old.host)));
  return after.filter((site) => !before.some((old) => covers(old, site)));
}
