import { renameSync, rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { inProcess } from "./support/in-process.js";
import { seeded } from "./support/random.js";
import { ALL_GATES, KEYS, URI, World } from "./support/world.js";

const [alice, bob] = [KEYS.alice.fingerprint, KEYS.bob.fingerprint];
const NAMES = ["a", "web/b c", "web/é"];

test.each(["git", "no git", "a dirty tree"])(
  "with %s, every earlier version comes back byte for byte",
  async (kind) => {
    const { pick, chance } = seeded(`undo ${kind}`);
    const world = new World({ git: kind !== "no git", entries: { a: Buffer.from("p\xe4ss\r\nk: 0", "latin1") } });
    const { call, ok } = await world.serve({ ...ALL_GATES, ...world.dialog("typed") });
    const present = () => Object.fromEntries(world.names().map((name) => [name, world.show(name, "latin1")]));
    const owed = Object.fromEntries(NAMES.map((name) => [name, new Set()]));
    for (let step = 0; step < 45; step++) {
      const [name, other, value] = [pick(NAMES), pick(NAMES), `v${step}`];
      if (kind === "a dirty tree" && chance(35)) {
        // What another program overwrites is not ours to keep, so this only ever dirties a committed file.
        if (!world.git("status", "--porcelain", "--", `${name}.gpg`)) world.plant(name, `dirty ${step}\n`);
      }
      const before = present();
      await call(
        ...pick([
          ["insert", { name, password: value, force: true }],
          ["insert_multiline", { name, body: `${value}\r\n\n`, force: true }],
          ["generate", { name, in_place: true }],
          ["edit", { name, password: value, set: { k: value } }],
          ["set_field", { name, field: "k", value }],
          ["unset_field", { name, field: "k" }],
          ["otp_set", { name, uri: `${URI}&issuer=${value}` }],
          ["ask_secret", { name, field: "pin", force: true }],
          ["mv", { src: name, dst: other, force: true }],
          ["cp", { src: name, dst: other, force: true }],
          ["rm", { name: pick([name, "web"]), recursive: true }],
          ["restore", { name }],
          ["init", { gpg_ids: [alice, bob] }],
          ["reencrypt", {}],
        ]),
      );
      const after = present();
      for (const [each, text] of Object.entries(before)) if (after[each] !== text) owed[each].add(text);
    }
    for (const name of NAMES) {
      expect(owed[name].size).toBeGreaterThan(1);
      for (const { revision } of (await ok("history", { name })).revisions) {
        await ok("restore", { name, revision });
        owed[name].delete(world.show(name, "latin1"));
      }
      expect([...owed[name]], name).toEqual([]);
    }
  },
);

describe.each([true, false])("with git: %s", (git) => {
  const body = `pw\nlogin: me\n${URI}\n`;

  test("a password rotated and rejected twice comes back whole", async () => {
    const world = new World({ git, entries: { x: body } });
    const { ok } = await world.serve(ALL_GATES);
    for (const _ of [1, 2]) {
      await ok("generate", { name: "x", in_place: true });
      await ok("restore", { name: "x" });
      expect(world.show("x")).toBe(body);
    }
    const [{ revision }] = (await ok("history", { name: "x" })).revisions;
    for (const _ of [1, 2]) await ok("generate", { name: "x", in_place: true });
    const rotated = world.show("x");
    await ok("restore", { name: "x", revision });
    expect(world.show("x")).toBe(body);
    await ok("restore", { name: "x" });
    expect(world.show("x")).toBe(rotated);
  });

  test("restore passes over a re-encryption to undo the last change of a secret", async () => {
    const world = new World({ git, entries: { x: "old\n" } });
    const { ok } = await world.serve(ALL_GATES);
    await ok("edit", { name: "x", password: "new" });
    await ok("init", { gpg_ids: [alice, bob] });
    expect(await ok("restore", { name: "x" })).not.toHaveProperty("warnings");
    expect(world.show("x")).toBe("old\n");
  });

  test("restore says when more people can read the entry", async () => {
    const world = new World({ git, entries: { "private/y": "y\n" } });
    world.pass(["init", "-p", "private", alice]);
    const { ok } = await world.serve(ALL_GATES);
    await ok("init", { gpg_ids: [alice, bob] });
    await ok("rm", { name: "private", recursive: true });
    expect((await ok("restore", { name: "private/y" })).added_recipients.join()).toContain(bob);
  });

  test("restore takes only listed revisions", async () => {
    const world = new World({ git, entries: { x: body, y: "other\n" } });
    const { ok, error } = await world.serve(ALL_GATES);
    await error("not_found", "restore", { name: "x" });
    await ok("init", { gpg_ids: [alice, bob] });
    for (const name of ["x", "y"]) await ok("edit", { name, password: "new" });
    const [{ revision: foreign }] = (await ok("history", { name: "y" })).revisions;
    for (const revision of [foreign, "HEAD", "HEAD~1", "HEAD:y.gpg", "--all"])
      await error("not_found", "restore", { name: "x", revision });
  });

  test("restore brings back no dropped recipient", async () => {
    const world = new World({ git, entries: { x: body } });
    const { ok } = await world.serve(ALL_GATES);
    await ok("init", { gpg_ids: [alice, bob] });
    await ok("edit", { name: "x", password: "new" });
    await ok("init", { gpg_ids: [alice] });
    const { revisions } = await ok("history", { name: "x" });
    expect(revisions).toHaveLength(4);
    await ok("restore", { name: "x", revision: revisions[2].revision });
    expect(world.show("x")).toBe(body);
    expect(world.recipientsOf("x")).toEqual(["alice"]);
  });

  describe.each([{ PASS_MCP_ALLOWED_PATHS: "web/*" }, { PASS_MCP_SEALED_PATHS: "vault/*" }])("under %j", (policy) => {
    // Without git, a version that no tool replaced is not there to be restored.
    const refused = async (call, args) =>
      expect((await call("restore", args)).error.code).toMatch(
        git ? /approval_required/ : /approval_required|not_found/,
      );

    test.each([
      [
        "pass cp and pass rm",
        (world) =>
          [
            ["cp", "web/x", "vault/x"],
            ["rm", "-f", "web/x"],
          ].map((args) => world.pass(args)),
      ],
      ["pass mv", (world) => world.pass(["mv", "web/x", "vault/x"])],
      [
        "two moves",
        (world) =>
          [
            ["web/x", "web/y"],
            ["web/y", "vault/x"],
          ].map((pair) => world.pass(["mv", ...pair])),
      ],
      ["a plain mv", (world) => renameSync(world.path("store/web/x.gpg"), world.path("store/vault/x.gpg"))],
      [
        "another server",
        async (world) => (await inProcess(world, ALL_GATES)).ok("mv", { src: "web/x", dst: "vault/x" }),
      ],
    ])("an entry hidden by %s comes back only on approval", async (_, hide) => {
      const world = new World({ git, entries: { "web/x": "hidden\n", "vault/other": "pw\n" } });
      const { ok, call } = await inProcess(world, { ...ALL_GATES, ...policy });
      await ok("set_field", { name: "web/x", field: "k", value: "v" });
      const { revisions } = await ok("history", { name: "web/x" });
      await hide(world);
      await refused(call, { name: "web/x" });
      await ok("insert", { name: "web/x", password: "decoy" });
      for (const { revision } of revisions) await refused(call, { name: "web/x", revision });
      const asking = await inProcess(world, { ...ALL_GATES, ...policy, ...world.person("once") });
      await asking.ok("restore", { name: "web/x", revision: revisions[1].revision });
      expect(world.show("web/x")).toBe("hidden\n");
      expect(world.questions()).toEqual([expect.stringContaining("RESTORE")]);
    });

    test.each([
      ["a decoy at the name that it was moved to", "web/y", (ok) => ok("mv", { src: "web/x", dst: "web/y" })],
      ["an earlier removal", "web/x", (ok) => ok("rm", { name: "web/x" }).then(() => ok("restore", { name: "web/x" }))],
    ])("%s does not uncover it", async (_, lastName, prepare) => {
      const world = new World({ git, entries: { "web/x": "hidden\n" } });
      const { ok, call } = await inProcess(world, { ...ALL_GATES, ...policy });
      await prepare(ok);
      world.plant("vault/x", "hidden\n");
      rmSync(world.path(`store/${lastName}.gpg`));
      if (lastName !== "web/x") await ok("insert", { name: lastName, password: "decoy" });
      await refused(call, { name: "web/x" });
    });

    test("a new entry by pass does not uncover one that is hidden in a repository of its own", async () => {
      const world = new World({ git, entries: { "web/x": "hidden\n" } });
      const { ok, call } = await inProcess(world, { ...ALL_GATES, ...policy });
      world.run("git", ["init", "store/vault"]);
      await ok("set_field", { name: "web/x", field: "k", value: "v" });
      world.pass(["mv", "web/x", "vault/x"]);
      world.pass(["insert", "-m", "web/x"], "other\n");
      await refused(call, { name: "web/x" });
    });

    test("what a tool removed or moved in sight can be restored, even if the commit failed", async () => {
      const world = new World({ git, entries: { "web/x": body, "web/y": body, "web/z": body } });
      const { ok } = await inProcess(world, { ...ALL_GATES, ...policy });
      await ok("rm", { name: "web/x" });
      await ok("mv", { src: "web/y", dst: "web/moved" });
      if (git) world.script("store/.git/hooks/pre-commit", "exit 1");
      await ok("rm", { name: "web/z" });
      for (const name of ["web/x", "web/y", "web/z"]) {
        await ok("restore", { name });
        expect(world.show(name)).toBe(body);
      }
    });
  });
});

test("nothing is replaced if its old version cannot be kept", async () => {
  const world = new World({ entries: { x: "old\n" } });
  world.write(".local/state/unix-pass-mcp/kept", "in the way");
  await (await world.serve(ALL_GATES)).error("pass_error", "rm", { name: "x" });
  expect(Object.keys(world.files())).toEqual([".gpg-id", "x.gpg"]);
});
