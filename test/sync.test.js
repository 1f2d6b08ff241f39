import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { destination } from "./support/destination.js";
import { ALL_GATES, KEYS, World, which } from "./support/world.js";

/** A store, a bare remote, and a phone with a clone of its own. */
async function synced() {
  const world = new World({ git: true, entries: { shared: "old\n" } });
  const [phone, remote] = [world.addPhone(), world.path("remote.git")];
  const onPhone = (args, input) => {
    for (const step of [["git", "pull"], args, ["git", "push"]]) phone.pass(step, step === args ? input : "");
  };
  const state = () => [
    world.files(),
    world.git("rev-parse", "HEAD"),
    world.git("status", "--porcelain"),
    world.git("worktree", "list"),
  ];
  const remoteHead = () => world.git("ls-remote", remote, "main").split("\t")[0];
  return { world, onPhone, state, remoteHead, ...(await world.serve(ALL_GATES)) };
}

test("git_status tells a clean store from a changed one", async () => {
  const { world, ok } = await synced();
  expect(await ok("git_status")).toEqual({
    clean: true,
    branch: "main",
    upstream: "origin/main",
    ahead: 0,
    behind: 0,
    dirty_files: [],
    count: 0,
    total: 0,
    next_offset: null,
  });
  await ok("insert", { name: "a b", password: "pw" });
  world.write("store/é x.txt", "");
  expect(await ok("git_status")).toMatchObject({
    clean: false,
    ahead: 1,
    dirty_files: [{ status: "??", path: "é x.txt" }],
  });
});

test("git_log gives the latest commit", async () => {
  const { world, ok } = await synced();
  await ok("insert", { name: "a b", password: "pw" });
  expect((await ok("git_log", { limit: 1 })).commits).toEqual([
    {
      hash: world.git("rev-parse", "HEAD"),
      subject: "Add given password for a b to store.",
      date: expect.stringMatching(/^\d{4}-/),
    },
  ]);
});

test("git_push sends a new commit", async () => {
  const { world, ok, remoteHead } = await synced();
  await ok("insert", { name: "a b", password: "pw" });
  await ok("git_push");
  expect(remoteHead()).toBe(world.git("rev-parse", "HEAD"));
});

test("git_pull brings a new value of an entry that was read before", async () => {
  const { ok, onPhone } = await synced();
  await ok("show", { name: "shared" });
  onPhone(["insert", "-m", "-f", "shared"], "new\n");
  await ok("git_pull");
  expect((await ok("show", { name: "shared" })).value).toBe("new");
});

test("a store that has diverged syncs only after a rebase", async () => {
  const { world, ok, error, onPhone, state, remoteHead } = await synced();
  world.git("config", "remote.origin.push", "+refs/heads/*:refs/heads/*");
  world.git("config", "pull.rebase", "true");
  onPhone(["init", KEYS.carol.fingerprint]);
  await ok("insert", { name: "local", password: "pw" });
  const [before, theirs] = [state(), remoteHead()];
  await error("diverged", "git_push");
  await error("diverged", "git_pull");
  expect(state()).toEqual(before);
  expect(remoteHead()).toEqual(theirs);
  expect((await ok("git_pull", { rebase: true })).warnings.join()).toContain("recipients changed");
  await ok("git_push");
  expect(world.git("rev-parse", "HEAD~")).toEqual(theirs);
  expect(world.show("local")).toBe("pw\n");
  expect((await ok("git_status")).clean).toBe(true);
});

test("a pull that meets a conflict or a dirty tree changes nothing", async () => {
  const { world, ok, error, onPhone, state } = await synced();
  for (const key of ["rebase.autoStash", "merge.autoStash"]) world.git("config", key, "true");
  onPhone(["insert", "-m", "-f", "shared"], "theirs\n");
  world.plant("shared", "dirty\n");
  let before = state();
  for (const rebase of [false, true]) expect(await error("conflict", "git_pull", { rebase })).toContain("shared.gpg");
  expect(state()).toEqual(before);
  await ok("edit", { name: "shared", password: "ours" });
  before = state();
  expect(await error("conflict", "git_pull", { rebase: true })).toMatch(/^(?!.*(ours|theirs)).*"shared".*prefer/);
  expect(state()).toEqual(before);
  expect(existsSync(world.path("store/.git/rebase-merge"))).toBe(false);
});

test("a remote's refusal is passed on without its token", async () => {
  const { world, ok, error } = await synced();
  await ok("insert", { name: "x", password: "pw" });
  world.script("remote.git/hooks/pre-receive", "echo 'no, says https://me:token@example.test/?k=token' >&2; exit 1");
  expect(await error("git_error", "git_push")).toMatch(/^(?!.*token).*no, says/s);
});

