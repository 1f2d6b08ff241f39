// Reads the command that starts the browser's server, and refuses what could not be guarded.
import { readFileSync } from "node:fs";
import { invalid, misconfigured } from "../system/errors.ts";
import { unlessMissing } from "../system/files.ts";
import { isExecutable, type Programs } from "../system/programs.ts";
import type { Environment } from "../system/settings.ts";
import { quote } from "../system/text.ts";
import { type KnownServer, SERVERS } from "./servers.ts";

/** Options, in lower case and without dashes, that go round the relay or let other clients in. */
const UNGUARDED_OPTIONS = new Set([
  "endpoint",
  "cdpendpoint",
  "wsendpoint",
  "remoteendpoint",
  "browserurl",
  "u",
  "w",
  "autoconnect",
  "extension",
  "bind",
  "port",
  "slim",
  "experimentaldevtools",
]);
const OTHER_ENGINES = ["firefox", "webkit"];
const VARIABLE_PREFIX = "PLAYWRIGHT_MCP_";
/** `"name": value` in JSON, or `name = value` in INI, unless the value is false. */
const SETTING_IN_FILE = /(?<name>\w+)"?\s*[:=]\s*"?(?!false)(?<value>\w+)/g;
const BROWSER_FLAG = /^(-e|--executable-?path)(=|$)/i;
const BROWSERS = ["google-chrome", "google-chrome-stable", "chromium", "chromium-browser", "microsoft-edge"];
const MAC_BROWSERS = ["Google Chrome", "Chromium"].map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`);

export interface Launch {
  server: KnownServer;
  /** Without any option that names the browser. */
  command: string[];
  browser: string;
}

/** Undefined if there is none. */
export function findBrowser(programs: Programs, wanted: string | undefined): string | undefined {
  const places = (wanted ? [wanted] : [...BROWSERS, ...MAC_BROWSERS]).map((each) =>
    each.includes("/") ? each : programs.find(each),
  );
  return places.find((path) => path && isExecutable(path));
}

interface Option {
  name: string;
  value: string;
}

function plainName({ name }: Option): string {
  return name.toLowerCase().replace(/[-_]/g, "");
}

/** `--name=value`, or `--name` and the word after it. */
function flagAt(command: string[], index: number): Option & { wordCount: number } {
  const [name = "", ...rest] = (command[index] ?? "").split("=");
  if (rest.length > 0) return { name, value: rest.join("="), wordCount: 1 };
  return { name, value: command[index + 1] ?? "", wordCount: 2 };
}

/** Each option that the server would get: from its command, its variables and its config file. */
function optionsOf(command: string[], env: Environment): Option[] {
  const options: Option[] = command.flatMap((word, index) => (word.startsWith("-") ? [flagAt(command, index)] : []));
  for (const [name, value] of Object.entries(env)) {
    if (value && name.startsWith(VARIABLE_PREFIX)) options.push({ name: name.slice(VARIABLE_PREFIX.length), value });
  }
  const file = options.find((option) => plainName(option) === "config" && option.value !== "")?.value;
  const text = file ? unlessMissing(() => readFileSync(file, "utf8")) : undefined;
  for (const { groups } of (text ?? "").matchAll(SETTING_IN_FILE)) {
    options.push({ name: groups?.name ?? "", value: groups?.value ?? "" });
  }
  return options;
}

function checkGuardable(option: Option): void {
  const name = plainName(option);
  const isOtherEngine = ["browser", "browsername"].includes(name) && OTHER_ENGINES.includes(option.value.toLowerCase());
  if (!isOtherEngine && !UNGUARDED_OPTIONS.has(name)) return;
  // Any other value may be an address with a key in it.
  const shown = isOtherEngine ? `${option.name}=${option.value}` : option.name;
  const fix = "Leave it out: the server must start a Chromium browser of its own, and serve on stdio.";
  throw misconfigured(`With ${quote(shown)}, secrets in the browser could not be guarded.`, fix);
}

/** Throws for a server or a mode that cannot be guarded. */
export function planLaunch(given: string[], programs: Programs, env: Environment): Launch {
  const server = Object.values(SERVERS).find(({ names }) => given.some((word) => names.test(word)));
  if (!server) {
    throw invalid("COMMAND must start @playwright/mcp or chrome-devtools-mcp.", "See `unix-pass-mcp config --help`.");
  }
  // The words before the server's name are those of `npx` or `node`.
  const start = given.findIndex((word) => server.names.test(word));
  for (const option of optionsOf(given.slice(start), env)) checkGuardable(option);

  const flagIndex = given.findIndex((word, index) => index >= start && BROWSER_FLAG.test(word));
  const flag = flagIndex < 0 ? undefined : flagAt(given, flagIndex);
  const browser = findBrowser(programs, env.PASS_MCP_BROWSER_PROGRAM || flag?.value);
  if (!browser) {
    throw misconfigured("No Chrome or Chromium was found.", "Install one, or name it in PASS_MCP_BROWSER_PROGRAM.");
  }
  return { server, command: flag ? given.toSpliced(flagIndex, flag.wordCount) : given, browser };
}
