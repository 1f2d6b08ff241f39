import * as fc from "fast-check";
import { expect, test } from "vitest";
import { mergeEntries } from "../src/entry/merge.ts";
import { inProcess } from "./support/in-process.js";
import { seeded, TEST_SEED } from "./support/random.js";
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

test("two edits clash only where both changed one part", () => {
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
    const winner = (part) => {
      if (PARTS.some(clashes)) return rules.prefer;
      return remote[part] === base[part] ? "local" : "remote";
    };
    const texts = Object.entries({ base, local, remote }).map(([side, parts]) => [
      side,
      Buffer.from(written(parts, chance(15) ? "\r\n" : "\n")),
    ]);
    const merged = mergeEntries(Object.fromEntries(texts), rules)?.toString();
    const expected = Object.fromEntries(PARTS.map((part) => [part, { local, remote }[winner(part)]?.[part]]));
    const label = JSON.stringify([base, local, remote, rules, merged]);
    if (!PARTS.every(winner)) expect(merged, label).toBeUndefined();
    else {
      expect(merged.split(/\r?\n/)[0], label).toEqual(expected.password);
      expect(sortedLines(merged), label).toEqual(sortedLines(written(expected)));
    }
  }
});

test("a merge has only the sides' own lines, in their order", async () => {
  const labels = ["login", "url", "question", "answer", "pin"];
  const line = fc.oneof(
    fc.tuple(fc.constantFrom(...labels), fc.nat(99)).map(([label, number]) => `${label}: v${number}`),
    fc.nat(99).map((number) => `note ${number}`),
  );
  const step = fc.record({ kind: fc.constantFrom("password", "add", "drop", "replace", "swap"), at: fc.nat(), line });
  const edited = (base, steps, side) => {
    const lines = [...base];
    for (const { kind, at, line: text } of steps) {
      const index = 1 + (at % lines.length);
      if (kind === "password") lines[0] = `${side}-password`;
      else if (kind === "drop") lines.splice(index, 1);
      else if (kind === "swap") lines.push(...lines.splice(index, 1));
      else if (!lines.includes(text)) lines.splice(index, kind === "add" ? 0 : 1, text);
    }
    return lines;
  };
  const steps = fc.array(step, { maxLength: 3 });
  const outcomes = new Set();
  const holds = fc.property(fc.uniqueArray(line, { maxLength: 6 }), steps, steps, (rest, ours, theirs) => {
    const base = ["password", ...rest];
    const sides = { local: edited(base, ours, "local"), remote: edited(base, theirs, "remote") };
    const bytes = (lines) => Buffer.from(`${lines.join("\n")}\n`);
    const merge = (prefer) =>
      mergeEntries(
        { base: bytes(base), local: bytes(sides.local), remote: bytes(sides.remote) },
        { prefer, isStrict: false },
      );
    const merged = merge()?.toString().trimEnd().split("\n");
    outcomes.add(merged ? "merged" : "conflict");
    for (const [side, lines] of Object.entries(sides)) {
      if (!merged) expect(merge(side)).toEqual(bytes(lines));
      else if (String(lines) !== String(base))
        expect(merged.filter((each) => lines.includes(each))).toEqual(lines.filter((each) => merged.includes(each)));
    }
    expect([...sides.local, ...sides.remote]).toEqual(expect.arrayContaining(merged ?? []));
  });
  await fc.assert(holds, { seed: TEST_SEED, numRuns: 5000 });
  expect(outcomes.size).toBe(2);
});

test("an entry with a repeated field that both sides changed is a conflict", () => {
  const entry = (password, city) =>
    Buffer.from(`${password}\nquestion: pet\nanswer: rex\nquestion: city\nanswer: ${city}\n`);
  const versions = { base: entry("pw", "oslo"), local: entry("new", "oslo"), remote: entry("pw", "rome") };
  expect(mergeEntries(versions, { isStrict: false })).toBeUndefined();
});

