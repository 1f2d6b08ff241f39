import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SERVERS } from "../src/browser/servers.ts";
import { COMMANDS, offlineBrowser } from "./support/browser.js";
import { World } from "./support/world.js";

const library = (path) => readFileSync(join(import.meta.dirname, "../node_modules", path), "utf8");

test("a mode that cannot be guarded stops the start", () => {
  const world = new World();
  const env = { PASS_MCP_BROWSER_PROGRAM: offlineBrowser(world) };
  const start = (command, more) => world.cli(["browser", "--", ...command], { ...env, ...more });
  const config = world.write("config.json", '{"browser": {"browserName": "firefox"}}');
  for (const flags of [
    ["--browser", "firefox"],
    ["--extension"],
    ["--cdp-endpoint=x"],
    ["--port", "1"],
    ["--config", config],
  ])
    expect(start([...COMMANDS.playwright, ...flags]), flags[0]).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("guarded"),
    });
  for (const flag of ["--autoConnect", "--browser-url=x", "--wsEndpoint=x"])
    expect(start([...COMMANDS["chrome-devtools"], flag]).status).toBe(2);
  expect(start(COMMANDS.playwright, { PLAYWRIGHT_MCP_EXTENSION: "1" }).status).toBe(2);
  expect(start(["true"]).status).toBe(2);
});

test.each(Object.keys(COMMANDS))("config --browser %s gives the tested version with a sealed scope", (kind) => {
  const { stdout } = new World().cli(["config", "cursor", "--browser", kind, "--scope", "web/*"]);
  const { args, env } = JSON.parse(stdout).mcpServers.pass;
  const { name, version } = JSON.parse(library(`${SERVERS[kind].pinned[0].replace(/@[\d.]+$/, "")}/package.json`));
  expect(args).toEqual(expect.arrayContaining(["browser", `${name}@${version}`, "--isolated"]));
  expect(env.PASS_MCP_SEALED_PATHS).toBe("*");
});
