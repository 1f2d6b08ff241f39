// What a model may give to http_request and run_command, and how a request reaches its host.
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { certificate, destination } from "./support/destination.js";
import { entries, granted, TOKEN } from "./support/grants.js";
import { BIN, World } from "./support/world.js";

const answerOk = (_, response) => response.end("ok");
const grants = (url) => `[http.api]\nbase_url = "${url}/v1/{{pass://api/token}}/"\nmethods = ["GET", "POST"]
  allow_headers = ["X-Page", "X-Draft"]\nquery = { key = "pass://api/token" }
  [http.typed]\nbase_url = "${url}"\nmethods = ["POST"]\nheaders = { Content-Type = "application/x-own" }
  [command.show]\nargv = ["echo", "{{n}}", "{{all}}"]\nparams = { n = "[0-9]+", all = "true|false" }`;

test.each([
  ["the grants", "http_request", { grant: "mistake" }, '"api", "typed"'],
  ["the commands", "run_command", { grant: "mistake" }, '"show"'],
  ["the methods", "http_request", { grant: "api", method: "mistake" }, "GET, POST"],
  ["the path", "http_request", { grant: "api", path: "../mistake" }, "/v1/%7Bsecret%7D/"],
  ["the headers", "http_request", { grant: "api", headers: { mistake: "1" } }, "x-page, x-draft"],
  ["the query", "http_request", { grant: "api", path: "?key=mistake" }, "sets: key"],
  ["the parameters", "run_command", { grant: "show", params: { mistake: 1 } }, '"n", matching /[0-9]+/; "all"'],
  ["the pattern", "run_command", { grant: "show", params: { n: "mistake" } }, "/[0-9]+/"],
])("not_granted names %s, and does not repeat the mistake", async (_, tool, args, allowed) => {
  const { call } = await granted(answerOk, grants);
  const { error } = await call(tool, args);
  expect(error.code).toBe("not_granted");
  expect(error.message).toContain(allowed);
  expect(error.message).not.toMatch(/mistake/i);
});

test.each([
  ["an object", { body: { title: "x\ny" } }, '{"title":"x\\ny"}', "application/json"],
  ["a list", { body: [1, null] }, "[1,null]", "application/json"],
  ["JSON text", { body: '{"title": "x"}' }, '{"title": "x"}', "application/json"],
  ["other text", { body: "a=b" }, "a=b", undefined],
  ["JSON with the model's type", { body: {}, headers: { "Content-Type": "text/plain" } }, "{}", "text/plain"],
  ["JSON with the grant's type", { grant: "typed", body: {} }, "{}", "application/x-own"],
])("a body that is %s is sent with the right Content-Type", async (_, args, body, type) => {
  const { api, ok } = await granted(answerOk, grants);
  await ok("http_request", { grant: "api", method: "POST", ...args });
  expect(api.requests[0].body).toBe(body);
  expect(api.requests[0].headers["content-type"]).toBe(type);
});

test("a header may be a number or a boolean", async () => {
  const { api, ok } = await granted(answerOk, grants);
  await ok("http_request", { grant: "api", headers: { "X-Page": 2, "X-Draft": false } });
  expect(api.requests[0].headers).toMatchObject({ "x-page": "2", "x-draft": "false" });
});

test("a parameter may be a number or a boolean", async () => {
  const { ok } = await granted(answerOk, grants);
  expect((await ok("run_command", { grant: "show", params: { n: 42, all: true } })).stdout).toBe("42 true\n");
});

test("a name under .localhost reaches loopback without a name server", async () => {
  const [world, api] = [new World({ entries }), await destination(answerOk)];
  const noDns = world.write("dns.cjs", 'require("dns").lookup = (_, __, give) => give(new Error("asked"))');
  const env = world.grants(`[http.api]\nbase_url = "${api.url.replace("127.0.0.1", "x.localhost")}"`);
  const { ok } = await world.serve(env, { args: ["--require", noDns, BIN] });
  expect((await ok("http_request", { grant: "api" })).body).toBe("ok");
});

