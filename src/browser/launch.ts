// Reads the command that starts the browser's server, and refuses what could not be guarded.
import { readFileSync } from "node:fs";
import { invalid, misconfigured } from "../system/errors.ts";
import { unlessMissing } from "../system/files.ts";
import { isExecutable, type Programs } from "../system/programs.ts";
import type { Environment } from "../system/settings.ts";
import { quote } from "../system/text.ts";
import { type KnownServer, SERVERS } from "./servers.ts";

/** Options, in lower case and without dashes, that go round the relay or let other clients in. */
const UNGUARDED =
  /^((cdp|ws|remote)?endpoint|browserurl|u|w|autoconnect|extension|bind|port|slim|experimentaldevtools|browser(name)?=(firefox|webkit))(=|$)/;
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

/** Each option that the server would get, as `name=value`: from its command, its variables and its config file. */
function optionsOf(command: string[], env: Environment): string[] {
  const flags = command.flatMap((word, index) =>
    word.startsWith("-") ? (word.includes("=") ? word : `${word}=${command[index + 1] ?? ""}`) : [],
  );
  const variables = Object.entries(env).flatMap(([name, value]) =>
    value && name.startsWith("PLAYWRIGHT_MCP_") ? `${name.slice(15)}=${value}` : [],
  );
  const file = [...flags, ...variables].map((option) => /^-*config=(.+)/i.exec(option)?.[1]).find(Boolean);
  const text = (file && unlessMissing(() => readFileSync(file, "utf8"))) ?? "";
  const written = [...text.matchAll(/(\w+)"?\s*[:=]\s*"?(?!false)(\w+)/g)].map(([, name, value]) => `${name}=${value}`);
  return [...flags, ...variables, ...written];
}

/** Throws for a server or a mode that cannot be guarded. */
export function planLaunch(given: string[], programs: Programs, env: Environment): Launch {
  const server = Object.values(SERVERS).find(({ names }) => given.some((word) => names.test(word)));
  if (!server) {
    throw invalid("COMMAND must start @playwright/mcp or chrome-devtools-mcp.", "See `unix-pass-mcp config --help`.");
  }
  const own = given.slice(given.findIndex((word) => server.names.test(word)));
  const refused = optionsOf(own, env).find((option) => UNGUARDED.test(option.toLowerCase().replace(/[-_]/g, "")));
  if (refused) {
    const cause = `With ${quote(refused.replace(/=(?!firefox|webkit).*/is, ""))}, secrets in the browser could not be guarded.`;
    throw misconfigured(
      cause,
      "Leave it out: the server must start a Chromium browser of its own, and serve on stdio.",
    );
  }
  const at = given.findIndex((word) => own.includes(word) && /^(-e|--executable-?path)(=|$)/i.test(word));
  const [, joined] = given[at]?.split(/=(.*)/s) ?? [];
  const browser = findBrowser(
    programs,
    env.PASS_MCP_BROWSER_PROGRAM || (at < 0 ? undefined : (joined ?? given[at + 1])),
  );
  if (!browser)
    throw misconfigured("No Chrome or Chromium was found.", "Install one, or name it in PASS_MCP_BROWSER_PROGRAM.");
  return { server, command: at < 0 ? given : given.toSpliced(at, joined === undefined ? 2 : 1), browser };
}
