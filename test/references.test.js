import { once } from "node:events";
import { chmodSync } from "node:fs";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { certificate, destination, echoes, encodings } from "./support/destination.js";
import { BIN, connect, URI, World, WRITES } from "./support/world.js";

const TOKEN = 't0k"en/é+4f9a1c77e2b0';
const entries = { "api/token": `${TOKEN}\nlogin: service-user\npin: 73915528\n${URI}\n` };
const toml = JSON.stringify;

function expectNoToken(value) {
  const text =
    typeof value === "string"
      ? value
      : Object.values(value)
          .map((part) => (typeof part === "string" ? part : toml(part)))
          .join();
  for (const form of encodings(TOKEN)) expect(text).not.toContain(form);
}

describe("http_request", () => {
  async function granted(handle, more = "") {
    const world = new World({ entries });
    const api = await destination(handle);
    const grant = `[http.api]\nbase_url = "${api.url}/v1"\nmethods = ["get", "POST"]\nallow_headers = ["X-Trace"]\n${more}
      headers = { Authorization = "Bearer {{ pass://api/token }}" }`;
    const server = await world.serve(world.grants(grant));
    const send = (path, rest) => server.call("http_request", { grant: "api", path, ...rest });
    return { api, send };
  }

  test("reaches an HTTPS server only if its certificate is trusted", async () => {
    const world = new World({ entries });
    const tls = certificate(world);
    const api = await destination(({ headers }, response) => response.end(headers.authorization), tls);
    const grant = `base_url = "${api.url}"\nbasic = { username = "pass://api/token#login", password = "pass://api/token" }`;
    const { ok, error } = await world.serve(
      world.grants(`[http.own]\n${grant}\nca_file = "${tls.file}"\n[http.unknown]\n${grant}`),
    );
    expect(await error("pass_error", "http_request", { grant: "unknown", path: "" })).toContain("Nothing was sent");
    expect(await ok("http_request", { grant: "own", path: "/me" })).toMatchObject({
      status: 200,
      body: "Basic [masked]",
    });
    expect(api.requests.map(({ headers }) => headers.authorization)).toEqual([
      `Basic ${Buffer.from(`service-user:${TOKEN}`).toString("base64")}`,
    ]);
    expect(world.audit().at(-1)).toMatchObject({ action: "http_request", grant: "own", status: 200 });
  });

  test("puts the secret only where the grant says, and never in the result", async () => {
    const { api, send } = await granted(({ url, headers }, response) => {
      const body = echoes(TOKEN).join(" ");
      const [encoding, bytes] = url.includes("gzip")
        ? ["gzip", gzipSync(body)]
        : url.includes("br")
          ? ["br", brotliCompressSync(body)]
          : ["zstd", body];
      response.writeHead(302, {
        "content-encoding": encoding,
        location: "/elsewhere",
        echo: headers.authorization,
        "set-cookie": "id=session; Path=/",
      });
      response.end(Buffer.from(bytes));
    });
    const body = "é {{pass://api/token}}\n";
    for (const path of ["gzip?q=../%2f", "br", "other"]) {
      const result = await send(path, { method: "POST", body, headers: { "x-trace": "pass://api/token" } });
      expect(result).toMatchObject({
        status: 302,
        headers: { location: "/elsewhere", echo: "Bearer [masked]", "set-cookie": "id=[masked]; Path=/" },
      });
      expect(result.body.includes("[masked]")).toBe(!result.truncated);
      expect(result.truncated).toBe(path === "other");
      expectNoToken(result);
    }
    expect(api.requests).toHaveLength(3);
    expect(api.requests[0]).toMatchObject({
      url: "/v1/gzip?q=../%2f",
      body,
      headers: { "x-trace": "pass://api/token" },
    });
    expect(Buffer.from(api.requests[0].headers.authorization, "latin1").toString()).toBe(`Bearer ${TOKEN}`);
  });

  test("never leaves its grant", async () => {
    const { api, send } = await granted((_, response) => response.end());
    const other = await destination((_, response) => response.end());
    const paths = [
      "../x",
      "a/../../x",
      "/../x",
      "//x",
      "%2e%2E/x",
      "a%2f..%2f..",
      "%252e%252e/x",
      "..;/x",
      "a\\..\\x",
      ".\t./x",
      " ../x",
    ];
    paths.push(other.url, other.url.slice(5), `${api.url.replace("//", "//me@")}/v1/x`);
    for (const path of paths) expect((await send(path)).error?.code, path).toBe("not_granted");
    for (const rest of [
      { method: "DELETE" },
      { headers: { Host: "x" } },
      { headers: { authorization: "x" } },
      { headers: { Range: "bytes=0-3" } },
      { grant: "constructor" },
    ]) {
      expect((await send("x", rest)).error.code).toBe("not_granted");
    }
    expect(api.requests).toEqual([]);
    expect(other.requests).toEqual([]);
    for (const path of ["images:annotate", "/x", "/v1/x", "group%2Fname"]) await send(path);
    expect(api.requests.map(({ url }) => url)).toEqual(["/v1/images:annotate", "/v1/x", "/v1/x", "/v1/group%2Fname"]);
  });

  test("stops at its limits without showing half a value", async () => {
    const { api, send } = await granted(({ url }, response) => {
      if (url.endsWith("bomb"))
        response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(Buffer.alloc(2 ** 27, "x")));
      if (url.endsWith("edge")) response.end("x".repeat(256 * 1024 - 5) + TOKEN);
      if (url.endsWith("broken")) response.write(`ok ${TOKEN.slice(0, 12)}`, () => response.destroy());
      const flood = () => response.write("x".repeat(65_536), (error) => error || flood());
      if (url.endsWith("flood")) flood();
    }, "timeout_seconds = 4");
    for (const path of ["bomb", "flood", "edge"]) {
      await send(path);
      const { body, truncated } = await send(path, { offset: 256 * 1024 - 100 });
      expect(body.length).toEqual(100);
      expect(truncated).toBe(true);
      expect(body).not.toContain("t0k");
    }
    expect(await send("broken")).toMatchObject({ body: "ok ", truncated: true });
    expect((await send("hang")).error.code).toBe("timeout");
    api.close();
    await send("stale-connection");
    expect((await send("x")).error.message).toContain("ECONNREFUSED");
  });
});

