import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import { cpSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { World } from "./support/world.js";

const ROOT = join(import.meta.dirname, "..");
const readJson = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));
const { name, version, description } = readJson(ROOT, "package.json");

/** Packing builds, so it gets a copy of the project: the other tests are running this dist. */
function copyOfProject(world, folder) {
  const source = world.path(folder);
  const filter = (path) => !["node_modules", "dist", ".git"].includes(relative(ROOT, path));
  cpSync(ROOT, source, { recursive: true, filter });
  symlinkSync(join(ROOT, "node_modules"), join(source, "node_modules"));
  return source;
}

/** Gives the path of a tarball that is built and packed in a folder of this name. */
function pack(world, folder) {
  const source = copyOfProject(world, folder);
  world.run("npm", ["pack", source, "--pack-destination", source, "--offline", "--no-update-notifier"]);
  return join(source, `${name}-${version}.tgz`);
}

test("two builds in different folders are the same, byte for byte", () => {
  const world = new World();
  const [first, second] = ["one", "deeper/two"].map((folder) => hash("sha256", readFileSync(pack(world, folder))));
  expect(first).toBe(second);
});

test("the package holds only text", () => {
  const world = new World();
  world.run("tar", ["-xzf", pack(world, "source"), "-C", world.path("")]);
  const files = readdirSync(world.path("package"), { recursive: true, withFileTypes: true }).filter((it) =>
    it.isFile(),
  );
  expect(files.map((file) => file.name)).toContain("program.cjs");
  for (const file of files) {
    const bytes = readFileSync(join(file.parentPath, file.name));
    expect(isUtf8(bytes), file.name).toBe(true);
    expect(bytes.includes(0), file.name).toBe(false);
  }
});

test("the packed tarball installs offline, holds only what it should, and serves a store", async () => {
  const world = new World({ entries: { "web/a": "pw\n" } });
  const npm = (...args) => world.run("npm", [...args, "--offline", "--no-audit", "--no-update-notifier"]);
  npm("install", "--global", "--prefix", world.path("prefix"), pack(world, "source"));

  const installed = world.path(`prefix/lib/node_modules/${name}`);
  const files = readdirSync(installed, { recursive: true }).filter((path) => !/^docs\b|^[A-Z]+\.md$/.test(path));
  expect(files.sort((a, b) => a.localeCompare(b))).toEqual([
    "dist",
    "dist/program.cjs",
    "dist/qr.cjs",
    "dist/THIRD-PARTY-NOTICES.txt",
    ...["tldts", "toml-tree", "toml", "unix-pass-mcp", "words", "zxcvbn"].map((name) => `dist/${name}.cjs`),
    "LICENSE",
    "package.json",
  ]);
  expect(Object.keys(readJson(installed, "package.json")).filter((key) => /dependencies/i.test(key))).toEqual([
    "devDependencies",
  ]);
  const notices = readFileSync(join(installed, "dist/THIRD-PARTY-NOTICES.txt"), "utf8");
  for (const credit of ["== zod ", "Dropbox", "Mark Burnett", "Mozilla Public License"]) {
    expect(notices).toContain(credit);
  }

  const bin = world.path(`prefix/bin/${name}`);
  expect(world.run(bin, ["--version"]).toString()).toBe(`${version}\n`);
  const { ok } = await world.serve({}, { args: [bin] });
  expect((await ok("show", { name: "web/a" })).value).toBe("pw");
  // This loads libraries that a plain read does not.
  expect((await ok("check_store", { confirm_decrypt_all: true })).findings).toMatchObject([{ kind: "weak" }]);
});

test("an older Node is refused, with what to do", () => {
  const world = new World();
  const older = world.write("older.cjs", 'Object.defineProperty(process.versions, "node", { value: "24.1.0" });');
  expect(world.cli(["--version"], { NODE_OPTIONS: `--require ${older}` })).toMatchObject({
    status: 2,
    stdout: "",
    stderr: expect.stringMatching(/needs Node 26 or later, .* is Node 24\.1\.0/),
  });
});

test("server.json agrees with package.json", () => {
  const { packages = [], ...server } = readJson(ROOT, "server.json");
  expect(server).toMatchObject({ name: expect.stringMatching(`^[a-zA-Z0-9.-]+/${name}$`), version, description });
  expect(description.length).toBeLessThanOrEqual(100);
  for (const published of packages) expect(published.version).toBe(version);
});

test("config refuses a value that the host would rewrite", () => {
  const world = new World();
  const seal = `\${team}/*`;
  for (const host of ["claude-code", "cursor", "vscode"]) {
    expect(world.cli(["config", host, "--seal", seal])).toMatchObject({ status: 2, stdout: "" });
    expect(world.cli(["config", host, "--seal", "[$]{team}/*"]).status).toBe(0);
  }
  expect(world.cli(["config", "codex", "--seal", seal]).stdout).toContain(seal);
});

test("config closes the gates that Claude Code could inherit", () => {
  const { stdout } = new World().cli(["config", "claude-code", "--allow-network"], { PASS_MCP_ALLOW_WRITES: "1" });
  expect(stdout.match(/PASS_MCP_ALLOW_\S+/g)).toEqual([
    "PASS_MCP_ALLOW_WRITES=0",
    "PASS_MCP_ALLOW_DESTRUCTIVE=0",
    "PASS_MCP_ALLOW_NETWORK=1",
  ]);
});
