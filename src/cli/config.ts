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

const PATH_VARIABLES =
  /^(GNUPGHOME|PASSWORD_STORE_DIR|XDG_(STATE|CACHE|CONFIG)_HOME|PASS_MCP_(GRANTS|AUDIT_LOG|BROWSER_FILES))$/;
const COPIED = [...DESKTOP_VARIABLES, ...REMOTE_VARIABLES, "NODE_EXTRA_CA_CERTS"];
const SETTINGS = /^(PASS_MCP_|PASSWORD_STORE_(KEY|UMASK|GENERATED_LENGTH|CHARACTER_SET|SIGNING_KEY))/;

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

/** What the server needs and hosts strip. */
function launchEnvironment({ settings, programs, grants }: App): Record<string, string> {
  const paths = ["gpg", "git", "grep", "ssh", "zenity", "kdialog"].flatMap((name) => programs.find(name) ?? []);
  const needed = new Set([...paths.map(dirname), "/usr/bin", "/bin"]);
  // In the order of this shell's PATH, so that the same gpg wins.
  const own = (settings.env.PATH ?? "").split(":").filter(isAbsolute);
  // A granted program, and all that it starts, may lie anywhere on it.
  const runsPrograms = grants.describe().some(({ kind }) => kind === "command");
  const folders = new Set([...own.filter((folder) => runsPrograms || needed.has(folder)), ...needed]);
  const env: Record<string, string> = { PATH: [...folders].join(":"), PASSWORD_STORE_DIR: settings.storeDir };
  for (const [name, value = ""] of Object.entries(settings.env).sort(([a], [b]) => a.localeCompare(b))) {
    if (value === "" && name !== "PASS_MCP_AUDIT_LOG") continue;
    if (PATH_VARIABLES.test(name)) env[name] = value && expandPath(value, settings.home);
    else if (SETTINGS.test(name) || COPIED.includes(name)) env[name] = value;
  }
  return env;
}

/** Starts the tested version of a browser's server behind ours. Hosts strip the PATH that would find it and the browser. */
function withBrowser({ command, args, env }: Launch, kind: string, { programs, settings }: App): Launch {
  if (!Object.hasOwn(SERVERS, kind)) throw invalid(`--browser takes ${Object.keys(SERVERS).join(" or ")}.`);
  const npx = programs.find("npx");
  const browser = findBrowser(programs, settings.env.PASS_MCP_BROWSER_PROGRAM);
  if (!npx || !browser)
    throw misconfigured(
      `${npx ? "No Chrome or Chromium" : "No npx"} was found.`,
      "Install it, or name a browser in PASS_MCP_BROWSER_PROGRAM.",
    );
  const flags = [...SERVERS[kind]!.pinned, ...(programs.hasDesktop ? [] : ["--headless"])];
  const PATH = [...new Set([...env.PATH!.split(":"), dirname(command)])].join(":");
  return {
    command,
    args: [...args, "browser", "--", npx, "--yes", ...flags],
    env: { ...env, PATH, PASS_MCP_BROWSER_PROGRAM: browser },
  };
}

/** A seal that the host rewrites would silently seal nothing. */
function refusePlaceholders({ command, args, env }: Launch, host: string): void {
  const values = { ...env, "The path of this program": [command, ...args].join(" ") };
  const [what] = Object.entries(values).find(([, value]) => /\$\{.+\}/s.test(value)) ?? [];
  if (!what) return;
  throw invalid(`${what} holds \${…}, which ${host} would replace.`, "In a glob, write [$]{…}.");
}

/** Problems first, so that the last lines say what the agent can see and do. */
async function notesOn(env: Environment): Promise<string[]> {
  const { vault, settings } = await buildApp(env, "person");
  const { globProblems, describeAccess, describeAsking } = vault.operations("administers");
  const { listEntries } = vault.operations("inspects");
  const names = await listEntries("").catch(() => undefined);
  const folders = [...new Set(names?.flatMap((name) => /^[\w.-]+(?=\/)/.exec(name)?.[0] ?? []))];
  const example = folders.find((folder) => /^(agents?|web|sites|api)$/i.test(folder)) ?? folders[0] ?? "agent";
  const notes = [
    ...(names
      ? (await globProblems()).map(({ cause, fix }) => `${cause} ${fix}`)
      : ["There is no store to serve yet. Run `unix-pass-mcp doctor`."]),
    !settings.scope &&
      !settings.seals.covers("") &&
      `To let it read some entries without asking, add a scope: --scope '${example}/*'`,
    !settings.scope && Boolean(env.PASS_MCP_ASK_PATHS) && "Until then every entry is asked, so --ask changes nothing.",
    !settings.gates.write && "--allow-writes would let it save and change entries.",
    settings.asks.reaches("") && describeAsking(),
  ];
  return [...notes.filter((note) => note !== false), "", ...(await describeAccess())];
}

export async function main(options: OptionsOf<"config">, [name = ""]: string[]): Promise<number> {
  if (!Object.hasOwn(HOSTS, name)) throw invalid(`Name a host: ${Object.keys(HOSTS).join(", ")}.`);
  const { name: serverName = "pass" } = options;
  if (!/^\w[\w-]{0,63}$/.test(serverName)) throw invalid("--name takes letters, digits, _ and -, such as pass-work.");
  const app = await buildApp(environmentFor(options), "model");
  const script = realpathSync(process.argv[1]!);
  // The link on PATH outlives an upgrade of Node; the file that it points to may not.
  const linked = app.programs.find("node");
  const command =
    linked && realpathSync(linked) === process.execPath && !linked.includes("multishell") ? linked : process.execPath;
  const host = HOSTS[name]!;
  const plain = { command, args: [script], env: launchEnvironment(app) };
  const launch = options.browser === undefined ? plain : withBrowser(plain, options.browser, app);
  if (host.interpolates) refusePlaceholders(launch, name);
  console.error(host.where);
  console.log(host.snippet(launch, serverName));
  if (script.includes("/_npx/")) console.error("This copy lies in npx's cache, which npm may clear. Install it.");
  for (const note of await notesOn(app.settings.env)) console.error(printable(note));
  if (options.browser)
    console.error("In its browser it can sign in unseen, with each entry at that entry's own sites.");
  return 0;
}
