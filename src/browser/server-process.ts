import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { type CallToolResult, Client, type Tool } from "@modelcontextprotocol/client";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { version } from "../../package.json";
import type { Call } from "../system/call.ts";
import { PassError } from "../system/errors.ts";
import { cannotStart, signalGroup, start } from "../system/process.ts";
import { type Environment, MAX_SECONDS } from "../system/settings.ts";
import { excerpt, MIB } from "../system/text.ts";

const QUIET = {
  CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS: "1",
  CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS: "1",
  CHROME_DEVTOOLS_MCP_NO_CONFIG_DISCOVERY: "1",
};
const EXIT_MS = 2000;
/** The host has a limit of its own, and cancels the call. */
const NO_TIME_LIMIT = { timeout: MAX_SECONDS * 1000 };

/** One run of the browser's MCP server, of which we are the only client. We give it no roots. */
export class ServerProcess {
  readonly tools: Promise<Tool[]>;
  /** Gives why it ended. */
  readonly ended: Promise<PassError>;
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly client = new Client({ name: "unix-pass-mcp", version });

  constructor([program = "", ...args]: string[], env: Environment, cwd: string) {
    const options = { env: { ...env, ...QUIET }, cwd, detached: true };
    this.child = start(program, args, options) as ChildProcessWithoutNullStreams;
    this.child.stdin.on("error", () => {});
    let stderr = "";
    this.child.stderr.on("data", (chunk: Buffer) => (stderr = (stderr + chunk.toString()).slice(-1000)));
    this.ended = new Promise((resolve) => {
      this.child.on("error", (error) => resolve(cannotStart(program, error)));
      this.child.on("close", () => {
        const cause = `The browser's server has stopped. It said: ${excerpt(stderr)}`;
        resolve(new PassError("pass_error", cause, "The next call starts it again."));
      });
    });
    this.tools = this.unlessEnded(this.connect());
    this.tools.catch(() => {});
  }

  async call(name: string, args: Record<string, unknown>, { signal }: Call): Promise<CallToolResult> {
    await this.tools;
    const request = { method: "tools/call", params: { name, arguments: args } } as const;
    return this.unlessEnded(this.client.request(request, { signal, ...NO_TIME_LIMIT }));
  }

  /** It gets a moment to close its browser. */
  async stop(): Promise<void> {
    this.child.stdin.end();
    const timer = setTimeout(() => signalGroup(this.child, "SIGKILL"), EXIT_MS);
    await this.ended;
    clearTimeout(timer);
  }

  private async connect(): Promise<Tool[]> {
    // Despite its name, this transport serves either end of a pair of streams.
    const transport = new StdioServerTransport(this.child.stdout, this.child.stdin, { maxBufferSize: 256 * MIB });
    void this.ended.then(() => transport.close());
    await this.client.connect(transport, NO_TIME_LIMIT);
    return (await this.client.listTools()).tools;
  }

  private async unlessEnded<T>(request: Promise<T>): Promise<T> {
    try {
      return await request;
    } catch (error) {
      if (!this.client.transport) throw await this.ended;
      throw new PassError("pass_error", `The browser's server said: ${error instanceof Error ? error.message : ""}`);
    }
  }
}
