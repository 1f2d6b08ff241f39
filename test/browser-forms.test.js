import { createHash } from "node:crypto";
import { buildSync } from "esbuild";
import { expect, test } from "vitest";
import { serveBrowser } from "./support/browser.js";
import { form, PASSWORD, sentBy, site } from "./support/shop.js";
import { ENTRY, leaks, recentCodes, SECRET, USER } from "./support/shop-login.js";
import { URI, World } from "./support/world.js";

test("awkward forms are filled", { timeout: 120_000 }, async () => {
  const post = (data) => `fetch('/', { method: 'POST', body: new URLSearchParams(${data}) })`;
  const traps = ["hidden", "style='opacity:0'", "style='position:absolute;left:-999px'", "tabindex=-1"];
  const react = `
    import { createElement as h, useState } from "react";
    import { createRoot } from "react-dom/client";
    function Login() {
      const [state, set] = useState({ user: "", password: "" });
      const field = (key, type) => h("input", { type, value: state[key], onChange: ({ target: { value } }) => set((old) => ({ ...old, [key]: value })) });
      return h("form", { onSubmit: (event) => (event.preventDefault(), ${post("state")}) }, field("user", "text"), field("password", "password"), h("button", { disabled: !state.password }, "Go"));
    }
    createRoot(document.getElementById("root")).render(h(Login))`;
  const [app] = buildSync({
    stdin: { contents: react, resolveDir: import.meta.dirname },
    bundle: true,
    minify: true,
    write: false,
  }).outputFiles;
  const forms = {
    "/react-app": "<div id=root></div><script src=/app.js></script>",
    "/shadow": `<div id=host></div><script>host.attachShadow({ mode: "closed" }).innerHTML = '${form("/", USER + PASSWORD)}'</script>`,
    "/frame": "<iframe src=/plain></iframe>",
    "/traps": form(
      "/",
      USER +
        traps.map((trap) => `<input name=email ${trap} form=none><input type=password ${trap}>`).join("") +
        PASSWORD,
    ),
    // The delay is what is tested: this form sends well after its submit event.
    "/late": `<form onsubmit="setTimeout(() => ${post("new FormData(this)")}, 700); return false">${USER}${PASSWORD}<button>Go</button></form>`,
    "/two": form("/", `<input name=other>${PASSWORD}`) + form("/", USER.replace(">", " autofocus>") + PASSWORD),
    "/formless": `<input id=u><input id=p type=password><div role=button onclick="${post("{ user: u.value, password: p.value }")}">Log in</div>`,
  };
  const otherSeed = "MFRGGZDFMZTWQ2LKNNWG23TPOBYXE43U";
  const key = otherSeed
    .toLowerCase()
    .match(/.{4}/g)
    .map((group) => `<b>${group}</b>`)
    .join(" ");
  const others = {
    "/plain": form("/", USER + PASSWORD),
    "/hashed": `<form onsubmit="crypto.subtle.digest('SHA-256', new TextEncoder().encode(password.value)).then((hash) => ${post("{ hash: new Uint8Array(hash).toHex() }")}); return false">${PASSWORD}</form>`,
    "/code": form("/", "<input name=code autocomplete=one-time-code>"),
    "/key": `<p>Type this into your authenticator</p><p>${key}</p>`,
  };
  const pages = await site((path, _, response) =>
    path === "/app.js" ? new Promise(() => response.end(app.text)) : (forms[path] ?? others[path]),
  );
  const world = new World({ entries: { ...ENTRY, "other/x": "pw\nurl: shop.localhost\n" } });
  const { ok, error, go, look, everything } = await serveBrowser(world, "playwright");
  const here = { site: "shop.localhost" };
  for (const path of Object.keys(forms)) {
    await go(pages.at("shop", path));
    pages.requests.length = 0;
    const result = await ok("fill_login", { ...here, submit: path === "/formless" ? "Log in" : "" });
    expect(result.warnings, path).toBeUndefined();
    expect(sentBy(pages), path).toEqual([{ user: "ann", password: SECRET }]);
    expect(await look(), path).not.toContain("masked");
  }
  await go(pages.at("shop", "/hashed"));
  expect(await error("no_form", "fill_login", { ...here, passwords: ["current", "current"] })).toContain(
    "1 password field",
  );
  await ok("fill_login", here);
  expect(sentBy(pages).at(-1).hash).toBe(createHash("sha256").update(SECRET).digest("hex"));
  await go(pages.at("shop", "/code"));
  await ok("fill_otp", here);
  expect(recentCodes(world)).toContain(sentBy(pages).at(-1).code);
  expect(leaks(everything(), [SECRET])).toEqual([]);
  await go(pages.at("shop", "/key"));
  await ok("save_from_page", { ...here, name: "other/x", kind: "otp" });
  expect(world.show("other/x")).toContain(otherSeed);
  expect(await look()).not.toContain("mfrg");
});

