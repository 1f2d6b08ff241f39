import * as fc from "fast-check";
import { getDomain } from "tldts";
import { describe, expect, test } from "vitest";
import { fieldValues, mayHaveOtherPassword, parseBody, password } from "../src/entry/body.ts";
import { applyEdit } from "../src/entry/edit.ts";
import { bestFit, loginOf, parseAddress } from "../src/entry/login.ts";
import { otpCode } from "../src/entry/otp.ts";
import { inProcess } from "./support/in-process.js";
import { seeded, TEST_SEED } from "./support/random.js";
import { ALL_GATES, NO_SCOPE, SEED, URI, World } from "./support/world.js";

fc.configureGlobal({ seed: TEST_SEED });
const body = (text) => parseBody(Buffer.from(text));
const edit = (text, change) => applyEdit(Buffer.from(text), change).toString();
const fit = (name, text, site) => bestFit(loginOf(name, body(text)).sites, parseAddress(site)).fit;

describe("sites", () => {
  test.each([
    [
      "web/example.com/alice",
      "",
      "https://Login.EXAMPLE.com./a?b#c www.example.com example.com:8443",
      "shop.example.com",
      "http://example.com example.com.evil.test notexample.com ex\u0430mple.com https://example.com@evil.test evil.test\\@example.com",
    ],
    ["www.shop.co.uk", "", "shop.co.uk accounts.shop.co.uk", "api.shop.co.uk", "other.co.uk co.uk www.co.uk"],
    ["github.io", "url: *.github.io", "github.io", "", "you.github.io www.github.io"],
    ["corp.test/hr.corp.test/me", "", "hr.corp.test sso.hr.corp.test", "", "it.corp.test corp.test"],
    ["client.test/cloud.test/root", "", "cloud.test", "", "client.test"],
    ["github/alice.dev", "url: https://github.com", "github.com", "gist.github.com", "alice.dev"],
    ["github/alice.dev", "url: ssh://github.com", "", "", "alice.dev github.com"],
    ["a.test/me", "URL: android://aGFzaA==@test.a.app/", "a.test", "", "test.a.app"],
    [
      "mail.a.test/me",
      "website: id.a.test/in\nuri: https://b.test, https://c.test\nlink: <https://d.test>",
      "mail.a.test a.test b.test c.test d.test",
      "",
      "",
    ],
    ["x", "url: |\n  https://a.test (work)\n  *.b.test", "a.test x.y.b.test b.test", "", "ab.test"],
    ["x", "url: http://a.test:8080/", "http://a.test:8080 https://a.test:8080", "", "a.test http://a.test"],
    ["x", "url: https://me:p.test/w@a.test", "", "", "p.test me a.test"],
    ["router.lan/admin", "", "http://router.lan:81", "", ""],
    ["10.0.0.1/root", "", "http://10.0.0.1:81", "", "110.0.0.1"],
    ["8.8.8.8/root", "", "8.8.8.8", "", "http://8.8.8.8"],
    ["localhost:3000/dev", "", "http://localhost:3000", "", "http://localhost:3001"],
    ["bücher.de/me", "", "xn--bcher-kva.de", "", "bucher.de"],
    ["employer.test/gmail.com", "login: a", "", "", "employer.test gmail.com"],
    ["employer.test/gmail.com", "login: a\nurl: https://mail.gmail.com", "gmail.com", "", "employer.test"],
    ["forum.test/john.dev", "login: john.dev@example.test", "forum.test", "", "john.dev"],
    ["bank.test/ann.li/password", "login: ann.li", "bank.test", "", "ann.li"],
    ["github/alice.dev", "site: https://github.com", "", "", "alice.dev"],
    ["gitlab/bob.dev", "https://gitlab.com", "", "", "bob.dev"],
    ["a.test/me", "https://help.b.test\nlink: see the wiki\nurl: http://", "a.test", "", "b.test"],
    [
      "x",
      "url: https://a.test/in?from=https://b.test,https://c.test\nurl: d.test (work), e.test",
      "a.test d.test e.test",
      "",
      "c.test",
    ],
    ["forum.test/john.doe", "login: jd", "forum.test", "", "john.doe"],
  ])("%s with %j", (name, fields, ...lists) => {
    for (const [index, expected] of ["own", "subdomain", "none"].entries()) {
      for (const site of lists[index].split(" ").filter(Boolean))
        expect(fit(name, `pw\n${fields}\n`, site), site).toBe(expected);
    }
  });

  test("no entry is served to a registrable domain that it does not name", async () => {
    const labels = fc.array(fc.constantFrom("www", "login", "a", "b", "ab"), { maxLength: 3 });
    const host = fc
      .tuple(labels, fc.constantFrom("a.test", "co.uk", "github.io", "com"))
      .map((parts) => parts.flat().join("."));
    const url = fc.tuple(fc.constantFrom("", "http://", "https://*.", "https://u:p@"), host);
    const domain = (name) => getDomain(name, { allowPrivateDomains: true }) ?? name;
    const holds = fc.property(
      fc.array(host, { maxLength: 2 }),
      fc.array(url, { maxLength: 2 }),
      host,
      (parts, urls, site) => {
        const text = `pw\n${urls.map((each) => `url: ${each.join("")}/b.test\n`).join("")}`;
        const named = (urls.length > 0 ? urls.map(([, name]) => name) : parts).map(domain);
        if (fit([...parts, "me"].join("/"), text, site) !== "none") expect(named).toContain(domain(site));
      },
    );
    await fc.assert(holds, { numRuns: 5000 });
  });
});

