// Where a grant can put a secret, and how one that a destination issues gets into the store.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { connect as dial } from "node:net";
import { deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { piecesOf } from "../src/mask/pieces.ts";
import { destination } from "./support/destination.js";
import { ALL_GATES, BIN, connect, World, WRITES } from "./support/world.js";

const TOKEN = 'p@ss/w#rd:"é&+ 4f9a';
const ISSUED = "sk_live/9f3c&1d2e7b";
const entries = {
  "api/token": `${TOKEN}\nlogin: app\nrefresh: refresh-0\n`,
  "app/env": "# settings\nKEY='from the entry'\nDB=postgres://app:inner-password@db.test/app\n",
  "app/json": '{\n  "id": 7,\n  "key": "first line of it\\nsecond line of it"\n}\n',
};
const shell = (name, script, more = "") =>
  `[command.${name}]\nargv = ["/bin/sh", "-c", ${JSON.stringify(script)}]\n${more}\n`;

async function granted(handle, toml, env = {}, git = false) {
  const [world, api] = [new World({ entries, git }), await destination(handle)];
  return { world, api, ...(await world.serve({ ...world.grants(toml(api.url)), ...env })) };
}

test("a reference is encoded for a path, a query and JSON, and the model cannot move it", async () => {
  const { api, ok, error } = await granted(
    ({ url }, response) => response.end(`${url} ${api.requests.at(-1).body}`),
    (url) => `[http.api]\nbase_url = "${url}/bot{{pass://api/token}}/"\nmethods = ["POST"]
      query = { key = "pass://api/token", b = "a b{{ pass://api/token#login | base64 }}" }
      json = { secret = "pass://api/token", deep = { list = [1, "{{pass://api/token#login}}"] } }`,
  );
  const send = { grant: "api", method: "POST", path: "/x/%7Bsecret%7D?q=1" };
  expect((await ok("http_request", { ...send, body: '{"n": 12345678901234567890}' })).body).not.toContain("4f9a");
  await ok("http_request", { ...send, body: '{"secret": "mine", "n": 1}' });
  const { pathname, searchParams } = new URL(api.requests[0].url, api.url);
  expect(pathname.split("/").map(decodeURIComponent)).toEqual(["", `bot${TOKEN}`, "x", "{secret}"]);
  expect(Object.fromEntries(searchParams)).toEqual({ q: "1", key: TOKEN, b: "a bYXBw" });
  expect(api.requests[0].body).toContain("12345678901234567890,");
  expect(JSON.parse(api.requests[1].body)).toEqual({ n: 1, secret: TOKEN, deep: { list: [1, "app"] } });
  await error("not_granted", "http_request", { ...send, path: "?key=x" });
  await error("invalid_argument", "http_request", { ...send, body: "[]" });
});

test("deflate of both kinds is read, a cookie is masked in the body, and no proxy is used", async () => {
  const proxy = await destination((_, response) => response.end());
  const { ok } = await granted(
    ({ url }, response) => {
      response.writeHead(200, { "content-encoding": "deflate", "set-cookie": "id=session-1234; Path=/" });
      response.end((url === "/raw" ? deflateRawSync : deflateSync)("id is session-1234"));
    },
    (url) => `[http.api]\nbase_url = "${url}"\nheaders = { Key = "pass://api/token" }`,
    { NODE_USE_ENV_PROXY: "1", HTTP_PROXY: proxy.url },
  );
  for (const path of ["raw", "zlib"])
    expect((await ok("http_request", { grant: "api", path })).body).toBe("id is [masked]");
  expect(proxy.requests).toEqual([]);
});

test("a value that a header echoes in Latin-1 is masked, and a URL's user may be an address", async () => {
  const { world, ok } = await granted(
    (_, response) => response.setHeader("echo", TOKEN).end(),
    (url) => `[http.api]\nbase_url = "${url}"\nheaders = { Key = "pass://api/token" }`,
  );
  expect((await ok("http_request", { grant: "api" })).headers.echo).toBe("[masked]");
  const { stdout } = world.cli(["inject"], {}, "smtp://me@corp.test:{{pass://api/token}}@mail.test");
  expect(decodeURIComponent(new URL(stdout).password)).toBe(TOKEN);
});

test("a host with two addresses answers, though the one that works is slow to accept", async () => {
  // It accepts nothing until its stdin ends. With its queue full, a connection has to try again after a second.
  const stalling = `const server = http.createServer((_, response) => response.end("here"));
    server.listen({ port: 0, host: "127.0.0.1", backlog: 1 }, () => (fs.writeSync(1, "" + server.address().port), fs.readFileSync(0)))`;
  const host = spawn(process.execPath, ["-e", stalling]);
  const port = Number(await once(host.stdout, "data"));
  const queued = [1, 2, 3].map(() => dial(port, "127.0.0.1").on("error", () => {}));
  onTestFinished(() => {
    for (const socket of queued) socket.destroy();
    host.kill();
  });
  const world = new World({ entries });
  const twoAddresses = world.write(
    "dns.cjs",
    `require("dns").lookup = (_, __, give) => {
      require("fs").writeFileSync("${world.path("asked")}", "yes");
      give(null, [{ address: "127.0.0.1", family: 4 }, { address: "::1", family: 6 }]);
    }`,
  );
  const grants = world.grants(
    `[http.api]\nbase_url = "http://localhost:${port}"\nheaders = { Key = "pass://api/token#login" }`,
  );
  const { ok } = await world.serve(grants, { args: ["--require", twoAddresses, BIN] });
  const answer = ok("http_request", { grant: "api" });
  await expect.poll(() => world.read("asked"), { timeout: 20_000 }).toBe("yes");
  host.stdin.end();
  expect((await answer).body).toBe("here");
});

test("a value that the grant refers to is masked in a call that does not send it", async () => {
  const { ok } = await granted(
    ({ url }, response) => response.end(url === "/token" ? '{"access_token":"issued-token"}' : `${TOKEN} refresh-0`),
    (url) => `[http.api]\nbase_url = "${url}"\njson = { key = "pass://api/token#refresh" }
      oauth = { token_url = "${url}/token", client_id = "id", client_secret = "pass://api/token" }`,
  );
  for (const _ of [1, 2]) expect((await ok("http_request", { grant: "api" })).body).toBe("[masked] [masked]");
});

describe("oauth", () => {
  async function provider(more, env) {
    const state = { issued: 0, valid: "" };
    const server = await granted(
      ({ url, headers }, response) => {
        if (url !== "/token")
          return response
            .writeHead(headers.authorization === `Bearer ${state.valid}` ? 200 : 401)
            .end(headers.authorization);
        const refresh = new URLSearchParams(server.api.requests.at(-1).body).get("refresh_token");
        if (refresh && refresh !== `refresh-${state.issued}`)
          return response.writeHead(400).end('{"error":"invalid_grant"}');
        state.valid = `access-${++state.issued}`;
        response.end(
          JSON.stringify({
            access_token: state.valid,
            refresh_token: `refresh-${state.issued}`,
            expires_in: state.seconds ?? 3600,
          }),
        );
      },
      (url) => `[http.api]\nbase_url = "${url}/v1"
        oauth = { token_url = "${url}/token", client_id = "pass://api/token#login", client_secret = "pass://api/token", scope = "read"${more} }`,
      env,
    );
    return { ...server, state, send: () => server.ok("http_request", { grant: "api" }) };
  }

  test("a token is fetched once, masked, and renewed when it is refused or runs out", async () => {
    const { api, state, send } = await provider("");
    for (const result of await Promise.all([send(), send(), send()]))
      expect(result).toMatchObject({ status: 200, body: "Bearer [masked]" });
    const [{ headers, body }] = api.requests;
    expect([atob(headers.authorization.slice(6)).split(":").map(decodeURIComponent), body]).toEqual([
      ["app", TOKEN],
      "grant_type=client_credentials&scope=read",
    ]);
    Object.assign(state, { valid: "revoked", seconds: 0.0001 });
    for (const issued of [2, 3]) expect([(await send()).status, state.issued]).toEqual([200, issued]);
  });

  test("a refresh token that is replaced is saved back, which needs the write gate", async () => {
    const refreshing = ', refresh_token = "pass://api/token#refresh"';
    const closed = await provider(refreshing);
    await closed.error("writes_disabled", "http_request", { grant: "api" });
    expect(closed.api.requests).toEqual([]);
    const { world, state, send } = await provider(refreshing, WRITES);
    await send();
    state.valid = "revoked";
    await Promise.all([send(), send()]);
    expect(world.show("api/token")).toBe(entries["api/token"].replace("refresh-0", "refresh-2"));
  });
});

test("a grant with ask is put to the person at each use", async () => {
  const world = new World({ entries });
  const grants = world.grants(shell("c", 'touch "$HOME/ran"', 'ask = true\nstdin = "pass://api/token"'));
  await (await world.serve(grants)).error("approval_required", "run_command", { grant: "c" });
  expect(existsSync(world.path("ran"))).toBe(false);
  const { ok } = await world.serve({ ...grants, ...world.person("once") });
  for (const _ of [1, 2]) await ok("run_command", { grant: "c" });
  expect(world.questions()).toEqual(
    Array(2).fill(expect.stringMatching(/USE the grant "c".*"api\/token".*"\/bin\/sh -c 'touch/)),
  );
});

test("files and an env file reach a command, and what it prints of them is masked", async () => {
  const script = `echo "$F" > "$HOME/path"; ls -l "$F" | cut -c1-10; jq -r .key "$F" | sed 's/^/log: /'; echo '{"ok":true}' happy "$KEY" inner-password "$U"`;
  const more =
    'files = { f = "pass://app/json?body" }\nenv_file = "pass://app/env"\nenv = { F = "{{f}}", U = "pass://api/token#login" }';
  const hanging = shell(
    "hang",
    'echo {{f}} > "$HOME/path"; while [ -f {{f}} ]; do sleep 0.05; done',
    'files = { f = "pass://api/token" }',
  );
  const { world, ok, call, pid } = await granted(null, () => shell("c", script, more) + hanging);
  expect((await ok("run_command", { grant: "c" })).stdout).toBe(
    '-rw-------\nlog: [masked]\nlog: [masked]\n{"ok":true} happy [masked] [masked] app\n',
  );
  const path = () => world.read("path").trim();
  expect([existsSync(path()), path().startsWith("/dev/shm/")]).toEqual([false, process.platform === "linux"]);
  void call("run_command", { grant: "hang" }).catch(() => {});
  await expect.poll(() => existsSync(path()), { timeout: 10_000 }).toBe(true);
  process.kill(pid, "SIGKILL");
  await expect.poll(() => existsSync(path()), { timeout: 10_000 }).toBe(false);
});

describe("save", () => {
  const issuing = (more = "", git = false, meanwhile = () => {}) =>
    granted(
      ({ url, headers }, response) => {
        meanwhile();
        response.writeHead(url.includes("fail") ? 500 : 201, { location: `/keys/${encodeURIComponent(ISSUED)}` });
        const echo = Buffer.from(headers.key, "latin1").toString();
        response.end(
          url.includes("fail") ? "no" : JSON.stringify({ data: [{ key: ISSUED }], echo, wrapped: { echo } }),
        );
      },
      (url) =>
        `[http.api]\nbase_url = "${url}"\nheaders = { Key = "pass://api/token" }\n${more}\n${shell("key", "printf 'one line\\nanother line\\n'")}`,
      ALL_GATES,
      git,
    );
  const rescued = (world, message) => world.gpg(["-d", /gpg -d (\S+)`/.exec(message)[1]]).toString();

  test("stores a value unseen, and replaces none", async () => {
    const { world, api, ok, error } = await issuing();
    const saving = (to, from = "/data/0/key") => ({ grant: "api", save: { from, to } });
    const result = await ok("http_request", saving("pass://new"));
    expect([JSON.parse(result.body).data, result.headers.location, world.show("new")]).toEqual([
      [{ key: "[saved]" }],
      "/keys/[saved]",
      `${ISSUED}\n`,
    ]);
    await error("already_exists", "http_request", saving("pass://new"));
    await error("sealed", "http_request", saving("pass://api/token#other"));
    expect(api.requests).toHaveLength(1);
    expect(await ok("http_request", { ...saving("pass://failed"), path: "fail" })).not.toHaveProperty("change");
    for (const from of ["/echo", "/wrapped", ""])
      expect(await error("invalid_argument", "http_request", saving("pass://stolen", from))).toContain("masked");
    expect(rescued(world, await error("invalid_argument", "http_request", saving("pass://lost", "/typo")))).toContain(
      ISSUED,
    );
    expect((await ok("run_command", { grant: "key", save: { from: "", to: "pass://file" } })).stdout).toBe("[saved]");
    expect(world.show("file")).toBe("one line\nanother line\n");
    await ok("undo", { change: result.change });
    expect(world.names()).toEqual([...Object.keys(entries), "file"]);
  });

  test("takes no part of a granted value, by a character, a number or an object", async () => {
    const { world, error } = await granted(
      ({ headers }, response) => response.end(JSON.stringify({ echo: headers.key, letters: "p a s r e f" })),
      (url) => `[http.api]\nbase_url = "${url}"\nheaders = { Key = "pass://api/token#refresh" }
        ${shell("cat", 'cat "$F"', 'files = { f = "pass://app/nested?body" }\nenv = { F = "{{f}}" }')}`,
      ALL_GATES,
    );
    world.plant("app/nested", '{"bank":{"pin":482193,"pw":"hunter2"}}\n');
    const messages = new Set();
    for (const [tool, grant, from] of [
      ["http_request", "api", "/echo/0"],
      ["http_request", "api", "/echo/length"],
      ...["/bank", "/bank/pin", "/bank/pw", "/none"].map((each) => ["run_command", "cat", each]),
    ]) {
      const message = await error("invalid_argument", tool, { grant, save: { from, to: "pass://stolen" } });
      messages.add(message.replace(/gpg -d \S+/, ""));
    }
    expect([messages.size, world.names()]).toEqual([1, expect.not.arrayContaining(["stolen"])]);
  });

  test("keeps a key that came in a header or on stderr, or that stands in the answer twice", async () => {
    const { world, error } = await granted(
      (_, response) => response.setHeader("set-cookie", "id=issued-in-a-cookie").end('{"key":"one","key":"two"}'),
      (url) => `[http.api]\nbase_url = "${url}"\n${shell("aside", "echo issued-on-stderr >&2; echo made")}`,
      ALL_GATES,
    );
    const save = { from: "/key", to: "pass://new" };
    expect(rescued(world, await error("invalid_argument", "http_request", { grant: "api", save }))).toMatch(
      /issued-in-a-cookie.*one.*two/s,
    );
    expect(rescued(world, await error("invalid_argument", "run_command", { grant: "aside", save }))).toBe(
      "issued-on-stderr\nmade\n",
    );
  });

  test("saves exactly, from beside a masked value, and from no failure that holds the key", async () => {
    const answers = {
      "/ok": '{"app":{"id": 12345678901234567890},"id":98765432109876543210}',
      "/cut": '{"app":"issued-key-00001"}\n{"error":',
    };
    const { world, ok } = await granted(
      ({ url }, response) => response.writeHead(url === "/ok" ? 200 : 500).end(answers[url]),
      (url) =>
        `[http.api]\nbase_url = "${url}"\nheaders = { User = "pass://api/token#login" }\n${shell("c", "echo TOKEN=issued-key-00002; echo made issued-key-00002 >&2")}`,
      WRITES,
    );
    const request = (path) => ok("http_request", { grant: "api", path, save: { from: "/app", to: `pass://${path}` } });
    expect([(await request("ok")).body, world.show("ok")]).toEqual([
      '{"app":"[saved]","id":98765432109876543210}',
      '{"id":12345678901234567890}\n',
    ]);
    const failed = await request("cut");
    expect([failed.body, rescued(world, failed.warnings.join())]).toEqual([
      "",
      expect.stringContaining("issued-key-00001"),
    ]);
    expect((await ok("run_command", { grant: "c", save: { from: "", to: "pass://env" } })).stderr).toBe(
      "made [saved]\n",
    );
  });

  test("replaces no working key from an answer that is doubtful, and keeps each as it came", async () => {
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
      expect([shown, rescued(world, shown), world.show("api/token")]).toEqual([
        expect.not.stringContaining("issued-1"),
        expect.stringContaining(answer[1] === damaged ? "issued-1" : answer[1]),
        entries["api/token"],
      ]);
    }
  });

  test("a failure that echoes a granted document is shown alike, wherever the pointer leads", async () => {
    const { world, ok } = await granted(
      ({ headers }, response) => response.writeHead(500).end(headers.key),
      (url) => `[http.api]\nbase_url = "${url}"\nheaders = { Key = "pass://app/nested" }`,
      WRITES,
    );
    world.plant("app/nested", '{"bank":{"pin":482193}}\n');
    for (const from of ["/bank", "/bank/pin", "/none"])
      expect((await ok("http_request", { grant: "api", save: { from, to: "pass://new" } })).body).toBe("[masked]");
  });

  test("a grant's own takes a key that holds its login and is set as a cookie, and shows none of it", async () => {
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
    for (const grant of ["plain", "cookie"])
      expect([JSON.stringify(await ok("http_request", { grant })), world.show(grant)]).toEqual([
        expect.not.stringMatching(/4c1d|NGMx/),
        `${key}\n`,
      ]);
  });

  test("a grant's own masks the value that it replaces, though it does not send it", async () => {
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
      expect([world.show("key"), shown]).toEqual([pem(id), expect.stringContaining(`key-${id}`)]);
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

  test("a whole entry has its short password masked, and is not replaced if it cannot be read", async () => {
    const { world, api, rotate } = await rotating("pass://key?body", "", "", ANYTHING);
    world.plant("key", "x7Kq2mZ\nlogin: me\n");
    expect(await rotate("not x7Kq2mZ", 409)).toContain("not [masked]");
    expect(await rotate("x7Kq2mZ\nlogin: me\n")).toContain("held already");
    world.plant("key", Buffer.from("x7Kq2mZ\nnote: caf\xe9\n", "latin1"));
    expect([await rotate("issued-key-00001"), api.requests.length]).toEqual([expect.stringContaining("not_text"), 2]);
  });

  test("several lines replace no password, and the error says to name the body", async () => {
    const { world, api, rotate } = await rotating("pass://key", "", "", ANYTHING);
    await rotate("ID=first-id-1\nKEY=first-key-1\n");
    expect(await rotate("not KEY=first-key-1", 409)).not.toContain("first-key");
    const refused = await rotate("ID=other-id-2\nKEY=other-key-2\n");
    expect([refused, rescued(world, refused), world.show("key")]).toEqual([
      expect.stringContaining("?body"),
      expect.stringContaining("other-key-2"),
      "ID=first-id-1\nKEY=first-key-1\n",
    ]);
    world.plant("key", pem(0));
    expect([await rotate(pem(1)), api.requests.length]).toEqual([expect.stringContaining("?body"), 3]);
  });

  test("a grant's own takes the lines that it replaces, and no other granted line", async () => {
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
    expect([world.show("app/env"), world.names()]).toEqual([renewed, Object.keys(entries)]);
  });

  test("the key in a saved address is not shown by itself, nor is the seed that it replaces", async () => {
    const { world, rotate } = await rotating("pass://key?otp", "/uri");
    const [former, seed] = ["GEZDGNBVGY3TQOJQ", "JBSWY3DPEHPK3PXP"];
    world.plant("key", Buffer.from(`pw\notpauth://totp/a?secret=${former}\nnote: caf\xe9\n`, "latin1"));
    const shown = await rotate(
      JSON.stringify({ uri: `otpauth://totp/a?secret=${seed}`, seed, former, grouped: "jbsw y3dp ehpk 3pxp" }),
    );
    expect([shown, world.show("key")]).toEqual([
      expect.not.stringMatching(/GEZD|JBSW/i),
      expect.stringContaining(seed),
    ]);
    expect(await rotate('{"uri":"authentication required"}')).toContain("`pattern`");
  });

  test("the log names no change where nothing was saved", async () => {
    const { world, rotate } = await rotating("pass://key", "");
    await rotate("no", 500);
    await rotate("issued-key-00001");
    const rows = world.cli(["log"]).stdout.split("\n");
    expect([500, 200].map((status) => rows.find((row) => row.includes(`=${status}`)).includes("changed=key"))).toEqual([
      false,
      true,
    ]);
  });

  test("an entry that could not take a password is refused before the call", async () => {
    const { world, api, error } = await issuing('save = { from = "", to = "pass://site" }');
    world.plant("site", "login: me\n");
    await error("ambiguous", "http_request", { grant: "api" });
    await error("invalid_argument", "run_command", { grant: "key", save: { from: "", to: "pass://new#password" } });
    expect([api.requests.length, world.cli(["log"]).stdout]).toEqual([0, expect.not.stringContaining("/bin/sh")]);
  });

  test("stderr is kept unseen when the command is stopped before it prints the key", async () => {
    const slow = shell("slow", "echo issued-key-00001 >&2; sleep 9", "timeout_seconds = 1");
    const { world, ok } = await granted(
      () => {},
      () => slow,
      WRITES,
    );
    const { stderr, warnings } = await ok("run_command", { grant: "slow", save: { from: "", to: "pass://new" } });
    expect([stderr, rescued(world, warnings.join())]).toEqual(["", "issued-key-00001\n"]);
  });

  test("a grant's own rotates the key that it uses, and takes nothing from the model", async () => {
    const { world, ok, error } = await issuing('save = { from = "/data/0/key", to = "pass://api/token" }');
    for (const more of [{ path: "x" }, { body: "x" }, { save: { from: "", to: "pass://x" } }])
      await error("not_granted", "http_request", { grant: "api", ...more });
    await ok("http_request", { grant: "api" });
    expect(world.show("api/token")).toBe(entries["api/token"].replace(TOKEN, ISSUED));
  });

  test("two rotations take turns, and a key that comes with a redirect or a failure is kept unseen", async () => {
    let issued = 0;
    const { world, ok } = await granted(
      ({ url }, response) => {
        const body = `{"key":"issued-key-0000${++issued}"}`;
        setTimeout(() => response.writeHead(url === "/moved" ? 303 : 200).end(body), issued === 1 ? 200 : 0);
      },
      (
        url,
      ) => `[http.own]\nbase_url = "${url}"\nsave = { from = "/key", to = "pass://key" }\n[http.api]\nbase_url = "${url}"
        ${shell("fail", "echo issued-key-00009; echo got issued-key-00009 >&2; exit 1")}`,
      WRITES,
    );
    await Promise.all([1, 2].map(() => ok("http_request", { grant: "own" })));
    expect(world.show("key")).toBe("issued-key-00002\n");
    const save = { from: "", to: "pass://new" };
    for (const result of [
      await ok("http_request", { grant: "api", path: "moved", save }),
      await ok("run_command", { grant: "fail", save }),
    ]) {
      expect([JSON.stringify(result).includes("issued-key"), rescued(world, result.warnings.join())]).toEqual([
        false,
        expect.stringContaining("issued-key"),
      ]);
    }
  });

  test("what would stop it is found before the call, and a key that is refused after all is kept", async () => {
    const { world, api, error } = await issuing("", true, () => world.git("checkout", "--detach"));
    const request = { grant: "api", save: { from: "/data/0/key", to: "pass://new" } };
    expect(rescued(world, await error("conflict", "http_request", request))).toMatch(
      new RegExp(`^${ISSUED}\n\nThe whole answer:\n201\n.*"wrapped"`, "s"),
    );
    await error("conflict", "http_request", request);
    expect(api.requests).toHaveLength(1);
  });
});

test.each([
  ["DB=postgres://a:p%40ss-word@h/x\n", "p@ss-word"],
  ["users:\n  token: kube-token # prod\n", "kube-token"],
  ['{"id":12345678901234567890}', "12345678901234567890"],
  ["machine a.test password netrc-secret login me\n", "netrc-secret"],
])("of %j, %j is masked by itself", (body, piece) => expect(piecesOf(body)).toContain(piece));

test("a value may have very many pieces", () => expect(piecesOf("0123456789\n".repeat(1e5))).toContain("0123456789"));

test("config keeps the folder of a granted program on PATH", async () => {
  const world = new World({ entries });
  world.script("elsewhere/tool", "echo ran");
  const { PASS_MCP_GRANTS } = world.grants('[command.c]\nargv = ["tool"]');
  const { stdout } = world.cli(["config", "cursor", "--grants", PASS_MCP_GRANTS], {
    PATH: `${world.path("elsewhere")}:${world.env.PATH}`,
  });
  const { ok } = await connect({ HOME: world.home, ...JSON.parse(stdout).mcpServers.pass.env }, { args: [BIN] });
  expect((await ok("run_command", { grant: "c" })).stdout).toBe("ran\n");
});

test("inject fills a template, whole or not at all", () => {
  const world = new World({ entries });
  const url = "postgres://{{pass://api/token#login}}:{{pass://api/token}}@db.test/app";
  const template = world.write(
    "in",
    `${url}\r\n"{{ pass://api/token | json }}"\nx://u:{{pass://api/token | raw}}@h {{other}}`,
  );
  const out = world.write("out", "old", 0o644);
  expect(world.cli(["inject", "-o", out], {}, "{{pass://api/token}} {{pass://none}}").status).toBe(1);
  expect(world.read("out")).toBe("old");
  expect(world.cli(["inject", "-i", template, "-o", out])).toMatchObject({ status: 0, stdout: "" });
  const [first, second, third] = world.read("out").split("\n");
  expect([new URL(first).host, decodeURIComponent(new URL(first).password), JSON.parse(second), third]).toEqual([
    "db.test",
    TOKEN,
    TOKEN,
    `x://u:${TOKEN}@h {{other}}`,
  ]);
  expect([statSync(out).mode & 0o777, world.cli(["inject"], {}, "{{pass://api/token#login}}").stdout]).toEqual([
    0o600,
    "app",
  ]);
});

test("run takes variables from an entry, and masks them", () => {
  const world = new World({ entries });
  const script = ["sh", "-c", 'test "$KEY" = "from the entry" && echo "$KEY"'];
  expect(
    world
      .run(BIN, ["run", "--env-file", "pass://app/env", "--", ...script], { env: { KEY: "pass://api/token" } })
      .toString(),
  ).toBe("[masked]\n");
});
