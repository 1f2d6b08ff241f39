// A site with an account's whole life. It is careless on purpose: it logs and echoes what it is given.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { constants, inflateSync } from "node:zlib";
import { Secret } from "otpauth";
import encodeQR from "qr";
import { destination } from "./destination.js";

export const escaped = (text) => text.replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);
export const form = (action, inside) => `<form method=post action="${action}">${inside}<button>Go on</button></form>`;
export const PASSWORD = "<input type=password name=password aria-label=Password>";

/** Serves what `page` gives for each path and form data, under any name that ends in .localhost. */
export async function site(page) {
  const server = await destination(async ({ url }, response) => {
    const body = await page(
      url.split("?")[0],
      Object.fromEntries(new URLSearchParams(server.requests.at(-1).body)),
      response,
    );
    response.setHeader("content-type", "text/html; charset=utf-8").end(`<!doctype html>${body ?? "Done"}`);
  });
  return { ...server, at: (host, path = "/") => server.url.replace("127.0.0.1", `${host}.localhost`) + path };
}

/** Turns the page red while an element of the class `secret` shows more than the mask, so that a screenshot tells. */
const TELLTALE = `<script>
  const shows = (it) => it.matches("img") || !/^(\\[masked\\])?$/.test(it.matches("input") ? it.value : it.textContent);
  const paint = () => (document.documentElement.style.background = [...document.querySelectorAll(".secret")].some(shows) ? "red" : "");
  new MutationObserver(paint).observe(document, { subtree: true, childList: true, characterData: true });
  addEventListener("input", paint);
</script>`;

/** Whether a screenshot in PNG has a red corner. No filter of that format changes the first pixel. */
export function showsSecret(base64) {
  const png = Buffer.from(base64, "base64");
  const rows = inflateSync(
    png.subarray(png.indexOf("IDAT") + 4).subarray(0, png.readUInt32BE(png.indexOf("IDAT") - 4)),
    { finishFlush: constants.Z_SYNC_FLUSH },
  );
  return rows.toString("hex", 1, 4) !== "ffffff";
}

export async function shop() {
  const account = { refused: [], codes: [], seed: new Secret().base32, token: `sk_${randomBytes(18).toString("hex")}` };
  account.codes = Array.from({ length: 8 }, () => randomBytes(5).toString("hex").replace(/.{5}/, "$&-"));
  const fresh = (name) =>
    `<input class=secret type=password name=${name} maxlength=16 passwordrules="required: digit; required: [!#']; allowed: lower">`;
  const meetsRules = (text) => /^(?=.*\d)(?=.*[!#'])[a-z\d!#']{16}$/.test(text);
  const codesNow = () =>
    execFileSync("oathtool", ["--totp", "-b", "-w", "1", "-N", "30 seconds ago", account.seed]).toString().split("\n");
  const boxes = "<input maxlength=1 oninput='if (this.value) this.nextElementSibling.focus()'>".repeat(6);
  const codeForm = `<form method=post action=/code onsubmit="this.code.value = [...this.elements].slice(0, 6).map((box) => box.value).join('')">${boxes}<input type=hidden name=code><button>Verify</button></form>`;
  const reveal = (name, path) =>
    `<button aria-label="${name}" onclick="fetch('${path}').then((r) => r.text()).then((html) => { console.log(html.slice(0, 300)); out.innerHTML = html })">${name}</button>`;
  const showPassword = `<button type=button aria-label=Show onclick="password.type = 'text'">Show</button>`;
  const pages = {
    "/join": () =>
      form("/joined", `<input name=first_name><input type=email name=email>${fresh("password")}${fresh("again")}`),
    "/joined": ({ email, password, again }) =>
      password === again && meetsRules(password) && Object.assign(account, { email, password }) && "Welcome",
    "/settings": () =>
      `${reveal("Add an authenticator", "/qr")}${reveal("Make codes", "/codes")}${reveal("New token", "/token")}<div id=out></div>`,
    "/qr": () =>
      `<p>Scan this code with your phone</p><img class=secret width=200 src="data:image/gif;base64,${Buffer.from(encodeQR(`otpauth://totp/Shop:ann?secret=${account.seed}`, "gif", { scale: 4 })).toString("base64")}">`,
    "/codes": () =>
      `<p>Recovery codes, download them</p><ol>${account.codes.map((code) => `<li class=secret>${code}`).join("")}</ol>`,
    "/token": () =>
      `Made on 2027-01-02T03:04:05Z <input class=secret readonly value=${account.token}><span hidden>${account.token}</span>`,
    "/in": () => form("/in/2", "<input type=search name=q><input name=email autocomplete=username>"),
    "/in/2": ({ email }) => (email === account.email ? form("/in/3", PASSWORD) : "Who?"),
    "/in/3": ({ password }) =>
      password === account.password
        ? codeForm
        : `<p>Wrong password: <b class=secret>${escaped(password)}</b></p><script>console.log(${JSON.stringify(password).replaceAll("<", "\\u003c")})</script>${form("/in/3", `<input class=secret type=password id=password name=password aria-label=Password value="${escaped(password)}">${showPassword}`)}`,
    "/code": ({ code }) => (codesNow().includes(code) ? "Signed in" : "Wrong code"),
    "/change": () => form("/changed", `<input type=password name=old>${fresh("password")}${fresh("again")}`),
    "/changed": ({ old, password }) => {
      if (account.isStubborn || old !== account.password || !meetsRules(password))
        return account.refused.push(password) && "Refused";
      account.refused.push(old);
      return Object.assign(account, { password }) && "Changed";
    },
  };
  return { account, ...(await site((path, data) => TELLTALE + (pages[path]?.(data) ?? "Done"))) };
}

/** The forms that were posted to a site. */
export function sentBy({ requests }) {
  return requests.flatMap(({ body }) => (body ? Object.fromEntries(new URLSearchParams(body)) : []));
}
