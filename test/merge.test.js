import { expect, test } from "vitest";
import { mergeEntries } from "../src/entry/merge.ts";
import { inProcess } from "./support/in-process.js";
import { seeded } from "./support/random.js";
import { ALL_GATES, KEYS, SEED, World } from "./support/world.js";

const PARTS = ["password", "login", "url", "seed", "notes"];

/** An entry whose parts hold these tokens. All but the password may be absent. */
function written({ password, login, url, seed, notes }, end = "\n") {
  const uri = seed && `otpauth://totp/${seed}?secret=${SEED}`;
  const lines = [
    password,
    login && `login: ${login}`,
    url && `url: ${url}`,
    uri,
    notes && `said ${notes}${end}and more`,
  ];
  return lines.flatMap((line) => (line ? line + end : [])).join("");
}

const sortedLines = (text) => text.split(/\r?\n/).sort();

test("two edits merge part by part, and clash only where both changed one part", () => {
  const { chance, pick } = seeded("merge parts");
  for (let round = 0; round < 2000; round++) {
    const draw = (part, token) => (part !== "password" && chance(25) ? undefined : token);
    const base = Object.fromEntries(PARTS.map((part) => [part, draw(part, "base")]));
    const [local, remote] = ["local", "remote"].map((side) =>
      Object.fromEntries(PARTS.map((part) => [part, chance(30) ? draw(part, pick([side, "both"])) : base[part]])),
    );
    const rules = { prefer: pick([undefined, "local", "remote"]), isStrict: chance(30) };
    const clashes = (part) =>
      local[part] !== base[part] && remote[part] !== base[part] && (rules.isStrict || local[part] !== remote[part]);
    const winner = (part) => (clashes(part) ? rules.prefer : remote[part] === base[part] ? "local" : "remote");
    const texts = Object.entries({ base, local, remote }).map(([side, parts]) => [
      side,
      Buffer.from(written(parts, chance(15) ? "\r\n" : "\n")),
    ]);
    const merged = mergeEntries(Object.fromEntries(texts), rules)?.toString();
    const expected = Object.fromEntries(PARTS.map((part) => [part, { local, remote }[winner(part)]?.[part]]));
    const label = JSON.stringify([base, local, remote, rules, merged]);
    if (!PARTS.every(winner)) expect(merged, label).toBeUndefined();
    else
      expect([merged.split(/\r?\n/)[0], sortedLines(merged)], label).toEqual([
        expected.password,
        sortedLines(written(expected)),
      ]);
  }
});

async function twoClones(entries, env = {}) {
  const world = new World({ git: true, entries });
  const phone = world.addPhone();
  const [ours, theirs] = await Promise.all([world, phone].map((clone) => inProcess(clone, { ...ALL_GATES, ...env })));
  return { world, phone, ours, theirs };
}

test("two clones that edit at random end equal, and lose only what a prefer chose to", async () => {
  const { pick, chance } = seeded("two clones");
  const names = ["a", "web/b"];
  const { world, phone, ours, theirs } = await twoClones(Object.fromEntries(names.map((name) => [name, "first\n"])));
  // Each side's slots, and those that it has written since it last pulled.
  const sides = [ours, theirs].map((server) => ({ server, slots: {}, seen: {} }));
  let remote = {};
  const losers = [];
  const sync = async (side) => {
    const changed = (slots) =>
      Object.keys({ ...slots, ...side.seen }).filter((slot) => slots[slot] !== side.seen[slot]);
    const [own, other] = [changed(side.slots), changed(remote)];
    const clashes = own.filter((slot) => other.includes(slot));
    const prefer = clashes.length > 0 ? pick(["local", "remote"]) : undefined;
    if (prefer) await side.server.error("conflict", "git_pull", { rebase: true });
    await side.server.ok("git_pull", { rebase: true, prefer });
    for (const slot of clashes) losers.push([slot, (prefer === "local" ? remote : side.slots)[slot]]);
    for (const slot of other) if (prefer !== "local" || !clashes.includes(slot)) side.slots[slot] = remote[slot];
    await side.server.ok("git_push");
    [remote, side.seen] = [{ ...side.slots }, { ...side.slots }];
  };
  for (let step = 0; step < 50; step++) {
    const [side, name, part, value] = [pick(sides), pick(names), pick(["password", "login", "pin"]), `v${step}.`];
    await side.server.ok("edit", { name, ...(part === "password" ? { password: value } : { set: { [part]: value } }) });
    side.slots[`${name} ${part}`] = value;
    if (chance(25)) await sync(side);
  }
  for (const side of [...sides, sides[0]]) await sync(side);
  expect([world.files(), world.git("status", "--porcelain")]).toEqual([phone.files(), ""]);
  for (const [slot, value] of Object.entries(remote)) {
    const [name, part] = slot.split(" ");
    expect(`password: ${world.show(name)}`).toContain(`${part}: ${value}\n`);
  }
  const past = {};
  for (const name of names) {
    const { revisions } = await ours.ok("history", { name });
    past[name] = revisions
      .map(({ revision }) =>
        world.gpg(["-d"], world.run("git", ["-C", world.store, "cat-file", "blob", `${revision}:${name}.gpg`])),
      )
      .join();
  }
  expect(losers.length).toBeGreaterThan(1);
  for (const [slot, value] of losers) expect(past[slot.split(" ")[0]], slot).toContain(value);
  const objects = world.run("git", ["-C", world.store, "cat-file", "--batch-all-objects", "--batch"]);
  expect(objects.toString("latin1")).not.toMatch(/v\d+\.\n/);
});

