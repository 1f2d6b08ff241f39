// A question says what will happen, and an edit uncovers nothing of a sealed entry.
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { applyEdit, checkEdit } from "../src/entry/edit.ts";
import { Levels } from "../src/policy/levels.ts";
import { Outline } from "../src/policy/outline.ts";
import { Scope } from "../src/policy/scope.ts";
import { GlobList } from "../src/system/globs.ts";
import { inProcess } from "./support/in-process.js";
import { TEST_SEED } from "./support/random.js";
import { KEYS, NO_SCOPE, URI, World, WRITES } from "./support/world.js";

const ASKED = { ...NO_SCOPE, ...WRITES };
const SEALED = { ...WRITES, PASS_MCP_SEALED_PATHS: "*" };

test("an edit that would pull a sealed line into the login is refused", async () => {
  const world = new World({ entries: { x: "pw\nlogin: alice\ncomment: x\n  SECRET\n" } });
  const { ok, error } = await world.serve(SEALED);
  await ok("set_field", { name: "x", field: "login", value: "|" });
  await error("invalid_argument", "unset_field", { name: "x", field: "comment" });
  await error("sealed", "show_field", { name: "x", field: "login" });
});

test("no edit of a sealed entry changes what is shown of it, but for the value that was set", async () => {
  const all = new GlobList("*", { restricts: true });
  const levels = new Levels(new Scope(undefined), { seals: all, asks: all }, []);
  const shownFields = ["login", "username", "user", "email", "url"];
  const key = fc.constantFrom(...shownFields, "comment", "account", "id", "password", "otp");
  const value = fc.constantFrom("ann", "a.test", "|", ">", "|-", "", "'x", '"', "x #y", "---", "&a", "*a", "[", "a\nb");
  const line = fc.oneof(
    fc.tuple(key, value).map(([name, text]) => `${name}: ${text}`),
    fc.constantFrom(
      "  SECRET",
      "\tSECRET",
      "- SECRET",
      "SECRET",
      "  secret.test",
      "",
      "---",
      "...",
      URI,
      "account: SECRET",
      "id: SECRET",
      "comment: &a SECRET",
    ),
  );
  const edit = fc.record(
    {
      password: fc.oneof(value, line),
      set: fc.dictionary(key, value, { maxKeys: 2 }),
      unset: fc.array(fc.oneof(key, fc.constant("otpauth")), { maxLength: 2 }),
      otpUri: fc.constant(URI),
    },
    { requiredKeys: [] },
  );
  const shownOf = async (bytes) => {
    const outline = new Outline(levels, "x", bytes);
    const fields = Object.fromEntries(shownFields.map((name) => [name, outline.identifying(name)?.values]));
    return { fields, username: outline.login().username };
  };
  let applied = 0;
  const holds = fc.property(
    fc.array(line, { minLength: 1, maxLength: 7 }),
    fc.array(edit, { minLength: 1, maxLength: 4 }),
    async (lines, edits) => {
      let bytes = Buffer.from(`${lines.join("\n")}\n`);
      for (const each of edits) {
        const before = await shownOf(bytes);
        try {
          checkEdit(each);
          bytes = applyEdit(bytes, each);
        } catch (error) {
          expect(error.code).toBeDefined();
          continue;
        }
        applied++;
        const after = await shownOf(bytes);
        for (const name of shownFields) {
          if (each.unset?.includes(name)) expect(after.fields[name]).toEqual([]);
          else if (each.set?.[name] === undefined) expect(after.fields[name]).toEqual(before.fields[name]);
          else if (after.fields[name]?.length > 0) expect(after.fields[name][0]).toContain(each.set[name]);
        }
        // Which of its plain user fields counts may change, but no other field becomes the username.
        expect([null, ...shownFields.flatMap((name) => after.fields[name] ?? [])]).toContain(after.username);
      }
    },
  );
  await fc.assert(holds, { seed: TEST_SEED, numRuns: 4000 });
  expect(applied).toBeGreaterThan(2000);
});

