import { setMaxListeners } from "node:events";
import { buildApp } from "../../src/app.ts";
import { listedTools, listing, TOOLS } from "../../src/mcp/catalogue.ts";
import { callTool } from "../../src/mcp/pipeline.ts";
import { withCalls } from "./world.js";

/** As `world.serve`, with the same gpg and git, but with no transport and no second process. */
export async function inProcess(world, env = {}) {
  const app = await buildApp({ ...world.env, ...env }, "model");
  const request = { signal: new AbortController().signal, progress() {} };
  setMaxListeners(0, request.signal);
  const toolNamed = (name) => TOOLS.find((tool) => tool.name === name);
  const server = { app, stderr: "", tools: listedTools(app).map(listing) };
  return withCalls(server, (name, args, more) => callTool(app, toolNamed(name), args, { ...request, ...more }));
}
