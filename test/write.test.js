import { rmSync, statSync, symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { ALL_GATES, KEYS, URI, World } from "./support/world.js";

const { alice, bob, carol, stranger, lapsed } = Object.fromEntries(
  Object.entries(KEYS).map(([name, key]) => [name, key.fingerprint]),
);
const BINARY = Buffer.from("89504e470d0a1a0a00e4ff", "hex");

describe("entries", () => {
  test("are stored exactly under any name", async () => {
    const decomposed = "Büro/x".normalize("NFD");
    const world = new World({ git: true, entries: { [decomposed]: "old\n", "a.example.test": "other\n" } });
    const { ok, error } = await world.serve(ALL_GATES);
    for (const [name, password] of [
      ["-x", "-n"],
      ["*.example.test", " pw "],
      [":(glob)**/y", "\\n"],
      ["bank (joint), Sam's/🏠", ""],
    ]) {
      expect(await ok("insert", { name, password })).toEqual({
        name,
        ok: true,
        committed: true,
        change: expect.any(String),
      });
      expect(world.show(name)).toBe(`${password}\n`);
      expect(world.git("show", "-z", "--name-only", "--format=%s")).toBe(
        `Add given password for ${name} to store.\0\n${name}.gpg\0`,
      );
    }
    expect(statSync(world.path("store/-x.gpg")).mode & 0o777).toBe(0o600);
    expect((await ok("insert_multiline", { name: "m", body: "é\r\nb" })).bytes).toBe(6);
    expect(world.show("m")).toBe("é\r\nb\n");
    await error("already_exists", "insert", { name: "Büro/x", password: "twin" });
    await ok("insert", { name: "Büro/y", password: "pw" });
    expect(world.names()).toContain("Büro/y".normalize("NFD"));
    await ok("mv", { src: "*.example.test", dst: "star" });
    expect(world.show("a.example.test")).toBe("other\n");
    expect(world.git("status", "--porcelain")).toBe("");
    await error("already_exists", "insert", { name: "m.gpg/below", password: "pw" });
    const before = world.files();
    await error("invalid_pass_name", "insert", { name: `new/${"x".repeat(300)}`, password: "pw" });
    expect(world.files()).toEqual(before);
  });

  test("an edit that is simulated or refused changes nothing", async () => {
    const world = new World({
      git: true,
      entries: { x: "pw\r\nlogin: a\r\n", png: BINARY },
    });
    const { ok, error } = await world.serve(ALL_GATES);
    const before = world.files();
    expect(await ok("set_field", { name: "x", field: "k", value: "v", simulate: true })).toMatchObject({
      simulated: true,
      after: "pw\r\nlogin: a\r\nk: v\r\n",
      changed: true,
      sensitive: true,
    });
    expect(await ok("unset_field", { name: "x", field: "k" })).toMatchObject({ removed: false, committed: false });
    await error("invalid_otpauth", "otp_set", { name: "x", uri: "otpauth://totp/x?secret=1" });
    await error("invalid_argument", "edit", { name: "x", password: URI });
    await error("not_found", "set_field", { name: "y", field: "k", value: "v" });
    await error("not_text", "set_field", { name: "png", field: "k", value: "v" });
    expect(world.files()).toEqual(before);
  });

  test("an edit keeps the line ends and the encoding", async () => {
    const world = new World({
      git: true,
      entries: { x: "pw\r\nlogin: a\r\n", latin: Buffer.from("p\xe4ss\n", "latin1") },
    });
    const { ok } = await world.serve(ALL_GATES);
    expect((await ok("set_field", { name: "x", field: "k", value: "v" })).fields_count).toBe(2);
    expect((await ok("otp_set", { name: "x", uri: URI })).replaced).toBe(false);
    await ok("edit", { name: "x", password: "new", set: { K: "w" }, unset: ["login"] });
    expect(world.show("x")).toBe(`new\r\nk: w\r\n${URI}\r\n`);
    await ok("set_field", { name: "latin", field: "k", value: "v" });
    expect(world.show("latin", "latin1")).toBe("p\xe4ss\nk: v\n");
  });

  test("generate follows pass's settings", async () => {
    const world = new World({ entries: { seed: `${URI}\nlogin: a\n` } });
    const { ok, error } = await world.serve({
      ...ALL_GATES,
      PASSWORD_STORE_GENERATED_LENGTH: "40",
      PASSWORD_STORE_CHARACTER_SET: "a-c",
    });
    const { value } = await ok("generate", { name: "seed", in_place: true });
    expect(value).toMatch(/^[a-c]{40}$/);
    expect(world.show("seed")).toBe(`${value}\n${URI}\nlogin: a\n`);
    expect(await ok("generate", { name: "x", no_symbols: true, length: 1024, reveal: false })).not.toHaveProperty(
      "value",
    );
    expect(world.show("x")).toMatch(/^[A-Za-z\d]{1024}\n$/);
    await error("invalid_argument", "generate", { name: "x", in_place: true, force: true });
  });

  test("a sign-up is one commit that needs no private key", async () => {
    const world = new World({ key: "guarded", git: true });
    const { ok } = await world.serve(ALL_GATES);
    const head = world.git("rev-parse", "HEAD");
    const { value } = await ok("generate", {
      name: "web/a.test/me",
      fields: { url: "https://a.test", login: "me" },
      otp_uri: URI,
    });
    expect(world.git("rev-parse", "HEAD~")).toEqual(head);
    expect(world.privateKeyOperations()).toBe(0);
    world.unlock();
    expect(world.show("web/a.test/me")).toBe(`${value}\nurl: https://a.test\nlogin: me\n${URI}\n`);
  });

  test("four servers making 200 edits to one entry lose none", async () => {
    const world = new World({ git: true, entries: { x: "pw\n" } });
    const differently = (id) => ({
      ...ALL_GATES,
      XDG_STATE_HOME: world.path(`state${id}`),
      TMPDIR: world.path(`tmp${id}`),
    });
    const servers = await Promise.all([0, 1, 2, 3].map((id) => world.serve(differently(id))));
    const edits = Array.from({ length: 200 }, (_, index) =>
      servers[index % 4].ok("set_field", { name: "x", field: `f${index}`, value: "v" }),
    );
    expect((await Promise.all(edits)).every(({ committed }) => committed)).toBe(true);
    expect(new Set(world.show("x").match(/^f\d+: v$/gm)).size).toBe(200);
    expect(world.git("status", "--porcelain", "--ignored")).toBe("");
  });

  test("a file that pass changes meanwhile is a conflict", async () => {
    const world = new World({ entries: { x: "old\n", theirs: "theirs\n" } });
    world.wrap("gpg", 'case "$*" in *--encrypt*) cp "$HOME/store/theirs.gpg" "$HOME/store/x.gpg";; esac');
    await (await world.serve(ALL_GATES)).error("conflict", "edit", { name: "x", password: "ours" });
    expect(world.show("x")).toBe("theirs\n");
  });
});

describe("mv, cp and rm", () => {
  test("take dst as the new name, unless it ends in a slash", async () => {
    const world = new World({ git: true, entries: { a: "entry\n", "a/x": "x\n", "a/.dot": "dot\n", "b/y": "y\n" } });
    world.write("store/a/notes.txt", "plain");
    const { ok, error } = await world.serve(ALL_GATES);
    expect(await ok("cp", { src: "a/", dst: "b/" })).toMatchObject({ dst: "b/a", count: 2 });
    expect((await ok("mv", { src: "a/", dst: "b" })).warnings.join()).toContain("notes.txt");
    expect(await ok("mv", { src: "a", dst: "b/" })).toMatchObject({ dst: "b/a", count: 1 });
    expect(world.names()).toEqual(["b/.dot", "b/a", "b/a/.dot", "b/a/x", "b/x", "b/y"]);
    expect(world.git("status", "--porcelain")).toBe("?? a/");
    await error("already_exists", "mv", { src: "b/x", dst: "b/y" });
    for (const [src, dst] of [
      ["b", "b"],
      ["b", "b/c"],
      ["b/x", "b/"],
    ])
      await error("invalid_argument", "mv", { src, dst, force: true });
    await error("invalid_argument", "rm", { name: "b" });
    expect((await ok("rm", { name: "b", recursive: true })).count).toBe(6);
    expect(Object.keys(world.files())).toEqual([".gitattributes", ".gpg-id", "a/notes.txt"]);
  });

  test("refuse where a link or a submodule hides who may read", async () => {
    const world = new World({ git: true, entries: { "linked/x": "pw\n", "shared/x": "pw\n" } });
    symlinkSync("../.gpg-id", world.path("store/linked/.gpg-id"));
    world.git("init", "shared");
    world.write("store/.gitmodules", '[submodule "team"]\n\tpath = team\n\turl = ../team\n');
    const { error } = await world.serve(ALL_GATES);
    await error("symlink_refused", "mv", { src: "linked", dst: "other" });
    await error("invalid_argument", "mv", { src: "shared", dst: "other" });
    await error("store_misconfigured", "insert", { name: "team/x", password: "pw" });
  });

  test("a file with hidden recipients keeps its bytes only under the very same list", async () => {
    const world = new World();
    world.plant("a/x", "pw\n", { to: ["alice", "bob"], flag: "-R" });
    world.pass(["init", "-p", "b", alice]);
    const { ok } = await world.serve(ALL_GATES);
    for (const dst of ["y", "b/x"]) await ok("cp", { src: "a/x", dst });
    expect(world.files()["y.gpg"]).toEqual(world.files()["a/x.gpg"]);
    expect(world.recipientsOf("b/x")).toEqual(["alice"]);
  });

  test("a folder can move up onto names that it vacates", async () => {
    const world = new World({ entries: { "a/b/x": "1\n", "a/b/b/x": "2\n" } });
    await (await world.serve(ALL_GATES)).ok("mv", { src: "a/b", dst: "a" });
    expect(world.names().map((name) => `${name} ${world.show(name)}`)).toEqual(["a/b/x 2\n", "a/x 1\n"]);
  });

  test("re-encrypt for the new folder, unless that locks the user out", async () => {
    const world = new World({ entries: { png: BINARY, "other/x": "x\n" } });
    world.pass(["init", "-p", "team", alice, bob]);
    world.pass(["init", "-p", "theirs", bob]);
    symlinkSync("team", world.path("store/link"));
    const { ok, error } = await world.serve(ALL_GATES);
    await error("would_lock_out", "mv", { src: "png", dst: "theirs/" });
    await error("symlink_refused", "mv", { src: "png", dst: "link/" });
    await ok("mv", { src: "png", dst: "team/" });
    await error("already_exists", "mv", { src: "team", dst: "other", force: true });
    await ok("mv", { src: "team", dst: "crew" });
    expect(world.recipientsOf("crew/png")).toEqual(["alice", "bob"]);
    expect(world.show("crew/png", "hex")).toEqual(BINARY.toString("hex"));
    await ok("cp", { src: "crew/png", dst: "mine" });
    expect(world.recipientsOf("mine")).toEqual(["alice"]);
  });
});

describe("recipients", () => {
  test("are read from .gpg-id as people write it", async () => {
    const world = new World();
    world.append("gnupg/gpg.conf", `group crew = ${alice} ${bob}\nencrypt-to ${carol}\ntextmode\n`);
    const { ok, error } = await world.serve({ ...ALL_GATES, PASSWORD_STORE_GPG_OPTS: `-r ${carol}` });
    for (const [text, expected] of [
      [`# team\n\n${alice} # alice\n#${bob}\n`, ["alice"]],
      [`${alice}\n${bob}`, ["alice", "bob"]],
      ["\ufeff alice Example <alice@example.test>\r\n", ["alice"]],
      ["crew\n", ["alice", "bob"]],
    ]) {
      world.write("store/a/.gpg-id", text);
      await ok("insert_multiline", { name: "a/b/x", body: "a\r\nb\n", force: true });
      expect(world.recipientsOf("a/b/x")).toEqual(expected);
      expect(world.show("a/b/x")).toBe("a\r\nb\n");
    }
    for (const [id, why] of [
      ["nobody@example.test", "missing"],
      [stranger, "not trusted"],
      [lapsed, "expired"],
    ]) {
      world.write("store/a/.gpg-id", `${alice}\n${id}\n`);
      expect(await error("bad_recipient", "insert", { name: "a/y", password: "pw" })).toMatch(
        new RegExp(`${id}.*${why}`),
      );
      await ok("show", { name: "a/b/x" });
    }
    for (const text of ["# nobody\n", Buffer.from(`\ufeff${alice}\n`, "utf16le")]) {
      world.write("store/a/.gpg-id", text);
      await error("store_misconfigured", "insert", { name: "a/y", password: "pw" });
    }
    await (await world.serve({ ...ALL_GATES, PASSWORD_STORE_KEY: carol })).ok("insert", {
      name: "a/y",
      password: "pw",
    });
    expect(world.recipientsOf("a/y")).toEqual(["carol"]);
  });

  test("init drops a teammate from everything, or changes nothing", async () => {
    const world = new World({
      git: true,
      entries: { a: "a\n", ".dot/b": BINARY, "odd\nname": "odd\n", "own/c": "c\n" },
    });
    world.pass(["init", "-p", "own", carol]);
    const { ok, error } = await world.serve(ALL_GATES);
    expect(await ok("init", { gpg_ids: [alice, bob] })).toMatchObject({ reencrypted: 3, committed: true });
    world.plant("zz", "z\n", { to: ["bob"] });
    const before = world.files();
    expect(await error("no_secret_key", "init", { gpg_ids: [alice] })).toContain('"zz"');
    await error("bad_recipient", "init", { gpg_ids: [alice, lapsed] });
    await error("would_lock_out", "init", { gpg_ids: [bob] });
    await error("invalid_argument", "init", { gpg_ids: [] });
    expect(world.files()).toEqual(before);
    rmSync(world.path("store/zz.gpg"));
    expect((await ok("init", { gpg_ids: [alice] })).warnings.join()).toMatch(/old copies.*"own"/);
    expect(world.names().map((name) => world.recipientsOf(name).join())).toEqual(["alice", "alice", "alice", "carol"]);
    expect(await ok("init", { gpg_ids: [], subfolder: "own" })).toMatchObject({ removed: true, reencrypted: 1 });
    expect(world.recipientsOf("own/c")).toEqual(["alice"]);
    expect(world.show(".dot/b", "hex")).toEqual(BINARY.toString("hex"));
    expect(world.git("status", "--porcelain")).toBe("");
  });

  test("init notices an entry that pass adds meanwhile", async () => {
    const world = new World({ entries: { x: "pw\n" } });
    world.wrap("gpg", 'case "$*" in *--decrypt*) cp "$HOME/store/x.gpg" "$HOME/store/late.gpg";; esac');
    await (await world.serve(ALL_GATES)).error("conflict", "init", { gpg_ids: [carol] });
    expect(world.recipientsOf("x")).toEqual(["alice"]);
  });

  test("init makes a new store", async () => {
    const world = new World({ key: null });
    await (await world.serve(ALL_GATES)).ok("init", { gpg_ids: [alice] });
    world.pass(["insert", "-m", "x"], "pw\n");
    expect(world.recipientsOf("x")).toEqual(["alice"]);
    expect(statSync(world.store).mode & 0o777).toBe(0o700);
  });

  test("reencrypt touches only what has drifted", async () => {
    const world = new World({ entries: { fine: "pw\n" } });
    world.write("store/empty/.gpg-id", "nobody@example.test\n");
    world.plant("armored", "pw\n", { args: ["--armor"] });
    world.plant("drifted", "pw\n", { to: ["alice", "bob"], args: ["--armor"] });
    const before = world.files();
    const progress = [];
    const { ok } = await world.serve(ALL_GATES);
    // gpg is slow on purpose, since progress is reported only every 100 ms.
    world.wrap("gpg", "sleep 0.1");
    expect((await ok("reencrypt", {}, { onprogress: (step) => progress.push(step) })).reencrypted).toBe(1);
    expect(world.files()).toEqual({ ...before, "drifted.gpg": expect.any(String) });
    expect(world.recipientsOf("drifted")).toEqual(["alice"]);
    expect(progress[0]).toEqual({ progress: 1, total: 3 });
  });

  test("a signed .gpg-id is checked before each write", async () => {
    const world = new World({ git: true });
    const signing = { PASSWORD_STORE_SIGNING_KEY: carol };
    const { ok, error } = await world.serve({ ...ALL_GATES, ...signing });
    await error("store_misconfigured", "insert", { name: "x", password: "pw" });
    await ok("init", { gpg_ids: [alice] });
    await ok("insert", { name: "x", password: "pw" });
    world.pass(["insert", "-m", "y"], "pw\n", signing);
    const stripped = await world.serve(ALL_GATES);
    await stripped.error("store_misconfigured", "insert", { name: "z", password: "pw" });
    await stripped.error("store_misconfigured", "init", { gpg_ids: [alice], subfolder: "sub" });
    world.append("store/.gpg-id", `${bob}\n`);
    await error("store_misconfigured", "edit", { name: "x", password: "new" });
    await error("store_misconfigured", "reencrypt");
    expect(world.recipientsOf("x")).toEqual(["alice"]);
  });
});

test("a .gpg-id that appears during a change is a conflict", async () => {
  const world = new World({ entries: { "team/x": "pw\n" } });
  world.wrap("gpg", `echo ${KEYS.bob.fingerprint} > "${world.store}/team/.gpg-id"`);
  await (await world.serve(ALL_GATES)).error("conflict", "insert", { name: "team/y", password: "pw" });
  expect(world.names()).toEqual(["team/x"]);
});
