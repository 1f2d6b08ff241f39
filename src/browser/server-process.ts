import type { ChildProcess } from "node:child_process";
import { version } from "../../package.json";
import { PassError } from "../system/errors.ts";
import { cannotStart, signalGroup, start } from "../system/process.ts";
import type { Environment } from "../system/settings.ts";
import { excerpt } from "../system/text.ts";
import { Awaited, type Message, onMessages } from "./wire.ts";

export interface Listing {
  name: string;
  inputSchema: { type: "object"; properties?: Record<string, object> };
}

/** What the browser's server may want of the host during one call. */
export interface Host {
  signal: AbortSignal;
  progress(progress: number, total: number): void;
  roots(): Promise<object>;
}

const QUIET = {
  CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS: "1",
  CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS: "1",
  CHROME_DEVTOOLS_MCP_NO_CONFIG_DISCOVERY: "1",
};
const EXIT_MS = 2000;

/** One run of the browser's MCP server, of which we are the only client. It gets one call at a time. */
export class ServerProcess {
  readonly tools: Promise<Listing[]>;
  readonly ended: Promise<void>;
  private readonly child: ChildProcess;
  private readonly awaited = new Awaited();
  private host: Host | undefined;
  private hasHadHost = false;

  constructor([program = "", ...args]: string[], env: Environment) {
    let stderr = "";
    this.child = start(program, args, { env: { ...env, ...QUIET }, stdio: "pipe", detached: true }, []);
    this.child.stdin!.on("error", () => {});
    this.child.stderr!.on("data", (chunk: Buffer) => (stderr = (stderr + chunk.toString()).slice(-1000)));
    this.child.on("error", (error) => this.awaited.fail(cannotStart(program, error)));
    this.ended = new Promise<void>((resolve) => this.child.on("close", resolve)).then(() => {
      if (this.child.pid)
        this.awaited.fail(
          new PassError(
            "pass_error",
            `The browser's server has stopped. It said: ${excerpt(stderr)}`,
            "The next call starts it again.",
          ),
        );
    });
    onMessages(this.child.stdout!, "\n", (line) => {
      if (line[0] === 0x7b) this.receive(JSON.parse(line.toString()));
    });
    this.tools = this.begin();
    this.tools.catch(() => {});
  }

  async call(name: string, args: object, host: Host): Promise<object> {
    await this.tools;
    this.host = host;
    // Until now there was nobody to ask for them.
    if (!this.hasHadHost) this.noteRootsChanged();
    this.hasHadHost = true;
    return this.request("tools/call", { name, arguments: args, _meta: { progressToken: name } }, host.signal);
  }

  noteRootsChanged(): void {
    this.send({ method: "notifications/roots/list_changed" });
  }

  /** It gets a moment to close its browser and remove the profile. */
  async stop(): Promise<void> {
    this.child.stdin!.end();
    const timer = setTimeout(() => signalGroup(this.child, "SIGKILL"), EXIT_MS);
    await this.ended;
    clearTimeout(timer);
  }

  private async begin(): Promise<Listing[]> {
    const clientInfo = { name: "unix-pass-mcp", version };
    await this.request("initialize", {
      protocolVersion: "2025-06-18",
      capabilities: { roots: { listChanged: true } },
      clientInfo,
    });
    this.send({ method: "notifications/initialized" });
    return ((await this.request("tools/list", {})) as { tools: Listing[] }).tools;
  }

  private async request(
    method: string,
    params: Message["params"],
    signal = new AbortController().signal,
  ): Promise<object> {
    let requestId: number | undefined;
    try {
      const { result, error } = await this.awaited.request(
        (id) => this.send({ id: (requestId = id), method, params: params! }),
        signal,
      );
      if (error) throw new PassError("pass_error", `The browser's server said: ${error.message}`);
      return result as object;
    } finally {
      if (signal.aborted) this.send({ method: "notifications/cancelled", params: { requestId } });
    }
  }

  private receive(message: Message): void {
    const { id, method, params } = message;
    if (method === undefined) this.awaited.settle(message);
    else if (method === "notifications/progress")
      this.host?.progress(params!.progress as number, params!.total as number);
    else if (id !== undefined) {
      const answer =
        method === "roots/list" ? (this.host?.roots() ?? Promise.reject()).catch(() => ({ roots: [] })) : {};
      void Promise.resolve(answer).then((result) => this.send({ id, result }));
    }
  }

  private send(message: Message): void {
    this.child.stdin!.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }
}
