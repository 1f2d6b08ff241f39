import { chmodSync, rmSync } from "node:fs";
import { parse } from "smol-toml";
import { describe, expect, test } from "vitest";
import { connect, KEYS, NO_SCOPE, World } from "./support/world.js";

const entries = { "web/a": "pw\n", "bank/b": "pw\n" };

test("--version prints the version", () => {
  const world = new World({ key: null });
  expect(world.cli(["--version"]).stdout).toMatch(/^\d+\.\d+\.\d+\n$/);
});

test("--help describes each command", () => {
  const world = new World({ key: null });
  for (const command of ["config", "allow", "lock", "doctor", "unlock", "check", "log", "run"]) {
    expect(world.cli(["--help"]).stdout).toContain(`  ${command} `);
    expect(world.cli([command, "--help"]).stdout).toContain(`Usage: unix-pass-mcp ${command}`);
  }
});

test("a mistake on the command line is a usage error of one line", () => {
  const world = new World({ key: null });
  for (const args of [
    ["nope"],
    ["log", "--nope"],
    ["config"],
    ["check", "a", "b"],
    ["run"],
    ["log", "--since", "soon"],
  ]) {
    expect(world.cli(args)).toMatchObject({
      status: 2,
      stdout: "",
      stderr: expect.stringMatching(/^unix-pass-mcp: .*\n$/),
    });
  }
});

describe("config", () => {
  const fromCommand = (text, world) => {
    world.script("bin/claude", "printf '%s\\0' \"$@\"");
    const words = world.run("sh", ["-c", text]).toString().split("\0").slice(0, -1);
    const [command, ...args] = words.slice(words.indexOf("--") + 1);
    const pairs = words
      .filter((_, index) => words[index - 1] === "--env")
      .map((pair) => pair.split(/=(.*)/s).slice(0, 2));
    return { command, args, env: Object.fromEntries(pairs) };
  };

  test.each([
    ["claude-code", fromCommand],
    ["claude-desktop", (text) => JSON.parse(text).mcpServers.pass],
    ["codex", (text) => parse(text).mcp_servers.pass],
    ["cursor", (text) => JSON.parse(text).mcpServers.pass],
    ["vscode", (text) => JSON.parse(text).servers.pass],
  ])("the snippet for %s serves the store under a stripped environment", async (host, read) => {
    const world = new World({ entries });
    const { command, args, env } = read(
      world.cli(["config", host, "--scope", "web/*,it's $HOME/*", "--allow-writes"]).stdout,
      world,
    );
    expect(command[0]).toBe("/");
    expect(env.PASS_MCP_ALLOWED_PATHS).toBe("web/*,it's $HOME/*");
    const { ok, error } = await connect({ HOME: world.home, PATH: "/nonexistent", ...env }, { args });
    expect((await ok("show", { name: "web/a" })).value).toBe("pw");
    await error("path_not_allowed", "show", { name: "bank/b" });
    await error("destructive_disabled", "rm", { name: "web/a" });
  });

  test("opens no gate unasked", () => {
    const { stdout, stderr } = new World({ entries }).cli(["config", "cursor"], {
      ...NO_SCOPE,
      PASS_MCP_ALLOW_WRITES: "1",
    });
    expect(JSON.parse(stdout).mcpServers).toHaveProperty("pass");
    expect(stdout).not.toContain("PASS_MCP_ALLOW");
    expect(stderr).toMatch(/mcp\.json.*--scope 'web\/\*'.*only when you approve.*cannot change anything\.\n$/s);
  });

  test("warns of a seal that matches nothing", () => {
    expect(new World({ entries }).cli(["config", "cursor", "--seal", "bnak/*"]).stderr).toMatch(
      /bnak.*matches nothing/,
    );
  });

  test("sums up what the flags let the agent do", () => {
    const flags = ["--name", "work", "--scope", "*,!none", "--ask", "bank", "--allow-writes"];
    const { stdout, stderr } = new World({ entries }).cli(["config", "cursor", ...flags]);
    expect(JSON.parse(stdout).mcpServers.work.env.PASS_MCP_ASK_PATHS).toBe("bank");
    expect(stderr).toMatch(
      /"!none".*matches nothing.*1 of them, passwords included, without asking.*1 of them only when you approve.*add, change/s,
    );
  });
});

