// Times the browser's tools through the server, beside the same browser server by itself.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { elapsed, figure, median, printHeading, printRow, sideBySide } from "./measure.js";
import { BIN, env, home, run, URI, write } from "./rig.js";

const ROWS = Array.from({ length: 300 }, (_, row) => `<li><a href=/${row}>Item ${row}</a> with some text`).join("");
const PAGE = `<!doctype html><form method=post><input name=user><input type=password name=password><button>Go</button></form><ul>${ROWS}</ul>`;
const OTHER_PAGES = {
  "/code": "<form method=post action=/done><input name=code autocomplete=one-time-code></form>",
  "/token": "<button onclick=\"this.after(' sk_' + crypto.randomUUID())\">Make</button>",
};
const SERVERS = {
  "@playwright/mcp": (url) => [
    ["browser_navigate", { url }],
    ["browser_snapshot", {}],
  ],
  "chrome-devtools-mcp": (url) => [
    ["navigate_page", { pageId: 1, url }],
    ["take_snapshot", { pageId: 1 }],
  ],
};

async function start(args, more) {
  const client = new Client({ name: "bench", version: "1" });
  const quiet = { CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS: "1", CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS: "1" };
  await client.connect(
    new StdioClientTransport({
      command: process.execPath,
      args,
      cwd: home,
      env: { ...env, ...quiet, ...more },
      stderr: "ignore",
    }),
  );
  const call = async ([name, parameters]) => {
    const { isError, content } = await client.callTool({ name, arguments: parameters });
    if (isError) throw new Error(content[0].text);
  };
  return { call, close: () => client.close() };
}

export async function timeBrowser(store) {
  const site = createServer((request, response) =>
    response.setHeader("content-type", "text/html").end(OTHER_PAGES[request.url] ?? PAGE),
  );
  await once(site.listen(0, "127.0.0.1"), "listening");
  const url = `http://localhost:${site.address().port}/`;
  const flags = `--host-resolver-rules='MAP localhost 127.0.0.1, MAP * ~NOTFOUND'${process.getuid() === 0 ? " --no-sandbox" : ""}`;
  const browser = write(join(home, "chromium"), `#!/bin/sh\nexec chromium "$@" ${flags}\n`);
  run("chmod", ["+x", browser]);
  store.pass(["insert", "-m", "localhost/ann"], `${randomBytes(18).toString("base64")}\n${URI}\n`);
  printHeading(
    "The browser, with a password masked",
    "Server",
    "Work",
    "Through us, ms",
    "By itself, ms",
    "Times that",
  );
  for (const [name, callsFor] of Object.entries(SERVERS)) {
    const folder = join(import.meta.dirname, "../node_modules", name);
    const [script] = Object.values(JSON.parse(readFileSync(join(folder, "package.json"))).bin);
    const command = [join(folder, script), "--isolated", "--headless", `--executable-path=${browser}`];
    const ours = await start([BIN, "browser", "--", process.execPath, ...command], {
      PASSWORD_STORE_DIR: store.dir,
      PASS_MCP_ALLOWED_PATHS: "*",
      PASS_MCP_ALLOW_WRITES: "1",
    });
    // With the flags that we add, so that both do the same work.
    const alone = await start([...command, ...(name.includes("playwright") ? ["--snapshot-mode=none"] : [])]);
    const [navigate, snapshot] = callsFor(url);
    const timeOwn = async (tool, path, argsFor = () => ({})) => {
      const times = [];
      for (let round = 0; round < 7; round++) {
        for (const each of [alone, ours]) await each.call(callsFor(url + path)[0]);
        times.push(await elapsed(() => ours.call([tool, { site: url, ...argsFor(round) }])));
      }
      printRow(name, tool, figure(median(times)), "", "");
    };
    await timeOwn("fill_login", "");
    for (const call of [navigate, snapshot]) {
      const [through, itself] = await sideBySide(
        61,
        () => ours.call(call),
        () => alone.call(call),
      );
      printRow(name, call[0], figure(through), figure(itself), figure(through / itself));
    }
    await timeOwn("fill_otp", "code");
    await timeOwn("save_from_page", "token", (round) => ({ name: `${name}/${round}`, kind: "token", click: "Make" }));
    await Promise.all([ours.close(), alone.close()]);
  }
  site.close().closeAllConnections();
}
