// Addresses: only web pages open. Any other scheme could run a script, or show a file or the browser's own pages.
import { domainOf } from "../../entry/sites.ts";
import { invalid } from "../../system/errors.ts";

export const ONLY_WEB_ADDRESSES = "Only http and https addresses can be opened here.";

/** Localhost or a name with a dot, and perhaps a port; or any name with a usual port, unlike `javascript:1`. */
const BARE_HOST = /^(localhost|[^\s/:?#@]+\.[^\s/:?#@]+|\[[\da-f:]+\]|[\w-]+(?=:\d{4}))(:\d+)?([/?#]|$)/i;

export function isWebAddress(address: string): boolean {
  const url = URL.parse(address);
  return url?.protocol === "http:" || url?.protocol === "https:" || url?.href === "about:blank";
}

/** The whole address for what the model wrote, so that the browser's server has nothing to interpret. */
export function toWebAddress(given: unknown): string {
  const text = typeof given === "string" ? given.trim() : "";
  const host = BARE_HOST.exec(text)?.[1];
  const isLocal = host !== undefined && /^[\w-]+$|\.localhost$|^127\.|^\[::1\]$/.test(host);
  const address = host === undefined ? text : `${isLocal ? "http" : "https"}://${text}`;
  if (!isWebAddress(address)) throw invalid(ONLY_WEB_ADDRESSES);
  return new URL(address).href;
}

/** The registrable domain of a page or a `blob:` address. Undefined if it has no web origin. */
export function domainAt(address: string): string | undefined {
  const origin = URL.parse(URL.parse(address)?.origin ?? "");
  return origin ? domainOf(origin.hostname) : undefined;
}
