// How a grant that has a `save` of its own replaces a key.
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { entries, granted, ISSUED, issuing, rescued, shell, TOKEN } from "./support/grants.js";
import { WRITES } from "./support/world.js";

describe("a grant's own save", () => {
  test("keeps a doubtful answer aside, and the working key in place", async () => {
    const damaged = gzipSync('{"key":"issued-1"}', { level: 0 });
    damaged[damaged.length - 8] ^= 1;
    const answers = [
      [200, '<script>init({"key":"other"})</script> issued-1'],
      [200, '{"key":"pending"}\n{retrying}\n{"key":"issued-1"}'],
      [200, '{"key":"refresh-0","key":"pending","key":"issued-1"}'],
      [200, '{"id":"issued-1","key":12345'],
      [200, '{"key":{},"id":"issued-1"}'],
      [200, '{"key":"issued-1\\ud800"}'],
      [200, '{"key":"issued-1"}', { "content-encoding": "gzip" }],
      [200, damaged, { "content-encoding": "gzip" }],
      [500, '{"key":"issued-1"}', { "content-encoding": "zstd" }],
      [500, '{"key":"issued-1"}', { "set-cookie": "id=issued-1" }],
      [500, '{"key":"refresh-0.issued-1"}'],
    ];
    let answer;
    const { world, call } = await granted(
      (_, response) => response.writeHead(answer[0], answer[2]).end(answer[1]),
      (url) => `[http.own]\nbase_url = "${url}"\nheaders = { Key = "pass://api/token#refresh" }
        save = { from = "/key", to = "pass://api/token#refresh" }`,
      WRITES,
    );
    for (answer of answers) {
      const shown = JSON.stringify(await call("http_request", { grant: "own" }));
      expect(shown).not.toContain("issued-1");
      expect(rescued(world, shown)).toContain(answer[1] === damaged ? "issued-1" : answer[1]);
      expect(world.show("api/token")).toEqual(entries["api/token"]);
    }
  });

  test("saves unseen a key that holds the login or is set as a cookie", async () => {
    const key = "app.issued-key-00004c1d";
    const { world, ok } = await granted(
      ({ url }, response) =>
        response
          .setHeader("set-cookie", url === "/cookie" ? `id=${key}` : "a=b")
          .end(JSON.stringify({ key, again: btoa(key) })),
      (url) =>
        ["plain", "cookie"]
          .map(
            (name) =>
              `[http.${name}]\nbase_url = "${url}/${name}"\nheaders = { User = "pass://api/token#login" }\nsave = { from = "/key", to = "pass://${name}" }`,
          )
          .join("\n"),
      WRITES,
    );
    for (const grant of ["plain", "cookie"]) {
      expect(JSON.stringify(await ok("http_request", { grant }))).not.toMatch(/4c1d|NGMx/);
      expect(world.show(grant)).toBe(`${key}\n`);
    }
  });

  test("masks the value that it replaces, though it does not send it", async () => {
    const former = "app.former-key-7e2a";
    let answer;
    const { world, ok } = await granted(
      (_, response) => response.writeHead(answer[0], { revoked: former }).end(JSON.stringify(answer[1])),
      (url) => `[http.own]\nbase_url = "${url}"\nheaders = { User = "pass://api/token#login" }
        save = { from = "/key", to = "pass://key" }
        ${shell("own-command", `echo issued-key-00003; echo revoked ${former} >&2`, 'save = { from = "", to = "pass://key#old" }')}`,
      WRITES,
    );
    world.plant("key", `${former}\nold: ${former}\n`);
    const results = [];
    for (answer of [
      [409, { error: `${former} is too young` }],
      [200, { key: former, days: 9 }],
      [200, { key: "issued-key-00002", previous: former }],
    ])
      results.push(await ok("http_request", { grant: "own" }));
    expect(results.map(({ headers, body }) => [headers.revoked, body])).toEqual([
      ["[masked]", '{"error":"[masked] is too young"}'],
      ["[saved]", '{"key":"[saved]","days":9}'],
      ["[masked]", '{"key":"[saved]","previous":"[masked]"}'],
    ]);
    expect((await ok("run_command", { grant: "own-command" })).stderr).toBe("revoked [masked]\n");
    expect(world.show("key")).toBe("issued-key-00002\nold: issued-key-00003\n");
  });

  /** A grant `own` that saves what the destination is told to answer. */
  async function rotating(to, from, more = "", pattern = "") {
    let answer;
    const served = await granted(
      (_, response) => response.writeHead(answer.status).end(answer.body),
      (url) =>
        `[http.own]\nbase_url = "${url}"\nsave = { from = "${from}", to = "${to}"${pattern && `, pattern = '${pattern}'`} }\n${more}`,
      WRITES,
    );
    const rotate = async (body, status = 200) => {
      answer = { body, status };
      return JSON.stringify(await served.call("http_request", { grant: "own" }));
    };
    return { ...served, rotate };
  }
  const ANYTHING = "[^]+";
  const PEM = "-----BEGIN [^]+-----END [A-Z ]+-----";
  const pem = (id) => `-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2Vw${id}BCIEIHq7\n-----END PRIVATE KEY-----\n`;

  test.each([
    [
      "",
      "working-key-0\n",
      ["null\n", "Done.\n", "0", "Unauthorized", "Bad credentials", '{"message":"denied 4031"}', "{}"],
    ],
    [
      "",
      "working-key-1\n",
      ["********", "[REDACTED]", "sk-live-...12345678", "<b>Login</b>", "wait\rissued", "\x1b[1missued"],
    ],
    ["[0-9]{4}", "4821\n", ["error", "false"]],
    [PEM, pem(0), ["Error: expired\nRun login", '{\n  "error": "denied"\n}', pem(1).slice(0, 50)]],
  ])(
    "with the pattern %j, an error or a hidden key does not replace %j, and is kept",
    async (pattern, working, answers) => {
      const { world, rotate } = await rotating("pass://key?body", "", "", pattern);
      world.plant("key", working);
      for (const answer of answers) {
        expect(rescued(world, await rotate(answer))).toContain(answer);
        expect(world.show("key")).toBe(working);
      }
    },
  );

  test("a key file is not rotated by a grant that has no pattern for it", async () => {
    const { world, api, rotate } = await rotating("pass://key?body", "");
    world.plant("key", pem(0));
    expect(await rotate(pem(1))).toContain("`pattern`");
    expect(api.requests).toEqual([]);
  });

  test.each(["", 'query = { old = "pass://key?body" }'])("a key file is rotated again and again (%s)", async (more) => {
    const { world, rotate } = await rotating("pass://key?body", "/pem", more, PEM);
    world.plant("key", pem(0));
    for (const id of [1, 2]) {
      const shown = await rotate(JSON.stringify({ id: `key-${id}`, pem: pem(id), revoked: pem(id - 1) }));
      expect(world.show("key")).toEqual(pem(id));
      expect(shown).toContain(`key-${id}`);
      expect(shown).not.toContain("MC4CAQ");
    }
    expect(await rotate(JSON.stringify({ error: `not ${pem(2)}` }), 409)).not.toContain("MC4CAQ");
  });

  test.each([
    ["pass://key", "k3v9qzt2mxwd", "qhzvtkwmxrpd"],
    ["pass://key?otp", "pw\notpauth://totp/a?secret=GEZDGNBVGY3TQOJQ", "jbswyxdpehpkapxp"],
    ["pass://key?body", "DB=pg://a:p%40ssword99@b/c\nKEY=first-key-1", "DB=pg://a:p%40ssword99@b/c\nKEY=other-key-2"],
    ["pass://other?body", pem(0), pem(1)],
  ])("at %s, after %j, %j is saved", async (to, old, next) => {
    const { world, rotate } = await rotating(to, "", 'query = { old = "pass://key?body" }', ANYTHING);
    world.plant("key", `${old}\n`);
    expect(JSON.parse(await rotate(next)).body).toBe("[saved]");
  });

  test("masks the short password of a whole entry that it replaces", async () => {
    const { world, api, rotate } = await rotating("pass://key?body", "", "", ANYTHING);
    world.plant("key", "x7Kq2mZ\nlogin: me\n");
    expect(await rotate("not x7Kq2mZ", 409)).toContain("not [masked]");
    expect(await rotate("x7Kq2mZ\nlogin: me\n")).toContain("held already");
    world.plant("key", Buffer.from("x7Kq2mZ\nnote: caf\xe9\n", "latin1"));
    expect(await rotate("issued-key-00001")).toContain("not_text");
    expect(api.requests).toHaveLength(2);
  });

  test("several lines do not replace a password", async () => {
    const { world, api, rotate } = await rotating("pass://key", "", "", ANYTHING);
    await rotate("ID=first-id-1\nKEY=first-key-1\n");
    expect(await rotate("not KEY=first-key-1", 409)).not.toContain("first-key");
    const refused = await rotate("ID=other-id-2\nKEY=other-key-2\n");
    expect(refused).toContain("?body");
    expect(rescued(world, refused)).toContain("other-key-2");
    expect(world.show("key")).toBe("ID=first-id-1\nKEY=first-key-1\n");
    world.plant("key", pem(0));
    expect(await rotate(pem(1))).toContain("?body");
    expect(api.requests).toHaveLength(3);
  });

  test("saves the granted lines of the entry that it replaces, but of no other", async () => {
    const next = (name, text) =>
      shell(
        name,
        `printf '${text}'`,
        `env_file = "pass://app/env"\nsave = { from = "", to = "pass://${name === "same" ? "app/env?body" : "out"}", pattern = "${ANYTHING}" }`,
      );
    const renewed = "KEY=issued-key-00001\nDB=postgres://app:inner-password@db.test/app\n";
    const { world, ok, error } = await granted(
      () => {},
      () => next("same", renewed) + next("other", "issued-key-00002\nlogin: inner-password\n"),
      WRITES,
    );
    await error("invalid_argument", "run_command", { grant: "other" });
    await ok("run_command", { grant: "same" });
    expect(world.show("app/env")).toEqual(renewed);
    expect(world.names()).toEqual(Object.keys(entries));
  });

  test("saving an otpauth URI shows neither the new seed nor the old", async () => {
    const { world, rotate } = await rotating("pass://key?otp", "/uri");
    const [former, seed] = ["GEZDGNBVGY3TQOJQ", "JBSWY3DPEHPK3PXP"];
    world.plant("key", Buffer.from(`pw\notpauth://totp/a?secret=${former}\nnote: caf\xe9\n`, "latin1"));
    const shown = await rotate(
      JSON.stringify({ uri: `otpauth://totp/a?secret=${seed}`, seed, former, grouped: "jbsw y3dp ehpk 3pxp" }),
    );
    expect(shown).not.toMatch(/GEZD|JBSW/i);
    expect(world.show("key")).toContain(seed);
    expect(await rotate('{"uri":"authentication required"}')).toContain("`pattern`");
  });

  test("the log names no change where nothing was saved", async () => {
    const { world, rotate } = await rotating("pass://key", "");
    await rotate("no", 500);
    await rotate("issued-key-00001");
    const rows = world.cli(["log"]).stdout.split("\n");
    expect(rows.find((row) => row.includes("=500"))).not.toContain("changed=key");
    expect(rows.find((row) => row.includes("=200"))).toContain("changed=key");
  });

  test("an entry that could not take a password is refused before the call", async () => {
    const { world, api, error } = await issuing('save = { from = "", to = "pass://site" }');
    world.plant("site", "login: me\n");
    await error("ambiguous", "http_request", { grant: "api" });
    await error("invalid_argument", "run_command", { grant: "key", save: { from: "", to: "pass://new#password" } });
    expect(api.requests).toHaveLength(0);
    expect(world.cli(["log"]).stdout).not.toContain("/bin/sh");
  });

  test("takes no argument from the model", async () => {
    const { error } = await issuing('save = { from = "/data/0/key", to = "pass://api/token" }');
    for (const more of [{ path: "x" }, { body: "x" }, { save: { from: "", to: "pass://x" } }])
      await error("not_granted", "http_request", { grant: "api", ...more });
  });

  test("rotates the key that it sends", async () => {
    const { world, ok } = await issuing('save = { from = "/data/0/key", to = "pass://api/token" }');
    await ok("http_request", { grant: "api" });
    expect(world.show("api/token")).toBe(entries["api/token"].replace(TOKEN, ISSUED));
  });

  test("two rotations take turns", async () => {
    let issued = 0;
    const { world, ok } = await granted(
      (_, response) => {
        const body = `{"key":"issued-key-0000${++issued}"}`;
        // The first answer is slow on purpose, so that a second call that did not wait would overtake it.
        setTimeout(() => response.end(body), issued === 1 ? 200 : 0);
      },
      (url) => `[http.own]\nbase_url = "${url}"\nsave = { from = "/key", to = "pass://key" }`,
      WRITES,
    );
    await Promise.all([1, 2].map(() => ok("http_request", { grant: "own" })));
    expect(world.show("key")).toBe("issued-key-00002\n");
  });
});
