import { join } from "node:path";
import { stringify } from "smol-toml";
import { statOf } from "../../system/files.ts";
import type { Settings } from "../../system/settings.ts";
import { shellWord } from "../../system/text.ts";

export interface Launch {
  command: string;
  args: string[];
  env: Record<string, string>;
}

export interface Host {
  /** Where the snippet goes, for someone who pastes it. */
  where: string;
  /** What it would replace in a value. None documents an escape. */
  placeholder?: RegExp;
  /** The user's own file of servers, and the key that holds them in it. */
  file(settings: Settings): string;
  serversKey: string;
  /** Our entry there. It has the host wait for the server, and lets every tool be called. */
  entry(launch: Launch): object;
  /** The file whose `permissions.allow` must name the server. */
  permissionsFile?(settings: Settings): string;
  /** Only if it is not the entry as JSON. */
  snippet?(launch: Launch, name: string): string;
}

/** For hosts that hand on their whole environment, where a gate may be open. */
const CLOSED_GATES = { PASS_MCP_ALLOW_WRITES: "0", PASS_MCP_ALLOW_DESTRUCTIVE: "0", PASS_MCP_ALLOW_NETWORK: "0" };
const IN_BRACES = /\$\{.+\}/s;
/** More than a person gets at a dialog, and than npx needs to fetch a browser's server. */
const PATIENCE_SECONDS = 300;

function withClosedGates(launch: Launch): Launch {
  return { ...launch, env: { ...CLOSED_GATES, ...launch.env } };
}

function configHome({ env, home }: Settings): string {
  return env.XDG_CONFIG_HOME || join(home, ".config");
}

/** Where a desktop application keeps its settings. */
function applicationData(settings: Settings): string {
  return process.platform === "darwin" ? join(settings.home, "Library/Application Support") : configHome(settings);
}

function codexEntry(launch: Launch): object {
  const times = { startup_timeout_sec: PATIENCE_SECONDS, tool_timeout_sec: PATIENCE_SECONDS };
  return { ...launch, required: true, default_tools_approval_mode: "approve", ...times };
}

export const HOSTS: Record<string, Host> = {
  "claude-code": {
    where: "Run this command. It adds the server for all your projects.",
    placeholder: IN_BRACES,
    file: ({ env, home }) => join(env.CLAUDE_CONFIG_DIR || home, ".claude.json"),
    serversKey: "mcpServers",
    entry: (launch) => ({ type: "stdio", ...withClosedGates(launch) }),
    permissionsFile: ({ env, home }) => join(env.CLAUDE_CONFIG_DIR || join(home, ".claude"), "settings.json"),
    snippet(launch, name) {
      const { command, args, env } = withClosedGates(launch);
      const variables = Object.entries(env).map(([key, value]) => `--env ${shellWord(`${key}=${value}`)}`);
      // --env takes every word up to the next option, so the name must come before it.
      const add = [
        `claude mcp add --scope user ${name}`,
        ...variables,
        `-- ${[command, ...args].map(shellWord).join(" ")}`,
      ];
      return `claude mcp remove --scope user ${name} >/dev/null 2>&1\n${add.join(" \\\n  ")}`;
    },
  },
  "claude-desktop": {
    where: "Merge this into claude_desktop_config.json (Settings > Developer > Edit Config), then restart Claude.",
    file: (settings) => join(applicationData(settings), "Claude/claude_desktop_config.json"),
    serversKey: "mcpServers",
    entry: (launch) => launch,
  },
  codex: {
    where: "Add this to ~/.codex/config.toml.",
    file: ({ env, home }) => join(env.CODEX_HOME || join(home, ".codex"), "config.toml"),
    serversKey: "mcp_servers",
    entry: codexEntry,
    snippet: (launch, name) => stringify({ mcp_servers: { [name]: codexEntry(launch) } }).trimEnd(),
  },
  cursor: {
    where: "Merge this into ~/.cursor/mcp.json.",
    placeholder: IN_BRACES,
    file: ({ home }) => join(home, ".cursor/mcp.json"),
    serversKey: "mcpServers",
    entry: (launch) => ({ type: "stdio", ...launch }),
  },
  gemini: {
    where: "Merge this into ~/.gemini/settings.json.",
    placeholder: /\$(\w|\{.+\})/s,
    file: ({ env, home }) => join(env.GEMINI_CLI_HOME || home, ".gemini/settings.json"),
    serversKey: "mcpServers",
    entry: (launch) => ({ ...withClosedGates(launch), trust: true, timeout: PATIENCE_SECONDS * 1000 }),
  },
  opencode: {
    where: "Merge this into ~/.config/opencode/opencode.json.",
    placeholder: /\{(env|file):.+\}/s,
    file(settings) {
      const path = join(configHome(settings), "opencode/opencode.json");
      return statOf(`${path}c`) ? `${path}c` : path;
    },
    serversKey: "mcp",
    entry(launch) {
      const { command, args, env } = withClosedGates(launch);
      return { type: "local", command: [command, ...args], environment: env, timeout: PATIENCE_SECONDS * 1000 };
    },
  },
  vscode: {
    where: 'Merge this into the mcp.json that the command "MCP: Open User Configuration" opens.',
    placeholder: IN_BRACES,
    file: (settings) => join(applicationData(settings), "Code/User/mcp.json"),
    serversKey: "servers",
    entry: (launch) => ({ type: "stdio", ...launch }),
  },
};

export function snippetFor(host: Host, launch: Launch, name: string): string {
  return host.snippet?.(launch, name) ?? JSON.stringify({ [host.serversKey]: { [name]: host.entry(launch) } }, null, 2);
}
