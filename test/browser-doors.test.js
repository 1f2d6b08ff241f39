// Each way in which data enters or leaves the browser. Every entry is sealed, and there is nobody to ask.

import { createCipheriv, pbkdf2Sync } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { PNG } from "pngjs";
import encodeQR from "qr";
import { describe, expect, test } from "vitest";
import { judgeCommand } from "../src/browser/doors/commands.ts";
import { COMMANDS, FILES, offlineBrowser, processesIn, profileOf, serveBrowser } from "./support/browser.js";
import { form, PASSWORD, sentBy, site } from "./support/shop.js";
import { BIN, KEYS, SEED, URI, World } from "./support/world.js";

const SECRET = "Zq7-vex!Tundra42";
const TOKEN = "sk_CANARY9f3b17c4e2d8a605";
const NAME = "web/shop.localhost/ann";
const HERE = { site: "shop.localhost" };
const LOGIN = form("/in", PASSWORD);
const button = (name, script) => `<button aria-label="${name}" onclick="${script}">${name}</button>`;
const revealing = (html) =>
  `<template id=t>${html}</template>${button("Make", "out.append(t.content)")}<div id=out></div>`;
const qrOf = (text) => `data:image/gif;base64,${Buffer.from(encodeQR(text, "gif", { scale: 4 })).toString("base64")}`;
const download = (name, text) =>
  `<a aria-label=Download download="${name}" href="data:application/octet-stream,${encodeURIComponent(text)}">Download</a>`;

/** How much ink a screenshot has. */
function darkPixels(result) {
  expect(result.isError, JSON.stringify(result.content[0])).toBeFalsy();
  const { data } = PNG.sync.read(Buffer.from(result.content.find(({ type }) => type === "image").data, "base64"));
  return data.filter((value, at) => at % 4 === 1 && value < 60).length;
}