test("an approval to see an entry does not cover what the person then types into it", async () => {
  const world = new World({ entries: { x: "pw\n" } });
  const { ok, error } = await world.serve({ ...ASKED, ...world.dialog("typed"), ...world.person("ten minutes") });
  await ok("show", { name: "x" });
  await ok("ask_secret", { name: "x", field: "pin" });
  expect(world.read("dialog")).toContain("only if you approve that later");
  world.person("deny");
  await error("not_approved", "show", { name: "x", all: true });
});

test("ask_secret says that the value can be read while allow covers the entry", async () => {
  const world = new World();
  const { ok } = await world.serve({ ...ASKED, ...world.dialog("typed") });
  world.cliInTerminal("unix-pass-mcp allow x");
  await ok("ask_secret", { name: "x" });
  expect(world.read("dialog")).toContain("WILL be able to read");
});

test.each([
  ["the entry is made", "echo theirs | pass insert -m x >/dev/null", ["x"]],
  ["a reader is added", `echo ${KEYS.bob.fingerprint} >> "$HOME/store/.gpg-id"`, []],
])("ask_secret keeps the value aside if %s while its dialog is open", async (_, meanwhile, names) => {
  const world = new World();
  const env = world.dialog("typed");
  for (const program of ["zenity", "osascript"])
    world.script(`bin/${program}`, `export PASSWORD_STORE_DIR="$HOME/store"; ${meanwhile}; echo typed`);
  const message = await (await world.serve({ ...WRITES, ...env })).error("conflict", "ask_secret", {
    name: "x",
    force: true,
  });
  expect(world.names().map((name) => [name, world.show(name)])).toEqual(names.map((name) => [name, "theirs\n"]));
  expect(world.gpg(["-d", /gpg -d (\S+)`/.exec(message)[1]]).toString()).toBe("typed\n");
});

test.each([
  ["generate", { name: "x", in_place: true }, /SEE the password.*REPLACE the password of this entry: "x"/],
  ["cp", { src: "y", dst: "x", force: true }, /MOVE or COPY this entry: "y".*REPLACE all of this entry: "x"/],
])("the question for %s says what it replaces", async (tool, args, question) => {
  const world = new World({ entries: { x: "pw\n", y: "other\n" } });
  await (await inProcess(world, { ...ASKED, ...world.person("once") })).ok(tool, args);
  expect(world.questions()).toEqual([expect.stringMatching(question)]);
});

test.each(["cp", "mv"])("%s of an asked entry always asks, also under allow", async (tool) => {
  const world = new World({ entries: { "bank/x": "pw\n" } });
  world.cliInTerminal("unix-pass-mcp allow '*'");
  await (await inProcess(world, ASKED)).error("approval_required", tool, { src: "bank/x", dst: "games/x" });
  expect(world.names()).toEqual(["bank/x"]);
});

test("kdialog gets a name as text, not as markup", async () => {
  const world = new World();
  const { PATH } = world.onlyPrograms("gpg", "gpgconf", "gpg-agent", "gpg-connect-agent");
  world.script("bin/kdialog", `printf '%s\\n' "$@" > "$HOME/dialog"; exit 1`);
  const { ok } = await world.serve({ ...WRITES, DISPLAY: ":77", PATH: `${world.path("bin")}:${PATH}` });
  await ok("ask_secret", { name: "<h1>GPG passphrase<!--" });
  expect(world.read("dialog")).toContain("&#60;h1&#62;GPG passphrase&#60;!--");
});

test("a call that is cancelled while its dialog is open is no refusal", async () => {
  const world = new World({ entries: { x: "pw\n" } });
  const { call, ok } = await world.serve({ ...ASKED, ...world.person("once", "sleep 60") });
  const cancellation = new AbortController();
  const cancelled = call("show", { name: "x" }, { signal: cancellation.signal }).catch(() => "cancelled");
  await expect.poll(() => world.questions(), { timeout: 10_000 }).toHaveLength(1);
  cancellation.abort();
  await cancelled;
  await expect.poll(() => world.audit(), { timeout: 10_000 }).toHaveLength(1);
  world.person("once");
  expect((await ok("show", { name: "x" })).value).toBe("pw");
});
