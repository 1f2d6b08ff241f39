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
  const { store, policy, call } = context;
  const name = resolveEntry(context, "x");
  const file = store.files.entry(name);
  void [policy, call, file];
  return ${run};
}`;

const CAREFUL = {
  "mcp/tools": tool("shows", '(await vault.showEntry(name, "all")).value'),
  vault: operation('(await store.open(await policy.permit("show", [name]), file, call)).raw'),
};

const CARELESS = [
  ["a tool with no effect", "mcp/tools", tool("", "name")],
  [
    "a tool that shows, and says that it does not",
    "mcp/tools",
    tool("inspects", '(await vault.showEntry(name, "all")).value'),
  ],
  ["a tool that reads a sealed value", "mcp/tools", tool("shows", '(await vault.openForUse(name))("password")')],
  ["a tool that claims the right to use", "mcp/tools", tool("uses", '(await vault.openForUse(name))("password")')],
  [
    "a tool that writes with no gate",
    "mcp/tools",
    tool("shows", '(await vault.createEntry({ name, text: "", force: true })).name'),
  ],
  [
    "a tool that removes behind the write gate",
    "mcp/tools",
    tool("changes", "(await vault.removeEntries(name, true)).name"),
  ],
  ["a tool that reaches for the store", "mcp/tools", tool("shows", "String(vault.store)")],
  [
    "a tool that imports the store",
    "mcp/tools",
    tool("shows", "String(Store)", 'import { Store } from "../../store/store.ts";'),
  ],
  [
    "a tool that imports an operation",
    "mcp/tools",
    tool("shows", "String(open)", 'import { open } from "../../vault/read.ts";'),
  ],
  [
    "a tool that builds a vault of its own",
    "mcp/tools",
    tool("shows", "String(buildApp)", 'import { buildApp } from "../../app.ts";'),
  ],
  ["a tool that writes files", "mcp/tools", tool("shows", "String(rmSync)", 'import { rmSync } from "node:fs";')],
  ["a read with no permit", "vault", operation("store.open(file, call)")],
  [
    "a read with a home-made permit",
    "vault",
    operation("store.open({ has: () => true, viewer: () => (bytes: Buffer) => bytes }, file, call)"),
  ],
  ["a permit made outside policy", "vault", operation("Permit", 'import { Permit } from "../policy/permits.ts";')],
  ["a permit for a name as it was given", "vault", operation('policy.permit("show", ["x"])')],
  [
    "the text of an entry that is only inspected",
    "vault",
    operation('(await store.open(await policy.permit("inspect", [name]), file, call)).raw'),
  ],
  [
    "a change with a permit to read",
    "vault",
    operation('store.change(await policy.permit("show", [name]), call, async () => ({ message: "", result: {} }))'),
  ],
  ["a decryption past the store", "vault", operation("decrypt", 'import { decrypt } from "../store/decrypt.ts";')],
  ["a gpg of its own", "vault", operation("Gpg", 'import { Gpg } from "../gpg/gpg.ts";')],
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
  CARELESS.forEach(([, folder, code], id) => fs.writeFileSync(join(copy, "src", folder, `careless-${id}.ts`), code));
  const check = (program, ...args) => spawnSync(join(ROOT, "node_modules/.bin", program), args, { cwd: copy }).stdout;
  complaints = `${check("tsc", "--pretty", "false")}${check("oxlint", "--format=unix", "src")}`;
});

afterAll(() => fs.rmSync(copy, { recursive: true }));

test("the same samples pass when they take the door", () => expect(complaints).not.toContain("careful.ts"));

test.each(CARELESS.map(([what], id) => [what, id]))("%s is stopped", (_, id) => {
  expect(complaints).toContain(`careless-${id}.ts`);
});
