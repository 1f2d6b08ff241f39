// The same random changes go through the server and through `pass`, on twin stores.
import { expect, test } from "vitest";
import { inProcess } from "./support/in-process.js";
import { seeded } from "./support/random.js";
import { ALL_GATES, KEYS, URI, World } from "./support/world.js";

const FOLDERS = ["web", "web/old site", "team", "Büro"];
const LEAVES = ["a", "b c", "me+x@example.test", "é.gpg"];
const AUDIENCES = [["alice"], ["alice", "bob"], ["carol"], ["carol", "bob"]];

/** Gives the tool, its arguments, and what to give `pass`. Steers round the differences that docs/migrating.md lists. */
function randomChange({ pick, below, chance }, twin, step) {
  const names = twin.names();
  const folders = FOLDERS.filter((folder) => names.some((name) => name.startsWith(`${folder}/`)));
  const anyName = () => (chance(20) ? pick(LEAVES) : `${pick(FOLDERS)}/${pick(LEAVES)}`);
  const [name, fresh, password] = [pick(names), anyName(), `pw-${step}`];
  const isCrlf = name !== undefined && twin.show(name).includes("\r");
  const rewritten = (text) => [["insert", "-m", "-f", name], text];
  switch (names.length < 3 ? 0 : below(10)) {
    case 0:
      return ["insert", { name: fresh, password, force: true }, ["insert", "-e", "-f", fresh], `${password}\n`];
    case 1: {
      const body = `${password}\r\nlogin: é\n\n  notes\n`;
      return ["insert_multiline", { name: fresh, body, force: true }, ["insert", "-m", "-f", fresh], body];
    }
    case 2:
      return isCrlf ? undefined : ["generate", { name, in_place: true }, ["generate", "-i", name]];
    case 3:
      return [
        "set_field",
        { name, field: `k${step}`, value: password },
        ...rewritten(twin.show(name).replace(/^.*(\r?\n)[^]*/, `$&k${step}: ${password}$1`)),
      ];
    case 4:
      return isCrlf ? undefined : ["otp_set", { name, uri: URI }, ["otp", "append", "-f", name], `${URI}\n`];
    case 5:
    case 6: {
      const tool = pick(["mv", "cp"]);
      return fresh === name ? undefined : [tool, { src: name, dst: fresh, force: true }, [tool, "-f", name, fresh]];
    }
    case 7: {
      const [tool, src, dst] = [pick(["mv", "cp"]), pick(folders), `${pick(["", "team/"])}moved${step}`];
      return !src || dst.startsWith(src) ? undefined : [tool, { src, dst }, [tool, src, dst]];
    }
    case 8: {
      const target = chance(25) && folders.length > 0 ? pick(folders) : name;
      return ["rm", { name: target, recursive: true }, ["rm", "-r", "-f", target]];
    }
    default: {
      const [subfolder, ids] = [pick(["", ...FOLDERS]), pick(AUDIENCES).map((key) => KEYS[key].fingerprint)];
      return ["init", { subfolder, gpg_ids: ids }, ["init", "-p", subfolder, ...ids]];
    }
  }
}

function contents(world) {
  const lists = Object.entries(world.files()).filter(([path]) => path.endsWith(".gpg-id"));
  return [lists, world.names().map((name) => [name, world.show(name), world.recipientsOf(name)])];
}

test.each([1, 2, 3])("random sequence %d leaves the same store as pass does", async (sequence) => {
  const random = seeded(`twin ${sequence}`);
  const [ours, twin] = [new World({ git: true }), new World({ git: true })];
  // With one character to choose from, both sides generate the same password.
  const generation = { PASSWORD_STORE_CHARACTER_SET: "g", PASSWORD_STORE_GENERATED_LENGTH: "2" };
  const { ok } = await ours.serve({ ...ALL_GATES, ...generation });
  for (let step = 0; step < 60; step++) {
    const [tool, args, passArgs, input = ""] = randomChange(random, twin, step) ?? [];
    if (!tool) continue;
    await ok(tool, args);
    twin.pass(passArgs, input, generation);
    expect(ours.names(), `${tool} ${JSON.stringify(args)}`).toEqual(twin.names());
    if (step % 6 === 5) expect(contents(ours)).toEqual(contents(twin));
  }
  expect(contents(ours)).toEqual(contents(twin));
  expect(ours.git("status", "--porcelain", "--ignored")).toBe("");
});

test.each([true, false])(
  "with git: %s, a sequence that is undone in reverse gives back each earlier store",
  async (git) => {
    const random = seeded(`reverse ${git}`);
    const world = new World({ git, entries: { "web/a": "first\n", "team/a": "team\n" } });
    world.plant("web/b c", "drifted\n", { to: ["alice", "bob"] });
    const { ok, call, error } = await inProcess(world, ALL_GATES);
    const standing = [];
    const undoLatest = async () => {
      const { change, before, label } = standing.pop();
      expect((await ok("undo", random.chance(50) ? { change } : {})).undone, label).toBe(change);
      expect(contents(world), label).toEqual(before);
    };
    for (let step = 0; step < 70; step++) {
      const others = [
        ["reencrypt", {}],
        ["restore", { name: random.pick(world.names()) }],
      ];
      const [tool, args] = (random.chance(10) ? random.pick(others) : randomChange(random, world, step)) ?? [];
      const [before, files] = [contents(world), JSON.stringify(world.files())];
      const { change } = tool ? await call(tool, args) : {};
      if (change && JSON.stringify(world.files()) !== files)
        standing.push({ change, before, label: `${tool} ${JSON.stringify(args)}` });
      if (standing.length > 0 && random.chance(15)) await undoLatest();
    }
    expect(standing.length).toBeGreaterThan(25);
    while (standing.length > 0) await undoLatest();
    await error("not_found", "undo");
    if (git) expect(world.git("status", "--porcelain")).toBe("");
  },
);
