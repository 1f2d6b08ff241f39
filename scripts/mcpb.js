// Packs the built server as an MCP bundle, which Claude Desktop installs and gives a settings form.
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const PACKER = "@anthropic-ai/mcpb@2.1.2";
const { name, version, description, license, keywords, bin, os, engines } = JSON.parse(
  readFileSync("package.json", "utf8"),
);

/** Each variable's type, title and description in the form. */
const SETTINGS = {
  PASSWORD_STORE_DIR: ["directory", "Password store", "Leave blank for ~/.password-store."],
  GNUPGHOME: ["directory", "GnuPG folder", "Leave blank for ~/.gnupg."],
  PASS_MCP_ALLOWED_PATHS: [
    "string",
    "Entries that Claude may read",
    "Such as web/*,api/*. It sees these without asking, and no others. Leave blank to be asked about each entry.",
  ],
  PASS_MCP_ASK_PATHS: [
    "string",
    "Ask me first",
    "Of those, the ones that it sees only when you approve, such as web/bank.",
  ],
  PASS_MCP_SEALED_PATHS: ["string", "Sealed entries", "Entries that can be used but never shown, such as api/*."],
  PASS_MCP_GRANTS: ["file", "Grants file", "The TOML file of destinations that may be sent a secret."],
  PASS_MCP_ALLOW_WRITES: ["boolean", "Allow writes", "Save, change, move and restore entries."],
  PASS_MCP_ALLOW_DESTRUCTIVE: ["boolean", "Allow destructive changes", "With writes: remove and re-encrypt entries."],
  PASS_MCP_ALLOW_NETWORK: ["boolean", "Allow git sync", "Pull from and push to the store's remote."],
};

const form = {};
const env = {};
for (const [variable, [type, title, help]] of Object.entries(SETTINGS)) {
  const key = variable.toLowerCase();
  // With no default, a blank field would reach the server as the placeholder's own text.
  form[key] = { type, title, description: help, required: false, default: type === "boolean" ? false : "" };
  env[variable] = `\${user_config.${key}}`;
}

const manifest = {
  manifest_version: "0.3",
  name,
  version,
  description,
  author: { name: `the ${name} maintainers` },
  license,
  keywords,
  server: {
    type: "node",
    entry_point: bin[name],
    mcp_config: { command: "node", args: [`\${__dirname}/${bin[name]}`], env },
  },
  tools_generated: true,
  prompts_generated: true,
  user_config: form,
  compatibility: { platforms: os, runtimes: { node: engines.node } },
};

const folder = mkdtempSync(join(tmpdir(), `${name}-`));
try {
  for (const path of ["dist", "LICENSE"]) cpSync(path, join(folder, path), { recursive: true });
  writeFileSync(join(folder, "manifest.json"), `${JSON.stringify(manifest, null, 2)}\n`);
  // `pack` validates the manifest first.
  execFileSync("npx", ["--yes", PACKER, "pack", folder, `${name}.mcpb`], { stdio: "inherit" });
} finally {
  rmSync(folder, { recursive: true });
}
