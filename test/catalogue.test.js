// What a host is told, and how it reaches the host.
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, test } from "vitest";
import { BIN, World } from "./support/world.js";

const namesOf = ({ tools }) => tools.map(({ name }) => name);

test("where every entry is sealed, the tools that could only refuse are not listed", async () => {
  const world = new World({ entries: { a: "pw\n" } });
  const sealed = await world.serve({ PASS_MCP_SEALED_PATHS: "*" });
  const dropped = new Set(namesOf(await world.serve())).difference(new Set(namesOf(sealed)));
  expect([...dropped].sort()).toEqual(["grep", "otp", "otp_uri", "show", "show_login"]);
  await sealed.error("sealed", "show", { name: "a" });
});

test("the grant tools name their grants", async () => {
  const world = new World();
  const grants = world.grants(`
[http.tracker]
base_url = "https://tracker.example/api/"
description = "Issues"
[command.deploy]
argv = ["echo", "{{target}}"]
params = { target = "[a-z]+" }`);
  const { tools } = await world.serve(grants);
  const descriptionOf = (name) => tools.find((tool) => tool.name === name).description;
  expect(descriptionOf("http_request")).toMatch(
    /Grants: tracker \(GET.* https:\/\/tracker.example\/api\/: Issues\)\.$/,
  );
  expect(descriptionOf("run_command")).toMatch(/Grants: deploy \(echo takes params target\)\.$/);
});

test("the first line of the instructions says how to sign in, and what never to do", async () => {
  const { client } = await new World().serve();
  expect(client.getInstructions().split("\n")[0]).toMatch(/show_login.*Never ask for a secret/);
});

test("if the browser's server cannot be fetched, our own tools are listed and say why", async () => {
  const world = new World({ entries: { a: "pw\n" } });
  const npx = world.script("bin/npx", "echo 'npm error network' >&2; exit 1");
  const server = await world.serve({}, { args: [BIN, "browser", "--", npx, "@playwright/mcp"] });
  expect(namesOf(server)).toContain("list");
  expect(await server.error("pass_error", "fill_login", { site: "a.localhost" })).toContain("npm error network");
});

test("a line separator in an entry does not tear the message", async () => {
  const value = "a\u2028b\u2029c";
  const child = new World({ entries: { a: `${value}\n` } }).startCli([]);
  const lines = createInterface({ input: child.stdout });
  const send = async (id, method, params) => {
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`);
    return JSON.parse((await once(lines, "line"))[0]).result;
  };
  await send(1, "initialize", {
    protocolVersion: "2025-06-18",
    capabilities: {},
    clientInfo: { name: "t", version: "1" },
  });
  const { structuredContent } = await send(2, "tools/call", { name: "show", arguments: { name: "a" } });
  expect(structuredContent.value).toBe(value);
});

test("gpg that waits for keyboxd's lock is reported with that lock", async () => {
  const world = new World({ entries: { a: "pw\n" } });
  const lock = world.write("gnupg/public-keys.d/pubring.db.lock", "1\nelsewhere\n");
  world.wrap("gpg", "exec sleep 60");
  const { error } = await world.serve({ PASS_MCP_TIMEOUT_SECONDS: "1" });
  expect(await error("timeout", "show", { name: "a" })).toContain(lock);
});