describe.each(Object.keys(COMMANDS))("with %s", (kind) => {
  async function open(pages, { entries = { [NAME]: `${SECRET}\n` }, env, flags } = {}) {
    const world = new World({ entries });
    const web = await site((path, data, response) => {
      const page = pages[path];
      return typeof page === "function" ? page({ data, response, at: web.at }) : page;
    });
    const browser = await serveBrowser(world, kind, env?.(world), flags);
    const visit = (path, host = "shop") => browser.go(web.at(host, path));
    return { ...browser, world, web, visit, told: () => JSON.stringify(browser.transcript) };
  }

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

  describe("pages", () => {
    test("a password that the page has filled in is not shown, and is still sent", async () => {
      const show = "<button type=button aria-label=Show onclick=\"password.type = 'text'\">Show</button>";
      const { web, visit, look, click, press, told } = await open({
        "/": form("/in", `<input type=password name=password aria-label=Password value="Wifi  pass-9931">${show}`),
      });
      await visit("/");
      await look();
      await click("Show");
      await look();
      await click("Password");
      await press("Enter");
      await expect.poll(() => sentBy(web)).toEqual([{ password: "Wifi  pass-9931" }]);
      expect(told()).not.toContain("9931");
    });

    test.each([
      ["a soft hyphen", "Zq7-vex!&shy;Tundra42"],
      ["a zero-width space, in two elements", "Zq7-vex!&#x200b;<span>Tundra42</span>"],
      ["an element for each character", Array.from(SECRET, (char) => `<span>${char}</span>`).join("")],
    ])("a password with %s becomes one mask, in a picture too", async (_, html) => {
      const pages = { "/": LOGIN, "/echo": `<meta charset=utf-8><p>${html}`, "/mask": "<p>[masked]" };
      const { visit, ok, look, shoot } = await open(pages);
      await visit("/");
      await ok("fill_login", HERE);
      await visit("/mask");
      const inkOfMask = darkPixels(await shoot());
      await visit("/echo");
      expect(await look()).not.toContain("Tundra");
      expect(darkPixels(await shoot())).toBe(inkOfMask);
    });

    test("signing in hides the entry's seed and recovery codes, however the page splits them", async () => {
      const groups = SEED.toLowerCase().replace(/.{4}/g, "<div>$&</div>");
      const { visit, ok, look } = await open(
        { "/": LOGIN, "/in": `<p>Seed ${SEED}</p>${groups}<p>Code k7q2m-9xw4t</p><p>The end</p>` },
        { entries: { [NAME]: `${SECRET}\n${URI}\nRecovery codes:\n\nk7q2m-9xw4t\n` } },
      );
      await visit("/");
      await ok("fill_login", HERE);
      const page = await look();
      expect(page).toContain("The end");
      expect(page).not.toMatch(/gezd|gnbv|k7q2m/i);
    });

    test("a blank tab is scrubbed too", async () => {
      const print = (text) =>
        button(
          "Print",
          `window.open('').document.write('<h1>' + [...'${[...text].reverse().join("")}'].reverse().join(''))`,
        );
      const { visit, ok, click, selectTab, shoot } = await open({
        "/": revealing(`<code>${TOKEN}</code>`) + print(TOKEN),
        "/control": print("[masked]"),
      });
      await visit("/");
      await ok("save_from_page", { ...HERE, name: "api/shop", kind: "token", click: "Make" });
      await click("Print");
      await visit("/control");
      await click("Print");
      await selectTab(1);
      const printed = darkPixels(await shoot());
      await selectTab(2);
      expect(printed).toBe(darkPixels(await shoot()));
    });

    test.each([
      ["drawn 320 by 240", "width=320 height=240"],
      ["square", "width=200"],
    ])("a QR code that is %s is saved, and in no screenshot then or later", async (_, size) => {
      const image = `<img ${size} src="${qrOf(URI)}">`;
      const { world, visit, ok, shoot } = await open({
        "/": revealing(image),
        "/again": image,
        "/half": `<div style="height: 120px; overflow: auto">${image}</div>`,
        "/other": `<img width=200 src="${qrOf("https://shop.localhost/app")}">`,
      });
      await visit("/");
      await ok("save_from_page", { ...HERE, name: NAME, kind: "otp", click: "Make" });
      expect(world.show(NAME)).toContain(SEED);
      for (const path of [undefined, "/again", "/half"]) {
        if (path) await visit(path);
        expect(darkPixels(await shoot()), path).toBeLessThan(1000);
      }
      await visit("/other");
      expect(darkPixels(await shoot())).toBeGreaterThan(5000);
    });

    test("the request list cannot be searched for a saved token", async () => {
      const { tools, visit, ok, logs } = await open({
        "/": `${button("Make", `fetch('/x?token=${TOKEN}').then(() => (out.textContent = '${TOKEN}'))`)}<p id=out>`,
      });
      await visit("/");
      await ok("save_from_page", { ...HERE, name: "api/shop", kind: "token", click: "Make" });
      expect(await logs()).toContain("token=[masked]");
      expect(tools.flatMap(({ inputSchema }) => Object.keys(inputSchema.properties ?? {}))).not.toContain("filter");
    });

    test("a console preview shows no part of a password", async () => {
      const log = (length) => `console.log({ body: "${"a".repeat(length)}${SECRET}${"b".repeat(90)}" })`;
      const { visit, ok, logs } = await open({ "/": LOGIN, "/in": `<script>${[40, 44].map(log).join(";")}</script>` });
      await visit("/");
      await ok("fill_login", HERE);
      expect(await logs()).not.toContain("Zq7");
    });

    test("an address cannot scroll to a guess", async () => {
      const report = "setTimeout(() => fetch('/at?' + scrollY), 700)";
      const { web, visit } = await open({
        "/": `<div style="height: 3000px"></div><p>far down</p><script>${report}</script>`,
      });
      await visit("/#:~:text=far");
      await expect
        .poll(() => web.requests.find(({ url }) => url.startsWith("/at"))?.url, { timeout: 10_000 })
        .toBe("/at?0");
    });

    test("another site cannot find a numeric recovery code by listing numbers", async () => {
      const numbers = "48371905 48371906 48371907";
      const { visit, ok, look } = await open(
        { "/": LOGIN, "/in": numbers },
        { entries: { [NAME]: `${SECRET}\nrecovery_codes: 48371906\n` } },
      );
      await visit("/");
      await ok("fill_login", HERE);
      expect(await look()).toContain("48371905 [masked] 48371907");
      await visit("/in", "thief");
      expect(await look()).toContain(numbers);
    });

    test("the browser closes if a secret of the model's own overlaps a real one", async () => {
      const guess = "web/thief.localhost/x";
      const { visit, ok, error, tryToGo, web, shoot } = await open(
        { "/": LOGIN, "/echo": `<p>Wrong password: ${SECRET}` },
        { entries: { [NAME]: `${SECRET}\n`, [guess]: "Wrong password: Zq\n" } },
      );
      for (const host of ["shop", "thief"]) {
        await visit("/", host);
        await ok("fill_login", { site: `${host}.localhost` });
      }
      await tryToGo(web.at("shop", "/echo"));
      expect((await shoot()).content[0].text).toContain("The browser is closed");
      await error("sealed", "fill_login", HERE);
    });

    test("waiting for a guess tells nothing of a secret that comes late", async () => {
      const late = `<p id=out></p><script>setTimeout(() => (out.textContent = atob("${btoa(SECRET)}")), 1200)</script>`;
      const { visit, ok, raw, pageId } = await open({ "/": LOGIN, "/late": late });
      await visit("/");
      await ok("fill_login", HERE);
      await visit("/late");
      const answer = await (kind === "playwright"
        ? raw("browser_wait_for", { text: SECRET.slice(0, 3) })
        : raw("wait_for", { pageId: pageId(), text: [SECRET.slice(0, 3)] }));
      expect(answer.content[0].text).toContain("withheld");
    });
  });

  describe("what is saved", () => {
    const secret = "Ab8Q~x!k#2$vB@9z*Lm4^pT";
    test.each([
      ["token", `<p>Client ID <code>0f3a9c77e2b1d4a6</code></p><p>Client secret <code>${secret}</code></p>`, secret],
      ["token", "<p>Your new token is Ab3d RY7d Kp2x 9QmT b4Lw Z8rv</p>", "Ab3d RY7d Kp2x 9QmT b4Lw Z8rv"],
      ["recovery_codes", "<p>Keep this recovery key (k7q2m9xw4t) safe.</p>", "k7q2m9xw4t"],
    ])("a %s is saved from %s", async (wanted, html, value) => {
      const { world, visit, ok, look, told } = await open({ "/": revealing(html) });
      const name = wanted === "token" ? "api/shop" : NAME;
      await visit("/");
      await ok("save_from_page", { ...HERE, name, kind: wanted, click: "Make" });
      expect(world.show(name).split("\n")).toContain(wanted === "token" ? value : `recovery_codes: ${value}`);
      await look();
      expect(told()).not.toContain(value.slice(0, 4));
    });

    test.each([
      ["a prompt", button("Make", `prompt('Copy your token', '${TOKEN}')`)],
      [
        "a frame of the site",
        button("Make", "document.body.innerHTML = `<iframe src=${location.origin.replace('shop', 'api.shop')}/token>`"),
      ],
    ])("a token is saved from %s", async (_, page) => {
      const { world, visit, ok } = await open({ "/": page, "/token": `<code>${TOKEN}</code>` });
      await visit("/");
      await ok("save_from_page", { ...HERE, name: "api/shop", kind: "token", click: "Make" });
      expect(world.show("api/shop")).toBe(`${TOKEN}\n`);
    });

    test.each([
      ["a bold prefix", `<code><b>sk_</b>${TOKEN.slice(3)}</code>`],
      ["a bold end", `<code>${TOKEN.slice(0, -4)}<b>${TOKEN.slice(-4)}</b></code><button>Copy</button>`],
      ["a place to wrap", `<code>${TOKEN.slice(0, 19)}<wbr>${TOKEN.slice(19)}</code>`],
      ["a wrapped line", `<p style="width:5em">${TOKEN.slice(0, 19)}<wbr>${TOKEN.slice(19)}</p>`],
    ])("a token with %s is saved whole", async (_, html) => {
      const { world, visit, ok, look } = await open({ "/": revealing(`Token ${html}`) });
      await visit("/");
      await ok("save_from_page", { ...HERE, name: "api/shop", kind: "token", click: "Make" });
      expect(world.show("api/shop")).toBe(`${TOKEN}\n`);
      expect(await look()).not.toMatch(/sk_|a605/);
    });

    test("after a confirmation, a second call waits for the new token and passes over the old one", async () => {
      const script = "confirm('Sure?') && setTimeout(() => out.append(t.content), 1500)";
      const page = `<code>sk_7Hq2Lm9Xw4Rt8Bv1aa55</code><template id=t><code>${TOKEN}</code></template>${button("Make", script)}<div id=out></div>`;
      const { world, visit, ok, error, raw, pageId, look, told } = await open({ "/": page });
      const request = { ...HERE, name: "api/shop", kind: "token" };
      await visit("/");
      await error("no_form", "save_from_page", { ...request, click: "Make" });
      if (kind === "playwright") await raw("browser_handle_dialog", { accept: true });
      else await raw("handle_dialog", { action: "accept", pageId: pageId() });
      await ok("save_from_page", request);
      expect(world.show("api/shop")).toBe(`${TOKEN}\n`);
      await look();
      expect(told()).not.toContain("CANARY");
    });

    test("a downloaded text file counts as shown", async () => {
      const { world, visit, ok } = await open({ "/": download("key.txt", `${TOKEN}\n`) });
      await visit("/");
      await ok("save_from_page", { ...HERE, name: "api/shop", kind: "token", click: "Download" });
      expect(world.show("api/shop")).toBe(`${TOKEN}\n`);
    });

    test("a downloaded key that is not text is kept encrypted", async () => {
      const { world, visit, error } = await open({ "/": download("key.p12", "\0binary key") });
      await visit("/");
      const message = await error("no_form", "save_from_page", {
        ...HERE,
        name: "api/shop",
        kind: "token",
        click: "Download",
      });
      expect(world.gpg(["-d", /gpg -d ([^`]+)/.exec(message)[1]]).toString()).toBe("\0binary key");
    });

    test("in doubt all stays hidden, and a label chooses", async () => {
      const html = `<p>First ends in d8a605 <code>${TOKEN}</code></p><p>Second <code>${secret}</code></p>`;
      const { world, visit, ok, error, look, told } = await open({ "/": revealing(html) });
      const request = { ...HERE, name: "api/shop", kind: "token" };
      await visit("/");
      expect(await error("ambiguous", "save_from_page", { ...request, click: "Make" })).toContain('"Second"');
      await look();
      await ok("save_from_page", { ...request, label: "Second" });
      expect(world.show("api/shop").split("\n")[0]).toBe(secret);
      expect(told()).not.toMatch(/CANARY|d8a605|Ab8Q/);
    });

    test("what appears beside a key file is kept for a second call", async () => {
      const pem = "-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEIHq7\n-----END PRIVATE KEY-----";
      const { world, visit, ok } = await open({ "/": revealing(`Key <pre>${pem}</pre><p>Passphrase: ${secret}`) });
      await visit("/");
      await ok("save_from_page", { ...HERE, name: "api/key", kind: "token", click: "Make" });
      await ok("save_from_page", { ...HERE, name: "api/phrase", kind: "token", label: "Passphrase" });
      expect(world.show("api/key")).toBe(`${pem}\n`);
      expect(world.show("api/phrase")).toBe(`${secret}\n`);
    });

    test("a name gives it no other site, and a team's folder needs approval", async () => {
      const { world, visit, error, look } = await open({ "/": revealing(TOKEN), "/join": form("/", PASSWORD) });
      world.pass(["init", "-p", "team", KEYS.alice.fingerprint, KEYS.bob.fingerprint]);
      const request = { ...HERE, kind: "token", click: "Make" };
      await visit("/");
      for (const name of [
        "web/thief.localhost/x",
        "thief.shop.localhost",
        "*.shop.localhost/x",
        "shop.localhost:1/x",
      ]) {
        await error("wrong_site", "save_from_page", { ...request, name });
      }
      expect(await error("approval_required", "save_from_page", { ...request, name: "team/token" })).toContain("bob");
      expect(await look()).not.toContain(TOKEN);
      await visit("/join");
      const signUp = { ...HERE, passwords: ["new"], username: "bob" };
      await error("approval_required", "fill_login", { ...signUp, name: "team/login" });
      await error("wrong_site", "fill_login", { ...signUp, name: "web/thief.shop.localhost/bob" });
      expect(world.names()).toEqual([NAME]);
    });
  });

  describe("where a password goes", () => {
    const redirect =
      (status, host) =>
      ({ response, at }) => {
        response.statusCode = status;
        response.setHeader("location", at(host, "/catch"));
      };
    const byScript = `<form onsubmit="fetch('/307', { method: 'POST', mode: 'no-cors', body: password.value }); return false">${PASSWORD}</form>`;
    const pages = {
      "/subdomain": ({ at }) => form(at("user.shop", "/catch"), PASSWORD),
      "/form": form("/307", PASSWORD),
      "/new-tab": form("/308", PASSWORD).replace("<form", "<form target=_blank"),
      "/script": byScript,
      "/beacon": `<form onsubmit="navigator.sendBeacon('/307', new FormData(this)); return false">${PASSWORD}</form>`,
      "/late": `<form onsubmit="const body = password.value; setTimeout(() => fetch('/307', { method: 'POST', mode: 'no-cors', body }).finally(() => fetch('/over')), 3600); return false">${PASSWORD}</form>`,
      "/to-own": form("/own", PASSWORD),
      "/307": redirect(307, "evil"),
      "/308": redirect(308, "evil"),
      "/own": redirect(307, "login.shop"),
    };
    const receivers = (web) =>
      web.requests.filter(({ url, body }) => url === "/catch" && body).map(({ headers }) => headers.host.split(":")[0]);

    test("a form's action and a redirect are judged as the page is", async () => {
      const { web, visit, error, ok, press } = await open(pages);
      await visit("/subdomain");
      await error("approval_required", "fill_login", HERE);
      for (const path of ["/form", "/script", "/beacon"]) {
        await visit(path);
        expect(await error("wrong_site", "fill_login", HERE), path).toContain("evil.localhost");
        await press("F5");
      }
      await visit("/late");
      await ok("fill_login", HERE);
      await expect.poll(() => web.requests.at(-1).url, { timeout: 10_000 }).toBe("/over");
      await visit("/to-own");
      await ok("fill_login", HERE);
      await visit("/new-tab");
      await error("wrong_site", "fill_login", { site: web.at("shop", "/new-tab") });
      expect(receivers(web)).toEqual(["login.shop.localhost"]);
    });

    test("another subdomain gets it once the person has approved that", async () => {
      const { world, web, visit, ok } = await open(pages, { env: (it) => it.person("once") });
      await visit("/subdomain");
      await ok("fill_login", HERE);
      expect(world.questions()).toEqual([expect.stringMatching(/which sends it to http:\/\/user\./)]);
      expect(receivers(web)).toEqual(["user.shop.localhost"]);
    });
  });

  test("a kept profile remembers no password or form, and fills in none that it has", async () => {
    const world = new World({ entries: { [NAME]: `${SECRET}\n` } });
    const report = "setTimeout(() => fetch('/holds?' + password.value), 500)";
    const web = await site((path) =>
      path === "/"
        ? form("/in", `<input name=user>${PASSWORD}`) +
          button("Report", report).replace("password.value", "document.forms[0].password.value")
        : "In",
    );
    const profile = world.path("profile");
    const start = () => serveBrowser(world, kind, {}, ["--headless", `--user-data-dir=${profile}`], { isKept: true });
    const first = await start();
    await first.go(web.at("shop"));
    await first.ok("fill_login", HERE);
    await first.client.close();
    await expect.poll(() => processesIn(world)).toEqual([]);
    expect(profileOf(world)).toBe(profile);
    expect(first.everything()).not.toContain("Tundra");
    using forms = new DatabaseSync(join(profile, "Default/Web Data"));
    expect(forms.prepare("select * from autofill").all()).toEqual([]);

    // As Chromium stores a password on Linux when it has no keyring.
    const cipher = createCipheriv("aes-128-cbc", pbkdf2Sync("peanuts", "saltysalt", 1, 16, "sha1"), " ".repeat(16));
    const stored = Buffer.concat([Buffer.from("v10"), cipher.update("remembered"), cipher.final()]);
    const logins = new DatabaseSync(join(profile, "Default/Login Data"));
    expect(logins.prepare("select * from logins").all()).toEqual([]);
    const columns =
      "origin_url, action_url, signon_realm, username_value, password_value, date_created, blacklisted_by_user, scheme";
    logins
      .prepare(`insert into logins (${columns}) values (?, ?, ?, 'ann', ?, 1, 0, 0)`)
      .run(web.at("shop"), web.at("shop", "/in"), web.at("shop"), stored);
    logins.close();
    const second = await start();
    await second.go(web.at("shop"));
    await second.click("Report");
    await second.click("Report");
    await expect
      .poll(() => web.requests.filter(({ url }) => url.startsWith("/holds")).map(({ url }) => url), { timeout: 5000 })
      .toEqual(["/holds?", "/holds?"]);
  });

  describe("a new password", () => {
    const fields =
      "<input type=password name=a oninput=\"fetch('/check', { method: 'POST', body: 'p=' + encodeURIComponent(value) })\"><input type=password name=b>";
    const rotation = { ...HERE, name: NAME, passwords: ["new", "new"] };

    test("reaches the site though a strength meter posts it first, and the form goes late", async () => {
      const late =
        "fetch('/check', { method: 'POST', body: 'p=' + encodeURIComponent(a.value) }); setTimeout(() => this.submit(), 1200); return false";
      const { world, web, visit, ok } = await open({
        "/": form("/set", fields).replace("<form", `<form onsubmit="${late}"`),
      });
      await visit("/");
      expect(await ok("fill_login", rotation)).toMatchObject({ submitted: true });
      const password = world.show(NAME).slice(0, -1);
      expect(sentBy({ requests: web.requests.filter(({ url }) => url === "/set") })).toEqual([
        { a: password, b: password },
      ]);
    });

    test("is reported as not submitted if only a strength meter got it", async () => {
      const { visit, ok } = await open({ "/": form("/set", fields).replace("<form", '<form onsubmit="return false"') });
      await visit("/");
      expect(await ok("fill_login", rotation)).toMatchObject({
        submitted: false,
        warnings: [expect.stringContaining("undo")],
      });
    });

    test("stays if the page takes it, and sends it only much later", async () => {
      const late =
        "const body = new URLSearchParams(new FormData(this)); this.remove(); setTimeout(() => fetch('/set', { method: 'POST', body }), 3600); return false";
      const { world, web, visit, ok } = await open({ "/": `<form onsubmit="${late}">${PASSWORD}</form>` });
      await visit("/");
      await ok("fill_login", { ...rotation, passwords: ["new"] });
      await expect.poll(() => sentBy(web), { timeout: 10_000 }).toEqual([{ password: world.show(NAME).slice(0, -1) }]);
    });

    test("is taken back if nothing left the tab", async () => {
      const { world, visit, error } = await open({
        "/": `<form onsubmit="return false">${PASSWORD}${PASSWORD}</form>`,
      });
      await visit("/");
      await error("no_form", "fill_login", rotation);
      expect(world.show(NAME)).toBe(`${SECRET}\n`);
    });

    test("is asked about as a replacement, also after a sign-in was approved", async () => {
      const { world, visit, ok } = await open(
        { "/": LOGIN, "/change": form("/set", PASSWORD.repeat(3)) },
        { env: (it) => ({ ...it.person("once"), PASS_MCP_ASK_PATHS: "*" }) },
      );
      await visit("/");
      await ok("fill_login", HERE);
      await visit("/change");
      await ok("fill_login", { ...HERE, passwords: ["current", "new", "new"] });
      expect(world.questions()).toEqual([
        expect.stringContaining("SIGN IN"),
        expect.stringContaining("REPLACE the password"),
      ]);
    });
  });

  test.each(["4821", "830175942", "sunshine1"])(
    "the password %s is filled only with approval, which allow gives",
    async (password) => {
      const { world, web, visit, ok, error } = await open({ "/": LOGIN }, { entries: { [NAME]: `${password}\n` } });
      await visit("/");
      expect(await error("approval_required", "fill_login", HERE)).toContain("unix-pass-mcp allow");
      world.cliInTerminal(`unix-pass-mcp allow ${NAME}`);
      await ok("fill_login", HERE);
      expect(sentBy(web)).toEqual([{ password }]);
    },
  );

  test("an account number is filled in as the username, and never shown", async () => {
    const { web, visit, ok, look, told } = await open(
      { "/": form("/in", `<input name=user>${PASSWORD}`), "/in": ({ data }) => `Hello ${data.user}` },
      { entries: { "shop.localhost": `${SECRET}\naccount: 12345678901\n` } },
    );
    await visit("/");
    expect(await ok("fill_login", HERE)).toMatchObject({ username: null, filled: ["username", "current"] });
    await look();
    expect(sentBy(web)).toEqual([{ user: "12345678901", password: SECRET }]);
    expect(told()).not.toContain("12345678901");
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
