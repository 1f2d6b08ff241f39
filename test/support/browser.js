import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { findBrowser } from "../../src/browser/launch.ts";
import { ALL_GATES, BIN, which } from "./world.js";

const MODULES = join(import.meta.dirname, "../../node_modules");
const script = (name, command) =>
  join(MODULES, name, JSON.parse(readFileSync(join(MODULES, name, "package.json"))).bin[command]);

export const COMMANDS = {
  playwright: [process.execPath, script("@playwright/mcp", "playwright-mcp"), "--isolated", "--timeout-settle=0"],
  "chrome-devtools": [process.execPath, script("chrome-devtools-mcp", "chrome-devtools-mcp"), "--isolated"],
};

/** A Chromium that resolves nothing but loopback, and notes its process ID. */
export function offlineBrowser(world) {
  const flags = `--host-resolver-rules='MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND'${process.getuid() === 0 ? " --no-sandbox" : ""}`;
  return world.script(
    "chromium",
    `echo $$ > "$HOME/browser-pid"; printf '%s\\n' "$@" > "$HOME/browser-flags"; exec '${findBrowser({ find: which })}' "$@" ${flags}`,
  );
}

/** The folder that the latest browser keeps its profile in. */
export function profileOf(world) {
  return /^--user-data-dir=(.*)$/m.exec(world.read("browser-flags"))?.[1];
}

/** Every browser, relay and helper has the profile or the private folder in its arguments. */
export function processesIn(world) {
  const folders = [world.path(".local/state/unix-pass-mcp/browser"), profileOf(world)].filter(Boolean);
  const lines = world.run("ps", ["-axww", "-o", "args="]).toString().split("\n");
  return lines.filter((line) => folders.some((folder) => line.includes(folder)));
}

export const FILES = "Downloads/unix-pass-mcp";

/** Our server in front of a browser's, with one set of verbs for both kinds. `transcript` has all that they answered. */
export async function serveBrowser(world, kind, env = {}, flags = ["--headless"], { isKept = false } = {}) {
  const work = world.path("work");
  const isFirst = mkdirSync(work, { recursive: true }) !== undefined;
  // This runs after the clients have closed, and before the home is removed.
  onTestFinished(async () => {
    if (isFirst) await vi.waitUntil(() => processesIn(world).length === 0, { timeout: 60_000 });
  });
  const server = await world.serve(
    { ...ALL_GATES, PASS_MCP_SEALED_PATHS: "*", PASS_MCP_BROWSER_PROGRAM: offlineBrowser(world), TMPDIR: work, ...env },
    {
      args: [BIN, "browser", "--", ...COMMANDS[kind].filter((word) => !isKept || word !== "--isolated"), ...flags],
      cwd: work,
    },
  );
  const transcript = [];
  const callTool = server.client.callTool.bind(server.client);
  server.client.callTool = async (...call) => transcript[transcript.push(await callTool(...call)) - 1];
  const raw = (name, args = {}) => server.client.callTool({ name, arguments: args });
  const text = async (name, args) => {
    const { content, isError } = await raw(name, args);
    expect(isError, content[0].text).toBeFalsy();
    return content.map((item) => item.text).join("\n");
  };
  let pageId = 1;
  const uidOf = async (name) =>
    new RegExp(`uid=(\\S+) \\w+ "${name}"`).exec(await text("take_snapshot", { pageId }))[1];
  const verbs = {
    playwright: {
      go: (url) => text("browser_navigate", { url }),
      tryToGo: (url) => raw("browser_navigate", { url }),
      back: () => raw("browser_navigate_back"),
      look: () => text("browser_snapshot"),
      press: (key) => text("browser_press_key", { key }),
      click: (name) => text("browser_click", { target: `[aria-label="${name}"]` }),
      shoot: (filename) => raw("browser_take_screenshot", { scale: "css", filename }),
      selectTab: (index) => text("browser_tabs", { action: "select", index }),
      openTab: (url) => text("browser_tabs", { action: "new", url }),
      logs: async () =>
        (await text("browser_console_messages", { level: "debug", all: true })) +
        (await text("browser_network_requests", { static: true })),
      async upload(name, path) {
        await verbs.click(name);
        const result = await raw("browser_file_upload", { paths: [path] });
        if (result.isError) await raw("browser_file_upload");
        return result;
      },
    },
    "chrome-devtools": {
      async go(url) {
        pageId = Number(/^(\d+):/m.exec(await text("list_pages"))[1]);
        return text("navigate_page", { pageId, url });
      },
      tryToGo: (url) => raw("navigate_page", { pageId, url }),
      back: () => raw("navigate_page", { pageId, type: "back" }),
      look: () => text("take_snapshot", { pageId, verbose: true }),
      press: (key) => text("press_key", { pageId, key }),
      click: async (name) => text("click", { pageId, uid: await uidOf(name) }),
      shoot: (filePath) => raw("take_screenshot", { pageId, filePath }),
      async selectTab(index) {
        pageId = Number((await text("list_pages")).match(/^\d+(?=:)/gm)[index]);
        return text("select_page", { pageId, bringToFront: true });
      },
      async openTab(url) {
        pageId = Number((await text("new_page", { url })).match(/^\d+(?=:)/gm).at(-1));
      },
      logs: async () =>
        (await text("list_console_messages", { pageId, includePreservedMessages: true })) +
        (await text("list_network_requests", { pageId })),
      upload: async (name, path) => raw("upload_file", { pageId, uid: await uidOf(name), filePaths: [path] }),
    },
  }[kind];

  /** Calls each of the browser server's tools, with arguments that leave the page where it is. */
  async function callAll() {
    const first = server.tools.findIndex(({ name }) => name === "save_from_page") + 1;
    const samples = {
      pageId,
      level: "debug",
      static: true,
      scale: "css",
      key: "Shift",
      width: 900,
      height: 700,
      msgid: 1,
      text: kind === "playwright" ? "e" : ["e"],
    };
    for (const { name, inputSchema } of server.tools.slice(first).filter((tool) => !/close|navigate/.test(tool.name))) {
      const keys = Object.keys(inputSchema.properties).filter((key) => key in samples);
      await raw(name, {
        ...Object.fromEntries(keys.map((key) => [key, samples[key]])),
        ...(name === "wait_for" && { timeout: 50 }),
      });
    }
  }

  /** All that the host has got, and every file that is not encrypted. */
  function everything() {
    const folders = [world.home, profileOf(world)].filter((folder) => folder && existsSync(folder));
    const files = folders
      .flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }))
      .filter((item) => item.isFile());
    const contents = files.map((item) => {
      try {
        return readFileSync(join(item.parentPath, item.name), "latin1").replaceAll("\0", "");
      } catch {
        return "";
      }
    });
    return [JSON.stringify(transcript), server.stderr, ...contents].join("\n");
  }
  return Object.assign(server, verbs, { raw, text, pageId: () => pageId, transcript, callAll, everything });
}
