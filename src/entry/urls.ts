const SCHEME = String.raw`(?<scheme>[a-z][a-z\d+.-]*://)`;
const USER_INFO = String.raw`(?<user>[^\s/\\?#]*@)`;
const WILDCARD = String.raw`(?<wildcard>\*\.)`;
const HOST = String.raw`(?<host>[\p{L}\p{M}\p{N}._-]+|\[[\da-f:]+\])`;
const PORT = String.raw`(?::(?<port>\d{1,5}))`;
const REST = String.raw`(?<rest>[/?#]\S*)`;
const URL_PARTS = new RegExp(`^${SCHEME}?${USER_INFO}?${WILDCARD}?${HOST}${PORT}?${REST}?$`, "iu");

export interface WrittenUrl {
  /** With its `://`, or empty. */
  scheme: string;
  hasWildcard: boolean;
  host: string;
  port: string | undefined;
}

/** The front of a URL as people write it. Undefined unless it is plain, and so can be no part of a password. */
export function splitUrl(url: string): WrittenUrl | undefined {
  const { scheme = "", user, wildcard, host, port, rest = "" } = URL_PARTS.exec(url)?.groups ?? {};
  if (host === undefined) return undefined;
  const looksLikeHost = host.includes(".") || /^localhost$/i.test(host);
  // With a slash in a password, the front of that password would pass for the host or its port.
  if (rest.includes("@") && (user || port || !looksLikeHost)) return undefined;
  // With no scheme, it may be a mere word or an email address.
  if (!scheme && (user || !looksLikeHost)) return undefined;
  if (!URL.canParse(`http://${host}:${port ?? 80}`)) return undefined;
  return { scheme: scheme.toLowerCase(), hasWildcard: Boolean(wildcard), host, port };
}

/** The scheme, host and port alone, since tokens hide in all the rest. */
export function originOf(url: string): string | undefined {
  const parts = splitUrl(url);
  if (!parts) return undefined;
  const { scheme, hasWildcard, host, port = "" } = parts;
  const hostAndPort = new URL(`${scheme || "https://"}${host}:${port}`).host;
  const wildcard = hasWildcard ? "*." : "";
  return `${scheme}${wildcard}${hostAndPort}`;
}
