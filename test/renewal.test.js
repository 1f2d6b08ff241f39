// A key is never replaced by junk, spent twice, or lost on its way into the store.
import { cpSync, existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { destination } from "./support/destination.js";
import { inProcess } from "./support/in-process.js";
import { BIN, KEYS, World, WRITES } from "./support/world.js";

const RESCUED = ".local/state/unix-pass-mcp/rescued";
const keyNumber = (number) => `live-key-${String(number).padStart(12, "0")}`;

/** A provider at which each key, and each refresh token, works once. `state.answer` can replace its next answer. */
async function provider({ git = false, save = "" } = {}) {
  const state = { live: 0, refused: 0 };
  const api = await destination(async ({ url, headers }, response) => {
    if (url === "/api") return response.end("fine");
    const sent = headers.key ?? new URLSearchParams(api.requests.at(-1).body).get("refresh_token");
    if (state.answer) return response.writeHead(state.answer.status).end(JSON.stringify(state.answer.body));
    if (sent !== keyNumber(state.live))
      return response.writeHead(400).end(`{"error":"spent","count":${++state.refused}}`);
    const next = keyNumber(++state.live);
    // The answer is slow on purpose, so that a call that did not wait its turn would send the spent key.
    await sleep(30);
    response.end(
      JSON.stringify({ access_token: `access-${state.live}`, refresh_token: next, key: next, expires_in: 0.001 }),
    );
  });
  const world = new World({ git, entries: { key: `${keyNumber(0)}\n`, note: "first\n" } });
  const grants = world.grants(`
    [http.refresh]
    base_url = "${api.url}/api"
    oauth = { token_url = "${api.url}/token", client_id = "app", refresh_token = "pass://key" }
    [http.rotate]
    base_url = "${api.url}/rotate"
    headers = { Key = "pass://key" }
    save = { from = "/key", to = "pass://key"${save} }`);
  Object.assign(world.env, WRITES, grants);
  return { world, api, state, stored: () => world.show("key").trim() };
}

function rescued(world) {
  const files = existsSync(world.path(RESCUED)) ? readdirSync(world.path(RESCUED), { recursive: true }) : [];
  return files
    .filter((file) => file.endsWith(".gpg"))
    .map((file) => world.gpg(["-d", world.path(join(RESCUED, file))]).toString());
}

function serveWithFault(world, fault) {
  return world.serve({ FAULT: fault }, { args: ["--require", join(import.meta.dirname, "support/fault.cjs"), BIN] });
}

describe.each(["refresh", "rotate"])("to %s", (grant) => {
  test("three servers at once take turns", async () => {
    const { world, state, stored } = await provider({ git: true });
    const servers = await Promise.all([1, 2, 3].map(() => world.serve()));
    const results = await Promise.all([...servers, ...servers].map(({ ok }) => ok("http_request", { grant })));
    expect(results.map(({ status }) => status)).toEqual(Array(6).fill(200));
    expect(state).toEqual({ live: 6, refused: 0 });
    expect(stored()).toBe(keyNumber(6));
    expect(rescued(world)).toEqual([]);
    expect(world.git("status", "--porcelain")).toBe("");
  });

  test("a kill at each step after the answer is on disk leaves the live key in the store or kept", async () => {
    const { world, state, stored } = await provider({ git: true });
    const parts = ["store", ".local"];
    await (await world.serve()).ok("insert", { name: "other", password: "pw" });
    for (const part of parts) cpSync(world.path(part), world.path(`saved/${part}`), { recursive: true });
    const startWith = async (fault) => {
      for (const part of parts) {
        rmSync(world.path(part), { recursive: true, maxRetries: 5 });
        cpSync(world.path(`saved/${part}`), world.path(part), { recursive: true });
      }
      state.live = 0;
      const server = await serveWithFault(world, fault);
      await server.call("http_request", { grant }).catch(() => {});
      await server.client.close();
      return server;
    };
    const steps = (await startWith("count")).stderr.match(/^step .*/gm);
    const firstAfter = steps.indexOf("step renameSync into rescued") + 1;
    expect(firstAfter).toBeGreaterThan(0);
    for (let step = firstAfter; step < steps.length; step++) {
      await startWith(`kill ${step}`);
      expect([stored(), ...rescued(world)].join(), `${step}: ${steps[step]}`).toContain(keyNumber(1));
      // The next change finishes or undoes the killed one.
      const next = await inProcess(world);
      await next.ok("insert", { name: "probe", password: "pw" });
      const warnings = (await next.ok("store_info")).warnings.join();
      if (stored() !== keyNumber(1)) expect(warnings).toContain("did not reach the store");
      expect([stored(), ...rescued(world)].join(), `${step}: ${steps[step]}`).toContain(keyNumber(1));
    }
  });

  test("a bare undo passes over a renewal", async () => {
    const { world, stored } = await provider();
    const { ok } = await world.serve();
    await ok("edit", { name: "note", password: "second" });
    await ok("http_request", { grant });
    await ok("undo");
    expect(world.show("note")).toBe("first\n");
    expect(stored()).toBe(keyNumber(1));
  });
});

test("a refresh has a change ID of its own, so the same call's save can be undone", async () => {
  const { world, stored } = await provider();
  const { ok } = await world.serve();
  const { change } = await ok("http_request", { grant: "refresh", save: { from: "", to: "pass://saved" } });
  await ok("undo", { change });
  expect(world.names()).toEqual(["key", "note"]);
  expect(stored()).toBe(keyNumber(1));
});

test.each([
  [400, { refresh_token: "expired" }],
  [200, { access_token: "null", error: "invalid_grant", refresh_token: "expired-0123456789" }],
  [400, { access_token: "access-1", refresh_token: "another-token-0123456789" }],
  [200, { refresh_token: "another-token-0123456789" }],
  ...["********", "null", "<redacted>", "[hidden]", "rt-****1234", "", "N/A", "Redacted", "xxxx", "[REMOVED-1]"].map(
    (junk) => [200, { access_token: "access-1", refresh_token: junk }],
  ),
])("the refresh token stays after a %i with %j", async (status, body) => {
  const { world, api, state, stored } = await provider();
  state.answer = { status, body };
  await (await inProcess(world)).call("http_request", { grant: "refresh" });
  expect(api.requests[0].url).toBe("/token");
  expect(stored()).toBe(keyNumber(0));
});

test.each([
  "Unauthorized",
  "UNAUTHORIZED_REQUEST",
  "1234567890123456",
  "sk-live-****************1",
  "Error 401: not allowed",
])("%j replaces no key, and is kept", async (key) => {
  const { world, state, stored } = await provider();
  world.plant("key", "k3v9qzt2mxwd\n");
  state.answer = { status: 200, body: { key } };
  await (await inProcess(world)).error("invalid_argument", "http_request", { grant: "rotate" });
  expect(stored()).toBe("k3v9qzt2mxwd");
  expect(rescued(world)).toEqual([expect.stringContaining(key)]);
});

test("a pattern that fits the whole value decides in place of the default", async () => {
  const { world, state, stored } = await provider({ save: ', pattern = "[0-9]{6}"' });
  const { ok, error } = await inProcess(world);
  state.answer = { status: 200, body: { key: "status-404123-0123456789" } };
  await error("invalid_argument", "http_request", { grant: "rotate" });
  state.answer = { status: 200, body: { key: "493817" } };
  await ok("http_request", { grant: "rotate" });
  expect(stored()).toBe("493817");
});

test("if the disk fills during a rotation, the error says that a key was issued and not saved", async () => {
  const { world, state } = await provider();
  await (await inProcess(world)).ok("insert", { name: "other", password: "pw" });
  const counting = await serveWithFault(world, "count");
  await counting.ok("http_request", { grant: "rotate" });
  await counting.client.close();
  const step = counting.stderr.match(/^step .*/gm).indexOf("step renameSync into rescued") - 1;
  const message = await (await serveWithFault(world, `full ${step}`)).error("audit_unavailable", "http_request", {
    grant: "rotate",
  });
  expect(state.live).toBe(2);
  expect(message).toMatch(/A new key was issued, and not saved\..*lost.*The disk is full/);
});

test("a save that the model names gives the value to nobody new", async () => {
  const { world } = await provider();
  world.pass(["init", "-p", "team", KEYS.alice.fingerprint, KEYS.bob.fingerprint]);
  const { error } = await inProcess(world, { PASS_MCP_ALLOW_DESTRUCTIVE: "1" });
  const saveTo = (to) => ({ grant: "refresh", save: { from: "", to } });
  await error("wrong_site", "http_request", saveTo("pass://web/thief.test/x"));
  await error("approval_required", "http_request", saveTo("pass://team/x"));
  expect(world.names()).toEqual(["key", "note"]);
});
