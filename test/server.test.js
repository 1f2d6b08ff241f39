import { once } from "node:events";
import { chmodSync, readdirSync } from "node:fs";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { describe, expect, onTestFinished, test } from "vitest";
import { ALL_GATES, BIN, isRunning, KEYS, World, WRITES } from "./support/world.js";

const entries = { "web/a": "pw\n" };

describe("protocol", () => {
  test.each(["legacy", { pin: "2026-07-28" }])("the v2 client is served in revision %j", async (mode) => {
    const { client, ok, error } = await new World({ entries }).serve({}, { options: { versionNegotiation: { mode } } });
    expect(client.getNegotiatedProtocolVersion() === "2026-07-28").toBe(mode !== "legacy");
    expect(client.getInstructions()).toMatch(/Never repeat a secret.*The write gate is closed/s);
    expect((await ok("show", { name: "web/a" })).value).toBe("pw");
    await error("not_found", "show", { name: "web/b" });
    expect((await client.listPrompts()).prompts.map(({ name }) => name)).toEqual(["login", "signup", "rotate"]);
    const { messages } = await client.getPrompt({ name: "signup", arguments: { site: "example.test" } });
    expect(messages[0].content.text).toMatch(/example\.test.*web\/<domain>\/<handle>/s);
  });

  test("the v1 client is served", async () => {
    const { env } = new World({ entries });
    const client = new ClientV1({ name: "test", version: "1" });
    onTestFinished(() => client.close());
    await client.connect(new TransportV1({ command: process.execPath, args: [BIN], env }));
    expect((await client.listTools()).tools).toHaveLength(15);
    expect((await client.callTool({ name: "show", arguments: { name: "web/a" } })).structuredContent.value).toBe("pw");
    const failed = await client.callTool({ name: "show", arguments: {} });
    expect(failed.isError).toBe(true);
    expect(failed.content[0].text).toMatch(/^invalid_argument: \S/);
  });
});

describe("the catalogue", () => {
  const size = (tools) =>
    Buffer.byteLength(
      JSON.stringify(tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }))),
    );
  const named = (tools, isWanted) =>
    tools
      .filter(isWanted)
      .map(({ name }) => name)
      .sort()
      .join(" ");

  test("keeps the rules for every tool", async () => {
    const world = new World();
    const grants = world.grants('[http.a]\nbase_url = "https://example.test"\n[command.b]\nargv = ["true"]');
    const [{ tools: basic, client }, { tools }] = await Promise.all([
      world.serve(),
      world.serve({ ...ALL_GATES, ...grants }),
    ]);
    expect(size(basic)).toBeLessThan(8000);
    expect(size(tools)).toBeLessThan(20_000);
    expect(client.getInstructions().length).toBeLessThan(2000);
    expect(tools).toHaveLength(34);
    for (const tool of tools) {
      expect(tool).toMatchObject({
        title: expect.any(String),
        inputSchema: { additionalProperties: false },
        outputSchema: { type: "object" },
      });
      expect(tool.description.length).toBeLessThan(300);
      expect(Object.keys(tool.annotations).sort()).toEqual([
        "destructiveHint",
        "idempotentHint",
        "openWorldHint",
        "readOnlyHint",
      ]);
      const changes = "committed" in tool.outputSchema.properties;
      if (changes || "force" in tool.inputSchema.properties)
        expect(tool.annotations).toMatchObject({ readOnlyHint: false, destructiveHint: true });
      expect(changes && basic.some(({ name }) => name === tool.name)).toBe(false);
    }
    expect(named(tools, ({ annotations }) => annotations.openWorldHint)).toBe(
      "git_pull git_push http_request run_command",
    );
    expect(named(tools, ({ _meta }) => _meta?.sensitive)).toBe(
      "generate grep otp otp_uri set_field show show_field show_login unset_field",
    );
    expect(named(basic, ({ annotations }) => !annotations.readOnlyHint)).toBe("unlock_agent");
  });

  test("a tool behind a closed gate says which gate that is", async () => {
    const world = new World({ git: true });
    const closed = await world.serve({ PASS_MCP_ALLOW_DESTRUCTIVE: "1" });
    await closed.error("writes_disabled", "insert", { wrong: 1 });
    await closed.error("writes_disabled", "rm", { name: "x" });
    await closed.error("network_disabled", "git_push");
    await closed.error("not_granted", "http_request", { grant: "x", path: "" });
    await (await world.serve(WRITES)).error("destructive_disabled", "init", { gpg_ids: [] });
    await (await world.serve({ PASS_MCP_ALLOW_NETWORK: "1" })).error("writes_disabled", "git_pull", { rebase: true });
  });
});