describe("run_command", () => {
  const shell = (name, script, more = "") =>
    `[command.${name}]\nargv = ["/bin/sh", "-c", ${toml(script)}]\nenv = { T = "pass://api/token" }\n${more}\n`;

  test("gives curl its secret on stdin", async () => {
    const world = new World({ entries });
    const tls = certificate(world);
    const api = await destination(({ headers }, response) => response.end(headers["x-pin"]), tls);
    const argv = ["curl", "-sS", "--cacert", tls.file, "-H", "@-", `${api.url}/{{id}}`];
    const grant = `[command.get]\nargv = ${toml(argv)}\nparams = { id = "[0-9]+|latest" }\nstdin = "X-Pin: {{pass://api/token#pin}}"`;
    const { ok, error } = await world.serve(world.grants(grant));
    expect(await ok("run_command", { grant: "get", params: { id: "7" } })).toEqual({
      exit_code: 0,
      stdout: "[masked]",
      stderr: "",
      truncated: false,
    });
    for (const params of [{}, { id: "7x" }, { id: "xlatest" }, { id: "7", more: "" }])
      await error("not_granted", "run_command", { grant: "get", params });
    expect(api.requests).toMatchObject([{ url: "/7", headers: { "x-pin": "73915528" } }]);
  });

  function serveCommands() {
    const world = new World({ entries });
    const grants = [
      shell("leak", 'env; printf "%070d$T" 0 | base64 >&2; exit 3'),
      shell("paths", "wc -c /dev/stdin > /dev/stdout; echo $T > /dev/stderr", 'stdin = "pass://api/token#pin"'),
      shell("flood", 'yes "$T"'),
      shell("hang", 'echo "$T"; sleep 100', "timeout_seconds = 0.5"),
      '[command.echo]\nargv = ["echo", "{{text}}"]\nparams = { text = "[^x]*|(x+)+y" }',
      '[command.gone]\nargv = ["/nonexistent/program"]',
      '[command.entry]\nargv = ["true"]\nstdin = "pass://api/none"',
      '[command.field]\nargv = ["true"]\nstdin = "pass://api/token#none"',
    ];
    return world.serve({ ...world.grants(grants.join("\n")), OTHER_SECRET: "x" });
  }

  test("masks what a command prints", async () => {
    const { ok } = await serveCommands();
    const leak = await ok("run_command", { grant: "leak" });
    expect(leak).toMatchObject({
      exit_code: 3,
      stdout: expect.stringContaining("T=[masked]"),
      stderr: expect.stringContaining("[masked]"),
    });
    expect(leak.stdout).not.toMatch(/OTHER_SECRET|PASS_MCP|GNUPGHOME/);
    expect(await ok("run_command", { grant: "paths" })).toMatchObject({
      stdout: expect.stringContaining("8 /dev/stdin"),
      stderr: expect.stringMatching(/^\[masked\]$/m),
    });
  });

  test("stops a command at its limits", async () => {
    const { ok } = await serveCommands();
    expect(await ok("run_command", { grant: "flood" })).toMatchObject({ exit_code: null, truncated: true });
    expect(await ok("run_command", { grant: "hang" })).toMatchObject({
      stdout: "[masked]\n",
      exit_code: null,
      timed_out: true,
    });
  });

  test("takes a parameter as plain text that must fit its pattern", async () => {
    const { ok, error } = await serveCommands();
    const text = "$(id) {{pass://api/token}} $&";
    expect((await ok("run_command", { grant: "echo", params: { text } })).stdout).toBe(`${text}\n`);
    for (const bad of ["--help", "x".repeat(60)])
      await error("not_granted", "run_command", { grant: "echo", params: { text: bad } });
  });

  test("says when something that a grant names is missing", async () => {
    const { error } = await serveCommands();
    await error("pass_error", "run_command", { grant: "gone" });
    for (const grant of ["entry", "field"]) await error("not_found", "run_command", { grant });
  });
});

