import type { parseArgs } from "node:util";

interface Option {
  type: "boolean" | "string";
  multiple?: boolean;
  short?: string;
  /** What the help calls its value, such as FILE. */
  value?: string;
  help: string;
}

export interface Command {
  summary: string;
  /** As the help shows them. Without this the command takes none, and only with a final "..." more than one. */
  operands?: string;
  details: string;
  options: Record<string, Option>;
  /** `main` gets the options as declared above, and gives the exit status. */
  load(): Promise<{ main(options: object, operands: string[]): Promise<number> }>;
}

const json = { type: "boolean", help: "Print JSON" } as const;

const OPTIONS = {
  config: {
    scope: { type: "string", multiple: true, value: "GLOBS", help: "Let the agent read these, such as 'web/*'" },
    seal: { type: "string", multiple: true, value: "GLOBS", help: "Let these entries be used but never shown" },
    ask: { type: "string", multiple: true, value: "GLOBS", help: "Ask before these entries are shown" },
    name: { type: "string", value: "NAME", help: "Call the server this, for a second store (default pass)" },
    browser: {
      type: "string",
      value: "SERVER",
      help: "Add a browser, playwright or chrome-devtools, and seal the scope",
    },
    grants: { type: "string", value: "FILE", help: "Use this grants file" },
    "allow-writes": { type: "boolean", help: "Open the write gate" },
    "allow-destructive": { type: "boolean", help: "Open the write and destructive gates (rm, init, reencrypt)" },
    "allow-network": { type: "boolean", help: "Open the network gate (git_pull, git_push)" },
  },
  allow: { for: { type: "string", value: "TIME", help: "For how long, such as 90s or 2h (default 10m, at most 12h)" } },
  log: {
    name: { type: "string", value: "GLOBS", help: "Only calls about these entries" },
    action: { type: "string", value: "TOOL", help: "Only calls of this tool" },
    since: { type: "string", value: "WHEN", help: "Only since a date (2027-01-31) or an age (30m, 12h, 7d)" },
    failed: { type: "boolean", help: "Only calls that were refused or failed" },
    limit: { type: "string", value: "N", help: "Only the last N calls (default 100)" },
    json: { type: "boolean", help: "Print JSON lines" },
  },
  inject: {
    in: { type: "string", short: "i", value: "FILE", help: "Read the template from this file, not from stdin" },
    out: { type: "string", short: "o", value: "FILE", help: "Write to this file, with mode 600, not to stdout" },
  },
  run: {
    "env-file": {
      type: "string",
      multiple: true,
      value: "FILE",
      help: "Add the NAME=value lines of this file, or of pass://NAME",
    },
    "no-mask": { type: "boolean", help: "Leave the output alone, so that a terminal stays one" },
  },
} as const;

/** The values that a command's `main` gets. */
export type OptionsOf<Name extends keyof typeof OPTIONS> = ReturnType<
  typeof parseArgs<{ options: (typeof OPTIONS)[Name] }>
>["values"];