test("prefer pairs no login with the other side's password", () => {
  const versions = { base: "pw\nlogin: ann\n", local: "beas\nlogin: bea\n", remote: "anns\nlogin: ann\n" };
  const bytes = Object.fromEntries(Object.entries(versions).map(([side, text]) => [side, Buffer.from(text)]));
  expect(mergeEntries(bytes, { prefer: "remote", isStrict: false }).toString()).toBe(versions.remote);
});

async function twoClones(entries, env = {}) {
  const world = new World({ git: true, entries });
  const phone = world.addPhone();
  const [ours, theirs] = await Promise.all([world, phone].map((clone) => inProcess(clone, { ...ALL_GATES, ...env })));
  return { world, phone, ours, theirs };
}

test("two clones that edit at random end equal, with every value in their history", async () => {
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
    // A clash takes the whole entry from the preferred side.
    const isContested = (slot) => clashes.some((clash) => clash.split(" ")[0] === slot.split(" ")[0]);
    for (const slot of new Set([...own, ...other])) {
      if (isContested(slot) ? prefer === "remote" : other.includes(slot)) side.slots[slot] = remote[slot];
    }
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
  expect(world.files()).toEqual(phone.files());
  expect(world.git("status", "--porcelain")).toBe("");
  for (const [slot, value] of Object.entries(remote).filter(([, each]) => each)) {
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

test("an edit clashes with a move or a removal, but not with a re-encryption", async () => {
  const { world, phone, ours } = await twoClones({ moved: "m\n", gone: "g\n", "team/x": "x\n" });
  for (const args of [
    ["mv", "moved", "there"],
    ["rm", "-f", "gone"],
    ["init", "-p", "team", KEYS.carol.fingerprint],
    ["git", "push"],
  ])
    phone.pass(args);
  for (const name of world.names()) await ours.ok("set_field", { name, field: "k", value: "v" });
  expect(await ours.error("conflict", "git_pull", { rebase: true })).toMatch(/to "gone", "moved" cannot/);
  const before = world.files();
  await ours.ok("git_pull", { rebase: true, prefer: "remote" });
  expect(world.names().map((name) => [name, world.show(name), world.recipientsOf(name)])).toEqual([
    ["team/x", "x\nk: v\n", ["carol"]],
    ["there", "m\n", ["alice"]],
  ]);
  expect((await ours.ok("undo")).warnings.join()).toContain("for everyone");
  expect(world.files()).toEqual(before);
});

test("a merge of a sealed entry gives nothing away unasked", async () => {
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

test("preferring a rotation to a move warns of the moved entry, which has the dead password", async () => {
  const { phone, ours } = await twoClones({ x: "old\n" });
  phone.pass(["mv", "x", "moved"]);
  phone.pass(["git", "push"]);
  await ours.ok("generate", { name: "x", in_place: true });
  expect((await ours.ok("git_pull", { rebase: true, prefer: "local" })).warnings.join()).toContain(
    'moved it to "moved"',
  );
});

test("a pull of an unrelated history says so", async () => {
  const { phone, ours } = await twoClones({ x: "old\n" });
  phone.git("checkout", "--orphan", "other");
  phone.git("commit", "-m", "Begin anew");
  phone.git("push", "--force", "origin", "other:main");
  expect(await ours.error("git_error", "git_pull", { rebase: true })).toContain("unrelated histories");
});

test("a pull works again after the disk was full as its branch moved", async () => {
  const { world, phone, ours } = await twoClones({ x: "old\n" });
  phone.pass(["insert", "-m", "-f", "x"], "new\n");
  phone.pass(["git", "push"]);
  world.wrap("git", 'case "$*" in *update-ref*|*" reset "*) test -f "$HOME/full" && exit 128;; esac');
  world.write("full", "");
  await ours.error("git_error", "git_pull");
  expect(world.show("x")).toBe("old\n");
  world.run("rm", ["full"]);
  await ours.ok("git_pull");
  expect(world.show("x")).toBe("new\n");
  expect(world.git("status", "--porcelain")).toBe("");
});
