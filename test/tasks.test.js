import { utimesSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { ALL_GATES, KEYS, URI, World } from "./support/world.js";

describe("show_login", () => {
  const names = [
    "web/example.com/alice",
    "mail.example.com",
    "www.shop.co.uk",
    "router.lan:8443/admin",
    "router.lan/guest",
  ];
  names.push(
    "bücher.de/me",
    "xn--e1afmkfd.xn--p1ai",
    "me.github.io",
    "github.io",
    "co.uk",
    "10.0.0.1/root",
    "web/forum.test/john.dev",
  );
  names.push(
    "two.test/a",
    "two.test/b",
    "localhost:3000/dev",
    "corp.test/hr.corp.test/me",
    "Mixed.Test/me",
    "client.test/cloud.test/root",
  );

  test("finds the closest host, and no look-alike", async () => {
    const { ok, error } = await new World({ entries: Object.fromEntries(names.map((name) => [name, "pw\n"])) }).serve();
    for (const [site, name, username] of [
      ["https://Login.EXAMPLE.com./a?b#c", "web/example.com/alice", "alice"],
      ["a.mail.example.com", "mail.example.com", null],
      ["shop.co.uk", "www.shop.co.uk", null],
      ["www.shop.co.uk", "www.shop.co.uk", null],
      ["https://router.lan:8443/", "router.lan:8443/admin", "admin"],
      ["router.lan:9", "router.lan/guest", "guest"],
      ["xn--bcher-kva.de", "bücher.de/me", "me"],
      ["пример.рф", "xn--e1afmkfd.xn--p1ai", null],
      ["a.me.github.io", "me.github.io", null],
      ["http://10.0.0.1:81", "10.0.0.1/root", "root"],
      ["forum.test", "web/forum.test/john.dev", "john.dev"],
      ["localhost:3000", "localhost:3000/dev", "dev"],
      ["mixed.test", "Mixed.Test/me", "me"],
    ]) {
      expect(await ok("show_login", { site }), site).toEqual({
        name,
        username,
        password: "pw",
        otp: null,
        sensitive: true,
      });
    }
    const lookAlikes = [
      "example.com.evil.test",
      "notexample.com",
      "example.co",
      "ex\u0430mple.com",
      "https://example.com@evil.test",
    ];
    lookAlikes.push(
      "evil.test/example.com",
      "evil.test\\@example.com",
      "you.github.io",
      "other.co.uk",
      "api.shop.co.uk",
      "bucher.de",
    );
    lookAlikes.push("110.0.0.1", "john.dev", "web", "localhost:3001", "it.corp.test", "client.test");
    for (const site of lookAlikes) await error("not_found", "show_login", { site });
    expect(await error("ambiguous", "show_login", { site: "two.test" })).toContain('"two.test/a", "two.test/b"');
    for (const bad of [
      {},
      { site: "a.test", name: "a" },
      { site: "file:///example.com" },
      { site: "" },
      { site: "data:,x@example.com" },
    ])
      await error("invalid_argument", "show_login", bad);
  });

  test("is one private-key operation", async () => {
    const entries = {
      "a.test/x": `pw\nemail: a@example.test\nUsername: u\nlogin: l\n${URI}\n`,
      "b.test/x": "pw\nemail: e\n",
    };
    const world = new World({ entries });
    const { ok } = await world.serve();
    expect(await ok("show_login", { site: "a.test" })).toMatchObject({
      username: "l",
      otp: { code: expect.stringMatching(/^\d{6}$/) },
    });
    expect(world.privateKeyOperations()).toBe(1);
    expect((await ok("show_login", { name: "b.test/x" })).username).toBe("e");
  });
});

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

  test("finds each kind of problem, and gives no value", async () => {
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
