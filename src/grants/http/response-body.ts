// Reads the body of a response into a `Capture`. It is decompressed first, or the masker would not see a secret in it.
import type { IncomingMessage } from "node:http";
import { pipeline, Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createInflateRaw, createUnzip } from "node:zlib";
import type { Call } from "../../system/call.ts";
import { type Capture, MAX_RAW_BYTES } from "../capture.ts";
import { charsetOf } from "./charset.ts";

type Chunks = AsyncIterable<Buffer>;

const COMPRESSIONS = ["gzip", "x-gzip", "deflate", "br"];
const NOT_COMPRESSED = ["", "identity", "chunked"];
const MAX_COMPRESSIONS = 2;

/** The low four bits of a zlib header's first byte name the method, and deflate is 8 (RFC 1950). */
function hasZlibHeader(firstChunk: Buffer): boolean {
  return (firstChunk.readUInt8(0) & 0x0f) === 8;
}

function decompressorFor(encoding: string, firstChunk: Buffer): Transform {
  if (encoding === "br") return createBrotliDecompress();
  // Servers send `deflate` with zlib's header or without.
  if (encoding === "deflate" && !hasZlibHeader(firstChunk)) return createInflateRaw();
  return createUnzip();
}

async function* decompress(source: Chunks, encoding: string): AsyncGenerator<Buffer> {
  const chunks = source[Symbol.asyncIterator]();
  const first = await chunks.next();
  if (first.done) return;
  const decompressor = decompressorFor(encoding, first.value);
  decompressor.write(first.value);
  const rest = Readable.from({ [Symbol.asyncIterator]: () => chunks });
  // A failure is thrown to whoever reads the result, so the callback has nothing to do.
  yield* pipeline(rest, decompressor, () => {});
}

/** The compressions of the body, in the order in which they were applied. "unmaskable" if it cannot be decoded. */
function compressionsOf({ headers, statusCode }: IncomingMessage, method: string): string[] | "unmaskable" {
  const hasNoBody = method === "HEAD" || statusCode === 204 || statusCode === 304;
  if (hasNoBody) return [];
  const { "content-encoding": content = "", "transfer-encoding": transfer = "", "content-type": type = "" } = headers;
  const names = `${content},${transfer}`.toLowerCase().split(/[\s,]+/);
  const compressions = names.filter((name) => !NOT_COMPRESSED.includes(name));
  const isSupported =
    compressions.length <= MAX_COMPRESSIONS && compressions.every((name) => COMPRESSIONS.includes(name));
  return isSupported && charsetOf(type) !== "unmaskable" ? compressions : "unmaskable";
}

/** Reads the whole body into `received` before it yields any, so that a failing decompressor cannot lose the rest. */
async function* readAhead(body: Chunks, received: Buffer[]): AsyncGenerator<Buffer> {
  let size = 0;
  try {
    for await (const chunk of body) {
      received.push(chunk);
      size += chunk.length;
      if (size > MAX_RAW_BYTES) throw new RangeError("too large");
    }
  } finally {
    yield* received;
  }
}

async function captureDecompressed(body: Chunks, compressions: string[], capture: Capture): Promise<void> {
  let chunks = body;
  for (const encoding of compressions.toReversed()) chunks = decompress(chunks, encoding);
  for await (const chunk of chunks) {
    capture.push(chunk);
    if (capture.isFull) break;
  }
}

async function withholdAll(body: Chunks, capture: Capture): Promise<void> {
  for await (const chunk of body) {
    capture.withhold(chunk);
    if (capture.isFull) break;
  }
}

/** Never throws. The request has been made by now, so a body that breaks off gives a warning and not an error. */
export async function readBody(
  response: IncomingMessage,
  method: string,
  capture: Capture,
  signal: AbortSignal,
  call: Call,
): Promise<void> {
  const compressions = compressionsOf(response, method);
  const received: Buffer[] = [];
  const body = capture.keepsRaw ? readAhead(response, received) : response;
  try {
    if (compressions === "unmaskable") {
      if (capture.keepsRaw) await withholdAll(body, capture);
      call.warn("The body is in an encoding that cannot be masked, so it is withheld.");
    } else {
      await captureDecompressed(body, compressions, capture);
      // A body with no declared length seems to end well when the connection is cut, perhaps inside a secret.
      if (!signal.aborted) capture.end();
    }
  } catch {
    // The compressed bytes may hold the only copy of a new key.
    if (compressions !== "unmaskable" && compressions.length > 0) capture.withhold(Buffer.concat(received));
    if (!signal.aborted) call.warn("The body broke off, or could not be decompressed.");
  }
  if (!response.complete) response.destroy();
}
