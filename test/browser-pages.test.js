import { describe, expect, test } from "vitest";
import { COMMANDS } from "./support/browser.js";
import { button, darkPixels, HERE, LOGIN, NAME, opener, qrOf, revealing, SECRET, TOKEN } from "./support/doors.js";
import { form, sentBy } from "./support/shop.js";
import { SEED, URI } from "./support/world.js";

describe.each(Object.keys(COMMANDS))("with %s", (kind) => {
  const open = opener(kind);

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
});
