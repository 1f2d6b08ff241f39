// Less usual set-ups and callers, on which nothing may be lost or misreported either.
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { inProcess } from "./support/in-process.js";
import { ALL_GATES, BIN, KEYS, World, which } from "./support/world.js";

const [alice, bob] = [KEYS.alice.fingerprint, KEYS.bob.fingerprint];
const entries = { x: "pw\n", "team/y": "y\n" };
const SEARCH = { pattern: ".", confirm_decrypt_all: true };

describe("git", () => {
  test("a change on no branch is refused, except in a submodule", async () => {
    const world = new World({ git: true, entries });
    world.run("git", ["clone", world.store, "shared"]);
    world.git("-c", "protocol.file.allow=always", "submodule", "add", world.path("shared"), "sub");
    world.git("commit", "-m", "Add a submodule.");
    for (const folder of [".", "sub"]) world.git("-C", folder, "checkout", "--detach");
    const { ok, error } = await world.serve(ALL_GATES);
    expect(await error("conflict", "generate", { name: "new" })).toContain("no branch");
    await ok("insert", { name: "sub/new", password: "only here" });
    world.git("submodule", "update");
    expect(world.names()).not.toContain("sub/new");
    await ok("restore", { name: "sub/new" });
    expect(world.show("sub/new")).toBe("only here\n");
  });

  test("a change during a cherry-pick is refused", async () => {
    const world = new World({ git: true, entries });
    for (const text of ["one\n", "two\n"]) world.pass(["insert", "-m", "-f", "x"], text);
    expect(() => world.git("cherry-pick", "HEAD~")).toThrow();
    await (await world.serve(ALL_GATES)).error("conflict", "insert", { name: "new", password: "pw" });
  });

  test("a hook in core.hooksPath that unstages the file gives committed: false", async () => {
    const world = new World({ git: true, entries });
    world.script("hooks/pre-commit", "git rm -q --cached new.gpg");
    world.git("config", "core.hooksPath", world.path("hooks"));
    const result = await (await world.serve(ALL_GATES)).ok("insert", { name: "new", password: "pw" });
    expect(result.committed).toBe(false);
    expect(world.git("ls-tree", "HEAD", "new.gpg")).toBe("");
  });

  test("init is refused where a sparse checkout leaves entries out", async () => {
    const world = new World({ git: true, entries });
    world.pass(["init", alice, bob]);
    world.git("sparse-checkout", "init", "--cone");
    const { error } = await world.serve(ALL_GATES);
    expect(await error("store_misconfigured", "init", { gpg_ids: [alice] })).toContain("sparse");
  });

  test("a pull keeps a sparse checkout sparse", async () => {
    const world = new World({ git: true, entries });
    const phone = world.addPhone();
    world.git("sparse-checkout", "init", "--cone");
    const { ok } = await world.serve(ALL_GATES);
    for (const name of ["x", "team/y", "team/z"]) phone.pass(["insert", "-m", "-f", name], "new\n");
    phone.pass(["git", "push"]);
    await ok("git_pull");
    expect(world.names()).toEqual(["x"]);
    expect(world.show("x")).toBe("new\n");
    expect(world.git("status", "--porcelain")).toBe("");
  });

  test("a signature gets a person's time", async () => {
    const world = new World({ git: true, entries });
    // Signing is slow on purpose: it outlasts the time limit of other programs.
    world.git("config", "gpg.program", world.script("slow", `sleep 1.5; exec '${which("gpg")}' "$@"`));
    world.git("config", "user.signingKey", alice);
    world.git("config", "pass.signcommits", "true");
    const { ok } = await world.serve({ ...ALL_GATES, PASS_MCP_TIMEOUT_SECONDS: "1" });
    expect((await ok("insert", { name: "new", password: "pw" })).committed).toBe(true);
  });

  test("doctor names the oldest git that works", () => {
    const world = new World({ git: true, entries });
    world.wrap("git", '[ "$1" = --version ] && exec echo git version 2.25.1');
    expect(world.cli(["doctor"])).toMatchObject({ status: 1, stdout: expect.stringContaining("git 2.28 or later") });
  });

  test("a decomposed name is committed where git composes its arguments", async () => {
    const world = new World({ git: true, entries });
    world.git("config", "core.precomposeUnicode", "true");
    const { ok } = await world.serve(ALL_GATES);
    for (const password of ["one", "two"]) await ok("insert", { name: "cafe\u0301", password, force: true });
    expect(world.git("status", "--porcelain")).toBe("");
  });
});

