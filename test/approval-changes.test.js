import { describe, expect, test } from "vitest";
import { ASK_BANK, entries } from "./support/approval.js";
import { inProcess } from "./support/in-process.js";
import { ALL_GATES, KEYS, NO_SCOPE, World, WRITES } from "./support/world.js";

describe("a change that gives a secret away", () => {
  const [alice, bob] = [KEYS.alice.fingerprint, KEYS.bob.fingerprint];
  const SEALED = { ...ALL_GATES, PASS_MCP_SEALED_PATHS: "vault,team/vault" };
  const addBob = (world) => world.append("store/.gpg-id", `${bob}\n`);
  const removeOwn = async (world) => {
    world.pass(["init", "-p", "bank", alice]);
    world.pass(["init", alice, bob]);
    await (await inProcess(world, ALL_GATES)).ok("rm", { name: "bank", recursive: true });
  };

  test.each([
    [
      "cp with the write gate alone",
      WRITES,
      ["cp", { src: "bank/x", dst: "team/x" }],
      /SHARE this entry: "bank\/x".*bob Example/,
    ],
    ["mv of a sealed entry", SEALED, ["mv", { src: "vault/s", dst: "team/vault/s" }], /SHARE.*"vault\/s".*bob/],
    ["a copied .gpg-id", SEALED, ["cp", { src: "team", dst: "vault/t" }], /saved from now on in "vault\/t\/".*bob/],
    ["a moved .gpg-id", WRITES, ["mv", { src: "team", dst: "web/site" }], /saved from now on in "web\/site\/".*bob/],
    ["init", SEALED, ["init", { gpg_ids: [alice, bob] }], /SHARE this entry: "vault\/s"/],
    ["reencrypt", SEALED, ["reencrypt", {}], /SHARE this entry: "vault\/s"/, addBob],
    [
      "an edit after .gpg-id changed",
      WRITES,
      ["set_field", { name: "bank/x", field: "k", value: "v" }],
      /SHARE.*bob/,
      addBob,
    ],
    [
      "a rotation that is also shown",
      { ...WRITES, ...ASK_BANK },
      ["generate", { name: "bank/x", in_place: true }],
      /SHARE.*bob.*and to SEE/,
      addBob,
    ],
    ["restore after a folder's .gpg-id went", WRITES, ["restore", { name: "bank/x" }], /SHARE.*bob/, removeOwn],
    [
      "a move to an open name",
      { ...WRITES, ...ASK_BANK },
      ["mv", { src: "bank", dst: "web/b" }],
      /MOVE or COPY 2 entries/,
    ],
    ["a copy to a sealed name", { ...SEALED, ...ASK_BANK }, ["cp", { src: "bank/x", dst: "vault/x" }], /MOVE or COPY/],
    ["a short sealed password", SEALED, ["generate", { name: "vault/pin", length: 6 }], /short enough.*"vault\/pin"/],
    [
      "a guess at a field's name",
      { ...WRITES, ...ASK_BANK },
      ["unset_field", { name: "bank/x", field: "k3Jd9-x7Qp2" }],
      /SEE the field names/,
    ],
  ])("needs approval: %s", async (_, env, call, question, prepare = () => {}) => {
    const world = new World({ entries: { ...entries, "vault/s": "sealed\n", "team/t": "pw\n" } });
    world.pass(["init", "-p", "team", alice, bob]);
    await prepare(world);
    const before = world.files();
    expect(await (await inProcess(world, env)).error("approval_required", ...call)).toMatch(
      /`(pass |.*unix-pass-mcp allow)/,
    );
    await (await inProcess(world, { ...env, ...world.person("deny") })).error("not_approved", ...call);
    expect(world.files()).toEqual(before);
    const result = await (await inProcess(world, { ...env, ...world.person("once") })).ok(...call);
    expect(world.questions()).toEqual([expect.stringMatching(question), expect.not.stringContaining("10 minutes")]);
    expect(result.added_recipients).toEqual(
      /SHARE/.test(world.questions()[0]) ? [`bob Example <bob@example.test> (${bob})`] : undefined,
    );
  });

  test("needs none where nobody gains, or the destructive gate covers an open entry", async () => {
    const world = new World({ entries });
    world.pass(["init", "-p", "team", alice, bob]);
    world.plant("team/hidden", "pw\n", { flag: "-R" });
    const open = await inProcess(world, { ...SEALED, PASS_MCP_ASK_PATHS: "web" });
    expect((await open.ok("cp", { src: "bank/x", dst: "team/x" })).added_recipients).toHaveLength(1);
    await open.ok("generate", { name: "vault/long", length: 7 });
    await open.error("sealed", "cp", { src: "vault/long", dst: "web/long" });
    await (await inProcess(world, WRITES)).ok("mv", { src: "team/x", dst: "mine" });
    const { ok, error } = await inProcess(world, { ...WRITES, ...NO_SCOPE });
    await ok("insert", { name: "team/new", password: "pw" });
    await error("approval_required", "set_field", { name: "team/hidden", field: "k", value: "v" });
    world.gpg(["--passphrase", "", "--quick-add-key", alice, "cv25519", "encr"]);
    expect(await ok("set_field", { name: "mine", field: "k", value: "v" })).not.toHaveProperty("added_recipients");
  });
});
