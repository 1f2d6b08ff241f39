// The browser servers that can be guarded: how each is started, and what of it is served.
import { readFileSync } from "node:fs";
import { invalid, misconfigured } from "../system/errors.ts";
import { unlessMissing } from "../system/files.ts";
import { isExecutable, type Programs } from "../system/programs.ts";
import type { Environment } from "../system/settings.ts";
import { quote } from "../system/text.ts";

export interface KnownServer {
  /** Tells it from its command. */
  sign: RegExp;
  /** The tested version, with a profile that stays in memory. */
  pinned: string[];
  /** Its tools that run no script and dump no memory, cookies or storage, each with those of its arguments that do neither. */
  tools: Record<string, string>;
}

export const SERVERS: Record<string, KnownServer> = {
  playwright: {
    sign: /@playwright\/mcp|playwright-mcp|mcp-server-playwright/,
    pinned: ["@playwright/mcp@0.0.88", "--isolated"],
    tools: {
      browser_click: "element target doubleClick button modifiers",
      browser_close: "",
      browser_console_messages: "level all filename",
      browser_drag: "startElement startTarget endElement endTarget",
      browser_emulate_media: "colorScheme reducedMotion forcedColors contrast media",
      browser_file_upload: "paths",
      browser_fill_form: "fields",
      browser_find: "text regex maxResults filename",
      browser_handle_dialog: "accept promptText",
      browser_hover: "element target",
      browser_mouse_click_xy: "x y button clickCount delay",
      browser_mouse_drag_xy: "startX startY endX endY",
      browser_mouse_move_xy: "x y",
      browser_mouse_wheel: "deltaX deltaY",
      browser_navigate: "url",
      browser_navigate_back: "",
      browser_network_requests: "static filter all filename",
      browser_pdf_save: "filename",
      browser_press_key: "key",
      browser_resize: "width height",
      browser_select_option: "element target values",
      browser_snapshot: "target filename depth boxes",
      browser_tabs: "action index url isolatedContext",
      browser_take_screenshot: "element target type filename fullPage scale omitBackground",
      browser_type: "element target text submit slowly",
      browser_wait_for: "time text textGone",
    },
  },
  "chrome-devtools": {
    sign: /chrome-devtools-mcp/,
    pinned: ["chrome-devtools-mcp@1.17.0", "--isolated", "--chrome-arg=--incognito"],
    tools: {
      click: "pageId uid dblClick includeSnapshot",
      close_page: "pageId",
      drag: "pageId from_uid to_uid includeSnapshot",
      fill: "pageId uid value includeSnapshot",
      fill_form: "pageId elements includeSnapshot",
      get_console_message: "pageId msgid",
      handle_dialog: "pageId action promptText",
      hover: "pageId uid includeSnapshot",
      list_console_messages: "pageId pageSize pageIdx types includePreservedMessages",
      list_network_requests: "pageId pageSize pageIdx resourceTypes includePreservedRequests",
      list_pages: "",
      navigate_page: "pageId type url ignoreCache handleBeforeUnload timeout",
      new_page: "url background isolatedContext timeout",
      press_key: "pageId key includeSnapshot",
      resize_page: "pageId width height",
      select_page: "pageId bringToFront",
      take_screenshot: "pageId format quality uid fullPage omitBackground filePath",
      take_snapshot: "pageId verbose filePath",
      type_text: "pageId text submitKey",
      upload_file: "pageId uid filePaths includeSnapshot",
      wait_for: "pageId text timeout visible",
    },
  },
};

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
  const server = Object.values(SERVERS).find(({ sign }) => given.some((word) => sign.test(word)));
  if (!server) {
    throw invalid("COMMAND must start @playwright/mcp or chrome-devtools-mcp.", "See `unix-pass-mcp config --help`.");
  }
  const own = given.slice(given.findIndex((word) => server.sign.test(word)));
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
