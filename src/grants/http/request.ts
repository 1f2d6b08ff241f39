// Builds a request in two steps: `checkRequest` before anything is decrypted, then `addSecrets`. Nothing that the model
// wrote is searched for references.
import type { Secrets } from "../../mask/secrets.ts";
import { ENCODINGS } from "../../references/references.ts";
import type { Resolver } from "../../references/resolver.ts";
import { fold } from "../../system/text.ts";
import { asTexts, type HttpRequest, notGranted, SECRET_IN_URL } from "../messages.ts";
import type { HttpGrant } from "../schema.ts";
import type { OutgoingRequest } from "./client.ts";
import { isJson, mergeJsonBody, parseJsonObject } from "./json-body.ts";
import { urlUnder } from "./path.ts";

const ALWAYS_ALLOWED_HEADERS = ["accept", "content-type", "if-match", "if-none-match"];

/** The model's part of a request, which the grant allows. It holds no secret yet. */
export type CheckedRequest = Readonly<OutgoingRequest>;

/** GET, except that a grant that saves its answer and does not allow GET uses its first method. */
function defaultMethod({ methods, save }: HttpGrant): string {
  return save && !methods.includes("GET") ? methods[0] : "GET";
}

function checkHeaders(grant: HttpGrant, headers: Record<string, string>): void {
  const setByGrant = Object.keys(grant.headers).map(fold);
  const listed = [...ALWAYS_ALLOWED_HEADERS, ...grant.allow_headers.map(fold)];
  const allowed = listed.filter((name) => !setByGrant.includes(name));
  if (Object.keys(headers).some((name) => !allowed.includes(fold(name)))) {
    throw notGranted(`With this grant only these headers can be set: ${allowed.join(", ")}.`);
  }
}

function checkQuery(grant: HttpGrant, url: URL): void {
  const setByGrant = Object.keys(grant.query).map(fold);
  if (url.searchParams.keys().some((key) => setByGrant.includes(fold(key)))) {
    throw notGranted(`\`path\` may set any query parameter but those that the grant sets: ${setByGrant.join(", ")}.`);
  }
}

/** Throws unless the grant allows the path, the method, the headers and the body. */
export function checkRequest(grant: HttpGrant, request: HttpRequest): CheckedRequest {
  const { path } = request;
  const headers = asTexts(request.headers ?? {});
  const body = typeof request.body === "object" ? JSON.stringify(request.body) : request.body;
  const method = request.method?.toUpperCase() ?? defaultMethod(grant);
  const url = urlUnder(grant.base_url.url, path);
  if (!grant.methods.includes(method))
    throw notGranted(`This grant allows only these methods: ${grant.methods.join(", ")}.`);
  if (grant.save) {
    // Otherwise the model could have a value of its own choice echoed into the store.
    const hasBody = body !== undefined && body !== "" && body !== "{}";
    if (path !== "" || Object.keys(headers).length > 0 || hasBody) {
      throw notGranted("This grant saves its answer, so it takes no path, header or body.");
    }
  }
  checkHeaders(grant, headers);
  checkQuery(grant, url);
  if (grant.json) parseJsonObject(body ?? "{}");
  return { url, method, headers, body };
}

/** Returns the value of an Authorization header, and adds the credentials to `secrets`, plain and encoded. */
export function basicAuthorization(username: string, password: string, secrets: Secrets): string {
  const credentials = `${username}:${password}`;
  const encoded = ENCODINGS.base64(credentials);
  secrets.add(credentials);
  secrets.add(encoded);
  return `Basic ${encoded}`;
}

/** Replaces the markers that stand for the references in the base URL's path. */
function pathWithSecrets(grant: HttpGrant, url: URL, resolver: Resolver): string {
  const remaining = [...grant.base_url.references];
  return url.pathname.replaceAll(SECRET_IN_URL, (marker) => {
    // The base comes first in the path, so no reference is left for a marker that the model wrote.
    const reference = remaining.shift();
    if (!reference) return marker;
    // A path may hold a colon, and some tokens do.
    return resolver.render([reference], "url").replaceAll("%3A", ":");
  });
}

/** The model's query followed by the grant's, with its "?". Empty if there is neither. */
function queryWithSecrets(grant: HttpGrant, url: URL, resolver: Resolver): string {
  const parameters = url.search === "" ? [] : [url.search.slice(1)];
  for (const [key, template] of Object.entries(grant.query)) {
    const withEncodedText = template.map((piece) => (typeof piece === "string" ? ENCODINGS.url(piece) : piece));
    parameters.push(`${ENCODINGS.url(key)}=${resolver.render(withEncodedText, "url")}`);
  }
  return parameters.length === 0 ? "" : `?${parameters.join("&")}`;
}

/** Adds the grant's values to the path, the query, the headers and the body. */
export function addSecrets(grant: HttpGrant, request: CheckedRequest, resolver: Resolver): OutgoingRequest {
  const { method } = request;
  const path = pathWithSecrets(grant, request.url, resolver);
  const query = queryWithSecrets(grant, request.url, resolver);
  const url = new URL(`${request.url.origin}${path}${query}`);

  const takesBody = request.body !== undefined || !["GET", "HEAD"].includes(method);
  const json = takesBody ? grant.json : undefined;
  const headers = { ...request.headers };
  if (json) headers["content-type"] = "application/json";
  Object.assign(headers, resolver.renderAll(grant.headers));
  if (grant.basic) {
    const username = resolver.render(grant.basic.username);
    const password = resolver.render(grant.basic.password);
    headers.authorization = basicAuthorization(username, password, resolver.secrets);
  }
  const body = json ? mergeJsonBody(request.body ?? "{}", json, resolver) : request.body;
  const hasContentType = Object.keys(headers).map(fold).includes("content-type");
  if (!hasContentType && body !== undefined && isJson(body)) headers["content-type"] = "application/json";
  return { url, method, headers, body };
}
