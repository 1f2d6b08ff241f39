import { existsSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { inProcess } from "./support/in-process.js";
import { ALL_GATES, KEYS, NO_SCOPE, URI, World, WRITES } from "./support/world.js";

const entries = {
  "bank/x": `secret-x\nlogin: me\nurl: https://bank.test/in\n${URI}\n`,
  "bank/y": "secret-y\n",
  "web/a": "pw\n",
};
const SEARCH = { pattern: ".", confirm_decrypt_all: true };
const ASK_BANK = { PASS_MCP_ASK_PATHS: "bank" };

describe("with no scope", () => {
  test("nothing is shown unless someone can be asked, and the message says how", async () => {
    const world = new World({ entries: { ...entries, "odd/it's [a], *": "odd\n" } });
    const { ok, error } = await world.serve({ ...NO_SCOPE, ...WRITES });
    const name = "bank/x";
    for (const [tool, args] of [
      ...["show", "show_login", "otp", "otp_uri", "generate"].map((each) => [
        each,
        { name, ...(each === "generate" && { in_place: true }) },
      ]),
      ["show_field", { name, field: "pin" }],
      ["set_field", { name, field: "k", value: "v", simulate: true }],
      ["grep", SEARCH],
      ["check_store", { confirm_decrypt_all: true }],
    ]) {
      expect(await error("approval_required", tool, args)).toMatch(/unix-pass-mcp allow .*PASS_MCP_ALLOWED_PATHS/);
    }
    expect([world.privateKeyOperations(), world.show(name)]).toEqual([1, entries[name]]);
    await error("not_found", "show", { name: "bank/none" });
    expect((await ok("show_field", { name, field: "login" })).value).toBe("me");
    expect(await ok("show_field", { name, field: "url" })).toMatchObject({
      value: "https://bank.test",
      warnings: [expect.any(String)],
    });
    await ok("generate", { name: "new", reveal: false });

    const [, command] = /`(.*?)`/.exec(await error("approval_required", "show", { name: "odd/it's [a], *" }));
    expect(world.cliInTerminal(command).stdout).toContain("(1 entry)");
    expect((await ok("show", { name: "odd/it's [a], *" })).value).toBe("odd");
    await error("approval_required", "show", { name });
  });

  test("the person's own commands never ask", () => {
    const world = new World({ entries });
    const env = { ...NO_SCOPE, ...world.person("deny"), T: "pass://bank/y" };
    expect(world.cli(["run", "--no-mask", "--", "printenv", "T"], env).stdout).toBe("secret-y\n");
    expect([world.cli(["check"], env).stdout, world.questions()]).toEqual([expect.stringContaining("weak"), []]);
  });
});

test("a scope is standing permission, and exclusions and folder names hold", async () => {
  const world = new World({ entries: { ...entries, "vault/a/b": "sealed\n" } });
  const env = { ...world.person("once"), PASS_MCP_ALLOWED_PATHS: "*,!bank/*", PASS_MCP_SEALED_PATHS: "vault,bank/x" };
  const { ok, error, client } = await world.serve(env);
  expect(await ok("grep", SEARCH)).toMatchObject({ matches: [{ name: "web/a" }], skipped: 1 });
  await error("path_not_allowed", "show", { name: "bank/x" });
  await error("sealed", "show", { name: "vault/a/b" });
  expect(JSON.stringify([await ok("list"), await ok("store_info"), client.getInstructions()])).not.toContain("bank");
  expect(world.questions()).toEqual([]);
});

describe("a dialog", () => {
  test("names the client, the entry and the deed, defaults to deny, and once is once", async () => {
    const world = new World({ entries });
    const { ok } = await world.serve({ ...ASK_BANK, ...world.person("once") });
    for (const name of ["bank/x", "bank/x", "web/a"]) await ok("show", { name });
    expect(world.questions()).toHaveLength(2);
    expect(world.questions()[0]).toMatch(
      /default.*assistant in test wants to SEE the password of this entry: "bank\/x"/,
    );
    expect(world.audit().map(({ approved }) => approved)).toEqual(["dialog, once", "dialog, once", undefined]);
  });

  test("is one question for a login with a code, and one for a search, before anything is decrypted", async () => {
    const world = new World({ entries });
    const { ok } = await world.serve({
      ...ASK_BANK,
      ...world.person("once", 'cat "$HOME/agent.log" | grep -c PKDECRYPT >> "$HOME/before"'),
    });
    await ok("grep", SEARCH);
    await ok("show_login", { name: "bank/x" });
    await ok("show_field", { name: "bank/x", field: "login" });
    await ok("otp", { name: "bank/x" });
    expect(world.questions()).toEqual([
      expect.stringMatching(/passwords included, of 2 entries/),
      expect.stringMatching(/one-time codes/),
    ]);
    expect(world.questions()[0]).not.toContain("10 minutes");
    expect(world.read("before")).toMatch(/^0\n/);
    await ok("otp_uri", { name: "bank/x" });
    expect(world.questions()).toHaveLength(3);
  });

  test("for ten minutes covers that entry, in that process, until it runs out or the person locks", async () => {
    const world = new World({ entries });
    const env = { ...ASK_BANK, ...world.person("ten minutes") };
    const { ok } = await inProcess(world, env);
    const costs = async (work) => -world.questions().length + (await work().then(() => world.questions().length));
    const show = (name = "bank/x") => ok("show", { name, all: true });
    expect(await costs(() => Promise.all([show(), show(), ok("otp", { name: "bank/x" })]))).toBe(1);
    expect(await costs(() => show("bank/y"))).toBe(1);
    expect(await costs(async () => (await inProcess(world, env)).ok("show", { name: "bank/x" }))).toBe(1);
    expect(world.cli(["lock"]).status).toBe(0);
    expect(await costs(show)).toBe(1);
    for (const [minutes, cost] of [
      [9, 0],
      [11, 1],
      [-60, 1],
    ]) {
      vi.spyOn(Date, "now").mockReturnValue(new Date().getTime() + minutes * 60_000);
      expect(await costs(show).finally(() => vi.restoreAllMocks())).toBe(cost);
    }
  });

  test("is put at most three times for fifty refused calls, and again after a minute", async () => {
    const many = Object.fromEntries([1, 2, 3, 4, 5].map((id) => [`bank/${id}`, "pw\n"]));
    const world = new World({ entries: many });
    const { ok, error } = await inProcess(world, { ...NO_SCOPE, ...world.person("deny") });
    for (const tool of ["show", "otp_uri"]) await error("not_approved", tool, { name: "bank/1" });
    expect(world.questions()).toHaveLength(1);
    await Promise.all(
      Array.from({ length: 50 }, (_, index) => error("not_approved", "show", { name: `bank/${1 + (index % 5)}` })),
    );
    expect([world.questions().length, world.privateKeyOperations()]).toEqual([3, 0]);
    world.person("once");
    vi.spyOn(performance, "now").mockReturnValue(performance.now() + 61_000);
    await ok("show", { name: "bank/1" }).finally(() => vi.restoreAllMocks());
  });

  test("keeps a call alive with progress, and holds no lock meanwhile", async () => {
    const world = new World({ entries });
    const env = { ...WRITES, ...ASK_BANK, ...world.person("once", 'while [ ! -f "$HOME/done" ]; do sleep 0.1; done') };
    const [{ ok }, other] = await Promise.all([world.serve(env), world.serve(env)]);
    const beats = [];
    const waiting = ok("cp", { src: "bank/y", dst: "web/y" }, { onprogress: (beat) => beats.push(beat.progress) });
    await expect.poll(() => beats.length, { timeout: 20_000 }).toBeGreaterThan(1);
    for (const server of [{ ok }, other]) await server.ok("edit", { name: "web/a", password: "new" });
    world.write("done", "");
    await waiting;
    expect([world.show("web/y"), beats[1] > beats[0], world.questions().length]).toEqual(["secret-y\n", true, 1]);
  });

  test("that fails approves nothing, and names stay text", async () => {
    const name = "<b>x\u202e\u2028Allow once";
    const world = new World({ entries: { [name]: "pw\n" } });
    for (const [failure, code] of [
      ["kill -9 $$", "approval_required"],
      ["echo 'cannot open display' >&2; exit 1", "approval_required"],
      ["exit 5", "approval_required"],
      ["echo Allow once; exit 1", "not_approved"],
    ]) {
      await (await inProcess(world, { ...NO_SCOPE, ...world.person("once", failure) })).error(code, "show", { name });
    }
    expect(world.read("questions")).toContain('"<b>x\\u202e\\u2028Allow once"');
  });
});

describe("a form", () => {
  const YES = { action: "accept", content: { approve: true } };

  async function withForms(mode, answer, more = {}) {
    const world = new World({ entries });
    const options = { versionNegotiation: { mode }, capabilities: { elicitation: { form: {} } }, ...more };
    const forms = [];
    const prepare = (client) =>
      client.setRequestHandler("elicitation/create", ({ params }) => answer(forms.push(params)));
    return { world, forms, ...(await world.serve({ ...NO_SCOPE, ...WRITES }, { options, prepare })) };
  }

  describe.each(["legacy", { pin: "2026-07-28" }])("in revision %j", (mode) => {
    test("approves one call", async () => {
      const { world, ok, forms } = await withForms(mode, () => YES);
      for (const _ of [1, 2]) expect((await ok("show", { name: "bank/y" })).value).toBe("secret-y");
      expect(`${(await ok("generate", { name: "new" })).value}\n`).toBe(world.show("new"));
      expect(forms).toHaveLength(3);
      expect(forms[0]).toMatchObject({
        message: expect.stringMatching(/in test wants to.*SEE the password.*"bank\/y"/s),
        requestedSchema: { required: ["approve"], properties: { approve: { type: "boolean", default: false } } },
      });
      expect(world.audit()).toMatchObject([1, 2, 3].map(() => ({ ok: true, approved: "form, once", client: "test" })));
    });

    test.each([
      { action: "accept", content: {} },
      { action: "accept" },
      { action: "accept", content: { approve: false } },
      { action: "accept", content: { approve: "true" } },
      { action: "decline", content: { approve: true } },
      { action: "cancel" },
    ])("%j approves nothing, and many calls cost three", async (answer) => {
      const { error, forms } = await withForms(mode, () => answer);
      const calls = Object.keys(entries).flatMap((name) => [
        ["show", { name }],
        ["grep", SEARCH],
      ]);
      await Promise.all([...calls, ...calls].map((call) => error("not_approved", ...call)));
      expect(forms).toHaveLength(3);
    });
  });

  test("an answer that is unasked, misdirected or replayed approves nothing", async () => {
    const { client } = await withForms({ pin: "2026-07-28" }, () => YES, { inputRequired: { autoFulfill: false } });
    const show = (name, requestState) =>
      client.callTool(
        { name: "show", arguments: { name }, requestState, inputResponses: { approval: YES } },
        { allowInputRequired: true },
      );
    const first = await show("bank/x", "guessed");
    const misdirected = await show("bank/y", first.requestState);
    expect([first, misdirected]).toMatchObject([{ resultType: "input_required" }, { resultType: "input_required" }]);
    expect((await show("bank/y", misdirected.requestState)).structuredContent.value).toBe("secret-y");
    expect(await show("bank/y", misdirected.requestState)).toMatchObject({ resultType: "input_required" });
  });
});

test("allow needs a terminal, holds for one store and a while, and widens nothing; lock ends it", async () => {
  const world = new World({ key: "guarded", entries: { ...entries, "bank/sealed": "pw\n" } });
  world.unlock();
  const limits = { PASS_MCP_ALLOWED_PATHS: "bank/*", PASS_MCP_ASK_PATHS: "*", PASS_MCP_SEALED_PATHS: "bank/sealed" };
  const { ok, error } = await world.serve(limits);
  expect(world.cli(["allow", "*"])).toMatchObject({ status: 2, stderr: expect.stringContaining("terminal") });
  for (const time of ["13h", "0m", "soon"])
    expect(world.cliInTerminal(`unix-pass-mcp allow '*' --for ${time}`).status).toBe(2);
  world.cliInTerminal(`PASSWORD_STORE_DIR=${world.home} unix-pass-mcp allow '*'`);
  await error("approval_required", "show", { name: "bank/x" });
  expect(world.cliInTerminal("unix-pass-mcp allow '*' --for 12h").status).toBe(0);
  expect(world.cli(["allow"]).stdout).toMatch(/^UNTIL +ALLOWED\n\d\d:\d\d +\*\n$/);
  expect((await ok("grep", SEARCH)).skipped).toBe(1);
  expect(world.audit().at(-1)).toMatchObject({ approved: "allow", names: ["bank/x", "bank/y"] });
  await error("sealed", "show", { name: "bank/sealed" });
  await error("path_not_allowed", "show", { name: "web/a" });
  expect(world.cli(["lock"]).status).toBe(0);
  await error("approval_required", "show", { name: "bank/x" });
  expect((await ok("store_info")).unlocked).toBe(false);
});

test("an approval for one entry does not pass for another that is copied to its name", async () => {
  const world = new World({ entries });
  const asking = await world.serve({ ...NO_SCOPE, ...WRITES, ...world.person("ten minutes") });
  world.plant("forum", "pw\n");
  await asking.ok("show", { name: "forum" });
  world.person("deny");
  await asking.ok("set_field", { name: "forum", field: "k", value: "v" });
  await asking.ok("show", { name: "forum" });
  world.person("once");
  await asking.ok("cp", { src: "bank/y", dst: "forum", force: true });
  world.person("deny");
  await asking.error("not_approved", "show", { name: "forum" });
});

test("an answer holds for the file that was there when the person was asked", async () => {
  const world = new World({ entries });
  const swap = 'cp "$HOME/store/bank/x.gpg" "$HOME/store/web/a.gpg"';
  world.pass(["init", "-p", "team", KEYS.alice.fingerprint, KEYS.bob.fingerprint]);
  const { error } = await inProcess(world, { ...NO_SCOPE, ...WRITES, ...world.person("once", swap) });
  await error("conflict", "cp", { src: "web/a", dst: "team/a" });
  world.plant("web/a", "pw\n");
  await error("conflict", "show_login", { name: "web/a" });
  world.person("deny");
  await error("not_approved", "show_login", { name: "web/a" });
});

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

test("a sealed entry's outline has well-known labels, and an asked one's the rest on approval", async () => {
  const world = new World({ entries: { x: "pw\nlogin: me\ntokenabcXyz:x-oauth-basic\n" } });
  const outline = async (env) => (await inProcess(world, env)).ok("show_metadata", { name: "x" });
  for (const env of [{ PASS_MCP_SEALED_PATHS: "x" }, NO_SCOPE, { ...NO_SCOPE, ...world.person("deny") }]) {
    expect(await outline(env)).toMatchObject({ field_names: ["login"], other_fields: 1 });
  }
  expect((await outline({ ...NO_SCOPE, ...world.person("once") })).field_names).toHaveLength(2);
});

describe("the audit log", () => {
  test("has a line before a grant runs, which a kill leaves, and log --name finds every use", async () => {
    const world = new World({ entries: { ...entries, "api/tok": "token-value\n" } });
    const grants = world.grants('[command.c]\nargv = ["sh", "-c", "kill -9 $PPID"]\nenv = { T = "pass://api/tok" }');
    const { ok, call } = await world.serve({ ...grants, ...WRITES });
    await ok("grep", { ...SEARCH, pattern: "secret-y" });
    await ok("mv", { src: "bank", dst: "money" });
    await expect(call("run_command", { grant: "c" })).rejects.toThrow();
    expect(world.auditLines().at(-1)).toMatchObject({
      v: 2,
      ok: null,
      names: ["api/tok"],
      to: ["sh"],
      store: world.store,
    });
    const rows = (name) =>
      world
        .cli(["log", "--name", name])
        .stdout.trim()
        .split("\n")
        .slice(1)
        .map((row) => row.split(/ +/)[2]);
    expect([rows("api/tok"), rows("bank/y"), rows("money/x"), rows("web/a")]).toEqual([
      ["run_command"],
      ["grep", "mv"],
      ["mv"],
      [],
    ]);
    expect(world.cli(["log", "--limit", "1"])).toMatchObject({
      stdout: expect.stringContaining("unfinished"),
      stderr: expect.stringContaining("2 earlier"),
    });
  });

  test("stops a change if its disk is full, and a torn line spoils no other", async () => {
    const world = new World({ entries });
    if (existsSync("/dev/full")) {
      await (await inProcess(world, { ...ALL_GATES, PASS_MCP_AUDIT_LOG: "/dev/full" })).error(
        "audit_unavailable",
        "rm",
        { name: "web/a" },
      );
    }
    const log = world.write("log", '{"v":2,"ts":"2027-');
    await (await inProcess(world, { ...ALL_GATES, PASS_MCP_AUDIT_LOG: log })).ok("rm", { name: "web/a" });
    expect(world.cli(["log"], { PASS_MCP_AUDIT_LOG: log }).stdout).toMatch(/rm +web\/a +ok/);
  });
});