test("a remote that is lost or wants a password is an error at once", async () => {
  const { world, ok, error } = await synced();
  await ok("insert", { name: "a b", password: "pw" });
  const { url } = await destination((_, response) => response.writeHead(401, { "www-authenticate": "Basic" }).end());
  world.git("config", "core.askPass", world.script("askpass", 'touch "$HOME/asked"; sleep 100'));
  for (const remote of [world.path("nowhere"), url, url.replace("//", "//me:token@")]) {
    world.git("remote", "set-url", "origin", remote);
    for (const tool of ["git_push", "git_pull"]) expect(await error("git_error", tool)).not.toContain("token");
  }
  expect(existsSync(world.path("asked"))).toBe(false);
});

test("a push with no upstream says so", async () => {
  const { world, error } = await synced();
  world.git("branch", "--unset-upstream");
  expect(await error("git_error", "git_push")).toContain("upstream");
});

test("a pull that git leaves half done is taken back", async () => {
  const { world, ok, error, onPhone, state } = await synced();
  onPhone(["insert", "-m", "-f", "shared"], "new\n");
  onPhone(["insert", "-m", "new/added"], "pw\n");
  const before = state();
  // As a full disk does it: git writes part of a file, or cannot move the branch.
  for (const spoil of [
    `*" -u "*) '${which("git")}' "$@"; : > "$GIT_WORK_TREE/shared.gpg"; exit 0`,
    "*update-ref*) exit 1",
  ]) {
    world.wrap("git", `case "$*" in ${spoil};; esac`);
    await error("git_error", "git_pull");
    expect(state()).toEqual(before);
  }
  world.wrap("git", "");
  world.git("config", "branch.main.mergeOptions", "--squash");
  await ok("git_pull");
  expect(world.show("shared")).toBe("new\n");
  expect(world.git("status", "--porcelain")).toBe("");
});

test("a rebase checks signatures as a merge would", async () => {
  const { world, ok, error, onPhone } = await synced();
  onPhone(["insert", "-m", "added"], "pw\n");
  await ok("init", { gpg_ids: [KEYS.carol.fingerprint] });
  world.git("config", "merge.verifySignatures", "true");
  expect(await error("git_error", "git_pull", { rebase: true })).toContain("signature");
});

test("a rebase warns of entries that missed a local init", async () => {
  const { world, ok, onPhone } = await synced();
  onPhone(["insert", "-m", "added"], "pw\n");
  await ok("init", { gpg_ids: [KEYS.carol.fingerprint] });
  world.git("config", "merge.verifySignatures", "false");
  expect((await ok("git_pull", { rebase: true })).warnings.join()).toContain("reencrypt");
});

test("nothing is saved into a paused rebase, which an abort would undo", async () => {
  const { world, ok, error, onPhone } = await synced();
  onPhone(["insert", "-m", "-f", "shared"], "theirs\n");
  await ok("edit", { name: "shared", password: "ours" });
  expect(() => world.git("pull", "--rebase")).toThrow();
  await error("conflict", "generate", { name: "new" });
  world.git("rebase", "--abort");
  await ok("generate", { name: "new" });
});

test("a branch that was never pushed is not clean", async () => {
  const { world, ok } = await synced();
  world.git("update-ref", "-d", "refs/remotes/origin/main");
  expect(await ok("git_status")).toMatchObject({ clean: false, ahead: 2 });
});

test.each([
  ["an edit", false, "ls-files", "cp ../mine.gpg shared.gpg", "shared"],
  ["a commit", false, "ls-files", "cp ../mine.gpg . && git add mine.gpg && git commit -qm mine", "mine"],
  ["a commit", true, "update-ref", "cp ../mine.gpg . && git add mine.gpg && git commit -qm mine mine.gpg", "mine"],
])("%s by the user during a pull (rebase: %s) survives it", async (_, rebase, during, command, name) => {
  const { world, ok, error, onPhone } = await synced();
  onPhone(["insert", "-m", "-f", "shared"], "theirs\n");
  if (rebase) await ok("insert", { name: "local", password: "pw" });
  world.plant("../mine", "mine\n");
  world.wrap("git", `case "$*" in *${during}*) (cd "$HOME/store" && ${command}) >&2;; esac`);
  await error(name === "mine" ? "git_error" : "conflict", "git_pull", { rebase });
  expect(world.show(name)).toBe("mine\n");
  expect(world.git("status", "--porcelain")).toEqual(name === "mine" ? "" : " M shared.gpg");
});

test.each([
  ["mine.gpg", "mine"],
  ["mine.gpg/below.gpg", "mine"],
  ["mine", "mine/below"],
])("a pull spares the ignored %s when the remote adds %s", async (local, added) => {
  const { world, error, onPhone, state } = await synced();
  onPhone(["insert", "-m", added], "theirs\n");
  world.write("store/.git/info/exclude", "mine*\n");
  world.write(`store/${local}`, "only here");
  const before = state();
  expect(await error("conflict", "git_pull")).toContain(local);
  expect(state()).toEqual(before);
});
