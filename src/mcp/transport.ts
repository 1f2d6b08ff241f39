import { Transform } from "node:stream";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { tooLarge } from "../system/errors.ts";
import { KIB, MIB } from "../system/text.ts";
import { untilClientReads } from "./admission.ts";
import { failure } from "./pipeline.ts";

/** The SDK closes the connection on more than 10 MiB. */
const MAX_REQUEST_BYTES = 9 * MIB;
/** Clients write a request's own keys before or after its parameters. */
const EDGE_BYTES = KIB;
const ID = String.raw`"id"\s*:\s*(-?\d+|"[^"\\]*")`;

/** The answer to a request of which only both ends were kept. */
function refusal(start: string, end: string): object {
  const [, id = "null"] =
    new RegExp(`^[^{]*\\{[^{]*?${ID}`).exec(start) ?? new RegExp(`${ID}[^{}]*\\}\\s*$`).exec(end) ?? [];
  const error = tooLarge("The request is larger than 9 MiB.", "Send less.");
  const isCall = /"method"\s*:\s*"tools\/call"/.test(start + end);
  const answer = isCall
    ? { result: { ...failure(error), resultType: "complete" } }
    : { error: { code: -32_600, message: error.message } };
  return { jsonrpc: "2.0", id: JSON.parse(id), ...answer };
}

/** The SDK's transport on stdio, which answers a request that is too large and goes on. */
export function stdioTransport(): StdioServerTransport {
  let [pieces, size] = [[] as Buffer[], 0];
  const lines = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      for (let at = 0; at < chunk.length; ) {
        const piece = chunk.subarray(at, chunk.indexOf("\n", at) + 1 || chunk.length);
        pieces.push(piece);
        [at, size] = [at + piece.length, size + piece.length];
        if (size > MAX_REQUEST_BYTES) {
          const all = Buffer.concat(pieces);
          pieces = [all.subarray(0, EDGE_BYTES), all.subarray(-EDGE_BYTES)].map((edge) => Buffer.from(edge));
        }
        if (piece.at(-1) !== 0x0a) continue;
        if (size <= MAX_REQUEST_BYTES) this.push(Buffer.concat(pieces));
        else process.stdout.write(`${JSON.stringify(refusal(String(pieces[0]), String(pieces[1])))}\n`);
        [pieces, size] = [[], 0];
      }
      void untilClientReads().then(() => done());
    },
  });
  process.stdin.on("close", () => lines.end());
  // The SDK listens for the end of each write that has to wait.
  process.stdout.setMaxListeners(0);
  return new StdioServerTransport(process.stdin.pipe(lines), process.stdout);
}