test("an edit follows a re-encryption, and clashes with a move or a removal", async () => {
  const { world, phone, ours } = await twoClones({ moved: "m\n", gone: "g\n", "team/x": "x\n" });
  for (const args of [
    ["mv", "moved", "there"],
    ["rm", "-f", "gone"],
    ["init", "-p", "team", KEYS.carol.fingerprint],
    ["git", "push"],
  ])
    phone.pass(args);
  for (const name of world.names()) await ours.ok("set_field", { name, field: "k", value: "v" });
  expect(await ours.error("conflict", "git_pull", { rebase: true })).toMatch(/of "gone", "moved",/);
  const before = world.files();
  await ours.ok("git_pull", { rebase: true, prefer: "remote" });
  expect(world.names().map((name) => [name, world.show(name), world.recipientsOf(name)])).toEqual([
    ["team/x", "x\nk: v\n", ["carol"]],
    ["there", "m\n", ["alice"]],
  ]);
  expect((await ours.ok("undo")).warnings.join()).toContain("for everyone");
  expect(world.files()).toEqual(before);
});

test("a merge confirms no guess at a sealed value, and shares none unasked", async () => {
  const { world, phone, ours, theirs } = await twoClones({ x: "old\n" }, { PASS_MCP_SEALED_PATHS: "*" });
  for (const server of [ours, theirs]) await server.ok("edit", { name: "x", password: "guess" });
  phone.pass(["init", KEYS.alice.fingerprint, KEYS.bob.fingerprint]);
  await theirs.ok("git_push");
  await ours.error("conflict", "git_pull", { rebase: true });
  await ours.error("approval_required", "git_pull", { rebase: true, prefer: "local" });
  const asking = await world.serve({ ...ALL_GATES, PASS_MCP_SEALED_PATHS: "*", ...world.person("once") });
  const result = await asking.ok("git_pull", { rebase: true, prefer: "local" });
  expect(result).toMatchObject({ merged: ["x"], added_recipients: [expect.stringContaining(KEYS.bob.fingerprint)] });
});

test.each([
  ["a move", ["mv", "x", "team/x"], ""],
  ["a rotation", ["insert", "-m", "-f", "x"], "new\n"],
])("after %s elsewhere, a right guess at a sealed password is a conflict like a wrong one", async (_, args, input) => {
  const { phone, ours } = await twoClones({ x: "old\n" }, { PASS_MCP_SEALED_PATHS: "*" });
  for (const step of [args, ["git", "push"]]) phone.pass(step, step === args ? input : "");
  for (const password of ["wrong", "old"]) {
    await ours.ok("edit", { name: "x", password });
    await ours.error("conflict", "git_pull", { rebase: true });
  }
});

test("commits that a forced push dropped are kept, with a warning", async () => {
  const { world, phone, ours } = await twoClones({ x: "old\n" });
  await ours.ok("insert", { name: "pushed", password: "pw" });
  await ours.ok("git_push");
  phone.pass(["insert", "-m", "other"], "pw\n");
  phone.git("push", "--force");
  expect((await ours.ok("git_pull", { rebase: true })).warnings.join()).toContain("forced push");
  expect(world.names()).toEqual(["other", "pushed", "x"]);
});
