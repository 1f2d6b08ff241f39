import { Transform, Writable } from "node:stream";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { tooLarge } from "../system/errors.ts";
import { EDGE_BYTES, splitter } from "../system/split.ts";
import { MIB } from "../system/text.ts";
import { untilClientReads } from "./admission.ts";
import { failure } from "./pipeline.ts";

/** The SDK closes the connection on more than 10 MiB. */
const MAX_REQUEST_BYTES = 9 * MIB;

const ID = String.raw`"id"\s*:\s*(-?\d+|"[^"\\]*")`;

const ID_BEFORE_PARAMS = new RegExp(String.raw`^[^{]*\{[^{]*?${ID}`);
const ID_AFTER_PARAMS = new RegExp(String.raw`${ID}[^{}]*\}\s*$`);

/** The answer to a request of which only both ends were kept. Clients write its own keys before or after its parameters. */
function refusal(ends: Buffer): object {
  const start = ends.toString("utf8", 0, EDGE_BYTES);
  const end = ends.toString("utf8", EDGE_BYTES);
  const id = ID_BEFORE_PARAMS.exec(start)?.[1] ?? ID_AFTER_PARAMS.exec(end)?.[1] ?? "null";
  const error = tooLarge("The request is larger than 9 MiB.", "Send less.");
  const isCall = /"method"\s*:\s*"tools\/call"/.test(start + end);
  const answer = isCall
    ? { result: { ...failure(error), resultType: "complete" } }
    : { error: { code: -32_600, message: error.message } };
  return { jsonrpc: "2.0", id: JSON.parse(id), ...answer };
}

/** JSON leaves U+2028 and U+2029 as they are, but some clients end a line at them. */
function escapingStdout(): Writable {
  const output = new Writable({
    decodeStrings: false,
    write(message: string, _encoding, done) {
      process.stdout.write(message.replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029"));
      done();
    },
  });
  process.stdout.on("error", (error) => output.destroy(error));
  // The SDK listens for the end of each write that has to wait.
  return output.setMaxListeners(0);
}

/** The SDK's transport on stdio, which answers a request that is too large and goes on. */
export function stdioTransport(): StdioServerTransport {
  const take = (line: Buffer, isWhole: boolean): unknown =>
    isWhole ? lines.push(line) : process.stdout.write(`${JSON.stringify(refusal(line))}\n`);
  const split = splitter("\n", take, MAX_REQUEST_BYTES);
  const lines: Transform = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      split(chunk);
      void untilClientReads().then(() => done());
    },
  });
  process.stdin.on("close", () => lines.end());
  return new StdioServerTransport(process.stdin.pipe(lines), escapingStdout());
}
