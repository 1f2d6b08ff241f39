import { setMaxListeners } from "node:events";
import { setFlagsFromString } from "node:v8";
import { McpServer, ProtocolError, ProtocolErrorCode, type ServerContext } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";
import { version } from "../../package.json";
import type { App } from "../app.ts";
import { STOP_SIGNALS } from "../system/call.ts";
import { PassError } from "../system/errors.ts";
import { quote } from "../system/text.ts";
import { listedTools, listing, TOOLS } from "./catalogue.ts";
import { bulleted, JOBS, numbered, RULES } from "./guidance.ts";
import { callTool, type Request } from "./pipeline.ts";

const PROGRESS_EVERY_MS = 100;

function instructions({ vault }: App): string {
  return `This server opens the user's \`pass\` password store. To sign in to a site, call show_login.\n${bulleted([...RULES, ...vault.gates.describeClosed()])}`;
}

function requestOf({ mcpReq }: ServerContext): Request {
  const cancellation = new AbortController();
  setMaxListeners(0, cancellation.signal);
  const cancel = (): void => cancellation.abort(new PassError("cancelled", "The call was cancelled."));
  if (mcpReq.signal.aborted) cancel();
  mcpReq.signal.addEventListener("abort", cancel);
  const progressToken = mcpReq._meta?.progressToken;
  let reportedAt = 0;
  return {
    signal: cancellation.signal,
    progress(progress, total) {
      if (progressToken === undefined || (progress < total && Date.now() - reportedAt < PROGRESS_EVERY_MS)) return;
      reportedAt = Date.now();
      mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress, total } }).catch(() => {});
    },
  };
}

/** The SDK may call this more than once, so it holds no state. */
function createServer(app: App): McpServer {
  const mcp = new McpServer({ name: "unix-pass-mcp", version }, { instructions: instructions(app) });
  // The SDK's own tool handlers would give errors with no code, and could not answer for a tool that is not listed.
  mcp.server.registerCapabilities({ tools: {} });
  mcp.server.setRequestHandler("tools/list", () => ({ tools: listedTools(app).map(listing) }));
  mcp.server.setRequestHandler("tools/call", async ({ params }, context) => {
    const tool = TOOLS.find(({ name }) => name === params.name);
    if (!tool) throw new ProtocolError(ProtocolErrorCode.InvalidParams, "There is no such tool. Call tools/list.");
    const result = await callTool(app, tool, params.arguments ?? {}, requestOf(context));
    return mcp.server.projectCallToolResult(result, undefined);
  });
  const argsSchema = z.object({ site: z.string().min(1).max(2048).describe("The site's address or domain") });
  for (const [name, job] of Object.entries(JOBS)) {
    const prompt = { title: job.title, description: `${job.title}, beside a browser tool.`, argsSchema };
    mcp.registerPrompt(name, prompt, ({ site }) => {
      const text = `${job.title}.\n\n${numbered(job.steps(quote(site)))}\n\n${bulleted(RULES)}`;
      return { messages: [{ role: "user", content: { type: "text", text } }] };
    });
  }
  return mcp;
}

/** A signal ends the server as the end of stdin does: calls are cancelled, and the process exits once they are over. */
export function serve(app: App): void {
  // Left alone, V8 lets a long search double the heap with garbage, and every child is forked from that.
  setImmediate(() => setFlagsFromString("--semi-space-growth-factor=1 --heap-growing-percent=20"));
  const handle = serveStdio(() => createServer(app));
  const stop = (): void => void handle.close().finally(() => process.stdin.destroy());
  for (const signal of STOP_SIGNALS) process.on(signal, stop);
}