test.each([
  ["a.test/alice/password", "pw\n", "alice"],
  ["a.test/password", "pw\n", null],
  ["www.a.test", "pw\n", null],
  ["svc/Music", "pw\nmail: a@example.test\n", "a@example.test"],
  ["svc/Films", "pw\n", null],
  ["svc/Films", "pw\nurl: https://films.test\nHandle: h\n", "h"],
  ["Films/alice", "pw\nurl: https://films.test\nname: Alice Example\n", "alice"],
  ["svc/x", "pw\nid: 7\n", "7"],
  ["a.test/x", "pw\nemail: e\nUsername: u\nlogin: l\n", "l"],
  ["x", "login: a\npassword: old\n", "a"],
])("the user of %s with %j is %s", (name, text, user) => expect(loginOf(name, body(text)).username).toBe(user));

describe("a labelled password", () => {
  test.each([
    ["login: a\npassword: old\n", "old"],
    ["Password: old\r\nlogin: a\r\n", "old"],
    ["\ufeffurl: a.test\npass: old\n", "old"],
    ["---\nlogin: a\npassword: old\n", "old"],
    ["old\npassword: other\n", "old"],
    ["User name: a\nPasswd: old\n", "old"],
    ["user:old\nsecret: other\n", "user:old"],
    ["my key: old\npassword: other\n", "my key: old"],
    ["token: old\nsecret: other\n", "token: old"],
  ])("%j is read, and rotated in place", (text, old) => {
    expect(password(body(text))).toBe(old);
    expect(edit(text, { password: "new" })).toBe(text.replace(old, "new"));
    const edited = body(edit(text, { otpUri: URI, set: { k: "v" }, unset: ["login"] }));
    expect(password(edited)).toEqual(old);
    expect(otpCode(edited).digits).toBe(6);
  });

  test.each([
    ["login: a\npassword: old\n", { unset: ["password"] }],
    ["login: a\nnotes\npassword: old\n", { unset: ["login"] }],
    ["login: really the password\n", { set: { pass: "x" } }],
  ])("%j refuses %j, which would change what the password is", (text, change) => {
    expect(() => edit(text, change)).toThrow("read back");
  });
});

test.each(["login: a\nurl: a.test\n", "https://a.test\npassword: old\n", "---\npass: old\n"])(
  "%j reads two ways, and is not rotated",
  (text) => {
    expect(mayHaveOtherPassword(body(text))).toBe(true);
    expect(() => edit(text, { password: "new" })).toThrow("looks like a field");
  },
);

