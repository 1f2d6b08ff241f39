import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { ALL_GATES, BIN, KEYS, World } from "./support/world.js";

function storeOf(count, body, git = false) {
  const world = new World({ entries: { first: body } });
  mkdirSync(world.path("store/many"));
  for (let id = 0; id < count; id++)
    copyFileSync(world.path("store/first.gpg"), world.path(`store/many/site-${id}.example.test-account.gpg`));
  if (git) world.pass(["git", "init"]);
  return world;
}

test("a burst of mixed calls succeeds with 256 descriptors", async () => {
  const world = storeOf(20, "pw\n", true);
  const grants = world.grants('[command.c]\nargv = ["true"]\nfiles = { f = "pass://first" }');
  const limited = world.write(
    "limited.cjs",
    `require("child_process").spawnSync("sh", ["-c", 'ulimit -n 256; exec "$@"', "sh", process.execPath, "${BIN}"], { stdio: "inherit" })`,
  );
  const { ok } = await world.serve({ ...ALL_GATES, ...grants }, { args: [limited] });
  const name = "many/site-1.example.test-account";
  const kinds = [
    ["show", { name }],
    ["git_status"],
    ["history", { name }],
    ["list"],
    ["grep", { pattern: "p", confirm_decrypt_all: true }],
    ["run_command", { grant: "c" }],
  ];
  const calls = Array.from({ length: 900 }, (_, id) =>
    id % 50 === 0 ? ["generate", { name: `new/${id}` }] : kinds[id % kinds.length],
  );
  await Promise.all(calls.map((call) => ok(...call)));
  expect(world.git("ls-files", "new").split("\n")).toHaveLength(18);
});

test("a server whose client stops reading pauses until SIGTERM ends it", async () => {
  const world = new World({ entries: { big: `${"x".repeat(200_000)}\n` } });
  const child = spawn(process.execPath, [BIN], { env: world.env });
  onTestFinished(() => child.kill("SIGKILL"));
  const send = (id, method, params) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`);
  child.stdin.on("error", () => {});
  send(0, "initialize", {
    protocolVersion: "2025-06-18",
    capabilities: {},
    clientInfo: { name: "test", version: "1" },
  });
  for (let id = 1; id <= 1000; id++) send(id, "tools/call", { name: "show", arguments: { name: "big" } });
  await expect.poll(() => world.audit().length, { timeout: 20_000 }).toBeGreaterThan(5);
  // What is tested is that little happens in this second, so there is no event to wait for.
  await sleep(1000);
  expect(world.audit().length).toBeLessThan(200);
  child.kill();
  expect(await once(child, "exit")).toEqual([0, null]);
});

test("a long result comes whole in pages of under 25,000 characters", async () => {
  const world = storeOf(700, "weak\n");
  world.git("init");
  const { ok } = await world.serve();
  const confirm_decrypt_all = true;
  for (const [tool, args, total] of [
    ["list", {}, 701],
    ["git_status", {}, 702],
    ["grep", { pattern: ".", confirm_decrypt_all }, 701],
    ["check_store", { confirm_decrypt_all }, 1402],
  ]) {
    let count = 0;
    for (let offset = 0; offset !== null; ) {
      const page = await ok(tool, { ...args, offset });
      expect(JSON.stringify(page).length).toBeLessThan(25_000);
      [count, offset] = [count + page.count, page.next_offset];
    }
    expect(count).toBe(total);
  }
});

test("a large folder is committed by itself, whatever else is staged", async () => {
  const world = storeOf(120, "pw\n", true);
  const { ok } = await world.serve(ALL_GATES);
  expect((await ok("mv", { src: "many", dst: "moved" })).committed).toBe(true);
  expect(world.git("status", "--porcelain")).toBe("");
  world.write("store/staged.txt", "");
  world.git("add", "staged.txt");
  expect((await ok("rm", { name: "moved", recursive: true })).committed).toBe(true);
  expect(world.git("status", "--porcelain")).toBe("A  staged.txt");
});

test("a large change never commits the removal of a file that git is told to pass over", async () => {
  const world = storeOf(105, "pw\n", true);
  const marked = "many/site-0.example.test-account.gpg";
  world.git("update-index", "--skip-worktree", marked);
  const { ok } = await world.serve(ALL_GATES);
  const { committed } = await ok("init", { gpg_ids: [KEYS.alice.fingerprint, KEYS.bob.fingerprint] });
  expect(committed).toBe(false);
  expect(world.git("ls-tree", "--name-only", "HEAD", marked)).toEqual(marked);
});
