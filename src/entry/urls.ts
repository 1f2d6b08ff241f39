const URL_PARTS =
  /^([a-z][a-z\d+.-]*:\/\/)?([^\s/\\?#]*@)?(\*\.)?([\p{L}\p{M}\p{N}._-]+|\[[\da-f:]+\])(?::(\d{1,5}))?([/?#]\S*)?$/iu;

export interface WrittenUrl {
  /** With its `://`, or empty. */
  scheme: string;
  hasWildcard: boolean;
  host: string;
  port: string | undefined;
}

/** The front of a URL as people write it. Undefined unless it is plain, and so can be no part of a password. */
export function splitUrl(url: string): WrittenUrl | undefined {
  const [, scheme = "", user, wildcard, host = "", port, rest = ""] = URL_PARTS.exec(url) ?? [];
  const isDotted = /\.|^localhost$/i.test(host);
  // With a slash in a password, the front of that password would pass for the host or its port.
  if (rest.includes("@") && (user || port || !isDotted)) return undefined;
  if (!(scheme || (isDotted && !user)) || !URL.canParse(`http://${host}:${port ?? 80}`)) return undefined;
  return { scheme: scheme.toLowerCase(), hasWildcard: Boolean(wildcard), host, port };
}

/** The scheme, host and port alone, since tokens hide in all the rest. */
export function originOf(url: string): string | undefined {
  const { scheme, hasWildcard, host, port = "" } = splitUrl(url) ?? {};
  return host && `${scheme}${hasWildcard ? "*." : ""}${new URL(`${scheme || "https://"}${host}:${port}`).host}`;
}