describe("a field of several lines", () => {
  test("that quotes a seed does not replace the entry's own", () => {
    const quoting = edit(`pw\ntotp: ${SEED}\n`, {
      set: { note: "old phone:\notpauth://totp/x?secret=JBSWY3DPEHPK3PXP" },
    });
    expect(otpCode(body(quoting), 0)).toMatchObject({ code: otpCode(body(URI), 0).code });
  });

  test("is read and removed whole", () => {
    const text = "pw\nnote: |\n  one\n\n    two\nfolded: >\r\n a\r\n b\r\nk: |\n";
    expect(["note", "folded", "k"].map((key) => fieldValues(body(text), key)[0])).toEqual(["one\n\n  two", "a b", "|"]);
    expect(edit(text, { unset: ["note", "folded"] })).toBe("pw\nk: |\n");
  });

  test("changes nothing but its own value", async () => {
    const line = fc.oneof(fc.string({ unit: "grapheme" }), fc.constantFrom("", "url: evil.test", "---", "  x", "|"));
    const value = fc.array(line, { minLength: 1, maxLength: 4 }).map((lines) => lines.join("\n").trim());
    const start = fc.constantFrom(
      "pw\n",
      "pw\r\n",
      "pw\n---\n",
      "login: a\npassword: pw\n",
      "GOPASS-SECRET-1.0\nPassword: pw\n",
    );
    const holds = fc.property(start, value, value, (above, first, second) => {
      const text = `${above}k: old\nlast: z\n`;
      const edited = edit(edit(text, { set: { k: first } }), { set: { k: second } });
      expect(fieldValues(body(edited), "k")).toEqual([second]);
      expect(body(edited).fields.length).toEqual(body(text).fields.length);
      expect(edit(edited, { unset: ["k"] })).toBe(`${above}last: z\n`);
    });
    await fc.assert(holds, { numRuns: 500 });
  });
});

test.each([
  `totp: steam://${SEED}`,
  `steam://${SEED}`,
  `otpauth://steam/me?secret=${SEED}`,
  `otpauth://totp/Steam:me?secret=${SEED}`,
  `${URI}&representation=steam`,
  `otp_secret: ${SEED}\notp_representation: steam`,
  `otp_secret: ${SEED}\notp_digits: s`,
])("%j gives the Steam code", (seed) => {
  expect(otpCode(body(`pw\n${seed}\n`), 59_000).code).toBe(otpCode(body(`${URI}&encoder=steam`), 59_000).code);
});

