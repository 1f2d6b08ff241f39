import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { entries, SEARCH } from "./support/approval.js";
import { inProcess } from "./support/in-process.js";
import { ALL_GATES, World, WRITES } from "./support/world.js";

describe("the audit log", () => {
  const ONE_ENTRY = { "web/a": "pw\n" };
  const LOG = ".local/state/unix-pass-mcp/audit.log";

  test("has one private line for each call", async () => {
    const world = new World({ entries: ONE_ENTRY });
    const { call } = await world.serve();
    await call("show_field", { name: "web/a", field: "login" });
    await call("find", { query: "we" });
    await call("insert", { name: "x", password: "pw" });
    const common = {
      v: 2,
      ts: expect.stringMatching(/Z$/),
      id: expect.any(String),
      client: "test",
      store: world.store,
    };
    expect(world.auditLines()).toEqual([
      { ...common, action: "show_field", name: "web/a", ok: true, fields: ["login"], names: ["web/a"] },
      { ...common, action: "find", name: null, ok: true, count: 1, total: 1 },
      { ...common, action: "insert", name: "x", ok: false, error: "writes_disabled" },
    ]);
    expect(statSync(world.path(LOG)).mode & 0o777).toBe(0o600);
  });

  test("loses no line when several servers rotate it", async () => {
    const world = new World();
    world.write(LOG, `${"x".repeat(5 * 2 ** 20 - 2000)}\n`);
    const servers = await Promise.all([1, 2, 3].map(() => world.serve()));
    await Promise.all(servers.flatMap(({ ok }) => Array.from({ length: 30 }, () => ok("list"))));
    const files = readdirSync(world.path(`${LOG}/..`));
    expect(files.length).toBeGreaterThan(1);
    expect(files.flatMap((file) => world.read(`${LOG}/../${file}`).match(/^\{.*"list".*\}$/gm) ?? [])).toHaveLength(90);
  });

  test("must be writable for a secret to be shown or changed", async () => {
    const world = new World({ entries: ONE_ENTRY });
    const { ok, error } = await world.serve({ ...WRITES, PASS_MCP_AUDIT_LOG: world.home });
    await error("audit_unavailable", "show", { name: "web/a" });
    await error("audit_unavailable", "insert", { name: "x", password: "pw" });
    expect((await ok("list")).names).toEqual(["web/a"]);
    await (await world.serve({ PASS_MCP_AUDIT_LOG: "" })).ok("show", { name: "web/a" });
    expect(existsSync(world.path(LOG))).toBe(false);
  });

  test("that breaks during a call withholds the secret", async () => {
    const world = new World({ entries: ONE_ENTRY, git: true });
    const breaking = 'rm -f "$HOME/log" 2>/dev/null; mkdir -p "$HOME/log"';
    world.script("store/.git/hooks/post-commit", breaking);
    const [{ ok }, { error }] = await Promise.all(
      [1, 2].map(() => world.serve({ ...WRITES, PASS_MCP_AUDIT_LOG: "~/log" })),
    );
    expect(await ok("generate", { name: "x" })).not.toHaveProperty("value");
    rmSync(world.path("log"), { recursive: true });
    world.wrap("gpg", breaking);
    await error("audit_unavailable", "show", { name: "x" });
    expect(world.show("x")).toHaveLength(26);
  });

  test("lets log --name find every use of an entry, even one that a kill cut short", async () => {
    const world = new World({ entries: { ...entries, "api/tok": "token-value\n" } });
    const grants = world.grants('[command.c]\nargv = ["sh", "-c", "kill -9 $PPID"]\nenv = { T = "pass://api/tok" }');
    const { ok, call } = await world.serve({ ...grants, ...WRITES });
    await ok("grep", { ...SEARCH, pattern: "secret-y" });
    await ok("mv", { src: "bank", dst: "money" });
    await expect(call("run_command", { grant: "c" })).rejects.toThrow();
    expect(world.auditLines().at(-1)).toMatchObject({
      v: 2,
      ok: null,
      names: ["api/tok"],
      to: ["sh"],
      store: world.store,
    });
    const rows = (name) =>
      world
        .cli(["log", "--name", name])
        .stdout.trim()
        .split("\n")
        .slice(1)
        .map((row) => row.split(/ +/)[2]);
    expect(rows("api/tok")).toEqual(["run_command"]);
    expect(rows("bank/y")).toEqual(["grep", "mv"]);
    expect(rows("money/x")).toEqual(["mv"]);
    expect(rows("web/a")).toEqual([]);
    expect(world.cli(["log", "--limit", "1"])).toMatchObject({
      stdout: expect.stringContaining("unfinished"),
      stderr: expect.stringContaining("2 earlier"),
    });
  });

  test.runIf(existsSync("/dev/full"))("stops a change if its disk is full", async () => {
    const world = new World({ entries });
    const { error } = await inProcess(world, { ...ALL_GATES, PASS_MCP_AUDIT_LOG: "/dev/full" });
    await error("audit_unavailable", "rm", { name: "web/a" });
    expect(world.names()).toContain("web/a");
  });

  test("loses no other line to a torn one", async () => {
    const world = new World({ entries });
    const log = world.write("log", '{"v":2,"ts":"2027-');
    await (await inProcess(world, { ...ALL_GATES, PASS_MCP_AUDIT_LOG: log })).ok("rm", { name: "web/a" });
    expect(world.cli(["log"], { PASS_MCP_AUDIT_LOG: log }).stdout).toMatch(/rm +web\/a +ok/);
  });
});