test("each value goes into its own field, or into none if there is doubt", async () => {
  const field = (name, label, more = "") => `<input name="${name}" aria-label="${label}" ${more}>`;
  const plain = (...fields) => form("/", fields.join(""));
  const right = {
    "/airline": plain(field("u", "Member"), field("x", "Last name"), PASSWORD),
    "/company": plain(field("x", "Company"), field("u", "Login"), PASSWORD),
    "/server": plain(field("u", "Username"), field("x", "Mail server"), PASSWORD),
    "/example": plain(field("x", "Company"), field("u", "Email", "placeholder=firstname.lastname@a.test"), PASSWORD),
    "/captcha": plain(field("u", "User"), PASSWORD, field("x", "Captcha", "id=password-form-captcha")),
    "/modal": `<form method=post action=/>${field("email", "Email")}<dialog id=d>${field("u", "Login")}${PASSWORD}<button>Go</button></dialog></form><script>d.showModal()</script>`,
  };
  const doubtful = {
    "/shown": [plain(field("login", "Login"), field("user_password", "Password")), "shows its text"],
    "/tie": [plain(field("user[a]", "A"), field("user[b]", "B"), PASSWORD), 'Type "ann"'],
    "/bank": [plain(field("x", "Branch"), field("u", "Number"), PASSWORD), 'Type "ann"'],
  };
  const withCode = {
    "/code": plain(
      USER,
      PASSWORD,
      field("x", "2FA recovery code"),
      field("user[otp]", "One-time password", "required"),
    ),
    "/hidden": plain(USER, PASSWORD, field("otp", "Code", "type=password autocomplete=one-time-code")),
    "/boxes": plain(USER, PASSWORD, ...Array.from("012345", (id) => field(`otp${id}`, "", "maxlength=1"))),
    "/eager": plain(USER, PASSWORD, field("otp", "Code", 'oninput="value && form.submit()"')),
  };
  const pages = await site((path) => right[path] ?? withCode[path] ?? doubtful[path]?.[0]);
  const world = new World({ entries: ENTRY });
  const { ok, error, go, raw } = await serveBrowser(world, "playwright");
  const here = { site: "shop.localhost" };
  const taken = () =>
    sentBy({ requests: pages.requests.splice(0) }).map((sent) => Object.entries(sent).filter(([, value]) => value));
  const signedIn = [Object.entries({ u: "ann", password: SECRET })];
  for (const path of Object.keys(right)) {
    await go(pages.at("shop", path));
    await ok("fill_login", here);
    expect(taken(), path).toEqual(signedIn);
  }
  for (const [path, [, cause]] of Object.entries(doubtful)) {
    await go(pages.at("shop", path));
    expect(await error("no_form", "fill_login", here)).toContain(cause);
  }
  await raw("browser_type", { target: "[name=u]", text: "ann" });
  await ok("fill_login", here);
  expect(taken()).toEqual(signedIn);

  for (const path of Object.keys(withCode)) {
    await go(pages.at("shop", path));
    expect(await error("no_form", "fill_otp", here), path).toContain("fill_login");
    expect((await ok("fill_login", here)).filled, path).toEqual(["username", "current", "code"]);
    const [user, password, ...code] = taken()[0].map(([, value]) => value);
    expect(user, path).toBe("ann");
    expect(password, path).toEqual(SECRET);
    expect(recentCodes(world), path).toEqual(expect.arrayContaining([code.join("")]));
  }
  world.plant("web/shop.localhost/ann", `${SECRET}\n${URI.replace("totp", "hotp")}\n`);
  await go(pages.at("shop", "/hidden"));
  expect(await ok("fill_login", here)).toMatchObject({
    filled: ["username", "current"],
    warnings: [expect.stringContaining("HOTP")],
  });
});

test("nothing is saved for a form that cannot be sent", async () => {
  const forms = {
    "/terms": form("/", `${PASSWORD}<input type=checkbox required>`),
    "/plain": form("/plain", PASSWORD),
  };
  const pages = await site((path) => forms[path]);
  const world = new World({ entries: { "shop.localhost/ann": "password\n" } });
  const { ok, error, go } = await serveBrowser(world, "playwright", world.person("once"));
  const host = "shop.localhost";
  await go(pages.at("shop", "/terms"));
  await error("no_form", "fill_login", { site: host, passwords: ["new"], username: "bob" });
  // A password that is a common word must not spoil the next form.
  await go(pages.at("shop", "/plain"));
  for (const _ of [1, 2]) await ok("fill_login", { site: host });
  expect(sentBy(pages)).toEqual(Array(2).fill({ password: "password" }));
  expect(world.names()).toEqual(["shop.localhost/ann"]);
});
