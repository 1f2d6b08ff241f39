import { readFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { pipeline, Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createInflateRaw, createUnzip } from "node:zlib";
import { type Label, MASK } from "../../mask/masker.ts";
import { isOrdinaryCookie } from "../../mask/ordinary.ts";
import { type Secrets } from "../../mask/secrets.ts";
import type { Call } from "../../system/call.ts";
import { errno, invalid, PassError } from "../../system/errors.ts";
import { type Capture, MAX_KEPT_BYTES } from "../capture.ts";

export interface Outgoing {
  url: URL;
  method: string;
  headers: Record<string, string>;
  body: string | undefined;
}

export interface Route {
  seconds: number;
  caFile: string | undefined;
}

export interface Head {
  status: number;
  /** Names and values in turn, as they came. They must never be shown so. */
  rawHeaders: string[];
}

const ENCODINGS = ["gzip", "x-gzip", "deflate", "br"];
/** A shorter cookie is a setting, such as a language. */
const SHORTEST_SESSION = 8;
/** Node gives up on each address of a host after 250 ms, which a distant one needs. */
const PER_ADDRESS_MS = 5000;

/** Node sends one byte for each character, so UTF-8 has to be spelled out. */
function onTheWire(headers: Record<string, string>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(headers).map(([name, value]) => {
      if (!/[^\t\P{Cc}]/u.test(value)) return [name.toLowerCase(), Buffer.from(value).toString("latin1")];
      throw invalid(`The value for the header ${name} has several lines or a control character.`, "Use one line.");
    }),
  );
}

/** The status and the headers as they came. */
export function asReceived({ status, rawHeaders }: Head): Buffer {
  const lines = rawHeaders.map((text, index) => text + (index % 2 === 0 ? ": " : "\n"));
  return Buffer.from(`${status}\n${lines.join("")}\n`, "latin1");
}

export function maskedHeaders({ rawHeaders }: Head, secrets: Secrets, label?: Label): Record<string, string> {
  const masked = rawHeaders.map((text) => secrets.maskBytes(Buffer.from(text, "latin1"), label).toString());
  const headers = new Map<string, string>();
  for (let index = 0; index + 1 < masked.length; index += 2) {
    const name = masked[index]!.toLowerCase();
    const value = name === "set-cookie" ? masked[index + 1]!.replace(/=[^;]*/, `=${MASK}`) : masked[index + 1]!;
    headers.set(name, headers.has(name) ? `${headers.get(name)}, ${value}` : value);
  }
  return Object.fromEntries(headers);
}

/** Servers send `deflate` with zlib's header or without, and its first byte tells which. */
async function* decompressed(source: AsyncIterable<Buffer>, encoding: string): AsyncGenerator<Buffer> {
  const chunks = source[Symbol.asyncIterator]();
  const first = await chunks.next();
  if (first.done) return;
  const isRaw = encoding === "deflate" && (first.value[0]! & 0x0f) !== 8;
  const decoder: Transform = encoding === "br" ? createBrotliDecompress() : isRaw ? createInflateRaw() : createUnzip();
  decoder.write(first.value);
  yield* pipeline(Readable.from({ [Symbol.asyncIterator]: () => chunks }), decoder, () => {});
}

/** Undefined if the body is in an encoding that the masker could not see through. */
function decoded(response: http.IncomingMessage, body: AsyncIterable<Buffer>): AsyncIterable<Buffer> | undefined {
  const { "content-encoding": content = "", "transfer-encoding": transfer = "" } = response.headers;
  const named = `${content},${transfer}`.toLowerCase().split(/[\s,]+/);
  const encodings = named.filter((name) => !["", "identity", "chunked"].includes(name));
  if (encodings.length > 2 || !encodings.every((name) => ENCODINGS.includes(name))) return undefined;
  if (/charset="?(utf-?(16|32)|ucs)/i.test(response.headers["content-type"] ?? "")) return undefined;
  return encodings.reduceRight<AsyncIterable<Buffer>>(decompressed, body);
}

/** Reads all into `chunks` before it gives any, so that a decoder that fails cannot stop the reading. */
async function* readAhead(body: AsyncIterable<Buffer>, chunks: Buffer[]): AsyncGenerator<Buffer> {
  let size = 0;
  try {
    for await (const chunk of body) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_KEPT_BYTES) throw new RangeError("too large");
    }
  } finally {
    yield* chunks;
  }
}

/** The request has been made by now, so a body that breaks off is part of the answer and not an error. */
async function readBody(response: http.IncomingMessage, method: string, capture: Capture, call: Call): Promise<void> {
  const asSent: Buffer[] = [];
  const body = capture.keepsAll ? readAhead(response, asSent) : response;
  const stream = method === "HEAD" || [204, 304].includes(response.statusCode!) ? body : decoded(response, body);

  try {
    for await (const chunk of stream ?? (capture.keepsAll ? body : [])) {
      if (stream) capture.push(chunk);
      else capture.withhold(chunk);
      if (capture.isFull) break;
    }
    if (stream) capture.end();
    else call.warn("The body is in an encoding that cannot be masked, so it is withheld.");
  } catch {
    if (stream && stream !== body) capture.withhold(Buffer.concat(asSent));
    call.warn("The body broke off, or could not be decompressed.");
  }
  if (!response.complete) response.destroy();
}

/** Its agents are its own, since Node's shared ones can be told to use a proxy. Redirects are never followed. */
export class HttpClient {
  private readonly plain = new http.Agent({ keepAlive: true, timeout: 5000 });
  private readonly secure = new https.Agent({ keepAlive: true, timeout: 5000 });

  /** The body goes into `capture`. */
  async send(
    { url, method, body, ...outgoing }: Outgoing,
    { seconds, caFile }: Route,
    capture: Capture,
    call: Call,
  ): Promise<Head> {
    const length = body !== undefined && { "content-length": String(Buffer.byteLength(body)) };
    const headers = onTheWire({ "user-agent": "unix-pass-mcp", ...outgoing.headers, ...length });
    const deadline = AbortSignal.timeout(Math.ceil(seconds * 1000));
    try {
      const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
        const [client, agent] = url.protocol === "https:" ? [https, this.secure] : [http, this.plain];
        const connecting = {
          autoSelectFamilyAttemptTimeout: Math.ceil(Math.min(PER_ADDRESS_MS, 10 + seconds * 300)),
          ...(caFile && { ca: readFileSync(caFile) }),
        };
        const sent = client.request(
          url,
          { method, headers, agent, signal: AbortSignal.any([call.signal, deadline]), ...connecting },
          resolve,
        );
        sent.on("error", reject).on("close", () => reject(new Error("closed")));
        // As bytes, or Node would encode the headers a second time along with it.
        sent.end(body === undefined ? undefined : Buffer.from(body));
      });
      // A session cookie is as good as the secret that it was issued for.
      const cookies = (response.headers["set-cookie"] ?? []).map((cookie) => /="?([^;"]*)/.exec(cookie)?.[1] ?? "");
      const sessions = cookies.filter((value) => value.length >= SHORTEST_SESSION && !isOrdinaryCookie(value));
      for (const value of sessions) capture.secrets.add(value, "issued");
      await readBody(response, method, capture, call);
      call.signal.throwIfAborted();
      if (!capture.keepsAll) deadline.throwIfAborted();
      return { status: response.statusCode!, rawHeaders: response.rawHeaders };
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
}
