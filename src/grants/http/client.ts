import { addAbortListener } from "node:events";
import { readFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import type { Call } from "../../system/call.ts";
import { errno, invalid, PassError } from "../../system/errors.ts";
import type { Capture } from "../capture.ts";
import { type RawHeader, rawHeadersOf, sessionCookiesOf } from "./headers.ts";
import { readBody } from "./response-body.ts";
import type { Routes } from "./routes.ts";

export interface OutgoingRequest {
  url: URL;
  method: string;
  headers: Record<string, string>;
  body: string | undefined;
}

export interface IncomingResponse {
  status: number;
  headers: RawHeader[];
  contentType: string;
  body: Capture;
  /** Whether the deadline came before the end of the body. */
  timedOut: boolean;
}

export interface ConnectionOptions {
  timeoutSeconds: number;
  caFile: string | undefined;
}

const MAX_MS_PER_ADDRESS = 5000;
const CONTROL_OTHER_THAN_TAB = /[^\t\P{Cc}]/u;
/** The codes of failures that come before anything is sent: no connection, address, CA file or tunnel, or a bad certificate. */
const FAILED_BEFORE_SENDING = /^E(CONNREFUSED|NOTFOUND|AI_AGAIN|NOENT)|CERT|VERIFY|PROXY/;
const MAY_HAVE_ACTED = "It may have acted on the request: check before sending it again.";

/** Throws if a value could end its header. */
function encodeHeaders({ headers, body }: OutgoingRequest): Record<string, string> {
  const encoded = new Map([["user-agent", "unix-pass-mcp"]]);
  for (const [name, value] of Object.entries(headers)) {
    if (CONTROL_OTHER_THAN_TAB.test(value)) {
      throw invalid(`The value for the header ${name} has several lines or a control character.`, "Use one line.");
    }
    // Node sends one byte for each character, so UTF-8 has to be spelled out.
    encoded.set(name.toLowerCase(), Buffer.from(value).toString("latin1"));
  }
  if (body !== undefined) encoded.set("content-length", String(Buffer.byteLength(body)));
  return Object.fromEntries(encoded);
}

/** How long to try each address of a host: about 30% of the time limit. Node's 250 ms are too few for a distant one. */
function msPerAddress(timeoutSeconds: number): number {
  return Math.ceil(Math.min(MAX_MS_PER_ADDRESS, 10 + timeoutSeconds * 300));
}

function requestFailed(url: URL, error: unknown, mayUseProxy: boolean): PassError {
  const code = errno(error) ?? "connection closed";
  const alsoProxy = mayUseProxy ? ", and the proxy in HTTPS_PROXY" : "";
  const fix = FAILED_BEFORE_SENDING.test(code)
    ? `Nothing was sent. Check that it is up, and its address and certificate in the grant${alsoProxy}.`
    : MAY_HAVE_ACTED;
  return new PassError("pass_error", `The request to ${url.host} failed (${code}).`, fix);
}

/** Never follows a redirect. */
export class HttpClient {
  constructor(private readonly routes: Routes) {}

  /** Reads the body into `capture`, and adds any session cookie to its secrets first. */
  async send(
    request: OutgoingRequest,
    options: ConnectionOptions,
    capture: Capture,
    call: Call,
  ): Promise<IncomingResponse> {
    const { url, method } = request;
    const headers = encodeHeaders(request);
    const { mayUseProxy, ...route } = this.routes.to(url);
    const deadline = AbortSignal.timeout(Math.ceil(options.timeoutSeconds * 1000));
    const signal = AbortSignal.any([call.signal, deadline]);
    try {
      const response = await this.start({ ...request, headers }, options, route, signal);
      const status = response.statusCode;
      if (status === undefined) throw new Error("no status");
      for (const cookie of sessionCookiesOf(response)) capture.secrets.add(cookie, "issued");
      await readBody(response, method, capture, signal, call);
      call.signal.throwIfAborted();
      const timedOut = deadline.aborted;
      if (timedOut) call.warn(`${url.host} did not finish answering in time. ${MAY_HAVE_ACTED}`);
      const contentType = response.headers["content-type"] ?? "";
      return { status, headers: rawHeadersOf(response), contentType, body: capture, timedOut };
    } catch (error) {
      call.signal.throwIfAborted();
      if (!deadline.aborted) throw requestFailed(url, error, mayUseProxy);
      const cause = `${url.host} did not answer within ${options.timeoutSeconds} s.`;
      throw new PassError("timeout", cause, MAY_HAVE_ACTED);
    }
  }

  /** Resolves once the response's headers have arrived. */
  private async start(
    { url, method, headers, body }: OutgoingRequest,
    { timeoutSeconds, caFile }: ConnectionOptions,
    route: http.RequestOptions,
    signal: AbortSignal,
  ): Promise<http.IncomingMessage> {
    const isHttps = url.protocol === "https:";
    const options = {
      method,
      headers,
      signal,
      ...route,
      // For a proxy to open its tunnel. It would otherwise get only as long as an idle connection is kept.
      timeout: Math.ceil(timeoutSeconds * 1000),
      ca: caFile ? readFileSync(caFile) : undefined,
      autoSelectFamilyAttemptTimeout: msPerAddress(timeoutSeconds),
    };
    const { promise, resolve, reject } = Promise.withResolvers<http.IncomingMessage>();
    const request = isHttps ? https.request(url, options, resolve) : http.request(url, options, resolve);
    request.on("error", reject);
    request.on("close", () => reject(new Error("closed")));
    // Node does not report an abort while it waits for a proxy.
    using _listener = addAbortListener(signal, () => reject(signal.reason));
    // As bytes, or Node would encode the headers a second time along with the body.
    request.end(body === undefined ? undefined : Buffer.from(body));
    return await promise;
  }
}
