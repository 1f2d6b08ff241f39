import { realpathSync } from "node:fs";
import { dirname, isAbsolute } from "node:path";
import { type App, buildApp } from "../app.ts";
import { findBrowser } from "../browser/launch.ts";
import { SERVERS } from "../browser/servers.ts";
import { invalid, misconfigured } from "../system/errors.ts";
import { DESKTOP_VARIABLES, REMOTE_VARIABLES } from "../system/programs.ts";
import { type Environment, expandPath } from "../system/settings.ts";
import { printable } from "../system/text.ts";
import type { OptionsOf } from "./commands.ts";
import { HOSTS, type Launch } from "./hosts.ts";

/** These are copied as absolute paths. */
const PATH_VARIABLES = [
  "GNUPGHOME",
  "PASSWORD_STORE_DIR",
  "XDG_STATE_HOME",
  "XDG_CACHE_HOME",
  "XDG_CONFIG_HOME",
  "PASS_MCP_GRANTS",
  "PASS_MCP_AUDIT_LOG",
  "PASS_MCP_BROWSER_FILES",
];
const COPIED_VARIABLES = [...DESKTOP_VARIABLES, ...REMOTE_VARIABLES, "NODE_EXTRA_CA_CERTS"];
const COPIED_PREFIXES = [
  "PASS_MCP_",
  "PASSWORD_STORE_KEY",
  "PASSWORD_STORE_UMASK",
  "PASSWORD_STORE_GENERATED_LENGTH",
  "PASSWORD_STORE_CHARACTER_SET",
  "PASSWORD_STORE_SIGNING_KEY",
];
const NEEDED_PROGRAMS = ["gpg", "git", "grep", "ssh", "zenity", "kdialog"];
const SERVER_NAME = /^\w[\w-]{0,63}$/;
/** Such as ${HOME}. */
const HOST_PLACEHOLDER = /\$\{.+\}/s;
/** The first folder in an entry's name, if it needs no escaping in a glob or a shell. */
const PLAIN_TOP_FOLDER = /^[\w.-]+(?=\/)/;
const LIKELY_SCOPES = ["agent", "agents", "web", "sites", "api"];

/** A gate opens only by its flag, never because this shell happens to have it open. */
function environmentFor(options: OptionsOf<"config">): Environment {
  const env = { ...process.env };
  const gates = {
    PASS_MCP_ALLOW_WRITES: options["allow-writes"] || options["allow-destructive"],
    PASS_MCP_ALLOW_DESTRUCTIVE: options["allow-destructive"],
    PASS_MCP_ALLOW_NETWORK: options["allow-network"],
  };
  for (const [name, isOpen] of Object.entries(gates)) env[name] = isOpen ? "1" : "";
  const chosen = {
    PASS_MCP_ALLOWED_PATHS: options.scope?.join(),
    PASS_MCP_SEALED_PATHS: options.browser ? "*" : options.seal?.join(),
    PASS_MCP_ASK_PATHS: options.ask?.join(),
    PASS_MCP_GRANTS: options.grants,
  };
  for (const [name, value] of Object.entries(chosen)) {
    if (value === "") throw invalid("--scope, --seal, --ask and --grants need a value that is not empty.");
    if (value) env[name] = value;
  }
  return env;
}

/** The folders for the server's PATH, in the order of this shell's, so that the same gpg wins. */
function searchPath({ settings, programs, grants }: App): string[] {
  const found = NEEDED_PROGRAMS.map((name) => programs.find(name)).filter((path) => path !== undefined);
  const needed = new Set([...found.map(dirname), "/usr/bin", "/bin"]);
  const shellFolders = (settings.env.PATH ?? "").split(":").filter(isAbsolute);
  // A granted program, and all that it starts, may lie anywhere on it.
  const runsPrograms = grants.describe().some(({ kind }) => kind === "command");
  const kept = runsPrograms ? shellFolders : shellFolders.filter((folder) => needed.has(folder));
  return [...new Set([...kept, ...needed])];
}

function isCopied(name: string): boolean {
  return COPIED_VARIABLES.includes(name) || COPIED_PREFIXES.some((prefix) => name.startsWith(prefix));
}

/** The variables that the server needs and that hosts strip. */
function launchEnvironment(app: App): Record<string, string> {
  const { settings } = app;
  const env: Record<string, string> = { PATH: searchPath(app).join(":"), PASSWORD_STORE_DIR: settings.storeDir };
  const variables = Object.entries(settings.env).sort(([a], [b]) => a.localeCompare(b));
  for (const [name, value = ""] of variables) {
    if (value === "") {
      // Empty means unset, except that it turns the audit log off.
      if (name === "PASS_MCP_AUDIT_LOG") env[name] = "";
    } else if (PATH_VARIABLES.includes(name)) {
      env[name] = expandPath(value, settings.home);
    } else if (isCopied(name)) {
      env[name] = value;
    }
  }
  return env;
}

