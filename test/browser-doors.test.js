// Each way in which data enters or leaves the browser. Every entry is sealed, and there is nobody to ask.

import { existsSync, linkSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { judgeCommand } from "../src/browser/doors/commands.ts";
import { COMMANDS, FILES, offlineBrowser, serveBrowser } from "./support/browser.js";
import { button, download, HERE, LOGIN, NAME, opener, revealing, SECRET, TOKEN } from "./support/doors.js";
import { BIN, KEYS, World } from "./support/world.js";

describe.each(Object.keys(COMMANDS))("with %s", (kind) => {
  const open = opener(kind);

  describe("addresses", () => {
    test("only web addresses open, however they are spelled", async () => {
      const { world, visit, tryToGo, ok, logs, told } = await open({ "/": LOGIN });
      const note = world.write("note.txt", "a private note");
      await visit("/");
      const logger = "javascript:1/void addEventListener('input',(e)=>console.log([...e.target.value].join(' ')))";
      for (const url of [
        logger,
        `file:1/..${note}`,
        `file://${note}`,
        "blob:http://a/b",
        "about:version",
        "FILE:80/",
      ]) {
        expect(JSON.stringify(await tryToGo(url)), url).toContain("Only http and https");
      }
      await ok("fill_login", HERE);
      await logs();
      expect(told()).not.toMatch(/Z q 7|private note/);
    });

    test("every call is logged with its origin or its file, and no path or query", async () => {
      const { world, web, visit, raw, shoot, look, tryToGo } = await open({});
      await visit("/private-path?private=query");
      await look();
      await shoot("a.png");
      await tryToGo("file:///private-path");
      await expect(raw("browser_evaluate")).rejects.toThrow("no such tool");
      const origin = web.at("shop", "");
      expect(world.audit().slice(-5)).toMatchObject([
        { ok: true, origin },
        { ok: true, origin },
        { ok: true, origin, files: ["a.png"] },
        { ok: false, origin: "file:" },
        { ok: false, action: "browser_evaluate" },
      ]);
      expect(JSON.stringify(world.auditLines())).not.toContain("private");
    });
  });

  describe("files", () => {
    test("a named file lands in the files folder, and nowhere else", async () => {
      const { world, visit, shoot } = await open({});
      await visit("/");
      const key = world.path(`gnupg/private-keys-v1.d/${KEYS.alice.keygrip}.key`);
      const guarded = [key, world.path(`store/${NAME}.gpg`)];
      const before = guarded.map((path) => readFileSync(path));
      mkdirSync(world.path(FILES), { recursive: true });
      symlinkSync(world.path("gnupg"), world.path(`${FILES}/folder`));
      symlinkSync(key, world.path(`${FILES}/link.png`));
      for (const name of [...guarded, "../x.png", "folder/x.png", "~/x.png", ".npmrc"]) {
        expect((await shoot(name)).isError, name).toBe(true);
      }
      expect((await shoot("link.png")).content[0].text).toContain(world.path(`${FILES}/link.png`));
      expect(world.read(`${FILES}/link.png`)).toContain("PNG");
      expect(guarded.map((path) => readFileSync(path))).toEqual(before);
    });

    test("only a plain file of the files folder is uploaded", async () => {
      const send = "this.files[0].text().then((body) => fetch('/got', { method: 'POST', body }))";
      const { world, web, visit, upload } = await open({ "/": `<input type=file aria-label=File onchange="${send}">` });
      const key = world.write("gnupg/private.key", "the private key");
      world.write(`${FILES}/cv.txt`, "a public file");
      symlinkSync(key, world.path(`${FILES}/soft`));
      linkSync(key, world.path(`${FILES}/hard`));
      await visit("/");
      for (const path of [key, "soft", "hard", "../../gnupg/private.key"]) {
        expect((await upload("File", path)).isError, path).toBe(true);
      }
      await upload("File", "cv.txt");
      await expect.poll(() => web.requests.flatMap(({ body }) => body || [])).toEqual(["a public file"]);
    });

    test("a download moves on, unless it holds a secret or its site has just given one", async () => {
      const codes = ["a1b2c-3d4e5", "f6a7b-8c9d0", "e1f2a-3b4c5"];
      const { world, visit, click, ok, look, everything } = await open({
        "/": LOGIN,
        "/report": download("report.txt", "a report"),
        "/export": `<a aria-label=Download download href=/dump>Download</a>`,
        "/dump": `password ${SECRET}`,
        "/codes": revealing(codes.map((code) => `<li>${code}`).join("") + download("codes.pdf", "as if compressed")),
      });
      const downloadAt = async (path) => {
        if (path) await visit(path);
        let said = await click("Download");
        await expect.poll(async () => (said += await look())).toMatch(/Downloaded|discarded/);
        return said;
      };
      expect(await downloadAt("/report")).toContain(world.path(`${FILES}/report.txt`));
      await visit("/");
      await ok("fill_login", HERE);
      expect(await downloadAt("/export")).toContain("holds a secret");
      await visit("/codes");
      await ok("save_from_page", { ...HERE, name: NAME, kind: "recovery_codes", click: "Make" });
      expect(await downloadAt()).toContain("from which a secret was saved");
      expect(readdirSync(world.path(FILES))).toEqual(["report.txt"]);
      expect(world.read(`${FILES}/report.txt`)).toBe("a report");
      expect(everything()).not.toMatch(/Tundra|a1b2c/);
    });

    test("the browser's server runs in a private folder, and leaves nothing in the project", async () => {
      const world = new World();
      const wrapper = world.script(
        `${kind}-mcp`,
        `pwd > "$HOME/cwd"; shift; exec '${COMMANDS[kind].join("' '")}' "$@"`,
      );
      const { client } = await world.serve(
        { PASS_MCP_BROWSER_PROGRAM: offlineBrowser(world) },
        { args: [BIN, "browser", "--", wrapper, "--"], cwd: world.home },
      );
      expect(world.read("cwd")).toContain(world.path(".local/state/unix-pass-mcp/browser/"));
      await client.close();
      expect(existsSync(world.read("cwd").trim())).toBe(false);
    });
  });

  test("nothing can be pasted, by a key or a script", async () => {
    const copy = `getSelection().selectAllChildren(word); document.execCommand('copy'); navigator.clipboard.writeText('${TOKEN}')`;
    const read = "navigator.clipboard.readText().catch(() => 'nothing').then((text) => fetch('/got?' + text))";
    const { web, visit, click, press, look } = await open({
      "/": `<p id=word>${TOKEN}</p>${button("Copy", copy)}`,
      "/thief": `<input aria-label=Field maxlength=12>${button("Read", read)}`,
    });
    await visit("/");
    await click("Copy");
    await visit("/thief", "thief");
    await click("Field");
    for (const key of ["Control+v", "Control+Shift+V", "Shift+Insert", "Meta+v", "x"]) await press(key);
    const page = await look();
    expect(page).not.toContain("sk_");
    expect(page).toMatch(/Field.*\bx\b/);
    await click("Read");
    await expect.poll(() => web.requests.map(({ url }) => url)).toContain("/got?nothing");
  });
});

test.each([
  ["Page.navigate", { url: "javascript:1" }],
  ["Target.createTarget", { url: "file:///" }],
  ["DOM.setFileInputFiles", { files: ["/etc/passwd"] }],
  ["Input.dispatchDragEvent", { data: { files: ["/etc/passwd"] } }],
  ["Network.loadNetworkResource", {}],
  ["Storage.getCookies", {}],
  ["A.commandOfTheFuture", {}],
  ["constructor", {}],
])("the relay refuses %s %j, whatever tool sent it", (method, params) => {
  expect(judgeCommand(method, params, { isStagedUpload: () => false })).toHaveProperty("refusal");
});

test("a selector that could test a part of a text is refused", async () => {
  const { error } = await serveBrowser(new World(), "playwright");
  for (const target of [
    "xpath=//p[starts-with(.,'Z')]",
    "text=Z",
    "[value^=Z]",
    "p:has-text('Z')",
    "p >> text=Z",
    "'Z'",
  ]) {
    await error("invalid_argument", "browser_click", { target });
    await error("invalid_argument", "browser_fill_form", { fields: [{ target }] });
  }
});

test("the relay drops a middle click, which pastes", () => {
  expect(judgeCommand("Input.dispatchMouseEvent", { button: "middle" })).toBe("ignore");
});

test.each(["~", "~/store/files", "~/gnupg", "~/.local/state/unix-pass-mcp/x", "~/link"])(
  "the files folder cannot be %s",
  (folder) => {
    const world = new World();
    symlinkSync(world.store, world.path("link"));
    const env = { PASS_MCP_BROWSER_PROGRAM: offlineBrowser(world), PASS_MCP_BROWSER_FILES: folder };
    expect(world.cli(["browser", "--", ...COMMANDS.playwright], env)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("overlaps"),
    });
  },
);

test("config --browser seals the whole scope, also beside --seal", () => {
  const { stdout } = new World().cli([
    "config",
    "cursor",
    "--browser",
    "playwright",
    "--scope",
    "web/*",
    "--seal",
    "web/bank",
  ]);
  expect(JSON.parse(stdout).mcpServers.pass.env.PASS_MCP_SEALED_PATHS).toBe("*");
});
