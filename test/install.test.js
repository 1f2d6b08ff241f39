import { lstatSync, statSync, symlinkSync } from "node:fs";
import { parse as parseJsonc } from "jsonc-parser";
import { parse as parseToml } from "smol-toml";
import { expect, test } from "vitest";
import { connect, NO_SCOPE, World } from "./support/world.js";

const APPLICATIONS = process.platform === "darwin" ? "Library/Application Support" : ".config";
const FILES = {
  "claude-code": [".claude.json", "mcpServers"],
  "claude-desktop": [`${APPLICATIONS}/Claude/claude_desktop_config.json`, "mcpServers"],
  codex: [".codex/config.toml", "mcp_servers"],
  cursor: [".cursor/mcp.json", "mcpServers"],
  gemini: [".gemini/settings.json", "mcpServers"],
  opencode: [".config/opencode/opencode.json", "mcp"],
  vscode: [`${APPLICATIONS}/Code/User/mcp.json`, "servers"],
};
const JSON_FILE = `// Mine.
{
  "theme": "dark", // for the night
  "SERVERS": { // all of them
    /* Keep this one. */
    "other": { "command": "x", "env": { "KEY": "CANARY" } },
  },
}
`;
const TOML_FILE = `# Mine.
model = "x" # the best

[SERVERS.other]
# Keep this one.
command = "x"
env = { KEY = "CANARY" }
# The end.
`;

function config(world, ...args) {
  const { status, stdout, stderr } = world.cli(["config", ...args], NO_SCOPE);
  expect(status, stderr).toBe(0);
  return stdout + stderr;
}

function serversIn(world, host) {
  const [path, key] = FILES[host];
  return (host === "codex" ? parseToml : parseJsonc)(world.read(path).replace("\ufeff", ""))[key];
}

function expectRoundTrip(host, text) {
  const world = new World({ key: null });
  const [path, key] = FILES[host];
  const original = text.replace("SERVERS", key);
  world.write(path, original);
  expect(config(world, host, "--install")).not.toContain("CANARY");
  config(world, host, "--install", "--scope", "web/*");
  expect(JSON.stringify(serversIn(world, host).pass)).toContain("web/*");
  config(world, host, "--remove");
  expect(world.read(path)).toBe(original);
}

test.each(Object.keys(FILES))("two installs and a removal leave the file of %s as it was", (host) => {
  expectRoundTrip(host, host === "codex" ? TOML_FILE : JSON_FILE);
});

test.each([
  ["Windows line ends and a BOM", "cursor", `\ufeff${JSON_FILE.replaceAll("\n", "\r\n")}`],
  ["tabs", "cursor", JSON_FILE.replaceAll("  ", "\t")],
  ["one line", "cursor", '{"SERVERS":{"other":{"url":"http://x"}}}'],
  ["no servers", "cursor", '{\n  "theme": "dark"\n}\n'],
  ["an empty list of servers", "cursor", '{ "SERVERS": {} }'],
  ["Windows line ends and a BOM", "codex", `\ufeff${TOML_FILE.replaceAll("\n", "\r\n")}`],
  ["no final newline", "codex", TOML_FILE.trimEnd()],
])("so do they with %s, for %s", (_, host, text) => expectRoundTrip(host, text));

test.each(Object.keys(FILES))("what is installed for %s serves the store", async (host) => {
  const world = new World({ entries: { "web/a": "pw\n" } });
  config(world, host, "--install", "--scope", "web/*");
  const { command, args = command.slice(1), environment, env = environment } = serversIn(world, host).pass;
  const { ok } = await connect({ HOME: world.home, ...env }, { args });
  expect((await ok("show", { name: "web/a" })).value).toBe("pw");
});

test("a server that the host has moved to the end is removed with its comma", () => {
  const world = new World({ key: null });
  world.write(".cursor/mcp.json", '{"mcpServers": {\n  "a": {}, // first\n  "pass": {"command": "unix-pass-mcp"}}}');
  config(world, "cursor", "--remove");
  expect(world.read(".cursor/mcp.json")).toBe('{"mcpServers": {\n  "a": {} // first\n  }}');
});

