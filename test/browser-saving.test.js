import { describe, expect, test } from "vitest";
import { COMMANDS } from "./support/browser.js";
import { button, download, HERE, NAME, opener, revealing, TOKEN } from "./support/doors.js";
import { form, PASSWORD } from "./support/shop.js";
import { KEYS } from "./support/world.js";

describe.each(Object.keys(COMMANDS))("with %s", (kind) => {
  const open = opener(kind);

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
});
