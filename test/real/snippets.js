// Stands in for `config --install`: puts what `config` prints where each host reads it.

function launchOf(config) {
  return JSON.parse(config("claude-desktop")).mcpServers.pass;
}

export const PASTE = {
  "claude-code": (world, config) => world.run("sh", ["-c", config("claude-code")]),
  codex(world, config) {
    const table = "[mcp_servers.pass]";
    const added = `${table}\nrequired = true\ndefault_tools_approval_mode = "approve"`;
    world.write(".codex/config.toml", config("codex").replace(table, added));
  },
  gemini(world, config) {
    const path = ".gemini/settings.json";
    const mcpServers = { pass: { ...launchOf(config), trust: true } };
    world.write(path, JSON.stringify({ ...JSON.parse(world.read(path)), mcpServers }));
  },
  opencode(world, config) {
    const { command, args, env } = launchOf(config);
    const pass = { type: "local", command: [command, ...args], environment: env };
    world.write(".config/opencode/opencode.json", JSON.stringify({ mcp: { pass } }));
  },
};
