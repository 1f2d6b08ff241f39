// From a grant and what the model asked for, to the request that goes out. Nothing that the model wrote is searched for references.
import { unescape as percentDecode } from "node:querystring";
import type { Filler } from "../../references/filler.ts";
import { ENCODINGS, type Template } from "../../references/references.ts";
import { invalid } from "../../system/errors.ts";
import { fold } from "../../system/text.ts";
import { type HttpRequest, notGranted, SECRET_IN_URL } from "../messages.ts";
import type { HttpGrant, JsonTemplate } from "../schema.ts";
import type { Outgoing } from "./client.ts";

const ALWAYS_ALLOWED = ["accept", "content-type", "if-match", "if-none-match"];

/** Whether some server could read a dot segment in it, however often it decodes. */
function mayClimb(path: string, decodings = 0): boolean {
  if (/(^|\/)\s*\.\.?\s*(\/|;|$)|[\\\0]/.test(path) || decodings > 4) return true;
  return percentDecode(path) !== path && mayClimb(percentDecode(path), decodings + 1);
}

function urlUnder(base: URL, given: string): URL {
  const folder = base.href.replace(/\/?$/, "/");
  // A first slash stands for the base, unless the path spells the base out.
  const isFromBase = /^\/(?!\/)/.test(given) && !`${base.origin}${given.split(/[?#]/)[0]}/`.startsWith(folder);
  // In "images:annotate", what stands before the colon is no scheme.
  const path = isFromBase ? `.${given}` : /^[\w+.-]+:(?!\/\/)/.test(given) ? `./${given}` : given;
  const from = /^(\?|$)/.test(path) ? base.href : folder;
  const isPlain = !mayClimb(given.split(/[?#]/)[0]!) && !/\p{Cc}/u.test(path) && URL.canParse(path, from);
  const url = isPlain ? new URL(path, from) : undefined;
  if (url && !url.username && !url.password && `${url.origin}${url.pathname}/`.startsWith(folder)) return url;
  throw notGranted("`path` must stay under the grant's base_url, with no dot segment.");
}

/** Numbers keep their digits, which plain parsing would round. */
function objectIn(body: string): object {
  try {
    const parsed: unknown = JSON.parse(body, (_key, value: unknown, context?: { source: string }) =>
      typeof value === "number" && context ? JSON.rawJSON(context.source) : value,
    );
    if (parsed instanceof Object && !Array.isArray(parsed)) return parsed;
  } catch {}
  throw invalid("This grant adds to the body, which must be a JSON object.");
}

function queryValue(filler: Filler, template: Template): string {
  const withEncodedText = template.map((piece) => (typeof piece === "string" ? ENCODINGS.url(piece) : piece));
  return filler.fill(withEncodedText, "url");
}

function jsonOf(value: JsonTemplate, filler: Filler): unknown {
  if (typeof value !== "object") return value;
  // The whole body is encoded as JSON later, which is all that `| json` asks for.
  if ("text" in value)
    return filler.fill(
      value.text.map((piece) =>
        typeof piece !== "string" && piece.encoding === "json" ? { ...piece, encoding: "raw" } : piece,
      ),
    );
  if ("list" in value) return value.list.map((item) => jsonOf(item, filler));
  return Object.fromEntries(Object.entries(value.table).map(([key, item]) => [key, jsonOf(item, filler)]));
}

/** The grant's keys win, in any letter case. */
function merged(body: string, own: Record<string, JsonTemplate>, filler: Filler): string {
  const taken = Object.keys(own).map(fold);
  const theirs = Object.entries(objectIn(body)).filter(([key]) => !taken.includes(fold(key)));
  const ours = Object.entries(own).map(([key, value]) => [key, jsonOf(value, filler)]);
  return JSON.stringify(Object.fromEntries([...theirs, ...ours]));
}

function checkAllowed(grant: HttpGrant, { path, headers = {}, body }: HttpRequest, method: string, url: URL): void {
  if (!grant.methods.includes(method)) throw notGranted(`This grant allows only ${grant.methods.join(", ")}.`);
  // Or the model could have a value of its own choice echoed into the store.
  if (grant.save && (path || Object.keys(headers).length > 0 || !/^(\{\})?$/.test(body ?? ""))) {
    throw notGranted("This grant saves its answer, so it takes no path, header or body.");
  }
  const own = Object.keys(grant.headers).map(fold);
  const allowed = [...ALWAYS_ALLOWED, ...grant.allow_headers.map(fold)].filter((name) => !own.includes(name));
  if (!Object.keys(headers).every((name) => allowed.includes(fold(name)))) {
    throw notGranted(`With this grant only these headers can be set: ${allowed.join(", ")}.`);
  }
  if ([...url.searchParams.keys()].some((key) => Object.keys(grant.query).map(fold).includes(fold(key)))) {
    throw notGranted("`path` sets a query parameter that the grant sets itself.");
  }
  if (grant.json) objectIn(body ?? "{}");
}

export function basicAuthorization(username: string, password: string, { secrets }: Filler): string {
  secrets.add(`${username}:${password}`);
  secrets.add(ENCODINGS.base64(`${username}:${password}`));
  return `Basic ${ENCODINGS.base64(`${username}:${password}`)}`;
}

/** Throws unless the grant allows the request. Gives the function that adds the secrets. */
export function prepareRequest(grant: HttpGrant, request: HttpRequest): (filler: Filler) => Outgoing {
  const method =
    request.method?.toUpperCase() ?? (grant.methods.includes("GET") || !grant.save ? "GET" : grant.methods[0]!);
  const url = urlUnder(grant.base_url.url, request.path);
  checkAllowed(grant, request, method, url);
  return (filler) => {
    const { basic, json } = grant;
    const inPath = [...grant.base_url.references];
    // The base comes first, so a mark that the model wrote finds no reference left. A path may hold a colon, as tokens do.
    const path = url.pathname.replaceAll(SECRET_IN_URL, (mark) =>
      inPath[0] ? filler.fill([inPath.shift()!], "url").replaceAll("%3A", ":") : mark,
    );
    const added = Object.entries(grant.query).map(
      ([key, value]) => `${ENCODINGS.url(key)}=${queryValue(filler, value)}`,
    );
    const query = [url.search.slice(1), ...added].filter(Boolean).join("&");
    const hasJson = json && (request.body !== undefined || !["GET", "HEAD"].includes(method));
    const headers = {
      ...request.headers,
      ...(hasJson && { "content-type": "application/json" }),
      ...filler.fillAll(grant.headers),
      ...(basic && {
        authorization: basicAuthorization(filler.fill(basic.username), filler.fill(basic.password), filler),
      }),
    };
    const body = hasJson ? merged(request.body ?? "{}", json, filler) : request.body;
    return { url: new URL(`${url.origin}${path}${query && `?${query}`}`), method, headers, body };
  };
}
