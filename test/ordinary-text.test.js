// Masking spares what is no secret, and a request or an output that holds none stays as it is.
import { expect, test } from "vitest";
import { destination } from "./support/destination.js";
import { inProcess } from "./support/in-process.js";
import { BIN, World } from "./support/world.js";

const print = (text) => ["--", "printf", "%s", text];

test.each(["app", "ann@example.test"])("run leaves the user name %s in the output", (user) => {
  const world = new World({ entries: { db: `s3cret-pw\nlogin: ${user}\n` } });
  const env = { PGUSER: "pass://db#login", PGPASSWORD: "pass://db" };
  const dump = `COPY ${user}.users`;
  expect(world.cli(["run", ...print(dump)], env)).toMatchObject({ stdout: dump, stderr: "" });
});

test("run names the variable when it masks an API key that stands in the login", () => {
  const key = "kQzXvTnRbLmWpYc";
  const world = new World({ entries: { api: `pw\nlogin: ${key}\n` } });
  const { stdout, stderr } = world.cli(["run", ...print(`${key} ${key}`)], {
    KEY_ID: "pass://api#login",
    OTHER: "pass://api",
  });
  expect(stdout).toBe("[masked] [masked]");
  expect(stderr).toMatch(/^[^\n]*value of KEY_ID is[^\n]*--no-mask\.\n$/);
});

test("run leaves an env entry's common settings alone, unless their names say secret", () => {
  const world = new World({
    entries: {
      env: "MODE=production\nPORT=5432\nHOST=localhost\nDB_USER=app\nPIN_NUMBER=4821\nDB_PASSWORD=postgres\n",
    },
  });
  const stdout = world.run(BIN, [
    "run",
    "--env-file",
    "pass://env",
    ...print("production 5432 localhost app 4821 postgres"),
  ]);
  expect(String(stdout)).toBe("production 5432 localhost app [masked] [masked]");
});

test("run works where a closed descriptor cannot be looked at, as on macOS", () => {
  const world = new World();
  const asMacOs = world.write(
    "ebadf.cjs",
    `const fs = require("node:fs"), { lstatSync, readdirSync } = fs;
    const own = fs.openSync("/dev/null");
    fs.lstatSync = (path, ...rest) => {
      if (path === "/dev/fd/" + own) throw Object.assign(new Error(), { code: "EBADF" });
      return lstatSync(path, ...rest);
    };`,
  );
  expect(world.cli(["run", ...print("ran")], { NODE_OPTIONS: `--require ${asMacOs}` })).toMatchObject({
    status: 0,
    stdout: "ran",
  });
});

async function granted(handle, more) {
  const api = await destination(handle);
  const world = new World({ entries: { key: "the-key-123\n" } });
  const grants = world.grants(`[http.api]\nbase_url = "${api.url}"\nmethods = ["GET", "POST"]\n${more}`);
  return { api, ...(await inProcess(world, grants)) };
}

test("a cookie that is only words is not masked in the body", async () => {
  const body = "the order was accepted";
  const { ok } = await granted(
    (_, response) => response.setHeader("set-cookie", "consent=accepted").end(body),
    'headers = { Key = "pass://key" }',
  );
  expect((await ok("http_request", { grant: "api" })).body).toBe(body);
});

test("a long number keeps its digits when the grant replaces a key of the body", async () => {
  const { api, ok } = await granted((_, response) => response.end(), 'json = { key = "pass://key" }');
  await ok("http_request", { grant: "api", method: "POST", body: '{"key":"mine","id":12345678901234567890}' });
  expect(api.requests[0].body).toBe('{"id":12345678901234567890,"key":"the-key-123"}');
});
