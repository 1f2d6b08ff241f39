// Where a grant can put a secret.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { connect as dial } from "node:net";
import { deflateRawSync, deflateSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { destination } from "./support/destination.js";
import { entries, granted, shell, TOKEN } from "./support/grants.js";
import { BIN, connect, World, WRITES } from "./support/world.js";

test("a reference is encoded for its place in the request, which the model cannot change", async () => {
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

const keyInHeader = (url) => `[http.api]\nbase_url = "${url}"\nheaders = { Key = "pass://api/token" }`;

test.each([
  ["with", deflateSync],
  ["without", deflateRawSync],
])("a body that is deflated %s zlib's header is read, with its cookie masked", async (_, deflate) => {
  const { ok } = await granted((_, response) => {
    response.writeHead(200, { "content-encoding": "deflate", "set-cookie": "id=session-1234; Path=/" });
    response.end(deflate("id is session-1234"));
  }, keyInHeader);
  expect((await ok("http_request", { grant: "api" })).body).toBe("id is [masked]");
});

test("a proxy that the environment names is not used", async () => {
  const proxy = await destination((_, response) => response.end());
  const env = { NODE_USE_ENV_PROXY: "1", HTTP_PROXY: proxy.url };
  const { ok } = await granted((_, response) => response.end("direct"), keyInHeader, env);
  expect((await ok("http_request", { grant: "api" })).body).toBe("direct");
  expect(proxy.requests).toEqual([]);
});

test("a value that a header echoes in Latin-1 is masked", async () => {
  const { ok } = await granted((_, response) => response.setHeader("echo", TOKEN).end(), keyInHeader);
  expect((await ok("http_request", { grant: "api" })).headers.echo).toBe("[masked]");
});

test("inject encodes the password of a URL whose user is an email address", () => {
  const world = new World({ entries });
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

  test("one token, which is masked, serves until it is refused or runs out", async () => {
    const { api, state, send } = await provider("");
    for (const result of await Promise.all([send(), send(), send()]))
      expect(result).toMatchObject({ status: 200, body: "Bearer [masked]" });
    const [{ headers, body }] = api.requests;
    expect(atob(headers.authorization.slice(6)).split(":").map(decodeURIComponent)).toEqual(["app", TOKEN]);
    expect(body).toBe("grant_type=client_credentials&scope=read");
    Object.assign(state, { valid: "revoked", seconds: 0.0001 });
    for (const issued of [2, 3]) {
      expect((await send()).status).toBe(200);
      expect(state.issued).toEqual(issued);
    }
  });

  const refreshing = ', refresh_token = "pass://api/token#refresh"';

  test("a grant with a refresh token needs the write gate", async () => {
    const closed = await provider(refreshing);
    await closed.error("writes_disabled", "http_request", { grant: "api" });
    expect(closed.api.requests).toEqual([]);
  });

  test("a refresh token that is replaced is saved back", async () => {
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

test("what a command prints of its files or its env file is masked", async () => {
  const script = `echo "$F" > "$HOME/path"; ls -l "$F" | cut -c1-10; jq -r .key "$F" | sed 's/^/log: /'; echo '{"ok":true}' happy "$KEY" inner-password "$U"`;
  const more =
    'files = { f = "pass://app/json?body" }\nenv_file = "pass://app/env"\nenv = { F = "{{f}}", U = "pass://api/token#login" }';
  const { world, ok } = await granted(null, () => shell("c", script, more));
  expect((await ok("run_command", { grant: "c" })).stdout).toBe(
    '-rw-------\nlog: [masked]\nlog: [masked]\n{"ok":true} happy [masked] [masked] app\n',
  );
  const path = () => world.read("path").trim();
  expect(existsSync(path())).toBe(false);
  expect(path().startsWith("/dev/shm/")).toEqual(process.platform === "linux");
});

test("a command's file is removed when the server is killed", async () => {
  const hanging = shell(
    "hang",
    'echo {{f}} > "$HOME/path"; while [ -f {{f}} ]; do sleep 0.05; done',
    'files = { f = "pass://api/token" }',
  );
  const { world, call, pid } = await granted(null, () => hanging);
  const path = () => world.read("path").trim();
  void call("run_command", { grant: "hang" }).catch(() => {});
  await expect.poll(() => existsSync(path()), { timeout: 10_000 }).toBe(true);
  process.kill(pid, "SIGKILL");
  await expect.poll(() => existsSync(path()), { timeout: 10_000 }).toBe(false);
});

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
  expect(new URL(first).host).toBe("db.test");
  expect(decodeURIComponent(new URL(first).password)).toEqual(TOKEN);
  expect(JSON.parse(second)).toEqual(TOKEN);
  expect(third).toBe(`x://u:${TOKEN}@h {{other}}`);
  expect(statSync(out).mode & 0o777).toBe(0o600);
  expect(world.cli(["inject"], {}, "{{pass://api/token#login}}").stdout).toBe("app");
});

test("run masks the variables that it takes from an entry", () => {
  const world = new World({ entries });
  const script = ["sh", "-c", 'test "$KEY" = "from the entry" && echo "$KEY"'];
  expect(
    world
      .run(BIN, ["run", "--env-file", "pass://app/env", "--", ...script], { env: { KEY: "pass://api/token" } })
      .toString(),
  ).toBe("[masked]\n");
});

test("a command grant with an empty argv stops the start, and is named", () => {
  const world = new World();
  const { status, stderr } = world.cli([], world.grants("[command.c]\nargv = []"));
  expect(status).not.toBe(0);
  expect(stderr).toContain("grant [command.c], key argv must not be empty");
});
