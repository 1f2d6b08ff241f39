import { chmodSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { KEYS, SEED, URI, World } from "./support/world.js";

describe("bodies", () => {
  const bodies = {
    spaces: " pw \nlogin:   alice  \n",
    crlf: "pw\r\nlogin: alice\r\n",
    bom: "\ufeffpw\nlogin: alice\n",
    unended: "pw",
    blank: "\nlogin: alice\n",
    empty: "",
    colons: "pw\nSecret Question 1: pet: cat\nPrüfnummer:7\nhttps://example.test/a\n  indented: no\n",
    twice: "pw\nurl: a.test\nURL: b.test\n",
    yaml: "pw\n---\nlogin: \"0042\"\ncodes: |\n  one: 1\npin: 007 # note\nquote: 'it''s'\n",
    headers: "GOPASS-SECRET-1.0\nPassword: pw\nUsername: alice\n\nnotes\n",
    prose: "pw\nmy PIN is 4821 (note: changed)\nk3Jd9-x7Qp2: backup\n",
    seedFirst: `${URI}\nlogin: alice\n`,
    latin1: Buffer.from("70e473730a", "hex"),
    png: Buffer.from("89504e470d0a1a0a0000000d49484452", "hex"),
    utf16: Buffer.from("\ufeffpw\r\n", "utf16le"),
  };

  test("a password or a line is shown as it is stored", async () => {
    const { ok, error } = await new World({ entries: bodies }).serve();
    const passwords = {
      spaces: " pw ",
      crlf: "pw",
      bom: "pw",
      unended: "pw",
      blank: "",
      empty: "",
      headers: "pw",
      seedFirst: "",
    };
    for (const [name, value] of Object.entries(passwords)) {
      expect(await ok("show", { name }), name).toMatchObject({ value, sensitive: true });
      expect((await ok("show", { name, all: true })).value).toBe(bodies[name]);
    }
    expect(await ok("show", { name: "spaces", line: 2 })).toMatchObject({ value: "login:   alice  ", line: 2 });
    await error("invalid_argument", "show", { name: "spaces", line: 3 });
  });

  test("a field is found however it is written", async () => {
    const { ok } = await new World({ entries: bodies }).serve();
    for (const [name, field, values] of [
      ["spaces", "login", ["alice"]],
      ["crlf", "LOGIN", ["alice"]],
      ["colons", "secret question 1", ["pet: cat"]],
      ["colons", "PRÜFNUMMER".normalize("NFD"), ["7"]],
      ["colons", "https", []],
      ["colons", "indented", []],
      ["twice", "url", ["a.test", "b.test"]],
      ["yaml", "login", ["0042"]],
      ["yaml", "one", []],
      ["yaml", "codes", ["one: 1"]],
      ["yaml", "pin", ["007"]],
      ["yaml", "quote", ["it's"]],
      ["headers", "username", ["alice"]],
    ]) {
      const expected = { value: values[0] ?? null, present: values.length > 0, values };
      expect(await ok("show_field", { name, field }), `${name} ${field}`).toMatchObject(expected);
    }
  });

  test("a body that is not text is refused", async () => {
    const { error } = await new World({ entries: bodies }).serve();
    for (const name of ["latin1", "png", "utf16"]) await error("not_text", "show", { name });
  });

  test("an outline has labels and no free text", async () => {
    const { ok } = await new World({ entries: bodies }).serve();
    const outline = (name) => ok("show_metadata", { name });
    expect(await outline("prose")).toEqual({
      name: "prose",
      field_names: [],
      other_fields: 2,
      password_present: true,
      raw_lines: 3,
      otp_present: false,
    });
    expect((await outline("colons")).field_names).toEqual(["Secret Question 1", "Prüfnummer"]);
    expect(await outline("blank")).toMatchObject({ password_present: false, field_names: ["login"] });
    expect(await outline("seedFirst")).toMatchObject({ password_present: false, otp_present: true });
  });

  test("codes agree with pass otp and oathtool", async () => {
    const slow = `${URI}&period=100000000`;
    const entries = {
      plain: `pw\n${slow}\n`,
      long: `${slow}&digits=8&algorithm=SHA512\n`,
      bare: `pw\ntotp: ${SEED}\n`,
      none: "pw\n",
    };
    const world = new World({ entries: { ...entries, hotp: `${URI.replace("totp", "hotp")}&counter=0\n` } });
    const { ok, error } = await world.serve();
    for (const name of ["plain", "long"])
      expect((await ok("otp", { name })).code).toBe(world.pass(["otp", name]).trim());
    const { code } = await ok("otp", { name: "bare" });
    expect(world.run("oathtool", ["-b", "--totp", "-w", "2", "-N", "30 seconds ago", SEED]).toString()).toContain(code);
    expect((await ok("otp_uri", { name: "bare" })).uri).toBe(`otpauth://totp/bare?secret=${SEED}`);
    await error("no_otpauth", "otp", { name: "none" });
    const message = await error("invalid_otpauth", "otp", { name: "hotp" });
    expect(message).toContain("HOTP");
    expect(message).not.toContain(SEED);
  });
});

describe("names", () => {
  const names = [
    "forums/rail talk",
    "bank (joint), Sam's/me+tag@example.test",
    "router.lan:8443/admin",
    "Université/🏠",
  ];
  names.push(
    "Acme Inc./x",
    "Wait... what",
    "backup.gpg",
    "-x",
    "*.example.test",
    "site.test",
    "site.test/me",
    "Büro".normalize("NFD"),
  );

  test("every listed name can be used", async () => {
    const world = new World({
      entries: Object.fromEntries([...names, ".hidden/x"].map((name) => [name, `${name}\n`])),
    });
    world.write("store/notes.txt", "no entry");
    const { ok, error } = await world.serve();
    expect((await ok("list")).names).toEqual(names.toSorted());
    for (const name of [...names, ".hidden/x"]) expect((await ok("show", { name })).value).toBe(name);
    expect((await ok("show", { name: "Büro" })).name).toBe("Büro".normalize("NFD"));
    expect((await ok("find", { query: "BÜRO" })).count).toBe(1);
    expect((await ok("find", { query: "site.test/" })).names).toEqual(["site.test/me"]);
    expect((await ok("list", { subfolder: "site.test/" })).names).toEqual(["site.test/me"]);
    expect(await ok("list", { limit: 5, offset: 5 })).toMatchObject({ count: 5, total: 12, next_offset: 10 });
    expect(await ok("list", { limit: 5, offset: 10 })).toMatchObject({ count: 2, next_offset: null });
    await error("not_found", "list", { subfolder: "nowhere" });
    await error("not_found", "show", { name: "forums" });
    await error("not_found", "show", { name: "x".repeat(300) });
  });

  test("a name that is not a plain path in the store is refused", async () => {
    const { error } = await new World().serve();
    for (const name of [
      "",
      "/etc/passwd",
      "a//b",
      "../x",
      "a/./b",
      "a/",
      "a\tb",
      ".GIT/x",
      "a/.extensions/b",
      "é".repeat(513),
    ]) {
      await error("invalid_pass_name", "show", { name });
    }
  });

  test("only the root may be a link", async () => {
    const world = new World({ entries: { "real/x": "pw\n" } });
    symlinkSync("real", world.path("store/folder"));
    symlinkSync("real/x.gpg", world.path("store/file.gpg"));
    renameSync(world.store, world.path("clone"));
    chmodSync(world.path("clone"), 0o755);
    symlinkSync("clone", world.store);
    const { ok, error } = await world.serve();
    expect((await ok("list")).names).toEqual(["real/x"]);
    for (const name of ["folder/x", "file"]) await error("symlink_refused", "show", { name });
    await error("symlink_refused", "list", { subfolder: "folder" });
    expect((await ok("store_info")).warnings.join()).toMatch(/mode 755.*"file.gpg", "folder"/);
  });
});

describe("ciphertexts", () => {
  test("every kind reads, whatever gpg.conf says", async () => {
    const world = new World();
    const kinds = {
      armored: { args: ["--armor"] },
      compressed: { args: ["-z", "9"] },
      signed: { args: ["--sign", "-u", KEYS.carol.fingerprint] },
      several: { to: ["bob", "guarded", "alice"] },
      hidden: { flag: "-R" },
      named: { args: ["--set-filename", world.path("leak")] },
    };
    for (const [name, how] of Object.entries(kinds)) world.plant(name, `${name}\n`, how);
    world.append("gnupg/gpg.conf", "use-embedded-filename\nquiet\n");
    const { ok } = await world.serve();
    for (const name of [...Object.keys(kinds), ...Object.keys(kinds)])
      expect((await ok("show", { name })).value).toBe(name);
    expect(world.read("leak")).toBe("");
  });

  test("each failure has its own code", async () => {
    const world = new World({
      entries: { good: "pw\n", big: "x".repeat(4 * 2 ** 20 + 1), limit: `${"x".repeat(4 * 2 ** 20 - 1)}\n` },
    });
    world.plant("foreign", "pw\n", { to: ["bob"] });
    world.plant("locked", "pw\n", { to: ["guarded"] });
    world.plant("lockedHidden", "pw\n", { to: ["guarded"], flag: "-R" });
    world.plant("bomb", "x".repeat(50 * 2 ** 20), { args: ["-z", "9"] });
    world.write("store/clear.gpg", "pw\n");
    world.write("store/zero.gpg", "");
    world.write("store/literal.gpg", world.gpg(["--store"], "pw\n"));
    world.write("store/cut.gpg", readFileSync(world.path("store/good.gpg")).subarray(0, -5));
    world.append("gnupg/gpg.conf", "quiet\n");
    const { ok, error } = await world.serve({ LANGUAGE: "de" });
    await error("no_secret_key", "show", { name: "foreign" });
    for (const name of ["locked", "lockedHidden"]) await error("agent_unavailable", "show", { name });
    for (const name of ["clear", "zero", "literal", "cut"]) await error("gpg_error", "show", { name });
    for (const name of ["big", "bomb"]) await error("too_large", "show", { name });
    expect((await ok("show", { name: "limit", all: true })).value).toHaveLength(4 * 2 ** 20);
  });

  test("no flipped byte gives a value from the tampered part", async () => {
    const world = new World({ entries: { x: "the-password\n" } });
    const whole = readFileSync(world.path("store/x.gpg"));
    const { call } = await world.serve();
    for (let at = whole.length - 60; at < whole.length; at++) {
      world.write("store/x.gpg", Buffer.from(whole).fill(whole[at] ^ 1, at, at + 1));
      expect((await call("show", { name: "x" })).error?.code, `byte ${at}`).toBe("gpg_error");
    }
  });
});

describe("grep", () => {
  const entries = { "a/one": "pw1\r\nlogin: Älice\r\n", "a/two": "-x\nlogin: bob\n", "b/three": "a+b\nlogin: älice" };
  const confirmed = { confirm_decrypt_all: true };

  test("takes POSIX basic expressions", async () => {
    const world = new World({ entries });
    world.plant("foreign", "login: x\n", { to: ["bob"] });
    world.plant("picture", Buffer.from([0x89, 0, 1]));
    const { ok } = await world.serve();
    const lines = async (pattern, more) =>
      (await ok("grep", { pattern, ...confirmed, ...more })).matches.map(({ name, line }) => `${name} ${line}`);
    expect(await lines("-x")).toEqual(["a/two -x"]);
    expect(await lines("a+b")).toEqual(["b/three a+b"]);
    expect(await lines("^pw[[:digit:]]\\{1\\}$")).toEqual(["a/one pw1"]);
    expect(await lines("älice", { case_insensitive: true })).toEqual(["a/one login: Älice", "b/three login: älice"]);
    expect(await lines("login", { subfolder: "b" })).toEqual(["b/three login: älice"]);
  });

  test("lists on a page what it could not read", async () => {
    const world = new World({ entries });
    world.plant("foreign", "login: x\n", { to: ["bob"] });
    world.plant("picture", Buffer.from([0x89, 0, 1]));
    const { ok } = await world.serve();
    expect(await ok("grep", { pattern: "login", ...confirmed, limit: 1, offset: 1 })).toMatchObject({
      matches: [{ name: "a/two", line_number: 2 }],
      total: 3,
      next_offset: 2,
      unreadable: [
        { name: "foreign", code: "no_secret_key" },
        { name: "picture", code: "not_text" },
      ],
    });
  });

  test("refuses a bad request before it decrypts", async () => {
    const world = new World({ key: "guarded", entries });
    const { error } = await world.serve();
    await error("confirmation_required", "grep", { pattern: "x" });
    await error("invalid_argument", "grep", { pattern: "\\(", ...confirmed });
    await error("too_large", "grep", { pattern: "x".repeat(1025), ...confirmed });
    expect(world.privateKeyOperations()).toBe(0);
  });

  test("fails if the key is locked", async () => {
    const { error } = await new World({ key: "guarded", entries }).serve();
    await error("agent_unavailable", "grep", { pattern: "x", ...confirmed });
  });

  test("a runaway pattern does not hang the server", async () => {
    const { ok, error } = await new World({ entries: { x: `${"a".repeat(400)}\n` } }).serve({
      PASS_MCP_TIMEOUT_SECONDS: "2",
    });
    await error("timeout", "grep", {
      pattern: "^\\(a*\\)*\\(a*\\)*\\(a*\\)*\\1\\2\\3\\1\\2[^a]\\?\\3a$",
      ...confirmed,
    });
    expect((await ok("list")).count).toBe(1);
  });
});

test("store_info describes the store without decrypting or leaking a remote's token", async () => {
  const world = new World({ git: true, entries: { "team/x": "pw\n" } });
  world.write("store/team/.gpg-id", `# team\n${KEYS.alice.fingerprint} # alice\nbob@example.test`);
  world.git("remote", "add", "origin", "https://me:to/k@en@git.example.test/store.git?key=token#token");
  world.git("remote", "add", "query", "https://git.example.test/a@b.git?key=to@ken");
  world.git("remote", "add", "scp", "token@git.example.test:store.git");
  const info = await (await world.serve({ PASS_MCP_ALLOW_WRITES: "On" })).ok("store_info");
  expect(info).toMatchObject({
    exists: true,
    is_git_repo: true,
    recipients_by_subdir: { "": [KEYS.alice.fingerprint], team: [KEYS.alice.fingerprint, "bob@example.test"] },
    git_remotes: [
      { name: "origin", url: "https://git.example.test/store.git" },
      { name: "query", url: "https://git.example.test/a@b.git" },
      { name: "scp", url: "git.example.test:store.git" },
    ],
    gates: { write: true, destructive: false, network: false },
    pass_version: /v([\d.]+)/.exec(world.pass(["version"]))[1],
    umask: "077",
    gpg_agent_available: true,
    unlocked: true,
    warnings: [expect.stringContaining("no final newline")],
  });
  expect(world.privateKeyOperations()).toBe(0);
});