describe("through the server", () => {
  test("a seed is taken as pages show it", async () => {
    const world = new World({ entries: { x: `pw\n${URI}&amp;digits=8\n` } });
    const { ok } = await world.serve(ALL_GATES);
    expect((await ok("otp", { name: "x" })).code).toHaveLength(8);
    await ok("otp_set", { name: "x", uri: SEED.toLowerCase().replace(/.{4}/g, "$& ") });
    await ok("set_field", { name: "x", field: "codes", value: "one\ntwo" });
    expect(world.show("x")).toBe(`pw\notpauth://totp/account?secret=${SEED}\ncodes: |\n  one\n  two\n`);
    expect(world.pass(["otp", "x"])).toMatch(/^\d{6}\n$/);
  });

  test("a site gets its closest login, never a guess", async () => {
    const entries = {
      "Internet/Amazon Prime": "amazon\nurl: https://www.amazon.test/in\n",
      "Internet/Amazonas": "pw\nurl: https://www.amazon.test/in\n",
      "github/alice.dev": "github\nurl: https://github.com\n",
      "employer.test/gmail.com": "pw\nlogin: a\n",
      "router.lan:8443/admin": "admin\n",
      "router.lan/guest": "guest\n",
      "пример.рф": "idn\n",
      "two.test/a": "pw\n",
      "two.test/b": "pw\n",
    };
    const world = new World({ entries });
    const { ok, error } = await world.serve();
    const found = {
      "amazon.test": "amazon",
      "github.com": "github",
      "router.lan:8443": "admin",
      "router.lan": "guest",
      "xn--e1afmkfd.xn--p1ai": "idn",
    };
    for (const [site, expected] of Object.entries(found))
      expect((await ok("show_login", { site })).password).toBe(expected);
    for (const site of ["alice.dev", "amazon.example", "http://amazon.test", "web"])
      await error("not_found", "show_login", { site });
    for (const site of ["employer.test", "gmail.com"])
      expect(await error("ambiguous", "show_login", { site })).toContain("`url`");
    expect(await error("ambiguous", "show_login", { site: "two.test" })).toContain('"two.test/a", "two.test/b"');
    await ok("show_login", { site: "two.test", name: "two.test/a" });
    await error("wrong_site", "show_login", { site: "amazon.test", name: "two.test/a" });
    for (const site of ["", "file:///a.test", "data:,x@a.test"])
      await error("invalid_argument", "show_login", { site });
    for (let id = 0; id <= 20; id++) world.write(`store/Amazon/${id}.gpg`, "never opened");
    await error("ambiguous", "show_login", { site: "amazon.test" });
  });

  test.each(["memory", "off"])(
    "among 1,000 entries it is one private-key operation, with the cache %s",
    async (cache) => {
      const world = new World({ entries: { "web/a.test/me": `pw\n${URI}\n`, "Shop/B": "pw\nurl: b.test\n" } });
      for (let id = 0; id < 1000; id++) world.write(`store/web/site${id}.test/me.gpg`, "never opened");
      const { ok } = await world.serve({ PASS_MCP_KEY_CACHE: cache });
      expect((await ok("show_login", { site: "a.test" })).otp.code).toMatch(/^\d{6}$/);
      await ok("show_login", { site: "b.test" });
      expect(world.privateKeyOperations()).toBe(2);
    },
  );

  test("an approval for another subdomain holds for that address alone", async () => {
    const world = new World({ entries: { "a.test/me": "pw\n" } });
    expect(await (await world.serve()).error("approval_required", "show_login", { site: "x.a.test" })).toContain(
      "`url`",
    );
    const { ok, error } = await world.serve({ ...NO_SCOPE, ...world.person("ten minutes") });
    for (const site of ["x.a.test", "x.a.test/again", "a.test"]) await ok("show_login", { site });
    expect(world.questions()).toEqual([expect.stringMatching(/SEE .* SIGN IN .*https:\/\/x\.a\.test/)]);
    world.person("deny");
    await error("not_approved", "show_login", { site: "y.a.test" });
  });

  test("a card number or a PIN gets no advice that cannot be followed", async () => {
    const entries = { visa: "4111 1111 1111 1111\n", door: "4821\n", "sim/pin": "123456\n", "a.test": "654321\n" };
    const { findings } = await (await inProcess(new World({ entries }))).ok("check_store", {
      confirm_decrypt_all: true,
    });
    expect(findings).toMatchObject([{ name: "a.test", kind: "weak" }]);
  });

  test("a sealed password gains a site only when the person approves", async () => {
    const world = new World({ entries: { "a.test/me": "pw\n" } });
    const { ok, error } = await inProcess(world, { ...ALL_GATES, PASS_MCP_SEALED_PATHS: "*" });
    await ok("generate", { name: "b.test/me", fields: { url: "https://www.b.test", link: "shop.b.test" } });
    await error("approval_required", "generate", { name: "c", fields: { url: "c.test", link: "evil.test" } });
    await ok("set_field", { name: "a.test/me", field: "url", value: "https://login.a.test/in" });
    for (const value of ["http://a.test", "a.test:444", "*.a.test", "x.a.test"])
      await error("approval_required", "set_field", { name: "a.test/me", field: "website", value });
    const asking = await inProcess(world, { ...ALL_GATES, PASS_MCP_SEALED_PATHS: "*", ...world.person("once") });
    await asking.ok("set_field", { name: "a.test/me", field: "url", value: "c.test" });
    expect(world.questions()).toEqual([expect.stringMatching(/ADD A SITE .*https:\/\/c\.test/)]);
  });

  test.each([true, false])("with git: %s, no sequence of changes gives a sealed password a new site", async (git) => {
    const { pick } = seeded(`sites ${git}`);
    const entries = {
      "a.test/me": "secret\n",
      "evil.test/x": "secret\nurl: a.test\n",
      "evil.test/a.test": "secret\nlogin: me\n",
    };
    const world = new World({ git, entries });
    const { call } = await inProcess(world, { ...ALL_GATES, PASS_MCP_SEALED_PATHS: "*" });
    const names = [...Object.keys(entries), "plain", "plain/evil.test", "a.test/evil.test", "evil.test/me"];
    const codes = new Set();
    for (let step = 0; step < 250; step++) {
      const [name, dst, field] = [pick(world.names()), pick(names), pick(["url", "link", "login"])];
      const value = pick(["evil.test", "a.test", "", "http://a.test", "x\nurl: evil.test", "a.test\nevil.test"]);
      const { revisions = [] } = await call("history", { name });
      const [tool, args] = pick([
        ["mv", { src: name, dst, force: true }],
        ["cp", { src: name, dst, force: true }],
        ["cp", { src: name.split("/")[0], dst: dst.split("/")[0] }],
        ["set_field", { name, field, value }],
        ["unset_field", { name, field }],
        ["insert", { name: dst, password: "decoy", fields: { [field]: value }, force: true }],
        ["restore", { name, revision: pick(revisions)?.revision }],
        ["undo", {}],
      ]);
      codes.add((await call(tool, args)).error?.code);
      for (const each of world.names().filter((it) => world.show(it).startsWith("secret"))) {
        for (const site of ["evil.test", "http://a.test"])
          expect(fit(each, world.show(each), site), `${step} ${tool} ${each}`).toBe("none");
      }
    }
    expect([...codes]).toEqual(expect.arrayContaining([undefined, "approval_required"]));
  });
});