describe("the grants file", () => {
  const http = '[http.api]\nbase_url = "https://example.test"\n';
  test.each([
    ['[http.api]\nbase_url = "http://example.test"', "[http.api], key base_url"],
    ['[http.api]\nbaseurl = "x"', '[http.api] has the unknown key "baseurl"'],
    [`${http}methods = "GET"`, "key methods"],
    [`${http}headers = { A = "Bearer pass://api/token" }`, "key headers.A"],
    [`${http}headers = { A = "{{pass://bank/x}}" }`, "scope"],
    [`${http}headers = { A = "pass://api/x?nope" }`, "key headers.A"],
    [`${http}allow_headers = ["Host"]`, "key allow_headers"],
    ['[command.c]\nargv = ["/bin/x", "pass://api/token"]', "[command.c], key argv"],
    ['[command.c]\nargv = ["{{p}}"]\nparams = { p = "x" }', "key argv"],
    ['[command.c]\nargv = ["/bin/x", "{{p}}"]', "{{p}}"],
    ['[command.c]\nargv = ["/bin/x", "{{p}}"]\nparams = { p = "a)|(b" }', "key params.p"],
    [`${http}headers = { A = "literal-secret }`, "line 3"],
  ])("refuses %j", (text, cause) => {
    const world = new World({ key: null });
    const { status, stderr } = world.cli([], { ...world.grants(text), PASS_MCP_ALLOWED_PATHS: "api/*" });
    expect(status).toBe(2);
    expect(stderr.split("\n")).toHaveLength(2);
    expect(stderr).toContain(cause);
    expect(stderr).not.toContain("literal-secret");
  });

  test("is read as Windows saves it", () => {
    const world = new World({ key: null });
    const env = world.grants(`\ufeff${http.replaceAll("\n", "\r\n")}`);
    expect(world.cli([], env).status).toBe(0);
  });

  test("is refused if others can write it", () => {
    const world = new World({ key: null });
    const env = world.grants(http);
    chmodSync(env.PASS_MCP_GRANTS, 0o620);
    expect(world.cli([], env).stderr).toContain("others can write");
  });
});

