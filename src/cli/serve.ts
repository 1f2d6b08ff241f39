import { type App, buildApp } from "../app.ts";
import { serve } from "../mcp/server.ts";
import type { Environment } from "../system/settings.ts";
import { checkSafeToStart } from "./start.ts";

/** With no browser, it starts no process and writes no file, because some clients probe a server with a throwaway start. */
export async function serveStore(env: Environment, startBrowser?: (app: App) => App["browser"]): Promise<number> {
  const app = await buildApp(env, "model");
  for (const { cause, fix } of checkSafeToStart(app)) console.error(`unix-pass-mcp: warning: ${cause} ${fix}`);
  if (process.stdin.isTTY)
    console.error("unix-pass-mcp: waiting for an MCP host on stdin. For the commands, see --help.");
  process.umask(app.settings.umask);
  serve({ ...app, browser: startBrowser?.(app) });
  return 0;
}
