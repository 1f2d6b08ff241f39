import { expect, test } from "vitest";
import { World } from "../support/world.js";
import { CHOSEN_HOSTS, install, runAgent, withBrowser } from "./agent.js";

const GRANT = '[http.api]\nbase_url = "http://127.0.0.1:1"\nheaders = { Authorization = "pass://api/token" }\n';
/** Codex writes it as a type. */
const OUTPUT_SCHEMA = /"outputSchema"|"output_schema"|"responseJsonSchema"|CallToolResult<\{/;

test.for(CHOSEN_HOSTS)("%s sends the model our tools and the browser's", async (host, { annotate }) => {
  const world = new World({ git: true, entries: { "api/token": "token-0d6c43f8be\n" } });
  const grants = ["--grants", world.write("grants.toml", GRANT)];
  install(world, host, ["--scope", "*", "--allow-destructive", "--allow-network", ...grants, ...withBrowser(world)]);
  const { tools } = await runAgent(world, host, []);
  expect([...tools.keys()]).toEqual(expect.arrayContaining(["rm", "http_request", "fill_login", "browser_click"]));

  const definitions = JSON.stringify([...tools.values()].map((tool) => tool.definition));
  const schemas = OUTPUT_SCHEMA.test(definitions) ? "with" : "without";
  await annotate(`${host}: ${tools.size} tools, ${Buffer.byteLength(definitions)} bytes, ${schemas} output schemas`);
});
