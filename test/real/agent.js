import { execFile } from "node:child_process";
import { mkdirSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect } from "vitest";
import { COMMANDS, offlineBrowser } from "../support/browser.js";
import { HOSTS, HOSTS_FOLDER } from "./hosts.js";
import { ourTools, scriptedModel } from "./model.js";

/** The hosts that run.js has installed for this run. */
export const CHOSEN_HOSTS = process.env.TEST_HOSTS.split(",");

/** There is no network for `npx --yes PACKAGE`, so this one runs the copy in node_modules. */
export function withBrowser(world) {
  const [node, server] = COMMANDS.playwright;
  world.script("bin/npx", `shift 2; exec '${node}' '${server}' "$@"`);
  world.env.PASS_MCP_BROWSER_PROGRAM = offlineBrowser(world);
  return ["--browser", "playwright"];
}

/** Sets a host up in a throwaway home, by `config --install` with these flags. */
export function install(world, hostName, flags) {
  expect(Object.keys(networkInterfaces()), "Run this by `npm run test:real`.").toEqual(["lo"]);
  const { command, program, files = {} } = HOSTS[hostName];
  world.script(`bin/${command}`, `exec '${join(HOSTS_FOLDER, "node_modules", program)}' "$@"`);
  for (const [path, text] of Object.entries(files)) world.write(path, text);
  const { status, stderr } = world.cli(["config", hostName, "--install", ...flags], { PASS_MCP_ALLOWED_PATHS: "" });
  expect(status, stderr).toBe(0);
}

/**
 * Runs a host headless, with a model that makes these calls. Gives the text of each call's result and our tools, as the
 * model got them, and `sent`, which is all that the host sent it.
 */
export async function runAgent(world, hostName, calls) {
  const { command, protocol, start } = HOSTS[hostName];
  const model = await scriptedModel(protocol, calls);
  const { args, env } = start(model.url);
  const cwd = world.path("project");
  mkdirSync(cwd, { recursive: true });
  const options = { cwd, env: { HOME: world.home, PATH: world.env.PATH, ...env }, timeout: 150_000 };
  const running = promisify(execFile)(world.path(`bin/${command}`), args, options);
  running.child.stdin.end();
  const { stdout, stderr } = await running;

  const lastTurn = model.turns.at(-1);
  expect(lastTurn, `The model was offered none of our tools.\n${stdout}${stderr}`).toBeDefined();
  const results = protocol.results(lastTurn);
  expect(results, stdout + stderr).toHaveLength(calls.length);
  return { results, tools: ourTools(protocol, lastTurn), sent: JSON.stringify(model.requests) };
}