test("ask_secret stores what the user types into a dialog that says who can read it", async () => {
  const world = new World({ git: true });
  const grants = world.grants('[command.c]\nargv = ["true"]\nstdin = "pass://api/new"');
  const { ok, error } = await world.serve({ ...WRITES, ...grants, ...world.dialog(undefined) });
  expect(await ok("ask_secret", { name: "api/new" })).toMatchObject({ ok: false, reason: "cancelled" });
  expect(world.names()).toEqual([]);
  expect(world.read("dialog")).toMatch(/"api\/new".*will NOT be able.*Never type your GPG/s);
  world.dialog(` ${TOKEN} `);
  expect(await ok("ask_secret", { name: "api/new" })).toEqual({
    name: "api/new",
    ok: true,
    committed: true,
    change: expect.any(String),
  });
  await error("already_exists", "ask_secret", { name: "api/new" });
  world.dialog("me");
  await ok("ask_secret", { name: "api/new", field: "login" });
  expect(world.show("api/new")).toBe(` ${TOKEN} \nlogin: me\n`);
  expect(world.read("dialog")).toContain("WILL be able");
  await ok("ask_secret", { name: "a\u202e\u2028b", field: "pin" });
  expect(world.show("a\u202e\u2028b")).toBe("\npin: me\n");
  expect(/[\u202e\u2028]/.test(world.read("dialog"))).toBe(false);
});

describe("unix-pass-mcp run", () => {
  test("runs a program with references filled in and masked", () => {
    const world = new World({ entries });
    const file = world.write(
      ".env",
      "PIN=pass://api/token#pin # a field\r\nURL='https://{{pass://api/token#login}}@a.test'\r\n",
    );
    const script = ["--", "sh", "-c", 'cat; echo "$T $PIN $URL"; echo "$T" > /dev/stderr; exit 7'];
    const masked = world.cli(["run", "--env-file", file, ...script], { T: "pass://api/token" }, "input\n");
    expect(masked).toMatchObject({
      status: 7,
      stdout: "input\n[masked] [masked] https://[masked]@a.test\n",
      stderr: expect.stringMatching(/^\[masked\]$/m),
    });
    expect(world.audit()).toMatchObject([{ action: "run", name: "api/token", ok: true }]);
    expect(world.cli(["run", "--no-mask", `--env-file=${file}`, ...script]).stdout).toBe(
      " 73915528 https://service-user@a.test\n",
    );
    for (const env of [{ T: "pass://api/none" }, { T: "pass://api/token", PASS_MCP_ALLOWED_PATHS: "web/*" }]) {
      expect(world.cli(["run", ...script], env, "input")).toMatchObject({ status: 1, stdout: "" });
    }
    expect(world.cli(["run", "--", "/nonexistent/program"]).status).toBe(127);
  });

  test("keeps an env file's NODE_OPTIONS away from the process that decrypts", () => {
    const world = new World({ entries });
    const file = world.write(".env", "NODE_OPTIONS=--require=/nonexistent\n");
    expect(world.run(BIN, ["run", "--env-file", file, "--", "printenv", "NODE_OPTIONS"]).toString()).toContain(
      "nonexistent",
    );
  });

  test("passes on signals both ways", async () => {
    const world = new World({ entries });
    const env = { T: "pass://api/token" };
    const child = world.startCli(
      ["run", "--", "sh", "-c", 'trap "exit 42" TERM; echo ready; while :; do sleep 0.1; done'],
      env,
    );
    expect(String(await once(child.stdout, "data"))).toBe("ready\n");
    child.kill();
    expect(await once(child, "exit")).toEqual([42, null]);
    expect(world.cli(["run", "--", "sh", "-c", "kill -HUP $$"], env).signal).toBe("SIGHUP");
  });

  test("starts another MCP server, which answers normally", async () => {
    const world = new World({ entries: { scope: "visible/*\n", "visible/x": "pw\n", "other/y": "pw\n" } });
    const inner = ["sh", "-c", 'PASS_MCP_ALLOWED_PATHS="$SECRET" exec "$@"', "sh", process.execPath, BIN];
    const { ok } = await connect({ ...world.env, SECRET: "pass://scope" }, { args: [BIN, "run", "--", ...inner] });
    expect((await ok("list")).names).toEqual(["visible/x"]);
  });
});
