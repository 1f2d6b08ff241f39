import { utimesSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { ALL_GATES, KEYS, URI, World } from "./support/world.js";

describe("check_store", () => {
  const CONFIRMED = { confirm_decrypt_all: true };
  const strong = (id) => `Vq7#kLp2!xR9-${id}-mZ4w`;
  const kinds = ({ findings }) => findings.map(({ name, kind }) => `${name} ${kind}`);

  test("finds nothing in a healthy store", async () => {
    const pem = "-----BEGIN PRIVATE KEY-----\nabc\n";
    const entries = {
      a: `${strong(1)}\n${URI}\n`,
      b: `${URI}\n`,
      c: `${URI.replace("totp", "hotp")}&counter=1\n`,
      d: pem,
      e: pem,
    };
    const world = new World({ git: true, entries: { ...entries, picture: Buffer.from([0x89, 0]) } });
    world.plant("hidden", `${strong(2)}\n`, { flag: "-R" });
    const { ok, error } = await world.serve();
    await error("confirmation_required", "check_store");
    expect(await ok("check_store", CONFIRMED)).toMatchObject({
      checked: 7,
      findings: [],
      recipients_unknown: [{ name: "hidden", detail: expect.stringContaining("unknown") }],
    });
  });

  test("finds each kind of problem without giving a value", async () => {
    const entries = {
      weak: "P@ssw0rd123\n",
      one: `${strong(1)}\n`,
      two: `${strong(1)}\r\n`,
      otp: `${strong(2)}\ntotp: 18!\n`,
      old: `${strong(3)}\n`,
    };
    const world = new World({ entries: { ...entries, "vault/a": "letmein\n", "vault/b": `${strong(1)}\n` } });
    world.plant("drift", `${strong(4)}\n`, { to: ["alice", "bob"] });
    world.write("store/broken.gpg", "noise");
    utimesSync(world.path("store/old.gpg"), 1e9, 1e9);
    const sealed = { PASS_MCP_SEALED_PATHS: "vault/*" };
    const result = await (await world.serve(sealed)).ok("check_store", CONFIRMED);
    const expected = [
      "broken unreadable",
      "drift recipient_drift",
      "drift exposed",
      "old old",
      "one reused",
      "otp bad_otp",
      "two reused",
      "weak weak",
    ];
    expect(kinds(result)).toEqual(expected);
    expect(JSON.stringify(result)).not.toMatch(/Vq7|P@ss|18!|vault/);
    expect(kinds(JSON.parse(world.cli(["check", "--json"], sealed).stdout)).sort()).toEqual(
      [...expected, "vault/a weak", "vault/b reused"].sort(),
    );
    expect(world.cli(["check", "vault"]).stdout).toMatch(/^ENTRY +FINDING +DETAIL\nvault\/a +weak/);
  });

  test("takes age from git, through clones, renames and re-encryption", async () => {
    const world = new World({ entries: { a: `${strong(1)}\n`, b: `${strong(2)}\n` } });
    world.pass(["git", "init"], "", { GIT_COMMITTER_DATE: "2020-01-01T00:00:00Z" });
    const { ok } = await world.serve(ALL_GATES);
    await ok("mv", { src: "a", dst: "moved" });
    await ok("generate", { name: "b", in_place: true });
    await ok("init", { gpg_ids: [KEYS.carol.fingerprint] });
    expect(kinds(await ok("check_store", CONFIRMED))).toEqual(["moved old"]);
  });
});