describe("bad input", () => {
  test("a malformed argument is refused", async () => {
    const { ok, error } = await new World({ entries }).serve(WRITES);
    for (const bad of [
      {},
      { name: 7 },
      { name: "a\0" },
      { name: "a\nb" },
      { name: "web/a", line: 0 },
      { name: "web/a", line: 1, all: true },
    ]) {
      await error("invalid_argument", "show", bad);
    }
    expect(await error("invalid_argument", "show", { name: "web/a", hunter2: 1 })).not.toContain("hunter2");
    for (const bad of [
      { password: "a\rb" },
      { password: "\ud800" },
      { password: "", fields: { k: "a\rb" } },
      { password: "", fields: { "a:b": "" } },
    ]) {
      await error("invalid_argument", "insert", { name: "x", ...bad });
    }
    await error("too_large", "insert_multiline", { name: "x", body: "é".repeat(2 ** 19 + 1) });
    expect((await ok("list", { subfolder: null })).names).toEqual(["web/a"]);
  });

  test.each([
    ["PASS_MCP_ALLOW_WRITES", "maybe"],
    ["PASS_MCP_ALLOW_DESTRUCTIVE", "2"],
    ["PASS_MCP_ALLOWED_PATHS", ","],
    ["PASS_MCP_SEALED_PATHS", "[z-a]"],
    ["PASS_MCP_TIMEOUT_SECONDS", "0"],
    ["PASS_MCP_GREP_TIMEOUT_SECONDS", "Infinity"],
    ["PASS_MCP_KEY_CACHE", "ram"],
    ["PASS_MCP_GRANTS", "/nonexistent/grants.toml"],
    ["PASSWORD_STORE_UMASK", "022"],
    ["PASSWORD_STORE_UMASK", "9"],
    ["PASSWORD_STORE_GENERATED_LENGTH", "0"],
    ["PASSWORD_STORE_CHARACTER_SET", "[:nope:]"],
    ["PASSWORD_STORE_SIGNING_KEY", "alice"],
  ])("%s=%s stops the start", (variable, value) => {
    const { status, stdout, stderr } = new World({ key: null }).cli([], { [variable]: value });
    expect(status).toBe(2);
    expect(stdout).toBe("");
    expect(stderr).toMatch(new RegExp(`^.*${variable}.*\\n$`));
  });

  test("a world-writable store starts only when allowed", () => {
    const world = new World();
    chmodSync(world.store, 0o777);
    expect(world.cli([]).status).toBe(2);
    expect(world.cli([], { PASS_MCP_ALLOW_UNSAFE: "yes" }).status).toBe(0);
  });

  test("a missing store is reported", async () => {
    const world = new World({ entries });
    const missing = await world.serve({ PASSWORD_STORE_DIR: "~/nowhere" });
    expect(await missing.ok("store_info")).toMatchObject({ exists: false, store_dir: world.path("nowhere") });
    expect(await missing.error("store_misconfigured", "list")).toContain("pass init");
  });

  test("a missing agent is reported", async () => {
    const world = new World({ entries });
    const agentless = await world.serve({ GNUPGHOME: world.write("file", "") });
    await agentless.error("agent_unavailable", "show", { name: "web/a" });
  });

  test("pass itself need not be installed", async () => {
    const world = new World({ entries, git: true });
    const passless = await world.serve({
      ...WRITES,
      ...world.onlyPrograms("gpg", "gpgconf", "gpg-connect-agent", "git", "grep"),
    });
    expect((await passless.ok("edit", { name: "web/a", password: "new" })).committed).toBe(true);
    expect((await passless.ok("grep", { pattern: "new", confirm_decrypt_all: true })).count).toBe(1);
  });

  test("a missing gpg is reported", async () => {
    const world = new World({ entries });
    const gpgless = await world.serve(world.onlyPrograms());
    await gpgless.error("gpg_missing", "show", { name: "web/a" });
    expect((await gpgless.ok("store_info")).gpg_agent_available).toBe(false);
  });
});

