// The transaction by itself, on a real store, in this process.
import { expect, test } from "vitest";
import { buildParts } from "../src/app.ts";
import { uncancellable } from "../src/system/call.ts";
import { ALL_GATES, KEYS, World } from "./support/world.js";

async function opened(git = false) {
  const world = new World({ git, entries: { a: "a\n", "web/b": "b\n" } });
  const { stores, policy } = await buildParts({ ...world.env, ...ALL_GATES }, "model");
  const change = async (plan, call = uncancellable()) =>
    stores.change(policy.permitChange("destructive", "", call), call, async (draft) => {
      await plan(draft);
      return { message: "Change.", result: {} };
    });
  const contents = () =>
    world
      .names()
      .map((name) => `${name} ${world.show(name)}`)
      .join("");
  return { world, change, contents };
}

async function mixed(draft) {
  draft.write("new/deep/c", "c\n", {});
  await draft.edit("a", { set: { k: "v" } });
  await draft.copy("web/b", "b", { vacates: true });
}

test("all of a draft happens, in one commit, and leaves nothing else behind", async () => {
  const { world, change, contents } = await opened(true);
  const head = world.git("rev-parse", "HEAD");
  expect(await change(mixed)).toMatchObject({ committed: true });
  expect(contents()).toBe("a a\nk: v\nb b\nnew/deep/c c\n");
  expect(world.git("rev-parse", "HEAD~")).toBe(head);
  expect(world.git("status", "--porcelain", "--ignored")).toBe("");
  expect(Object.keys(world.files())).not.toContain("web/");
});

test.each([
  ["the plan throws", "not_found", (draft) => draft.remove("none")],
  ["one file cannot be encrypted", "bad_recipient", (draft) => draft.setRecipients("new", ["nobody"])],
  ["a rename fails after others", "ENAMETOOLONG", (draft) => draft.write(`z/${"x".repeat(300)}`, "z\n", {})],
])("none of it happens if %s", async (_, code, spoil) => {
  const { world, change } = await opened();
  const before = world.files();
  await expect(change(async (draft) => mixed(draft).then(() => spoil(draft)))).rejects.toMatchObject({ code });
  expect(world.files()).toEqual(before);
});

test.each(["a.gpg", "web/b.gpg", "b.gpg", ".gpg-id"])(
  "a change of %s by another program is a conflict, and stays",
  async (path) => {
    const { world, change } = await opened();
    const before = world.files();
    const meddling = change(async (draft) => mixed(draft).then(() => world.write(`store/${path}`, "theirs")));
    await expect(meddling).rejects.toMatchObject({ code: "conflict" });
    expect(world.files()).toEqual({ ...before, [path]: btoa("theirs") });
  },
);

test("a call that is cancelled while it plans or waits changes nothing", async () => {
  const { world, change } = await opened();
  const [before, abort] = [world.files(), new AbortController()];
  const call = { ...uncancellable(), signal: abort.signal };
  const calls = [change(async (draft) => mixed(draft).then(() => abort.abort("stop")), call), change(mixed, call)];
  expect((await Promise.allSettled(calls)).map(({ status }) => status)).toEqual(["rejected", "rejected"]);
  expect(world.files()).toEqual(before);
});

test("entries go to the recipients that the same change sets", async () => {
  const { world, change } = await opened();
  await change(async (draft) => {
    await draft.setRecipients("web", [KEYS.carol.fingerprint]);
    await draft.reencrypt("web/b");
    await draft.copy("a", "web/a");
  });
  expect(world.names().map((name) => world.recipientsOf(name).join())).toEqual(["alice", "carol", "carol"]);
});

test("changes that come at once take turns", async () => {
  const { change, contents } = await opened();
  await Promise.all([1, 2, 3, 4].map((id) => change((draft) => draft.edit("a", { set: { [`k${id}`]: "v" } }))));
  expect(contents()).toBe("a a\nk1: v\nk2: v\nk3: v\nk4: v\nweb/b b\n");
});
