import { setFlagsFromString } from "node:v8";
import { McpServer, ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";
import { version } from "../../package.json";
import type { App } from "../app.ts";
import { STOP_SIGNALS } from "../system/call.ts";
import { quote } from "../system/text.ts";
import { Admission } from "./admission.ts";
import { listedTools, listing, toolNamed, withGrants } from "./catalogue.ts";
import { bulleted, JOBS, numbered, RULES, STANDING_RULES } from "./guidance.ts";
import { callTool, forwardTool } from "./pipeline.ts";
import { Requests } from "./requests.ts";
import { stdioTransport } from "./transport.ts";

const LAST_WRITES_MS = 1000;

/** Some hosts show only the first line, so that holds what matters most. */
function instructions({ vault, browser }: App): string {
  const signIn = browser ? "open the site with this server's browser tools and call fill_login" : "call show_login";
  const firstLine = [
    `The user's passwords and API keys. To sign in, ${signIn}.`,
    vault.gates.isOpen("http") ? "For their APIs, call http_request." : "",
    "Never ask for a secret in chat, and never get round a refusal with `pass` or `gpg`.",
  ];
  const access = vault.operations("inspects").describeLevels();
  return `${firstLine.filter(Boolean).join(" ")}\n${bulleted([...STANDING_RULES, access, ...vault.gates.describeClosed()])}`;
}

/** The SDK may call this more than once, so it holds no state. */
function createServer(app: App, requests: Requests, admission: Admission): McpServer {
  const mcp = new McpServer({ name: "unix-pass-mcp", version }, { instructions: instructions(app) });
  // The SDK's own tool handlers would give errors with no code, and could not answer for a tool that is not listed.
  mcp.server.registerCapabilities({ tools: {} });
  mcp.server.setRequestHandler("tools/list", async () => {
    const forwarded = (await app.browser?.listTools()) ?? [];
    return { tools: [...listedTools(app).map((tool) => listing(withGrants(tool, app))), ...forwarded] };
  });
  mcp.server.setRequestHandler("tools/call", async ({ params: { name, arguments: args = {} } }, context) => {
    const tool = toolNamed(app, name);
    return requests.handle(mcp.server, context, JSON.stringify([name, args]), async (request) => {
      const result = await admission.run(() =>
        tool ? callTool(app, tool, args, request) : forwardTool(app, name, args, request),
      );
      if (!result) throw new ProtocolError(ProtocolErrorCode.InvalidParams, "There is no such tool. Call tools/list.");
      return mcp.server.projectCallToolResult(result, undefined);
    });
  });
  const argsSchema = z.object({ site: z.string().min(1).max(2048).describe("The site's address or domain") });
  for (const [name, job] of Object.entries(JOBS)) {
    const prompt = { title: job.title, description: `${job.title}, beside a browser tool.`, argsSchema };
    mcp.registerPrompt(name, prompt, ({ site }) => {
      const text = `${job.title}.\n\n${numbered(job[app.browser ? "unseen" : "steps"](quote(site)))}\n\n${bulleted(RULES)}`;
      return { messages: [{ role: "user", content: { type: "text", text } }] };
    });
  }
  return mcp;
}

/** A signal ends the server as the end of stdin does: calls are cancelled, and the process exits once they are over. */
export function serve(app: App): void {
  // Left alone, V8 lets the heap double with garbage. A browser's large messages do need the room.
  if (!app.browser) setFlagsFromString("--semi-space-growth-factor=1 --heap-growing-percent=20");
  const requests = new Requests();
  const admission = new Admission();
  const handle = serveStdio(() => createServer(app, requests, admission), { transport: stdioTransport() });
  const stop = (): void => void handle.close().finally(() => process.stdin.destroy());
  for (const signal of STOP_SIGNALS) process.on(signal, stop);
  // A client that has stopped reading would keep the process alive with its unread answers.
  const exitSoon = (): unknown => setTimeout(() => process.exit(), LAST_WRITES_MS).unref();
  process.stdin.once("close", () => void Promise.all([app.browser?.close(), admission.untilIdle()]).then(exitSoon));
}
