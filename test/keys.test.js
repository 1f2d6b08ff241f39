import { readdirSync, readFileSync, statSync } from "node:fs";
import { connect as connectSocket, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { buildParts } from "../src/app.ts";
import { buildGpg } from "../src/cipher/gpg/build.ts";
import { uncancellable } from "../src/system/call.ts";
import { guarded, many, operationsDuring, SEARCH, usePinentry } from "./support/guarded-key.js";
import { PASSPHRASE } from "./support/keys.js";
import { ALL_GATES, KEYS, URI, World } from "./support/world.js";

describe("the cache", () => {
  test.each([
    ["memory", 1],
    ["off", 4],
  ])("with %s, a login's reads cost %d private-key operation(s)", async (mode, cost) => {
    const world = guarded();
    world.unlock();
    const { ok } = await world.serve({ PASS_MCP_KEY_CACHE: mode });
    const login = async () => {
      for (const tool of ["show", "show_metadata", "otp", "show_login"]) await ok(tool, { name: "x" });
    };
    expect(await operationsDuring(world, login)).toBe(cost);
  });

  test("simultaneous reads share one operation", async () => {
    const world = guarded();
    world.unlock();
    const { ok } = await world.serve();
    expect(
      await operationsDuring(world, () => Promise.all(Array.from({ length: 8 }, () => ok("show", { name: "x" })))),
    ).toBe(1);
  });

  test("a changed file is read afresh", async () => {
    const world = guarded();
    world.unlock();
    const { ok } = await world.serve();
    await ok("show", { name: "x" });
    world.pass(["insert", "-m", "-f", "x"], "new\n");
    expect((await ok("show", { name: "x" })).value).toBe("new");
  });

  test("opens nothing once the agent has forgotten the passphrase", async () => {
    const world = guarded();
    world.unlock();
    const { ok, error } = await world.serve({ PASS_MCP_KEY_CACHE: "disk" });
    await ok("grep", SEARCH);
    world.lock();
    await error("agent_unavailable", "show", { name: "x" });
    await error("agent_unavailable", "grep", SEARCH);
    world.unlock();
    await ok("show", { name: "x" });
    world.run("gpgconf", ["--kill", "gpg-agent"]);
    await error("agent_unavailable", "show", { name: "x" });
  });

  test("is filled by writes, until the agent forgets the passphrase", async () => {
    const world = guarded({});
    world.unlock();
    world.wrap("gpg", 'case "$*" in *--decrypt*) touch "$HOME/decrypted";; esac');
    const { ok, error } = await world.serve(ALL_GATES);
    const { value } = await ok("generate", { name: "x" });
    await ok("otp_set", { name: "x", uri: URI });
    await ok("set_field", { name: "x", field: "k", value: "v" });
    expect((await ok("show", { name: "x", all: true })).value).toBe(`${value}\n${URI}\nk: v\n`);
    expect(readdirSync(world.home)).not.toContain("decrypted");
    world.lock();
    await ok("insert", { name: "y", password: "pw" });
    for (const name of ["x", "y"]) await error("agent_unavailable", "show", { name });
  });

  test("is filled by a write to two of the user's keys, of which the first is locked", async () => {
    const world = guarded({});
    world.gpg(["--passphrase", "", "--quick-generate-key", "later@example.test", "future-default"]);
    world.pass(["init", KEYS.guarded.fingerprint, "later@example.test"]);
    const { ok } = await world.serve(ALL_GATES);
    await ok("insert", { name: "x", password: "pw" });
    expect(await operationsDuring(world, () => ok("edit", { name: "x", password: "new" }))).toBe(0);
  });

  test("a read with another key does not keep this one unlocked", async () => {
    const world = guarded();
    world.plant("other", "pw\n", { to: ["alice"] });
    world.unlock();
    const { ok } = await world.serve();
    for (const _ of [1, 2]) await ok("show", { name: "x" });
    const questions = () => world.read("agent.log").split(`KEYINFO ${KEYS.guarded.keygrip}`).length - 1;
    const before = questions();
    expect(before).toBeGreaterThan(0);
    // Time has to pass: the server would not ask about a key again within 200 ms in any case.
    await sleep(300);
    await ok("show", { name: "other" });
    expect(questions()).toBe(before);
  });

  test("holds no plaintext", async () => {
    const world = new World({ entries: { x: "plain-4f9a1c77\n" } });
    const { settings, programs } = await buildParts(world.env, "person");
    const { cipher } = buildGpg(settings, programs);
    const message = world.read("store/x.gpg", null);
    for (const _ of [1, 2]) await cipher.decrypt({ message, maxBytes: 1000 }, uncancellable());
    const { cache } = cipher.decrypter;
    expect(cache.copies.sealed.size).toBe(1);
    expect(inspect([cache.keys, cache.copies], { depth: null })).not.toContain("plain-4f9a");
  });

  test("an edit that waits at a pinentry holds up no other write", async () => {
    const world = guarded({ x: `pw\n${URI}\n`, z: "pw\n" });
    const loop = `while read -r line; do case $line in GETPIN) touch '${world.path("asked")}'; until [ -f '${world.path("go")}' ]; do sleep 0.05; done; echo "D ${PASSPHRASE}";; esac; echo OK; done`;
    world.append("gnupg/gpg-agent.conf", `pinentry-program ${world.script("pinentry-qt", `echo OK; ${loop}`)}\n`);
    world.run("gpgconf", ["--kill", "gpg-agent"]);
    const { ok } = await world.serve({ ...ALL_GATES, DISPLAY: ":77" });
    const edit = ok("edit", { name: "x", password: "new" });
    await expect.poll(() => readdirSync(world.home), { timeout: 20_000 }).toContain("asked");
    const second = ok("edit", { name: "z", password: "new" });
    await ok("insert", { name: "y", password: "pw" }).finally(() => world.write("go", ""));
    await Promise.all([edit, second]);
    expect(world.show("x")).toBe(`new\n${URI}\n`);
  });

  test("a prompt that is cancelled is not put again for the reads that were waiting", async () => {
    const world = guarded(many(8));
    // The person takes a moment to cancel, in which the other reads queue up.
    const loop = `while read -r line; do case $line in GETPIN) echo asked >> '${world.path("prompts")}'; sleep 0.5; echo "ERR 83886179 cancelled";; *) echo OK;; esac; done`;
    world.append("gnupg/gpg-agent.conf", `pinentry-program ${world.script("pinentry-qt", `echo OK; ${loop}`)}\n`);
    world.lock();
    const { error } = await world.serve({ DISPLAY: ":77" });
    await Promise.all(world.names().map((name) => error("agent_unavailable", "show", { name })));
    expect(world.read("prompts").split("asked").length - 1).toBeLessThan(4);
  });

  test("first reads that come at once do not run out of time while they queue", async () => {
    const world = guarded(many(30));
    world.unlock();
    // An agent that is slow on purpose: all the reads together take longer than the time limit of one.
    world.wrap(
      "gpg",
      'case "$*" in *--decrypt*) until mkdir "$HOME/busy" 2>/dev/null; do sleep 0.01; done; sleep 0.08; rmdir "$HOME/busy";; esac',
    );
    const { ok } = await world.serve({ PASS_MCP_TIMEOUT_SECONDS: "2" });
    await ok("show", { name: "web/0" });
    const order = [];
    await Promise.all(
      world
        .names()
        .reverse()
        .map((name) => ok("show", { name }).then(() => order.push(name))),
    );
    expect(order.indexOf("web/0")).toBeLessThan(15);
  });

  test("an idle server says nothing to the agent", async () => {
    const world = guarded();
    world.unlock();
    const { ok } = await world.serve();
    for (const _ of [1, 2]) await ok("show", { name: "x" });
    const commands = () => world.read("agent.log").match(/<- [A-Z]+/g);
    const heard = commands();
    // Idle time is what is tested, so there is no event to wait for.
    await sleep(2500);
    expect(commands()).toEqual(heard);
    expect(world.read("agent.log")).not.toContain("KEYINFO --list");
  });

  /** Puts a relay before the real agent's socket, for the server's own probes alone. */
  async function relayProbes(world, rewrite, to = "agent-socket") {
    const target = world.run("gpgconf", ["--list-dirs", to]).toString().trim();
    const relay = createServer(async (socket) => {
      const agent = connectSocket(target);
      socket.on("error", () => {}).pipe(agent);
      socket.end(rewrite(Buffer.concat(await agent.toArray()).toString()));
    }).listen(world.path("relay"));
    onTestFinished(() => relay.close());
    world.wrap("gpgconf", `[ "$2" = agent-socket ] && exec echo '${world.path("relay")}'`);
  }

  test.each([
    ["an ordinary key", 1, (reply) => reply],
    ["a smartcard key", 3, (reply) => reply.replace(/(S KEYINFO \w+) D/, "$1 T")],
    ["a Confirm key", 3, (reply) => reply.replace(/(S KEYINFO .*\nOK\n).*\n/, "$1D yes\nOK\n")],
    ["a forwarded agent", 3, (reply) => reply, "agent-extra-socket"],
  ])("three reads with %s cost %d", async (_, cost, rewrite, socket) => {
    const world = guarded();
    world.unlock();
    await relayProbes(world, rewrite, socket);
    const { ok } = await world.serve({ PASS_MCP_KEY_CACHE: "disk" });
    const reads = async () => {
      for (const _ of [1, 2]) await ok("show", { name: "x" });
      await ok("grep", SEARCH);
    };
    expect(await operationsDuring(world, reads)).toBe(cost);
    expect(readdirSync(world.home).includes(".cache")).toBe(cost === 1);
  });

  test("no passphrase is asked for a smartcard, which would take it for a PIN", async () => {
    const world = guarded();
    world.lock();
    await relayProbes(world, (reply) => reply.replace(/(S KEYINFO \w+) D/, "$1 T"));
    const { error } = await world.serve(world.dialog("typed"));
    expect(await error("agent_unavailable", "unlock_agent")).toContain("smartcard");
    expect(world.read("dialog")).toBe("");
  });

  test("a real Confirm key asks at each read, on every GnuPG that knows the attribute", async () => {
    const world = guarded();
    const file = `gnupg/private-keys-v1.d/${KEYS.guarded.keygrip}.key`;
    // As bytes: the salt in the file is not always text.
    world.write(file, Buffer.concat([Buffer.from("Confirm: yes\n"), readFileSync(world.path(file))]));
    usePinentry(world, "pinentry-qt");
    const { ok } = await world.serve({ DISPLAY: ":77" });
    const knowsConfirm = !/\) 2\.2\./.test(world.gpg(["--version"]).toString());
    const reads = async () => {
      for (const _ of [1, 2, 3]) await ok("show", { name: "x" });
    };
    expect(await operationsDuring(world, reads)).toBe(knowsConfirm ? 3 : 1);
  });

  test("no session key reaches a result, stderr, an argv or gpg's log", async () => {
    const world = new World({ entries: { x: "pw\n" } });
    const status = world.gpg(["--status-fd", "1", "--show-session-key", "-d", world.path("store/x.gpg")]);
    const [, key] = /SESSION_KEY \S+:(\w+)/.exec(status);
    world.append("gnupg/gpg.conf", `log-file ${world.path("gpg.log")}\nverbose\n`);
    world.wrap("gpg", 'echo "$@" >> "$HOME/argv"');
    const [server, next] = await Promise.all([1, 2].map(() => world.serve({ PASS_MCP_KEY_CACHE: "disk" })));
    const results = [
      await server.ok("show", { name: "x" }),
      await server.ok("grep", SEARCH),
      await next.ok("grep", SEARCH),
    ];
    expect(world.read("argv")).toContain("--override-session-key-fd");
    expect(
      JSON.stringify([results, server.stderr, next.stderr, world.read("argv"), world.read("gpg.log"), world.audit()]),
    ).not.toContain(key);
  });

  test("serves re-encryption too", async () => {
    const world = guarded(many(5));
    world.unlock();
    const { ok } = await world.serve(ALL_GATES);
    await ok("grep", SEARCH);
    expect(await operationsDuring(world, () => ok("init", { gpg_ids: [KEYS.carol.fingerprint] }))).toBe(0);
  });

  test("a search that runs out of time can be resumed", async () => {
    const world = guarded({ ...many(12), z: "single\n" });
    world.unlock();
    // Each decryption is slow on purpose, so that the search reaches its time limit.
    world.wrap("gpg", 'case "$*" in *--show-session-key*) echo yes > "$HOME/searching"; sleep 0.4;; esac');
    const { ok, call } = await world.serve({ PASS_MCP_GREP_TIMEOUT_SECONDS: "3" });
    let search = call("grep", SEARCH);
    await expect.poll(() => world.read("searching"), { timeout: 20_000 }).toContain("yes");
    // A single read does not wait for the search.
    expect((await Promise.race([search, ok("show", { name: "z" })])).value).toBe("single");
    expect((await search).error).toMatchObject({
      code: "timeout",
      message: expect.stringMatching(/after \d+ of 13 entries/),
    });
    for (let tries = 0; tries < 8 && (await search).error; tries++) search = call("grep", SEARCH);
    expect((await search).count).toBe(12);
  });
});