test("a journal that a synced folder brings from another machine is left alone", async () => {
  const world = new World({ entries });
  const fault = ["--require", join(import.meta.dirname, "support/fault.cjs"), BIN];
  const copying = ["cp", { src: "team", dst: "crew" }];
  world.plant("team/z", "z\n");
  const counting = await world.serve({ ...ALL_GATES, FAULT: "count" }, { args: fault });
  await counting.ok(...copying);
  const at = counting.stderr.match(/^step .*$/gm).lastIndexOf("step renameSync in store");
  for (const path of ["store/crew", ".local"]) rmSync(world.path(path), { recursive: true });
  await expect(
    (await world.serve({ ...ALL_GATES, FAULT: `kill ${at}` }, { args: fault })).call(...copying),
  ).rejects.toThrow();
  cpSync(world.store, world.path("synced"), { recursive: true, preserveTimestamps: true });
  const { ok } = await world.serve({ ...ALL_GATES, PASSWORD_STORE_DIR: world.path("synced") });
  await ok("insert", { name: "next", password: "pw" });
  expect((await ok("list", { subfolder: "crew" })).count).toBe(1);
  expect((await ok("store_info")).warnings.join()).toContain("another copy");
});

test("a change on a read-only disk is a quick error, which doctor foresees", async () => {
  const world = new World({ entries });
  const readOnly = world.write(
    "read-only.cjs",
    `const fs = require("fs");
    for (const name of ["mkdirSync", "accessSync"]) {
      const real = fs[name];
      fs[name] = (path, how) => {
        if (!path.startsWith(process.env.PASSWORD_STORE_DIR) || how === fs.constants.R_OK) return real(path, how);
        throw Object.assign(new Error("read-only"), { code: how?.recursive ? "ENOENT" : "EROFS" });
      };
    }`,
  );
  const env = { ...ALL_GATES, NODE_OPTIONS: `--require ${readOnly}` };
  const { error } = await world.serve(env);
  expect(await error("store_misconfigured", "insert", { name: "new", password: "pw" })).toContain("read-only");
  expect(world.cli(["doctor"], env).stdout).toContain("read-only");
});

describe("gpg", () => {
  test.each(["check_store", "grep"])("an agent that dies during %s makes no entry look damaged", async (tool) => {
    const world = new World({ entries });
    const dying = 'gpgconf --kill gpg-agent; echo "[GNUPG:] DECRYPTION_FAILED" >&2; exit 2';
    world.wrap("gpg", `case "$*" in *--show-session-key*) mkdir "$HOME/once" 2>/dev/null && { ${dying}; };; esac`);
    const result = await (await world.serve()).ok(tool, tool === "grep" ? SEARCH : { confirm_decrypt_all: true });
    expect(existsSync(world.path("once"))).toBe(true);
    expect(JSON.stringify(result)).not.toMatch(/damaged|"unreadable":\[[^\]]|"kind":"unreadable"/);
    expect(result.checked ?? result.count).toBe(2);
  });

  test.each([1, 2])("logger-fd %d in gpg.conf changes nothing", async (descriptor) => {
    const world = new World({ entries });
    const conf = world.read("gnupg/gpg.conf");
    world.append("gnupg/gpg.conf", `logger-fd ${descriptor}\n`);
    const { ok } = await world.serve(ALL_GATES);
    await ok("set_field", { name: "x", field: "k", value: "v" });
    for (const _ of [1, 2]) expect((await ok("show", { name: "x" })).value).toBe("pw");
    expect((await ok("grep", SEARCH)).count).toBe(3);
    world.write("gnupg/gpg.conf", conf);
    expect(world.show("x")).toBe("pw\nk: v\n");
  });

  test("a pinentry that only the system's configuration names is found", async () => {
    const world = new World({ entries });
    world.write("gnupg/gpg-agent.conf", "");
    world.write("etc/gpg-agent.conf", `pinentry-program ${world.script("pinentry-qt", "")}\n`);
    world.wrap("gpgconf", `[ "$2" = sysconfdir ] && exec echo '${world.path("etc")}'`);
    expect(world.cli(["doctor"], { DISPLAY: ":77" }).stdout).toContain("pinentry-qt");
  });

  test("no passphrase is asked for that the agent would refuse", async () => {
    const world = new World({ key: "guarded", entries });
    world.append("gnupg/gpg-agent.conf", "no-allow-loopback-pinentry\n");
    world.lock();
    const { error } = await world.serve(world.dialog("typed"));
    expect(await error("agent_unavailable", "unlock_agent")).toContain("no-allow-loopback-pinentry");
    expect(world.read("dialog")).toBe("");
  });

  test("a redirected socket and a key with two keygrips give the true state", async () => {
    const world = new World({ key: "guarded", entries });
    world.run("gpgconf", ["--kill", "gpg-agent"]);
    const socket = world.run("gpgconf", ["--list-dirs", "agent-socket"]).toString().trim();
    world.write(socket, `%Assuan%\nsocket=\${HOME}/socket\n`);
    const twice = String.raw`sed 's/^\(grp:*\)\([0-9A-F]*\)/\1\2,\2/'`;
    world.wrap("gpg", `case "$*" in *--with-keygrip*) '${which("gpg")}' "$@" | ${twice}; exit;; esac`);
    world.unlock();
    const { ok } = await world.serve();
    expect(JSON.stringify(await ok("store_info"))).toContain('"unlocked":true');
    const before = world.privateKeyOperations();
    for (const _ of [1, 2, 3]) await ok("show", { name: "x" });
    expect(world.privateKeyOperations() - before).toBe(1);
  });
});

