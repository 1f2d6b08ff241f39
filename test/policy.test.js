// Policy by itself: no store, no gpg.
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Policy } from "../src/policy/policy.ts";
import { uncancellable } from "../src/system/call.ts";
import { Programs } from "../src/system/programs.ts";
import { readSettings } from "../src/system/settings.ts";
import { TEST_SEED } from "./support/random.js";

fc.configureGlobal({ seed: TEST_SEED, numRuns: 300 });

function policyFor(env, { kind = "model", granted = [] } = {}) {
  const settings = readSettings({ HOME: "/nonexistent", PASS_MCP_AUDIT_LOG: "", PASS_MCP_ALLOW_WRITES: "1", ...env });
  return new Policy(settings, new Programs(settings), { kind, granted, http: false, command: false });
}

function permit(policy, use, names) {
  if (use === "inspect") return policy.permitInspect(names.at(-1));
  return use === "show"
    ? policy.permitShow(names, "all", uncancellable())
    : policy.permitUse(names, "a", uncancellable());
}

async function outcome(attempt) {
  try {
    await attempt();
    return "ok";
  } catch (error) {
    return error.code;
  }
}

const LIMITS = {
  PASS_MCP_ALLOWED_PATHS: "web/*,vault/*,api/*",
  PASS_MCP_ASK_PATHS: "*/bank",
  PASS_MCP_SEALED_PATHS: "vault/*",
};
const granted = [{ grant: "g", name: "api/token", part: { field: "login" } }];

test.each([
  ["web/a", "ok", "ok", "sealed"],
  ["web/bank/a", "approval_required", "ok", "sealed"],
  ["vault/bank", "sealed", "ok", "sealed"],
  ["vault/a", "sealed", "ok", "sealed"],
  ["api/TOKEN", "sealed", "ok", "ok"],
  ["bank/a", "path_not_allowed", "path_not_allowed", "path_not_allowed"],
])("a model that shows, inspects and uses %s gets %s, %s and %s", async (name, ...expected) => {
  const policy = policyFor(LIMITS, { granted });
  const uses = ["show", "inspect", "use"].map((use) =>
    outcome(() => permit(policy, use, ["web/a", name].slice(use === "use"))),
  );
  expect(await Promise.all(uses)).toEqual(expected);
});

test("a person is bound by the scope alone", async () => {
  const policy = policyFor(LIMITS, { kind: "person" });
  for (const use of ["show", "use"]) {
    expect(await outcome(() => permit(policy, use, ["vault/a"]))).toBe("ok");
    expect(await outcome(() => permit(policy, use, ["bank/a"]))).toBe("path_not_allowed");
  }
});

test("a permit opens only its own entries", async () => {
  const given = await permit(policyFor(LIMITS), "show", ["web/a"]);
  expect(() => given.viewer("vault/a")).toThrow("other entries");
});

test("no permit is given while the audit log cannot be written", async () => {
  expect(
    await outcome(() => permit(policyFor({ ...LIMITS, PASS_MCP_AUDIT_LOG: "/" }, { granted }), "use", ["api/token"])),
  ).toBe("audit_unavailable");
});

test("an outline gives no value, however it is printed", async () => {
  const view = (await permit(policyFor(LIMITS), "inspect", ["vault/a"])).viewer("vault/a");
  const secret = fc.stringMatching(/^[a-z]{6}\d{6}$/);
  const hides = fc.property(secret, (value) => {
    const outline = view(
      Buffer.from(`${value}\npin: ${value}\n${value}: x\nurl: https://u:${value}@a.test/${value}\n`),
    );
    expect(JSON.stringify([outline, outline.labels, outline.identifying("url")])).not.toContain(value);
    expect(outline.identifying("pin")).toBeUndefined();
  });
  await fc.assert(hides);
});

