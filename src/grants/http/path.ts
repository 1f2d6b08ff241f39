// Keeps the path that the model gives under the grant's base URL.
import { unescape as percentDecode } from "node:querystring";
import { notGranted } from "../messages.ts";

/** "." or "..", also with spaces around it or ";parameters" after it, which some servers drop. */
const DOT_SEGMENT = /(^|\/)\s*\.\.?\s*(\/|;|$)/;
/** Such as "images:annotate", where a URL parser would take "images" for a scheme. */
const COLON_IN_FIRST_SEGMENT = /^[\w+.-]+:(?!\/\/)/;
const QUERY_AND_FRAGMENT = /[?#].*/s;
const CONTROL_CHARACTER = /\p{Cc}/u;
const MAX_DECODINGS = 4;

/** Whether some server could read a dot segment in the path, however often it decodes it. */
function mayTraverse(path: string): boolean {
  let current = path;
  for (let decodings = 0; decodings <= MAX_DECODINGS; decodings++) {
    if (DOT_SEGMENT.test(current) || current.includes("\\") || current.includes("\0")) return true;
    const decoded = percentDecode(current);
    if (decoded === current) return false;
    current = decoded;
  }
  return true;
}

function folderOf(base: URL): string {
  return base.href.endsWith("/") ? base.href : `${base.href}/`;
}

/** Null if it is no URL. A leading slash stands for the base, unless the path spells the base out. */
function resolve(base: URL, given: string): URL | null {
  if (given === "" || given.startsWith("?")) return URL.parse(given, base.href);
  const folder = folderOf(base);
  if (given.startsWith("/") && !given.startsWith("//")) {
    const spellsOutBase = `${base.origin}${given.replace(QUERY_AND_FRAGMENT, "")}/`.startsWith(folder);
    return URL.parse(spellsOutBase ? given : `.${given}`, folder);
  }
  return URL.parse(COLON_IN_FIRST_SEGMENT.test(given) ? `./${given}` : given, folder);
}

function isUnder(base: URL, url: URL): boolean {
  if (url.username || url.password) return false;
  return `${url.origin}${url.pathname}/`.startsWith(folderOf(base));
}

/** Returns the URL for the model's `path`. Throws `not_granted` if it could lead outside `base`. */
export function urlUnder(base: URL, given: string): URL {
  const isUnsafe = CONTROL_CHARACTER.test(given) || mayTraverse(given.replace(QUERY_AND_FRAGMENT, ""));
  const url = resolve(base, given);
  if (isUnsafe || !url || !isUnder(base, url)) {
    throw notGranted(`\`path\` must stay under ${base.href}, with no dot segment.`);
  }
  return url;
}