test.each(['{\n  "model": "x"\n}\n', '{ "permissions": { "allow": ["Bash(ls)"] } }'])(
  "Claude Code gets one permission, and loses it again, in %j",
  (original) => {
    const world = new World({ key: null });
    world.write(".claude/settings.json", original);
    for (const _ of [1, 2]) config(world, "claude-code", "--install");
    const { allow } = JSON.parse(world.read(".claude/settings.json")).permissions;
    expect(allow.filter((rule) => rule === "mcp__pass")).toHaveLength(1);
    config(world, "claude-code", "--remove");
    expect(world.read(".claude/settings.json")).toBe(original);
  },
);

test.each([
  ["cursor", '{ "mcpServers": { "other": "CANARY" '],
  ["cursor", '{ "mcpServers": [] }'],
  ["codex", 'key = "CANARY'],
  ["codex", 'mcp_servers = { other = { command = "x" } }'],
])("a file of %s that cannot be edited is left alone: %s", (host, text) => {
  const world = new World({ key: null });
  const path = world.write(FILES[host][0], text);
  const { status, stderr } = world.cli(["config", host, "--install"]);
  expect(status).not.toBe(0);
  expect(stderr).toContain(`"${path}" cannot be parsed`);
  expect(stderr).not.toContain("CANARY");
  expect(world.read(path)).toBe(text);
});

test("a link to a missing file is left alone", () => {
  const world = new World({ key: null });
  symlinkSync(world.path("missing"), world.path(".claude.json"));
  expect(world.cli(["config", "claude-code", "--install"]).stderr).toContain("link to a missing file");
  expect(lstatSync(world.path(".claude.json")).isSymbolicLink()).toBe(true);
});

test.each(["--install", "--remove"])("%s leaves another server of that name alone", (flag) => {
  const world = new World({ key: null });
  const text = '{ "mcpServers": { "pass": { "command": "other" } } }';
  world.write(".cursor/mcp.json", text);
  expect(world.cli(["config", "cursor", flag]).stderr).toContain("is another server");
  expect(world.read(".cursor/mcp.json")).toBe(text);
});

test("a second install keeps the user's own keys, and names the variables that it changes", () => {
  const world = new World({ key: null });
  const own = 'command = "unix-pass-mcp"\ndisabled_tools = ["show"]\nenv = { PASSWORD_STORE_DIR = "/work" }';
  world.write(".codex/config.toml", `large = 9223372036854775807\n[mcp_servers.pass]\n${own}\n`);
  expect(config(world, "codex", "--install")).toContain("No longer set: PASSWORD_STORE_DIR=/work");
  expect(world.read(".codex/config.toml")).toMatch(/disabled_tools = \[ ?"show" ?\]/);
});

test("a file with only a comment takes the server", () => {
  const world = new World({ key: null });
  world.write(".cursor/mcp.json", "// nothing");
  config(world, "cursor", "--install");
  expect(serversIn(world, "cursor")).toHaveProperty("pass");
});

test("a linked file stays a link, and keeps its mode", () => {
  const world = new World({ key: null });
  const target = world.write("dotfiles/claude.json", "{}", 0o640);
  symlinkSync(target, world.path(".claude.json"));
  config(world, "claude-code", "--install");
  expect(lstatSync(world.path(".claude.json")).isSymbolicLink()).toBe(true);
  expect(statSync(target).mode & 0o777).toBe(0o640);
  expect(JSON.parse(world.read(target)).mcpServers).toHaveProperty("pass");
});

test("the statement of access counts what a grant seals", () => {
  const world = new World({ entries: { "api/a": "x\n", "api/b": "y\n" } });
  const grants = world.write("g.toml", '[http.a]\nbase_url = "https://a.example"\nheaders = { K = "pass://api/a" }');
  const statement = config(world, "cursor", "--scope", "api/*", "--grants", grants);
  expect(statement).toMatch(
    /It sees 1 of them, .*\nIt never sees the secrets of the 1 .*It can call the granted APIs/s,
  );
});
