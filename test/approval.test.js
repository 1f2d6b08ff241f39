import { describe, expect, test, vi } from "vitest";
import { ASK_BANK, entries, SEARCH } from "./support/approval.js";
import { inProcess } from "./support/in-process.js";
import { KEYS, NO_SCOPE, World, WRITES } from "./support/world.js";

describe("with no scope", () => {
  test("nothing secret is shown until the person runs the allow command that the error gives", async () => {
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
    expect(world.privateKeyOperations()).toBe(1);
    expect(world.show(name)).toEqual(entries[name]);
    await error("not_found", "show", { name: "bank/none" });
    expect((await ok("show_field", { name, field: "login" })).value).toBe("me");
    expect(await ok("show_field", { name, field: "url" })).toMatchObject({
      value: "https://bank.test",
      warnings: [expect.any(String)],
    });
    await ok("generate", { name: "new", reveal: false });

    const [, command] = /`([^`]*unix-pass-mcp allow.*?)`/.exec(
      await error("approval_required", "show", { name: "odd/it's [a], *" }),
    );
    expect(world.cliInTerminal(command).stdout).toContain("(1 entry)");
    expect((await ok("show", { name: "odd/it's [a], *" })).value).toBe("odd");
    await error("approval_required", "show", { name });
  });

  test("the person's own commands never ask", () => {
    const world = new World({ entries });
    const env = { ...NO_SCOPE, ...world.person("deny"), T: "pass://bank/y" };
    expect(world.cli(["run", "--no-mask", "--", "printenv", "T"], env).stdout).toBe("secret-y\n");
    expect(world.cli(["check"], env).stdout).toContain("weak");
    expect(world.questions()).toEqual([]);
  });
});

test("a scope decides what is shown without any question", async () => {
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
  test("that is answered with once is put anew for each call, with deny as its default", async () => {
    const world = new World({ entries });
    const { ok } = await world.serve({ ...ASK_BANK, ...world.person("once") });
    for (const name of ["bank/x", "bank/x", "web/a"]) await ok("show", { name });
    expect(world.questions()).toHaveLength(2);
    expect(world.questions()[0]).toMatch(
      /default.*assistant in test wants to SEE the password of this entry: "bank\/x"/,
    );
    expect(world.audit().map(({ approved }) => approved)).toEqual(["dialog, once", "dialog, once", undefined]);
  });

  test("is put once for a whole search or login, before anything is decrypted", async () => {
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

  test("is put at most three times a minute while the person refuses", async () => {
    const many = Object.fromEntries([1, 2, 3, 4, 5].map((id) => [`bank/${id}`, "pw\n"]));
    const world = new World({ entries: many });
    const { ok, error } = await inProcess(world, { ...NO_SCOPE, ...world.person("deny") });
    for (const tool of ["show", "otp_uri"]) await error("not_approved", tool, { name: "bank/1" });
    expect(world.questions()).toHaveLength(1);
    await Promise.all(
      Array.from({ length: 50 }, (_, index) => error("not_approved", "show", { name: `bank/${1 + (index % 5)}` })),
    );
    expect(world.questions()).toHaveLength(3);
    expect(world.privateKeyOperations()).toBe(0);
    world.person("once");
    vi.spyOn(performance, "now").mockReturnValue(performance.now() + 61_000);
    await ok("show", { name: "bank/1" }).finally(() => vi.restoreAllMocks());
  });

  test("that stays open makes no call time out or wait for a lock", async () => {
    const world = new World({ entries });
    const env = { ...WRITES, ...ASK_BANK, ...world.person("once", 'while [ ! -f "$HOME/done" ]; do sleep 0.1; done') };
    const [{ ok }, other] = await Promise.all([world.serve(env), world.serve(env)]);
    const beats = [];
    const waiting = ok("cp", { src: "bank/y", dst: "web/y" }, { onprogress: (beat) => beats.push(beat.progress) });
    await expect.poll(() => beats.length, { timeout: 20_000 }).toBeGreaterThan(1);
    for (const server of [{ ok }, other]) await server.ok("edit", { name: "web/a", password: "new" });
    world.write("done", "");
    await waiting;
    expect(world.show("web/y")).toBe("secret-y\n");
    expect(beats[1]).toBeGreaterThan(beats[0]);
    expect(world.questions()).toHaveLength(1);
  });

  test("that fails approves nothing", async () => {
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
  });

  test("shows control characters in a name as escapes", async () => {
    const name = "<b>x\u202e\u2028Allow once";
    const world = new World({ entries: { [name]: "pw\n" } });
    await (await inProcess(world, { ...NO_SCOPE, ...world.person("deny") })).error("not_approved", "show", { name });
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
        message: expect.stringMatching(/^The AI wants to SEE the password of this entry: "bank\/y" [^\n]+$/),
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
    ])("%j counts as a refusal", async (answer) => {
      const { error, forms } = await withForms(mode, () => answer);
      const calls = Object.keys(entries).flatMap((name) => [
        ["show", { name }],
        ["grep", SEARCH],
      ]);
      await Promise.all([...calls, ...calls].map((call) => error("not_approved", ...call)));
      expect(forms).toHaveLength(3);
    });

    test.each([
      ["every part", () => YES, ["alice", "bob"]],
      ["only the first part", (count) => (count === 1 ? YES : { action: "decline" }), undefined],
    ])("of a long question comes in parts, and goes by an approval of %s", async (_, answer, readers) => {
      const { world, call, forms } = await withForms(mode, answer);
      world.pass(["init", "-p", "team", KEYS.alice.fingerprint, KEYS.bob.fingerprint]);
      await call("cp", { src: "bank/x", dst: "team/x" });
      expect(forms.map(({ message }) => message.slice(0, 8))).toEqual(["(1 of 2)", "(2 of 2)"]);
      expect(world.names().includes("team/x") ? world.recipientsOf("team/x") : undefined).toEqual(readers);
    });

    test("that is dismissed is no refusal, and is not put again", async () => {
      const { error, forms } = await withForms(mode, () => ({ action: "cancel" }));
      for (const _ of [1, 2]) {
        expect(await error("approval_required", "show", { name: "bank/x" })).toContain("unix-pass-mcp approve");
      }
      expect(forms).toHaveLength(1);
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
    expect(first.resultType).toBe("input_required");
    expect(misdirected.resultType).toBe("input_required");
    expect((await show("bank/y", misdirected.requestState)).structuredContent.value).toBe("secret-y");
    expect(await show("bank/y", misdirected.requestState)).toMatchObject({ resultType: "input_required" });
  });
});

test("allow is refused without a terminal or a valid time", async () => {
  const world = new World({ entries });
  expect(world.cli(["allow", "*"])).toMatchObject({ status: 2, stderr: expect.stringContaining("terminal") });
  for (const time of ["13h", "0m", "soon"])
    expect(world.cliInTerminal(`unix-pass-mcp allow '*' --for ${time}`).status).toBe(2);
  await (await inProcess(world, NO_SCOPE)).error("approval_required", "show", { name: "bank/x" });
});

test("allow stands in for approval in one store, within its limits, until lock", async () => {
  const world = new World({ key: "guarded", entries: { ...entries, "bank/sealed": "pw\n" } });
  world.unlock();
  const limits = { PASS_MCP_ALLOWED_PATHS: "bank/*", PASS_MCP_ASK_PATHS: "*", PASS_MCP_SEALED_PATHS: "bank/sealed" };
  const { ok, error } = await world.serve(limits);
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

test("an outline has only well-known labels until the person approves", async () => {
  const world = new World({ entries: { x: "pw\nlogin: me\ntokenabcXyz:x-oauth-basic\n" } });
  const outline = async (env) => (await inProcess(world, env)).ok("show_metadata", { name: "x" });
  for (const env of [{ PASS_MCP_SEALED_PATHS: "x" }, NO_SCOPE, { ...NO_SCOPE, ...world.person("deny") }]) {
    expect(await outline(env)).toMatchObject({ field_names: ["login"], other_fields: 1 });
  }
  expect((await outline({ ...NO_SCOPE, ...world.person("once") })).field_names).toHaveLength(2);
});