describe("oauth", () => {
  const withTokenServer = (status, answer, more = "") =>
    granted(
      ({ url }, response) => response.writeHead(url === "/token" ? status : 200).end(JSON.stringify(answer)),
      (url) => `[http.api]\nbase_url = "${url}"
        oauth = { token_url = "${url}/token", client_id = "my-client", client_secret = "pass://api/token"${more} }`,
    );

  async function failure(status, answer) {
    const { call } = await withTokenServer(status, answer);
    return (await call("http_request", { grant: "api" })).error.message;
  }

  test("sends its grant_type and params", async () => {
    const more = ', grant_type = "password", params = { audience = "crm", password = "pass://api/token#refresh" }';
    const { api, ok } = await withTokenServer(200, { access_token: "access-1" }, more);
    await ok("http_request", { grant: "api" });
    expect(api.requests[0].body).toBe("grant_type=password&audience=crm&password=refresh-0");
  });

  test("passes on the token server's error, masked", async () => {
    const answer = { error: "access_denied", error_description: `No audience for ${TOKEN}` };
    expect(await failure(403, answer)).toContain("status 403, access_denied: No audience for [masked]");
  });

  test("masks a token that comes with the error", async () => {
    const answer = { error: "mfa_required", error_description: "Confirm access-1234", access_token: "access-1234" };
    expect(await failure(403, answer)).toContain("Confirm [masked]");
  });

  test("blames a 503 on the token server", async () => {
    const message = await failure(503, "down");
    expect(message).toContain("The fault is the token server's");
    expect(message).not.toContain("check the grant");
  });
});

describe("a proxy", () => {
  const tunnel = (port, client) => {
    const upstream = connect(port, "127.0.0.1", () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    upstream.on("error", () => client.destroy());
    client.pipe(upstream).pipe(client);
  };

  /** Calls a destination with a CONNECT proxy in the environment that `envFor` makes. */
  async function sendWith(envFor, { onConnect = tunnel, isHttps = true, isTrusted = true, seconds = 20 } = {}) {
    const world = new World({ entries });
    const tls = certificate(world);
    const api = await destination(answerOk, isHttps ? tls : undefined);
    const seen = [];
    const proxy = createServer((request, response) => response.end(String(seen.push(request))));
    proxy.on("connect", (request, client) => {
      seen.push(request);
      client.on("error", () => {});
      onConnect(new URL(api.url).port, client);
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => {
      for (const { socket } of seen) socket.destroy();
      proxy.close();
    });
    const env = world.grants(`[http.api]\nbase_url = "${api.url}"\nheaders = { Key = "pass://api/token" }
      timeout_seconds = ${seconds}\n${isTrusted ? `ca_file = "${tls.file}"` : ""}`);
    const { call } = await world.serve({ ...env, ...envFor(`http://me:proxy-pw@127.0.0.1:${proxy.address().port}`) });
    return { api, seen, result: await call("http_request", { grant: "api" }) };
  }
  const usual = (url) => ({ HTTPS_PROXY: url });

  test.each(["HTTPS_PROXY", "https_proxy"])("in %s carries an https request", async (name) => {
    const { api, seen, result } = await sendWith((url) => ({ [name]: url }));
    expect(result.body).toBe("ok");
    expect(seen.map(({ url }) => url)).toEqual([new URL(api.url).host]);
    expect(seen[0].headers["proxy-authorization"]).toBe(`Basic ${btoa("me:proxy-pw")}`);
  });

  test.each(["NO_PROXY", "no_proxy"])("is passed over for a host in %s", async (name) => {
    const { seen, result } = await sendWith((url) => ({ HTTPS_PROXY: url, [name]: "127.0.0.1" }));
    expect(result.body).toBe("ok");
    expect(seen).toEqual([]);
  });

  test("never carries plain http", async () => {
    const { seen, result } = await sendWith(usual, { isHttps: false });
    expect(result.body).toBe("ok");
    expect(seen).toEqual([]);
  });

  test("does not make an unknown certificate trusted", async () => {
    const { api, result } = await sendWith(usual, { isTrusted: false });
    expect(result.error.message).toContain("SELF_SIGNED_CERT");
    expect(api.requests).toEqual([]);
  });

  test("that refuses is named, without its password", async () => {
    const { result } = await sendWith(usual, { onConnect: (_, client) => client.end("HTTP/1.1 407 No\r\n\r\n") });
    expect(result.error.message).toMatch(/Nothing was sent.*HTTPS_PROXY/);
    expect(result.error.message).not.toContain("proxy-pw");
  });

  test("that never answers gives a timeout", async () => {
    const { result } = await sendWith(usual, { onConnect() {}, seconds: 1 });
    expect(result.error.code).toBe("timeout");
  });

  test("of another kind is refused, and not passed over", async () => {
    const { api, result } = await sendWith((url) => ({ HTTPS_PROXY: url.replace("http", "socks5") }));
    expect(result.error.code).toBe("store_misconfigured");
    expect(api.requests).toEqual([]);
  });
});
