import { readFileSync } from "node:fs";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { pipeline, type Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import type { Call } from "../system/call.ts";
import { errno, invalid, PassError } from "../system/errors.ts";
import { Capture } from "./capture.ts";
import type { HttpGrant } from "./grant-schema.ts";
import { MASK, type Secrets } from "./mask.ts";
import { type HttpRequest, type HttpResponse, notGranted } from "./messages.ts";
import type { Filler } from "./references.ts";

const ALWAYS_ALLOWED = ["accept", "content-type", "if-match", "if-none-match"];
/** Dot segments, and all that some server may read as one or as a slash. */
const CLIMBS = /(^|\/)\.\.?(\s|%20|%09)*(\/|;|$)|\\|%(25)*(2e|2f|5c|00)|\.%(25)*3b/i;
const DECODERS = new Map<string, () => Transform>([
  ["gzip", createUnzip],
  ["x-gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
]);

function urlUnder(base: URL, given: string): URL {
  // In "images:annotate", what stands before the colon is no scheme.
  const path = /^[\w+.-]+:(?!\/\/)/.test(given) ? `./${given}` : given;
  const folder = base.href.replace(/\/?$/, "/");
  const from = /^(\?|$)/.test(path) ? base.href : folder;
  const isPlain = !CLIMBS.test(given.split(/[?#]/)[0]!.trim()) && !/\p{Cc}/u.test(path) && URL.canParse(path, from);
  const url = isPlain ? new URL(path, from) : undefined;
  if (url && !url.username && !url.password && `${url.origin}${url.pathname}/`.startsWith(folder)) return url;
  throw notGranted("`path` must stay under the grant's base_url, with no dot segment or encoded slash.");
}

function checkRequest(grant: HttpGrant, method: string, headers: Record<string, string>): void {
  if (!grant.methods.includes(method)) throw notGranted(`This grant allows only ${grant.methods.join(", ")}.`);
  const own = Object.keys(grant.headers).map((name) => name.toLowerCase());
  const settable = [...ALWAYS_ALLOWED, ...grant.allow_headers.map((name) => name.toLowerCase())];
  const allowed = settable.filter((name) => !own.includes(name));
  if (!Object.keys(headers).every((name) => allowed.includes(name.toLowerCase()))) {
    throw notGranted(`With this grant only these headers can be set: ${allowed.join(", ")}.`);
  }
}

function grantedHeaders({ headers, basic }: HttpGrant, filler: Filler): Record<string, string> {
  const filled = filler.fillAll(headers);
  if (!basic) return filled;
  const credentials = `${filler.fill(basic.username)}:${filler.fill(basic.password)}`;
  const encoded = Buffer.from(credentials).toString("base64");
  for (const value of [credentials, encoded]) filler.secrets.add(value);
  return { ...filled, Authorization: `Basic ${encoded}` };
}

/** Node sends one byte for each character, so UTF-8 has to be spelled out. */
function onTheWire(headers: Record<string, string>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(headers).map(([name, value]) => {
      if (!/[^\t\P{Cc}]/u.test(value)) return [name.toLowerCase(), Buffer.from(value).toString("latin1")];
      throw invalid(`The value for the header ${name} has several lines or a control character.`, "Use one line.");
    }),
  );
}

function maskedHeaders({ rawHeaders }: IncomingMessage, secrets: Secrets): Record<string, string> {
  const masked = rawHeaders.map((text) => secrets.mask(Buffer.from(text, "latin1").toString()));
  const headers = new Map<string, string>();
  for (let index = 0; index + 1 < masked.length; index += 2) {
    const name = masked[index]!.toLowerCase();
    // A session cookie is as good as the secret that it was issued for.
    const value = name === "set-cookie" ? masked[index + 1]!.replace(/=[^;]*/, `=${MASK}`) : masked[index + 1]!;
    headers.set(name, headers.has(name) ? `${headers.get(name)}, ${value}` : value);
  }
  return Object.fromEntries(headers);
}

/** Undefined if the body is in an encoding that the masker could not see through. */
function decoded(response: IncomingMessage, method: string): Readable | undefined {
  const { "content-encoding": content = "", "transfer-encoding": transfer = "" } = response.headers;
  if (method === "HEAD" || [204, 304].includes(response.statusCode!)) return response;
  const encodings = `${content},${transfer}`
    .toLowerCase()
    .split(/[\s,]+/)
    .filter((name) => !["", "identity", "chunked"].includes(name));
  if (encodings.length > 2 || !encodings.every((name) => DECODERS.has(name))) return undefined;
  if (/charset="?(utf-?(16|32)|ucs)/i.test(response.headers["content-type"] ?? "")) return undefined;
  return encodings.reduceRight<Readable>((stream, name) => pipeline(stream, DECODERS.get(name)!(), () => {}), response);
}

/** The request has been made by now, so a body that breaks off is part of the answer and not an error. */
async function readBody(
  response: IncomingMessage,
  method: string,
  secrets: Secrets,
  call: Call,
): Promise<Pick<HttpResponse, "body" | "truncated">> {
  const capture = new Capture(secrets);
  const stream = decoded(response, method);
  let isWhole = false;
  try {
    for await (const chunk of stream ?? []) {
      capture.push(chunk);
      if (capture.isFull) break;
    }
    isWhole = stream !== undefined;
    if (!stream) call.warn("The body is in an encoding that cannot be masked, so it is withheld.");
  } catch {
    call.warn("The body broke off, or could not be decompressed.");
  }
  if (!response.complete) response.destroy();
  return { body: capture.text(isWhole, call), truncated: !isWhole || capture.isFull };
}

/** Redirects are returned and never followed, and nothing that the model wrote is searched for references. */
export async function sendRequest(
  grant: HttpGrant,
  request: HttpRequest,
  open: () => Promise<Filler>,
  call: Call,
): Promise<HttpResponse> {
  const method = request.method.toUpperCase();
  const url = urlUnder(grant.base_url, request.path);
  checkRequest(grant, method, request.headers ?? {});
  const filler = await open();
  const length = request.body !== undefined && { "content-length": String(Buffer.byteLength(request.body)) };
  const granted = grantedHeaders(grant, filler);
  const headers = onTheWire({ "user-agent": "unix-pass-mcp", ...request.headers, ...granted, ...length });

  const seconds = grant.timeout_seconds!;
  const deadline = AbortSignal.timeout(Math.ceil(seconds * 1000));
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const ca = grant.ca_file === undefined ? {} : { ca: readFileSync(grant.ca_file) };
      const options = { method, headers, signal: AbortSignal.any([call.signal, deadline]), ...ca };
      const sent = (url.protocol === "https:" ? httpsRequest : httpRequest)(url, options, resolve);
      sent.on("error", reject).on("close", () => reject(new Error("closed")));
      // As bytes, or Node would encode the headers a second time along with it.
      sent.end(request.body === undefined ? undefined : Buffer.from(request.body));
    });
    const body = await readBody(response, method, filler.secrets, call);
    call.signal.throwIfAborted();
    deadline.throwIfAborted();
    return { status: response.statusCode!, headers: maskedHeaders(response, filler.secrets), ...body };
  } catch (error) {
    call.signal.throwIfAborted();
    const unknown = "It may have acted on the request: check before sending it again.";
    if (deadline.aborted)
      throw new PassError("timeout", `${url.host} did not finish answering within ${seconds} s.`, unknown);
    const cause = errno(error) ?? "connection closed";
    const isUnsent = /^E(CONNREFUSED|NOTFOUND|AI_AGAIN|NOENT)|CERT|VERIFY/.test(cause);
    const fix = isUnsent
      ? "Nothing was sent. Check that it is up, and its address and certificate in the grant."
      : unknown;
    throw new PassError("pass_error", `The request to ${url.host} failed (${cause}).`, fix);
  }
}