export const COMMANDS: Record<string, Command> = {
  config: {
    summary: "Print what to paste into a host",
    operands: "HOST",
    details:
      "HOST is claude-code, claude-desktop, codex, cursor or vscode.\nRun it where `pass` works: it copies the variables that hosts strip.",
    options: OPTIONS.config,
    load: () => import("./config.ts"),
  },
  browser: {
    summary: "Serve the store together with a browser that it fills logins into",
    operands: "-- COMMAND...",
    details: "COMMAND starts @playwright/mcp or chrome-devtools-mcp. Your host runs this: see `config --browser`.",
    options: {},
    load: () => import("./browser.ts"),
  },
  doctor: {
    summary: "Check the set-up and say how to fix it",
    details: "Exits with 1 if the server could not work. Decrypts nothing.",
    options: { json },
    load: () => import("./doctor.ts"),
  },
  unlock: {
    summary: "Give gpg-agent your passphrase from a terminal",
    operands: "[ENTRY]",
    details: "For SSH and other places with no desktop. ENTRY chooses the key, if you have several.",
    options: {},
    load: () => import("./unlock.ts"),
  },
  approve: {
    summary: "Answer the questions that a server could not put to you",
    details:
      "For SSH, containers and headless hosts. It needs a terminal.\nAn answer lets the same call go through, once.",
    options: {},
    load: () => import("./approve.ts"),
  },
  allow: {
    summary: "Let agents see entries for a while without asking",
    operands: "[GLOB]",
    details:
      "It holds for running servers too, within their scopes and seals. It needs a terminal.\nWith no GLOB, lists what is allowed.",
    options: OPTIONS.allow,
    load: () => import("./allow.ts"),
  },
  lock: {
    summary: "End every approval, and make gpg-agent forget its passphrases",
    details: "It holds for running servers too.",
    options: {},
    load: () => import("./lock.ts"),
  },
  check: {
    summary: "Find weak, reused and old passwords, and wrong recipients",
    operands: "[FOLDER]",
    details: "Decrypts every entry in scope, sealed ones too, and prints no value.",
    options: { json },
    load: () => import("./check.ts"),
  },
  log: {
    summary: "Show the audit log",
    details: "The newest call comes last.",
    options: OPTIONS.log,
    load: () => import("./log.ts"),
  },
  run: {
    summary: "Run a program with the references in its environment replaced",
    operands: "-- COMMAND...",
    details:
      "A reference is pass://NAME, pass://NAME#FIELD, pass://NAME?otp or pass://NAME?body;\ninside longer text it stands in {{ }}. Values are masked in the program's output.",
    options: OPTIONS.run,
    load: () => import("./run/run.ts"),
  },
  inject: {
    summary: "Fill in the references of a template",
    details: "Each stands in {{ }}, as in {{pass://NAME}} or {{pass://NAME#FIELD | json}}. The output is not masked.",
    options: OPTIONS.inject,
    load: () => import("./inject.ts"),
  },
};

function columns(rows: [string, string][]): string {
  const width = Math.max(...rows.map(([left]) => left.length));
  return rows.map(([left, right]) => `  ${left.padEnd(width)}  ${right}`).join("\n");
}

export const MAIN_HELP = `Usage: unix-pass-mcp [COMMAND]

With no command, serves your pass store to an MCP host on stdio. It is read-only
until you open a gate, and asks before it shows a value until you set a scope.
Start with \`unix-pass-mcp doctor\`, then \`unix-pass-mcp config HOST\`.

Commands:
${columns(Object.entries(COMMANDS).map(([name, { summary }]) => [name, summary]))}

Options:
${columns([
  ["--demo", "Serve a throwaway key and sample store"],
  ["--help", "Show this; after a command, show its options"],
  ["--version", "Show the version"],
])}

Main settings (all are in docs/settings.md):
${columns([
  ["PASSWORD_STORE_DIR", "The store (default ~/.password-store)"],
  ["PASS_MCP_ALLOWED_PATHS", "The entries that the agent may read, such as web/*; unset, you are asked"],
  ["PASS_MCP_ASK_PATHS", "Entries that are shown only when you approve"],
  ["PASS_MCP_SEALED_PATHS", "Entries that can be used but never shown"],
  ["PASS_MCP_GRANTS", "The file of destinations that may be sent a secret"],
  ["PASS_MCP_ALLOW_WRITES", "1 opens the write gate; likewise _DESTRUCTIVE and _NETWORK"],
])}`;

function optionRow(name: string, { short, value = "", help }: Option): [string, string] {
  const flags = short ? `-${short}, --${name}` : `--${name}`;
  return [`${flags} ${value}`, help];
}

export function commandHelp(name: string, { summary, operands, details, options }: Command): string {
  const rows = Object.entries(options).map(([optionName, option]) => optionRow(optionName, option));
  let usage = `Usage: unix-pass-mcp ${name}`;
  if (rows.length > 0) usage += " [OPTIONS]";
  if (operands) usage += ` ${operands}`;
  const paragraphs = [usage, `${summary}.\n${details}`];
  if (rows.length > 0) paragraphs.push(`Options:\n${columns(rows)}`);
  return paragraphs.join("\n\n");
}