describe("doctor", () => {
  test("warns of nothing on a healthy set-up", () => {
    const world = new World({ git: true, entries });
    const { status, stdout } = world.cli(
      ["doctor"],
      world.grants('[command.c]\nargv = ["true"]\nstdin = "pass://web/a"'),
    );
    expect(stdout).not.toMatch(/^(warn|fail)|\x1b/m);
    expect(status).toBe(0);
    expect(world.privateKeyOperations()).toBe(0);
  });

  const addRecipient = (key) => (world) => world.append("store/.gpg-id", `${KEYS[key].fingerprint}\n`);
  test.each([
    ["no gpg", (world) => world.onlyPrograms(), 1, /gpg.*not found/, /Install/],
    ["no store", (world) => rmSync(world.store, { recursive: true }), 1, /no password store/, /pass init/],
    ["no .gpg-id", (world) => rmSync(world.path("store/.gpg-id")), 1, /no \.gpg-id/, /pass init/],
    [
      "no secret key",
      (world) => rmSync(world.path(`gnupg/private-keys-v1.d/${KEYS.alice.keygrip}.key`)),
      1,
      /no secret key/,
      /--import/,
    ],
    ["an expired recipient", addRecipient("lapsed"), 0, /expired/, /renewed/],
    ["an untrusted recipient", addRecipient("stranger"), 0, /not trusted/, /lsign/],
    ["a readable store", (world) => chmodSync(world.store, 0o755), 0, /mode 755/, /chmod 700/],
    ["a writable store", (world) => chmodSync(world.store, 0o777), 1, /mode 777/, /chmod 700/],
    ["a broken grant", (world) => world.grants("[http.api]"), 1, /http\.api.*base_url/, /Make it/],
    [
      "a grant's missing entry",
      (world) => world.grants('[command.c]\nargv = ["true"]\nstdin = "pass://x"'),
      0,
      /"c".*"x"/,
      /pass insert/,
    ],
    ["an empty scope", () => ({ PASS_MCP_ALLOWED_PATHS: "web" }), 0, /matches nothing/, /FOLDER\/\*/],
    ["a bad setting", () => ({ PASS_MCP_KEY_CACHE: "x" }), 1, /PASS_MCP_KEY_CACHE/, /memory/],
    [
      "a terminal pinentry",
      (world) => {
        world.append("gnupg/gpg-agent.conf", `pinentry-program ${world.script("pinentry-tty", "")}\n`);
        return { DISPLAY: ":77" };
      },
      0,
      /only in a terminal/,
      /unix-pass-mcp unlock/,
    ],
  ])("names the cause and the fix for %s", (_, spoil, status, cause, fix) => {
    const world = new World({ entries });
    const result = world.cli(["doctor", "--json"], spoil(world));
    const problems = JSON.parse(result.stdout).checks.filter((check) => check.status !== "ok");
    expect(problems).toMatchObject([{ detail: expect.stringMatching(cause), fix: expect.stringMatching(fix) }]);
    expect(result.status).toBe(status);
  });
});

test("log shows only the calls that its filters match", async () => {
  const world = new World({ entries });
  const { call } = await world.serve();
  for (const name of ["web/a", "bank/b", "web/\u202egone"]) await call("show", { name });
  await call("list");
  const names = (...args) =>
    world
      .cli(["log", "--json", ...args])
      .stdout.split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line).name);
  expect(names("--name", "web/*", "--since", "1h")).toEqual(["web/a", "web/\u202egone"]);
  expect(names("--action", "show", "--limit", "2")).toEqual(["bank/b", "web/\u202egone"]);
  expect(names("--since", "2999-01-01")).toEqual([]);
  expect(world.cli(["log", "--failed"]).stdout).toMatch(
    /^TIME.*\n\S+ \S+ +show +web\/\\u202egone +not_found +client=test\n$/,
  );
});