test.each([
  ["url: https://a.test:8443/in?x", ["https://a.test:8443"]],
  ["url: https://a.test/@alice", ["https://a.test"]],
  ["url: a.test/path", ["a.test"]],
  ["url: http://router", ["http://router"]],
  ["url: postgres://app:p@ss@db.test/app", ["postgres://db.test"]],
  ["login: a.b+c@example.test\nlogin: CORP\\älice", ["a.b+c@example.test", "CORP\\älice"]],
  ...[
    "sqlserver://db.test;user=sa;password=X",
    "jdbc:mysql://a.test",
    "https://me:12/34@a.test",
    "https://to/ken@a.test",
    "hunter2",
    "a.test hunter2",
    "a.test,X",
    "https://a.test:X",
  ].map((url) => [`url: ${url}`]),
  ...["alice:X", "alice password: X", "alice X", "alice/X", "alice;pw=X", "alice,X", "alice\rX", "alice|X"].map(
    (user) => [`login: ${user}`],
  ),
])("of a sealed %j, %j is open", (line, values) => {
  const view = policyFor(LIMITS).permitInspect("vault/a").viewer("vault/a");
  expect(view(Buffer.from(`pw\n${line}\n`)).identifying(line.split(":")[0])?.values).toEqual(values);
});

describe("changes", () => {
  test.each([
    [{ PASS_MCP_ALLOW_WRITES: "0" }, "write", "writes_disabled"],
    [{ PASS_MCP_ALLOW_WRITES: "0", PASS_MCP_ALLOW_DESTRUCTIVE: "1" }, "destructive", "writes_disabled"],
    [{}, "destructive", "destructive_disabled"],
    [{}, "network", "network_disabled"],
  ])("with %j, the %s gate gives %s", async (env, gate, code) => {
    expect(await outcome(() => policyFor(env).permitChange(gate))).toBe(code);
  });

  test.each([
    [{ kind: "write", name: "vault/a", fields: ["pin"] }, "ok"],
    [{ kind: "write", name: "vault/a", fields: ["k3Jd9-x7Qp2"] }, "sealed"],
    [{ kind: "write", name: "api/token" }, "sealed"],
    [{ kind: "remove", name: "api/token" }, "sealed"],
    [{ kind: "reencrypt", name: "api/token" }, "ok"],
    [{ kind: "reencrypt", name: "bank/a" }, "path_not_allowed"],
    [{ kind: "folder", name: "web" }, "ok"],
    [{ kind: "folder", name: "" }, "path_not_allowed"],
  ])("%j is %s", async (intent, expected) => {
    const given = policyFor({ ...LIMITS, PASS_MCP_ALLOW_DESTRUCTIVE: "1" }, { granted }).permitChange("write");
    expect(await outcome(() => given.check(intent))).toBe(expected);
  });

  test.each(["remove", "reencrypt", "folder"])("a permit for the write gate cannot %s", async (kind) => {
    const given = policyFor(LIMITS).permitChange("write");
    expect(await outcome(() => given.check({ kind, name: "web/a" }))).toBe("destructive_disabled");
  });

  test("no copy that is allowed makes a value showable that was not", async () => {
    const part = fc.constantFrom("a", "A", "b", "é", "é".normalize("NFD"));
    const name = fc.array(part, { minLength: 1, maxLength: 3 }).map((parts) => parts.join("/"));
    const glob = fc.tuple(name, fc.constantFrom("", "*", "/*")).map((parts) => parts.join(""));
    const globs = fc.array(glob, { minLength: 1, maxLength: 4 }).map(String);
    let allowed = 0;
    const keeps = fc.property(fc.oneof(globs, fc.constant("*")), globs, name, name, async (scope, seals, from, to) => {
      const policy = policyFor({ PASS_MCP_ALLOWED_PATHS: scope, PASS_MCP_SEALED_PATHS: seals });
      const given = policy.permitChange("write");
      const [copy, before, after] = await Promise.all([
        outcome(() => given.check({ kind: "copy", from, name: to })),
        outcome(() => permit(policy, "show", [from])),
        outcome(() => permit(policy, "show", [to])),
      ]);
      if (copy !== "ok" || after !== "ok") return;
      allowed++;
      expect(before).toBe("ok");
    });
    await fc.assert(keeps);
    expect(allowed).toBeGreaterThan(0);
  });
});
