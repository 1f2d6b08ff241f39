import { mkdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { ALL_GATES, KEYS, World } from "./support/world.js";

const carol = KEYS.carol.fingerprint;

describe("commits", () => {
  const INSERT = { name: "sub/x", password: "pw" };

  test("hold only the call's paths, in a dirty tree and whatever GIT_DIR says", async () => {
    const world = new World({ git: true });
    world.write("store/sub/plain.txt", "secret");
    world.write("store/staged.txt", "secret");
    world.git("add", "staged.txt");
    world.git("config", "pass.signcommits", "true");
    world.git("config", "user.signingkey", carol);
    await (await world.serve({ ...ALL_GATES, GIT_DIR: "/nonexistent", GIT_INDEX_FILE: world.path("index") })).ok(
      "insert",
      INSERT,
    );
    expect(world.git("show", "--name-only", "--format=%G?")).toBe("G\n\nsub/x.gpg");
    expect(world.git("status", "--porcelain")).toBe("A  staged.txt\n?? sub/plain.txt");
  });

  test.each([
    ["hook", (world) => world.script("store/.git/hooks/pre-commit", "exit 1")],
    ["lock", (world) => world.write("store/.git/index.lock", "")],
    ["user.name", (world) => world.write(".gitconfig", "[user]\nuseConfigOnly = true\n")],
    ["signed", (world) => world.append(".gitconfig", "[pass]\nsigncommits = true\n")],
    ["ignore", (world) => world.write("store/.gitignore", "sub/\n")],
    ["out of time", (world) => world.script("store/.git/hooks/pre-commit", "sleep 100")],
  ])("that fail (%s) leave the entry saved, with a warning", async (cause, breakGit) => {
    const world = new World({ git: true });
    const head = world.git("rev-parse", "HEAD");
    breakGit(world);
    const result = await (await world.serve({ ...ALL_GATES, PASS_MCP_TIMEOUT_SECONDS: "3" })).ok("insert", INSERT);
    expect(result).toMatchObject({ ok: true, committed: false, warnings: [expect.stringContaining(cause)] });
    expect(world.show("sub/x")).toBe("pw\n");
    expect(world.git("rev-parse", "HEAD")).toEqual(head);
  });

  test("do not count as made when a hook has taken the file out", async () => {
    const world = new World({ git: true });
    world.script("store/.git/hooks/pre-commit", "git rm -q --cached sub/x.gpg");
    expect((await (await world.serve(ALL_GATES)).ok("insert", INSERT)).committed).toBe(false);
  });

  test("count as made when only a later hook hangs", async () => {
    const world = new World({ git: true });
    world.script("store/.git/hooks/post-commit", "sleep 100");
    expect(
      (await (await world.serve({ ...ALL_GATES, PASS_MCP_TIMEOUT_SECONDS: "3" })).ok("insert", INSERT)).committed,
    ).toBe(true);
  });

  test("never go to a repository above the store", async () => {
    const world = new World({ entries: { top: "pw\n" } });
    world.run("git", ["init", world.home]);
    const { ok, error } = await world.serve(ALL_GATES);
    expect((await ok("insert", { name: "y", password: "pw" })).committed).toBe(false);
    await error("not_a_git_repo", "git_status");
  });

  test("go to the innermost repository", async () => {
    const world = new World({ entries: { top: "pw\n" } });
    const { ok } = await world.serve(ALL_GATES);
    world.pass(["git", "init"]);
    mkdirSync(world.path("store/sub"));
    world.git("init", "--separate-git-dir", world.path("inner.git"), "sub");
    expect((await ok("mv", { src: "top", dst: "sub/" })).committed).toBe(true);
    expect(world.git("-C", "sub", "ls-files")).toBe("top.gpg");
    expect(world.git("show", "--name-status", "--format=")).toBe("D\ttop.gpg");
  });
});

test("a file that a git filter converts is reported as committed", async () => {
  const world = new World({ git: true });
  world.git("config", "filter.wrap.clean", "base64");
  world.write("store/.git/info/attributes", "*.gpg filter=wrap\n");
  const { ok } = await world.serve({ PASS_MCP_ALLOW_WRITES: "1" });
  expect(await ok("insert", { name: "a", password: "pw" })).toMatchObject({ committed: true });
  expect(world.git("status", "--porcelain")).toBe("");
});
