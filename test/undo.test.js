import { renameSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { inProcess } from "./support/in-process.js";
import { ALL_GATES, KEYS, World, WRITES } from "./support/world.js";

const [alice, bob] = [KEYS.alice.fingerprint, KEYS.bob.fingerprint];
const entries = { "web/a": "a\n", "web/deep/b": "b\n", "vault/c": "c\n" };

describe.each([true, false])("with git: %s", (git) => {
  test("another process brings back a removed folder byte for byte, with only the write gate", async () => {
    const world = new World({ git, entries });
    const before = world.files();
    const { change } = await (await world.serve(ALL_GATES)).ok("rm", { name: "web", recursive: true });
    const { ok, error } = await world.serve(WRITES);
    await error("not_found", "undo");
    await error("not_found", "undo", { change: "../x" });
    expect(await ok("undo", { change })).toMatchObject({ undone: change, count: 2, committed: git });
    expect(world.files()).toEqual(before);
    await error("conflict", "undo", { change });
  });

  test("an entry that has changed since is a conflict", async () => {
    const world = new World({ git, entries });
    const { ok, error } = await inProcess(world, ALL_GATES);
    const { change } = await ok("cp", { src: "web", dst: "copy" });
    await ok("edit", { name: "copy/a", password: "new" });
    await ok("edit", { name: "copy/a", password: "new" });
    const edited = world.files();
    expect(await error("conflict", "undo", { change })).toContain("copy/a");
    expect(world.files()).toEqual(edited);
  });

  test("an undo can be undone", async () => {
    const world = new World({ git, entries });
    const { ok } = await inProcess(world, ALL_GATES);
    for (const _ of [1, 2]) await ok("edit", { name: "web/a", password: "new" });
    const edited = world.files();
    const undoing = await ok("undo");
    await ok("undo", { change: undoing.change });
    expect(world.files()).toEqual(edited);
  });

  test("undo is bound by the same policy as any change", async () => {
    const world = new World({ git, entries });
    world.pass(["init", "-p", "team", alice, bob]);
    const { ok } = await inProcess(world, ALL_GATES);
    const undoing = async (env, change) => (await (await inProcess(world, env)).call("undo", change)).error;
    const { change: hiding } = await ok("mv", { src: "web/a", dst: "vault/a" });
    const outOfScope = await undoing({ ...ALL_GATES, PASS_MCP_ALLOWED_PATHS: "web/*" }, { change: hiding });
    expect(outOfScope.code).toBe("path_not_allowed");
    expect(outOfScope.message).not.toContain("vault");
    expect((await undoing({ ...ALL_GATES, PASS_MCP_SEALED_PATHS: "vault" }, { change: hiding })).code).toBe("sealed");
    await ok("insert", { name: "team/x", password: "pw" });
    const { change: dropping } = await ok("init", { subfolder: "team", gpg_ids: [alice] });
    expect((await undoing(WRITES, { change: dropping })).code).toBe("destructive_disabled");
    const sealed = { ...ALL_GATES, PASS_MCP_SEALED_PATHS: "team" };
    expect((await undoing(sealed, { change: dropping })).code).toBe("approval_required");
    expect((await ok("undo", { change: dropping })).added_recipients.join()).toContain(bob);
  });

  test("what comes back does not bring back a recipient who was dropped since", async () => {
    const world = new World({ git, entries });
    const { ok } = await inProcess(world, ALL_GATES);
    await ok("init", { gpg_ids: [alice, bob] });
    const { change } = await ok("rm", { name: "web", recursive: true });
    await ok("init", { gpg_ids: [alice] });
    await ok("undo", { change });
    await ok("rm", { name: "vault/c" });
    await ok("init", { gpg_ids: [KEYS.carol.fingerprint] });
    await ok("restore", { name: "vault/c" });
    expect(world.recipientsOf("web/a")).toEqual(["carol"]);
    expect(world.show("web/a")).toBe("a\n");
    expect(world.show("vault/c")).toBe("c\n");
  });

  test("history and restore follow renames", async () => {
    const world = new World({ git, entries });
    const { ok } = await inProcess(world, ALL_GATES);
    await ok("edit", { name: "web/a", password: "new" });
    await ok("mv", { src: "web/a", dst: "web/z" });
    await ok("init", { subfolder: "other", gpg_ids: [KEYS.carol.fingerprint] });
    await ok("mv", { src: "web", dst: "other/web" });
    expect((await ok("history", { name: "other/web/z" })).revisions.at(-1).name).toBe("web/a");
    const scoped = await inProcess(world, { PASS_MCP_ALLOWED_PATHS: "other/*" });
    expect(JSON.stringify(await scoped.ok("history", { name: "other/web/z" }))).not.toMatch(/(?<!other\/)web\//);
    await ok("restore", { name: "other/web/z" });
    expect(world.show("other/web/z")).toBe("a\n");
  });
});

test("backups outlast the years and a renamed store", async () => {
  const world = new World({ entries });
  const { change } = await (await world.serve(ALL_GATES)).ok("rm", { name: "web", recursive: true });
  renameSync(world.store, world.path("renamed"));
  world.store = world.env.PASSWORD_STORE_DIR = world.path("renamed");
  const later = world.write("later.cjs", "const { now } = Date; Date.now = () => now() + 1e11;");
  const { ok } = await world.serve({ ...ALL_GATES, NODE_OPTIONS: `--require ${later}` });
  await ok("rm", { name: "vault/c" });
  await ok("undo", { change });
  await ok("restore", { name: "vault/c" });
  expect(world.names().map((name) => world.show(name))).toEqual(["c\n", "a\n", "b\n"]);
});

test("a forced init that locks the user out can be undone", async () => {
  const world = new World({ entries });
  const [before, { ok }] = [world.files(), await world.serve(ALL_GATES)];
  await ok("init", { gpg_ids: [bob], force: true });
  expect(() => world.show("web/a")).toThrow();
  await ok("undo");
  expect(world.files()).toEqual(before);
});

test.each([
  ["web/a", "team/a"],
  ["web", "team/web/a"],
])("history follows pass mv of %s into a folder", async (src, name) => {
  const world = new World({ git: true, entries });
  world.pass(["init", "-p", "team", alice, bob]);
  world.pass(["mv", src, "team/"]);
  expect((await (await inProcess(world)).ok("history", { name })).revisions.at(-1).name).toBe("web/a");
});
