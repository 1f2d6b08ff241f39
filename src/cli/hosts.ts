import { stringify } from "smol-toml";
import { shellWord } from "../system/text.ts";

export interface Launch {
  command: string;
  args: string[];
  env: Record<string, string>;
}

interface Host {
  where: string;
  /** Whether it replaces `${…}` in a value. None documents an escape. */
  interpolates?: boolean;
  snippet(launch: Launch, name: string): string;
}

const CLOSED_GATES = { PASS_MCP_ALLOW_WRITES: "0", PASS_MCP_ALLOW_DESTRUCTIVE: "0", PASS_MCP_ALLOW_NETWORK: "0" };

function json(value: object): string {
  return JSON.stringify(value, null, 2);
}

export const HOSTS: Record<string, Host> = {
  "claude-code": {
    where: "Run this command. It adds the server for all your projects.",
    interpolates: true,
    snippet({ command, args, env }, name) {
      // Claude Code hands on its whole environment, where a gate may be open.
      const pairs = Object.entries({ ...CLOSED_GATES, ...env });
      const variables = pairs.map(([key, value]) => `--env ${shellWord(`${key}=${value}`)}`);
      // --env takes every word up to the next option, so the name must come before it.
      const launch = `-- ${[command, ...args].map(shellWord).join(" ")}`;
      return [`claude mcp add --scope user ${name}`, ...variables, launch].join(" \\\n  ");
    },
  },
  "claude-desktop": {
    where: "Merge this into claude_desktop_config.json (Settings > Developer > Edit Config), then restart Claude.",
    snippet: (launch, name) => json({ mcpServers: { [name]: launch } }),
  },
  codex: {
    where: "Add this to ~/.codex/config.toml.",
    // Codex documents 60 seconds for a call, which is less than a person gets at a dialog.
    snippet: (launch, name) => stringify({ mcp_servers: { [name]: { ...launch, tool_timeout_sec: 300 } } }).trimEnd(),
  },
  cursor: {
    where: "Merge this into ~/.cursor/mcp.json.",
    interpolates: true,
    snippet: (launch, name) => json({ mcpServers: { [name]: { type: "stdio", ...launch } } }),
  },
  vscode: {
    where: 'Merge this into the mcp.json that the command "MCP: Open User Configuration" opens.',
    interpolates: true,
    snippet: (launch, name) => json({ servers: { [name]: { type: "stdio", ...launch } } }),
  },
};