/** Prefers the link on PATH, which outlives an upgrade of Node. But fnm's "multishell" links last for one shell only. */
function nodePath({ programs }: App): string {
  const link = programs.find("node");
  if (link && realpathSync(link) === process.execPath && !link.includes("multishell")) return link;
  return process.execPath;
}

function scriptPath(): string {
  const [, script] = process.argv;
  if (script === undefined) throw new Error("Node was started without a script.");
  return realpathSync(script);
}

/** Starts the tested version of a browser's server behind ours. Hosts strip the PATH that would find it and the browser. */
function withBrowser({ command, args, env }: Launch, kind: string, app: App): Launch {
  const { programs, settings } = app;
  const server = Object.hasOwn(SERVERS, kind) ? SERVERS[kind] : undefined;
  if (!server) throw invalid(`--browser takes ${Object.keys(SERVERS).join(" or ")}.`);
  const npx = programs.find("npx");
  const browser = findBrowser(programs, settings.env.PASS_MCP_BROWSER_PROGRAM);
  const fix = "Install it, or name a browser in PASS_MCP_BROWSER_PROGRAM.";
  if (!npx) throw misconfigured("No npx was found.", "Install npm, which brings it.");
  if (!browser) throw misconfigured("No Chrome or Chromium was found.", fix);

  const serverCommand = [npx, "--yes", ...server.pinned];
  if (!programs.hasDesktop) serverCommand.push("--headless");
  const folders = new Set([...searchPath(app), dirname(command)]);
  return {
    command,
    args: [...args, "browser", "--", ...serverCommand],
    env: { ...env, PATH: [...folders].join(":"), PASS_MCP_BROWSER_PROGRAM: browser },
  };
}

/** Throws if the host would rewrite a value. A seal that is rewritten would silently seal nothing. */
function refusePlaceholders({ command, args, env }: Launch, host: string): void {
  const values = { ...env, "The path of this program": [command, ...args].join(" ") };
  for (const [what, value] of Object.entries(values)) {
    if (HOST_PLACEHOLDER.test(value)) {
      throw invalid(`${what} holds \${…}, which ${host} would replace.`, "In a glob, write [$]{…}.");
    }
  }
}

/** A folder of the user's store, to show in an example of a scope. */
function exampleFolder(names: string[]): string {
  const folders = names.flatMap((name) => PLAIN_TOP_FOLDER.exec(name)?.[0] ?? []);
  return folders.find((folder) => LIKELY_SCOPES.includes(folder.toLowerCase())) ?? folders[0] ?? "agent";
}

/** Problems first, so that the last lines say what the agent can see and do. */
async function notesOn(env: Environment): Promise<string[]> {
  const { vault, settings } = await buildApp(env, "person");
  const { globProblems, describeAccess, describeAsking } = vault.operations("administers");
  const { listEntries } = vault.operations("inspects");
  const names = await listEntries("").catch(() => undefined);

  const notes: string[] = [];
  if (names) {
    for (const { cause, fix } of await globProblems()) notes.push(`${cause} ${fix}`);
  } else {
    notes.push("There is no store to serve yet. Run `unix-pass-mcp doctor`.");
  }
  if (!settings.scope && !settings.seals.covers("")) {
    notes.push(`To let it read some entries without asking, add a scope: --scope '${exampleFolder(names ?? [])}/*'`);
  }
  if (!settings.scope && env.PASS_MCP_ASK_PATHS) {
    notes.push("Without a scope you are asked about every entry, so --ask changes nothing.");
  }
  if (!settings.gates.write) notes.push("--allow-writes would let it save and change entries.");
  if (settings.asks.reaches("")) notes.push(describeAsking());
  return [...notes, "", ...(await describeAccess())];
}

/** Prints the snippet to stdout and all else to stderr, so that the snippet can be redirected. */
export async function main(options: OptionsOf<"config">, [hostName = ""]: string[]): Promise<number> {
  const host = Object.hasOwn(HOSTS, hostName) ? HOSTS[hostName] : undefined;
  if (!host) throw invalid(`Name a host: ${Object.keys(HOSTS).join(", ")}.`);
  const { name: serverName = "pass" } = options;
  if (!SERVER_NAME.test(serverName)) throw invalid("--name takes letters, digits, _ and -, such as pass-work.");

  const app = await buildApp(environmentFor(options), "model");
  const script = scriptPath();
  let launch: Launch = { command: nodePath(app), args: [script], env: launchEnvironment(app) };
  if (options.browser !== undefined) launch = withBrowser(launch, options.browser, app);
  if (host.interpolates) refusePlaceholders(launch, hostName);

  console.error(host.where);
  console.log(host.snippet(launch, serverName));
  if (script.includes("/_npx/")) console.error("This copy lies in npx's cache, which npm may clear. Install it.");
  for (const note of await notesOn(app.settings.env)) console.error(printable(note));
  if (options.browser) {
    console.error(
      "In its browser the agent can sign in without seeing a password, and only at each entry's own sites.",
    );
  }
  return 0;
}
