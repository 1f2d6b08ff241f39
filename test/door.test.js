// Careless code must be stopped by the type checker or the linter. Each sample is added to a copy of the source.
import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";

const ROOT = join(import.meta.dirname, "..");

const tool = (effect, run, imports = "") => `${imports}
import { text, tool } from "../tool.ts";
export const sample = tool({
  name: "x", title: "x", description: "x", ${effect && `effect: "${effect}",`} input: { name: text }, output: { value: text },
  run: async ({ name }, vault, { grants, call }) => { void [name, vault, grants, call]; return { value: ${run} }; },
});`;

const operation = (run, imports = "") => `${imports}
import type { Context } from "./context.ts";
import { resolveEntry } from "./list.ts";
export async function sample(context: Context): Promise<unknown> {
  const { stores, policy, call } = context;
  const name = resolveEntry(context, "x");
  const store = stores.holding(name);
  const file = store.files.entry(name);
  void [policy, call, file];
  return ${run};
}`;

const SHOW = 'await policy.permitShow([name], "all", call)';
const CAREFUL = {
  "mcp/tools": tool("shows", '(await vault.showEntry(name, "all")).value'),
  vault: operation(`(await store.open(${SHOW}, file, call)).raw`),
};

const importing = (name, from) => `import { ${name} } from "${from}";`;
const BANNED = "no-restricted-imports";

/** What each sample does, the complaint that it must get, and its code. */
const CARELESS_TOOLS = [
  ["has no effect", "'effect' is missing", tool("", "name")],
  [
    "shows, and says that it does not",
    "'showEntry' does not exist",
    tool("inspects", '(await vault.showEntry(name, "all")).value'),
  ],
  ["reads a sealed value", "'openForUse' does not exist", tool("shows", 'String(await vault.openForUse([name], ""))')],
  ["claims the right to use", `'"uses"' is not assignable`, tool("uses", "name")],
  ["approves for the person", `'"administers"' is not assignable`, tool("administers", "name")],
  ["writes with no gate", "'createEntry' does not exist", tool("shows", "String(vault.createEntry)")],
  ["removes behind the write gate", "'removeEntries' does not exist", tool("changes", "String(vault.removeEntries)")],
  ["runs a grant, and says that it only reads", "'run' does not exist", tool("inspects", "String(grants.run)")],
  ["reaches for the store", "'stores' does not exist", tool("shows", "String(vault.stores)")],
  ["imports the app while it runs", BANNED, tool("shows", 'String(await import("../../app.ts"))')],
  ...[
    ["Store", "../../store/store.ts"],
    ["openToShow", "../../vault/read.ts"],
    ["buildApp", "../../app.ts"],
    ["writePrivate", "../../system/files.ts"],
    ["rmSync", "node:fs"],
    ["spawn", "child_process"],
  ].map(([name, from]) => [`imports ${from}`, BANNED, tool("shows", `String(${name})`, importing(name, from))]),
];

const CARELESS_OPERATIONS = [
  ["runs gpg itself", "'programs' is private", operation('store.repositories.at("", call).programs.find("gpg")')],
  ["writes a file of its own", "'rescue' does not exist", operation("store.backups.rescue(file.bytes)")],
  ["allows for the person", "'add' does not exist", operation("policy.allowances.add")],
  ["reads with no permit", "Expected 3-4 arguments", operation("store.open(file, call)")],
  [
    "makes its own permit",
    "type 'Permit<",
    operation("store.open({ has: () => true, viewer: () => () => null as never }, file, call)"),
  ],
  ["passes one entry off as another", "type 'Ciphertext'", operation(`store.open(${SHOW}, { ...file, name }, call)`)],
  ["asks about a name as it was given", "type 'EntryName'", operation('policy.permitShow(["x"], "all", call)')],
  [
    "reads what it only inspects",
    "'raw' does not exist",
    operation("(await store.open(policy.permitInspect(name), file, call)).raw"),
  ],
  [
    "changes with a permit to read",
    "type 'ChangePermit'",
    operation(`store.change(${SHOW}, call, () => null as never)`),
  ],
  ["runs gpg", "'run' does not exist", operation("context.machine.run")],
  ["decrypts through the keys", "'decrypt' does not exist", operation("store.keys.decrypt")],
  ["imports gpg while it runs", BANNED, operation('import("../cipher/gpg/gpg.ts")')],
  ["imports what it has computed", "no-dynamic-require", operation('import(["..", "app.ts"].join("/"))')],
  ["asserts that a value is there", "no-non-null-assertion", operation("store.files.findRoot()!")],
  ["nests one choice in another", "no-nested-ternary", operation('name === "a" ? 1 : name === "b" ? 2 : 3')],
  ...[
    ["Permit", "../policy/permits.ts"],
    ["ChangePermit", "../policy/change-permit.ts"],
    ["Ciphertext", "../store/ciphertext.ts"],
    ["decrypt", "../store/decrypt.ts"],
    ["Gpg", "../cipher/gpg/gpg.ts"],
    ["buildApp", "../app.ts"],
    ["writePrivate", "../system/files.ts"],
    ["writeFileSync", "node:fs"],
  ].map(([name, from]) => [`imports ${name}`, BANNED, operation(name, importing(name, from))]),
];

const CARELESS = [
  ...CARELESS_TOOLS.map(([what, ...rest]) => [`a tool that ${what}`, "mcp/tools", ...rest]),
  ...CARELESS_OPERATIONS.map(([what, ...rest]) => [`an operation that ${what}`, "vault", ...rest]),
];

let copy;
let complaints;

beforeAll(() => {
  copy = fs.mkdtempSync("/tmp/upm-door-");
  for (const path of ["src", "tsconfig.json", "package.json", ".oxlintrc.json"]) {
    fs.cpSync(join(ROOT, path), join(copy, path), { recursive: true });
  }
  fs.symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  for (const [folder, code] of Object.entries(CAREFUL)) fs.writeFileSync(join(copy, "src", folder, "careful.ts"), code);
  CARELESS.forEach(([, folder, , code], id) => fs.writeFileSync(join(copy, "src", folder, `careless-${id}.ts`), code));
  const check = (program, ...args) => spawnSync(join(ROOT, "node_modules/.bin", program), args, { cwd: copy }).stdout;
  complaints = `${check("tsc", "--pretty", "false")}${check("oxlint", "--format=unix", "src")}`;
});

afterAll(() => fs.rmSync(copy, { recursive: true }));

test("the same samples pass when they take the door", () => expect(complaints).not.toContain("careful.ts"));

test.each(CARELESS.map(([what, , complaint], id) => [what, complaint, id]))("%s is stopped", (_, complaint, id) => {
  const own = complaints.split(/\n(?! )/).filter((text) => text.includes(`careless-${id}.ts`));
  expect(own.join()).toContain(complaint);
});
