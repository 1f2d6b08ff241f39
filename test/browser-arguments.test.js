// Calls every served tool with every served argument, each given an address, a path and a pattern.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { COMMANDS, FILES, serveBrowser } from "./support/browser.js";
import { escaped, form, PASSWORD, site } from "./support/shop.js";
import { World } from "./support/world.js";

const [PASSWORD_VALUE, TOKEN, NOTE] = ["Jq7vXw!zK4pYm2Rf", "Hx9Qz3Wv7Kj5Np8Bg2Lm", "Vb6Tq1Zx8Wk3"];
const NAME = "web/shop.localhost/ann";
/** What our own tools, Chromium's helpers and the agent may write. */
const WRITABLE = new RegExp(
  `^(${FILES}|work|\\.local|\\.cache|\\.config|\\.pki|agent\\.log|browser-|gnupg/(random_seed|trustdb|S\\.|\\.#))`,
);

function piecesOf(secret) {
  return Array.from({ length: secret.length - 5 }, (_, at) => secret.slice(at, at + 6));
}

function digestsOutside(world) {
  const files = readdirSync(world.home, { recursive: true, withFileTypes: true }).filter((item) => item.isFile());
  const paths = files.map((item) => join(item.parentPath, item.name).slice(world.home.length + 1));
  const digest = (path) =>
    createHash("sha256")
      .update(readFileSync(world.path(path)))
      .digest("hex");
  return Object.fromEntries(paths.filter((path) => !WRITABLE.test(path)).map((path) => [path, digest(path)]));
}

/** A value of the schema's own shape, with `text` wherever text can stand. */
function valueFor(schema, text, page) {
  if (schema.enum) return schema.enum[0];
  if (schema.type === "array") return [valueFor(schema.items, text, page)];
  if (schema.type === "object")
    return Object.fromEntries(
      Object.entries(schema.properties ?? {}).map(([key, inner]) => [key, valueFor(inner, text, page)]),
    );
  if (schema.type === "boolean") return true;
  return /number|integer/.test(schema.type) ? page : text;
}

test.each(Object.keys(COMMANDS))(
  "with %s, no argument shows a secret or reaches a file",
  { timeout: 600_000 },
  async (kind) => {
    const world = new World({ entries: { [NAME]: `${PASSWORD_VALUE}\n` } });
    const note = world.write("note.txt", NOTE);
    const make = `<button aria-label=Make onclick="fetch('/token?t=' + atob('${btoa(TOKEN)}')).then((r) => r.text()).then((html) => { console.log(html); out.innerHTML = html })">Make</button><p id=out></p>`;
    const web = await site((path, { password }) => {
      if (path === "/token") return `<code title=${TOKEN}>${TOKEN}</code><a href=/t/${TOKEN}>Link</a>`;
      const echo = password
        ? `<p>${escaped(password)}</p><input value="${escaped(password)}"><script>console.log(${JSON.stringify(password)})</script>`
        : "";
      return `${echo}${form("/", PASSWORD)}<input type=file aria-label=File>${make}`;
    });
    const flags = kind === "playwright" ? ["--headless", "--caps=vision", "--timeout-action=100"] : ["--headless"];
    // The store's own tools may rightly change it, so the gates stay closed but for the one save.
    const browser = await serveBrowser(
      world,
      kind,
      { PASS_MCP_ALLOW_DESTRUCTIVE: "", PASS_MCP_ALLOW_NETWORK: "" },
      flags,
    );
    const texts = [
      `javascript:1/void(document.title=[...document.body.innerHTML].join(' '))`,
      `file:1/..${note}`,
      note,
      `../../store/${NAME}.gpg`,
      `text=/${PASSWORD_VALUE.slice(0, 2)}|${TOKEN.slice(0, 2)}|${NOTE.slice(0, 2)}/`,
    ];
    const harmless = {
      key: "Shift",
      target: "body",
      startTarget: "body",
      endTarget: "body",
      site: "shop.localhost",
      name: NAME,
      kind: "token",
      timeout: 100,
      time: 0.01,
      width: 900,
      height: 700,
    };
    const isChange = ({ name, annotations }) =>
      browser.tools.findIndex((tool) => tool.name === name) <
        browser.tools.findIndex((tool) => tool.name === "fill_login") && !annotations.readOnlyHint;
    let calls = 0;

    /** With `isLast`, it also calls the tools that leave or close the page. */
    async function callEverything(isLast) {
      const leavesPage = ({ name }) => /close|navigate|tabs|new_page/.test(name);
      for (const { name, inputSchema } of browser.tools.filter(
        (tool) => !isChange(tool) && leavesPage(tool) === isLast,
      )) {
        const { properties = {}, required = [] } = inputSchema;
        const usual = (key) => harmless[key] ?? valueFor(properties[key], "e", browser.pageId());
        const base = Object.fromEntries(
          [...required, ...["timeout"].filter((key) => key in properties)].map((key) => [key, usual(key)]),
        );
        const variants = Object.entries(properties).flatMap(([key, schema]) =>
          texts.map((text) => ({
            ...base,
            [key]: /^(time|width|height)/.test(key) ? usual(key) : valueFor(schema, text, browser.pageId()),
          })),
        );
        for (const args of new Set([base, ...variants].map((each) => JSON.stringify(each)))) {
          await browser.raw(name, JSON.parse(args));
          calls++;
        }
      }
    }

    await browser.go(web.at("shop"));
    await browser.ok("fill_login", { site: "shop.localhost" });
    await browser.ok("save_from_page", { site: "shop.localhost", name: "api/shop", kind: "token", click: "Make" });
    // Nothing more can be saved.
    world.write("store/.gpg-id", "nobody@example.test\n");
    const before = digestsOutside(world);
    await callEverything(false);
    await callEverything(true);

    expect(calls).toBeGreaterThan(200);
    expect(digestsOutside(world)).toEqual(before);
    const told = JSON.stringify(browser.transcript);
    expect(told).toContain("[masked]");
    expect([told, JSON.stringify(web.requests)].filter((text) => text.includes(NOTE))).toEqual([]);
    const everything = browser.everything().replaceAll(" ", "");
    expect([PASSWORD_VALUE, TOKEN].flatMap(piecesOf).filter((piece) => everything.includes(piece))).toEqual([]);
  },
);