describe("a call that hangs", () => {
  async function hanging(env) {
    const world = new World({ entries: { ...entries, quick: "quick\n" } });
    world.wrap(
      "gpg",
      'mkdir "$HOME/once" 2>/dev/null && { trap "" TERM; sleep 100 & echo $$ $! > "$HOME/pids"; wait; }',
    );
    const server = await world.serve(env);
    const abort = new AbortController();
    const call = server.call("show", { name: "web/a" }, { signal: abort.signal }).catch(() => "gone");
    await expect.poll(() => world.read("pids"), { timeout: 20_000 }).toMatch(/\d+ \d+/);
    const isOver = () =>
      expect.poll(() => world.read("pids").trim().split(" ").some(isRunning), { timeout: 20_000 }).toBe(false);
    return { world, server, abort, call, isOver };
  }

  test("delays no other while it waits to be cancelled", async () => {
    const { world, server, abort, isOver } = await hanging();
    await server.client.ping();
    expect((await server.ok("show", { name: "quick" })).value).toBe("quick");
    abort.abort();
    await isOver();
    await expect
      .poll(() => world.audit().at(-1))
      .toMatchObject({ action: "show", name: "web/a", ok: false, error: "cancelled" });
  });

  test("times out", async () => {
    const { call, isOver } = await hanging({ PASS_MCP_TIMEOUT_SECONDS: "2" });
    expect((await call).error.code).toBe("timeout");
    await isOver();
  });

  test.each(["stdin", "SIGTERM"])("ends with %s", async (how) => {
    const { world, server, isOver } = await hanging();
    if (how === "stdin") await server.client.close();
    else process.kill(server.pid, how);
    await isOver();
    await expect.poll(() => isRunning(server.pid)).toBe(false);
    expect(world.audit().at(-1).error).toBe("cancelled");
  });
});

test("the demo leaves no trace", async () => {
  const world = new World({ entries });
  const before = world.files();
  const TMPDIR = world.write("tmp/keep", "").slice(0, -5);
  const { ok, error, client } = await world.serve(
    { TMPDIR, PASS_MCP_ALLOWED_PATHS: "other/*" },
    { args: [BIN, "--demo"] },
  );
  expect((await ok("show_login", { site: "example.com" })).username).toBe("alice");
  await ok("insert", { name: "web/new", password: "pw" });
  await error("path_not_allowed", "show", { name: "bank/savings" });
  await client.close();
  const killed = world.startCli(["--demo"], { TMPDIR });
  await expect.poll(() => readdirSync(TMPDIR).length, { interval: 5, timeout: 20_000 }).toBe(2);
  killed.kill();
  await once(killed, "exit");
  expect(readdirSync(TMPDIR)).toEqual(["keep"]);
  expect(world.files()).toEqual(before);
  expect(world.audit()).toEqual([]);
});

test("calls that are cancelled at any moment never end the server", async () => {
  const world = new World({ entries: Object.fromEntries([1, 2, 3, 4, 5, 6].map((id) => [`web/${id}`, "pw\n"])) });
  const server = await world.serve({ ...ALL_GATES, PASS_MCP_KEY_CACHE: "off" });
  const confirm_decrypt_all = true;
  for (let wait = 0; wait < 40; wait++) {
    const calls = [
      ["grep", { pattern: "pw", confirm_decrypt_all }],
      ["check_store", { confirm_decrypt_all }],
      ["init", { gpg_ids: [KEYS[wait % 2 ? "alice" : "carol"].fingerprint] }],
      ["show", { name: "web/1" }],
      ["store_info", {}],
    ];
    await Promise.allSettled(
      calls.map(([tool, args]) => server.call(tool, args, { signal: AbortSignal.timeout(2 * wait) })),
    );
  }
  await server.ok("reencrypt");
  expect(server.stderr).toBe("");
  expect(
    world
      .names()
      .map((name) => world.show(name))
      .join(""),
  ).toEqual("pw\n".repeat(6));
});