describe("callers", () => {
  test("an empty optional argument is absent", async () => {
    const world = new World({ entries });
    const { ok } = await inProcess(world, ALL_GATES);
    await ok("edit", { name: "x", password: "", otp_uri: "", set: { k: "v" }, unset: [] });
    expect(world.show("x")).toBe("pw\nk: v\n");
    await ok("undo", { change: "" });
    expect(world.show("x")).toBe("pw\n");
  });

  test("nothing is saved that would not read back as the password", async () => {
    const world = new World({ entries });
    const [before, { error }] = [world.files(), await inProcess(world, ALL_GATES)];
    expect(await error("invalid_argument", "set_field", { name: "x", field: "Password", value: "new" })).toContain(
      "edit",
    );
    await error("invalid_argument", "insert", { name: "new", password: "otpauth://x" });
    expect(world.files()).toEqual(before);
  });

  test.each(["legacy", "auto"])("the server outlives a request of 11 MB (%s)", async (mode) => {
    const { ok, error } = await new World({ entries }).serve(ALL_GATES, { options: { versionNegotiation: { mode } } });
    await error("too_large", "insert_multiline", { name: "big", body: "x".repeat(11e6) });
    expect((await ok("list")).count).toBe(2);
  });

  /** Runs a line of shell in which $0 is the program. */
  function shell(line) {
    const env = { ...new World({ entries }).env, X: "pass://x" };
    return spawnSync("sh", ["-c", line, BIN], { env, encoding: "utf8" });
  }

  test("run hands on open descriptors", () => {
    expect(shell(`echo given | "$0" run -- sh -c 'cat <&3' 3<&0`).stdout).toBe("given\n");
  });

  test("under nohup, the program of run outlives a hangup", () => {
    // An ignored signal causes no event, so the program gives it time to do harm.
    expect(shell(`nohup "$0" run -- sh -c 'kill -HUP $PPID $$; sleep 0.1; echo alive'`)).toMatchObject({
      status: 0,
      stdout: "alive\n",
    });
  });

  test("run fails if its output is lost", () => {
    const lost = process.platform === "linux" ? ">/dev/full" : "1</dev/null";
    expect(shell(`"$0" run -- echo hi ${lost}`).status).toBe(1);
  });

  test("under nohup, run outlives a hangup that comes while it reads the store", () => {
    const world = new World({ entries });
    world.wrap("gpg", "kill -HUP $PPID");
    const env = { ...world.env, X: "pass://x" };
    const ended = spawnSync("nohup", [BIN, "run", "--", "echo", "alive"], { env, encoding: "utf8" });
    expect(ended).toMatchObject({ status: 0, stdout: "alive\n" });
  });

  test("under nohup, run hands on a variable whose name no shell takes", () => {
    const world = new World({ entries });
    const args = [BIN, "run", "--env-file", world.write("app.env", "db.user=me\n"), "--", "env"];
    expect(world.run("nohup", args).toString()).toContain("db.user=me\n");
  });

  test("run starts nothing after a Ctrl-C that comes once the store is read", () => {
    const world = new World({ entries });
    // The pause is for the signal to arrive: the server gives no sign of that until it exits.
    world.wrap(process.platform === "linux" ? "mkfifo" : "gpg", "kill -INT $PPID; sleep 0.1");
    expect(world.cli(["run", "--", "echo", "ran"], { X: "pass://x" })).toMatchObject({ status: 130, stdout: "" });
  });

  test("run passes on a signal that comes just as the program starts", () => {
    const world = new World({ entries });
    const stall = `const { prototype } = require("node:child_process").ChildProcess;
      const { spawn } = prototype;
      prototype.spawn = function (options) {
        spawn.call(this, options);
        if (options.file === "sh") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
      };`;
    writeFileSync(world.path("stall.cjs"), stall);
    const script = 'trap "exit 42" TERM; kill $PPID; for each in $(seq 50); do sleep 0.1; done';
    const env = { X: "pass://x", NODE_OPTIONS: `--require ${world.path("stall.cjs")}` };
    expect(world.cli(["run", "--", "sh", "-c", script], env).status).toBe(42);
  });
});
