import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished } from "vitest";
import { findBrowser } from "../../src/browser/servers.ts";
import { ALL_GATES, BIN, which } from "./world.js";

const MODULES = join(import.meta.dirname, "../../node_modules");
const script = (name, command) =>
  join(MODULES, name, JSON.parse(readFileSync(join(MODULES, name, "package.json"))).bin[command]);

export const COMMANDS = {
  playwright: [process.execPath, script("@playwright/mcp", "playwright-mcp"), "--isolated", "--timeout-settle=0"],
  "chrome-devtools": [
    process.execPath,
    script("chrome-devtools-mcp", "chrome-devtools-mcp"),
    "--isolated",
    "--chrome-arg=--incognito",
  ],
};

/** A Chromium that resolves nothing but loopback, and notes its process ID. */
export function offlineBrowser(world) {
  const flags = `--host-resolver-rules='MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND'${process.getuid() === 0 ? " --no-sandbox" : ""}`;
  return world.script(
    "chromium",
    `echo $$ > "$HOME/browser-pid"; exec '${findBrowser({ find: which })}' "$@" ${flags}`,
  );
}

/** Every browser, relay and helper has the temporary folder in its arguments. */
export function processesIn(world) {
  const lines = world.run("ps", ["-axww", "-o", "args="]).toString().split("\n");
  return lines.filter((line) => line.includes(world.path("work")));
}

/** Our server in front of a browser's, with one set of verbs for both kinds. `transcript` has all that they answered. */
export async function serveBrowser(world, kind, env = {}, flags = ["--headless"]) {
  const work = world.path("work");
  const isFirst = mkdirSync(work, { recursive: true }) !== undefined;
  // This runs after the clients have closed, and before the home is removed.
  onTestFinished(async () => {
    while (isFirst && processesIn(world).length > 0) await sleep(20);
  });
  const server = await world.serve(
    { ...ALL_GATES, PASS_MCP_SEALED_PATHS: "*", PASS_MCP_BROWSER_PROGRAM: offlineBrowser(world), TMPDIR: work, ...env },
    {
      args: [BIN, "browser", "--", ...COMMANDS[kind], ...flags],
      cwd: work,
      options: { capabilities: { roots: {} } },
      prepare: (client) =>
        client.setRequestHandler("roots/list", () => ({ roots: [{ uri: pathToFileURL(work).href }] })),
    },
  );
  const transcript = [];
  const callTool = server.client.callTool.bind(server.client);
  server.client.callTool = async (...call) => transcript[transcript.push(await callTool(...call)) - 1];
  const raw = (name, args = {}) => server.client.callTool({ name, arguments: args });
  const text = async (name, args) => {
    const { content, isError } = await raw(name, args);
    expect(isError, content[0].text).toBeFalsy();
    return content[0].text;
  };
  let pageId = 1;
  const verbs = {
    playwright: {
      go: (url) => text("browser_navigate", { url }),
      back: () => raw("browser_navigate_back"),
      look: () => text("browser_snapshot"),
      press: (key) => text("browser_press_key", { key }),
      click: (name) => text("browser_click", { target: `[aria-label="${name}"]` }),
      shoot: () => raw("browser_take_screenshot", { scale: "css" }),
    },
    "chrome-devtools": {
      async go(url) {
        pageId = Number(/^(\d+):/m.exec(await text("list_pages"))[1]);
        return text("navigate_page", { pageId, url });
      },
      back: () => raw("navigate_page", { pageId, type: "back" }),
      look: () => text("take_snapshot", { pageId, verbose: true }),
      press: (key) => text("press_key", { pageId, key }),
      async click(name) {
        const [, uid] = new RegExp(`uid=(\\S+) \\w+ "${name}"`).exec(await text("take_snapshot", { pageId }));
        return text("click", { pageId, uid });
      },
      shoot: () => raw("take_screenshot", { pageId }),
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
    const files = readdirSync(world.home, { recursive: true, withFileTypes: true }).filter((item) => item.isFile());
    const contents = files.map((item) => {
      try {
        return readFileSync(join(item.parentPath, item.name), "latin1").replaceAll("\0", "");
      } catch {
        return "";
      }
    });
    return [JSON.stringify(transcript), server.stderr, ...contents].join("\n");
  }
  return Object.assign(server, verbs, { raw, transcript, callAll, everything });
}