describe("the key file", () => {
  const DISK = { PASS_MCP_KEY_CACHE: "disk", PASS_MCP_ALLOWED_PATHS: "web/*" };
  const keyFiles = (world) =>
    readdirSync(world.path(".cache/unix-pass-mcp")).map((name) => `.cache/unix-pass-mcp/${name}`);
  const search = async (world) => expect((await (await world.serve(DISK)).ok("grep", SEARCH)).count).toBe(6);

  test("gives a new process the keys of the scope for one operation", async () => {
    const world = guarded({ ...many(6), ...many(2, "bank") });
    world.unlock();
    world.append("gnupg/gpg.conf", `encrypt-to ${KEYS.bob.fingerprint}\n`);
    expect(await operationsDuring(world, () => search(world))).toBe(6);
    expect(await operationsDuring(world, () => search(world))).toBe(1);
    const [file, ...others] = keyFiles(world);
    expect(others).toEqual([]);
    expect(statSync(world.path(file)).mode & 0o777).toBe(0o600);
    expect(
      world
        .gpg(["--list-packets", world.path(file)])
        .toString()
        .match(/keyid \w+/g),
    ).toEqual([`keyid ${KEYS.guarded.id}`]);
    expect(world.gpg(["-d", world.path(file)]).toString()).toMatch(/^([\da-f]{64} [\d.]+:\w+\n){6}$/);
  });

  test("changes no result when it is damaged or holds wrong keys", async () => {
    const world = guarded(many(6));
    world.unlock();
    await search(world);
    const [file] = keyFiles(world);
    const wrong = world
      .gpg(["-d", world.path(file)])
      .toString()
      .replace(/\w{8}$/gm, "00000000");
    const forged = world.gpg(["-r", KEYS.guarded.fingerprint, "-e"], wrong);
    for (const damaged of ["", "noise", readFileSync(world.path(file)).subarray(0, -9), forged]) {
      world.write(file, damaged);
      await search(world);
    }
    expect(await operationsDuring(world, () => search(world))).toBe(1);
  });

  test("is not written when gpg.conf adds a recipient", async () => {
    const world = guarded(many(6));
    world.unlock();
    world.append("gnupg/gpg.conf", `recipient ${KEYS.bob.fingerprint}\n`);
    await search(world);
    expect(readdirSync(world.home)).not.toContain(".cache");
  });
});
