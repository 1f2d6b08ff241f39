import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { inProcess } from "./support/in-process.js";
import { seeded } from "./support/random.js";
import { ALL_GATES, KEYS, World } from "./support/world.js";

const [alice, bob] = [KEYS.alice.fingerprint, KEYS.bob.fingerprint];
const exposedIn = ({ findings }) => findings.filter(({ kind }) => kind === "exposed");
const CHECK = { confirm_decrypt_all: true, limit: 500 };

/** Every password that Bob's own key gets out of a clone. */
function bobsHaul(world) {
  const bobs = new World({ key: null, keyring: "others" });
  bobs.run("git", ["clone", "--no-local", world.store, bobs.store]);
  const objects = bobs.git("cat-file", "--batch-all-objects", "--batch-check").split("\n");
  return objects.flatMap((line) => {
    const [id, type] = line.split(" ");
    if (type !== "blob") return [];
    const input = bobs.run("git", ["-C", bobs.store, "cat-file", "blob", id]);
    return spawnSync("gpg", ["--batch", "-d"], { env: bobs.env, input }).stdout.toString().split("\n")[0] || [];
  });
}

test("after an offboarding, exposed is what the leaver can decrypt and is still in use", async () => {
  const { pick } = seeded("exposed");
  const world = new World({ git: true, entries: { "own/0": "own0\n", "own/1": "own1\n" } });
  world.pass(["init", "-p", "team", alice, bob]);
  const { ok, call } = await inProcess(world, ALL_GATES);
  for (const id of [0, 1, 2, 3, 4]) await ok("insert", { name: `team/${id}`, password: `team${id}` });
  const churn = async (phase) => {
    for (let step = 0; step < 12; step++) {
      const [name, dst, value] = [pick(world.names()), `${pick(["own", "team"])}/${phase}${step}`, `${phase}-${step}`];
      await call(
        ...pick([
          ["mv", { src: name, dst }],
          ["cp", { src: name, dst }],
          ["rm", { name }],
          ["edit", { name, password: value }],
          ["set_field", { name, field: "k", value }],
          ["insert", { name: dst, password: pick([value, "team1"]) }],
        ]),
      );
    }
  };
  await churn("before");
  await ok("init", { subfolder: "team", gpg_ids: [alice] });
  await churn("after");
  const haul = bobsHaul(world);
  const expected = world.names().filter((name) => haul.includes(world.show(name).split("\n")[0]));
  const found = exposedIn(await ok("check_store", CHECK));
  expect(expected.length).toBeGreaterThan(1);
  expect(expected.length).toBeLessThan(world.names().length);
  expect(found.map(({ name }) => name).sort()).toEqual(expected);
  expect(found[0].detail).toContain(bob);
  await ok("generate", { name: expected[0], in_place: true });
  expect(exposedIn(JSON.parse(world.cli(["check", "--json"]).stdout))).toHaveLength(expected.length - 1);
});

test.each([true, false])("with git: %s, only the check command compares sealed entries", async (git) => {
  const world = new World({ git, entries: { "web/guess": "shared\n" } });
  world.pass(["init", "-p", "vault", alice, bob]);
  const { ok } = await inProcess(world, ALL_GATES);
  await ok("insert", { name: "vault/x", password: "shared" });
  expect(exposedIn(await ok("check_store", CHECK))).toEqual([]);
  await ok("init", { subfolder: "vault", gpg_ids: [alice] });
  const policy = { PASS_MCP_SEALED_PATHS: "vault" };
  expect(exposedIn(await (await world.serve(policy)).ok("check_store", CHECK))).toEqual([]);
  const all = exposedIn(JSON.parse(world.cli(["check", "--json"], policy).stdout));
  expect(all.map(({ name }) => name).sort()).toEqual(["vault/x", "web/guess"]);
});

test("check_store says how many entries it could not judge, because they are sealed", async () => {
  const world = new World({ entries: { "bank/a": "password\n", "web/b": "password\n" } });
  const { ok } = await world.serve({ PASS_MCP_SEALED_PATHS: "bank/*" });
  const result = await ok("check_store", { confirm_decrypt_all: true });
  expect(result).toMatchObject({ checked: 2, sealed: 1, findings: [{ name: "web/b", kind: "weak" }] });
  expect(result.warnings.join()).toContain("1 sealed entries were not checked");
});
