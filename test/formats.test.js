// Files as released versions wrote them. Never change these; add a case for each new version of a format.
import { createHash } from "node:crypto";
import { readFileSync, utimesSync } from "node:fs";
import { hostname } from "node:os";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { destination } from "./support/destination.js";
import { ALL_GATES, KEYS, NO_SCOPE, World } from "./support/world.js";

const sha256 = (data) => createHash("sha256").update(data).digest("hex");
const encrypted = (world, text) => world.gpg(["-r", KEYS.alice.fingerprint, "-e"], text);

test("reads a kept version in format 1", async () => {
  const world = new World({ entries: { x: "new\n" } });
  const [time, ciphertext] = [Date.now(), encrypted(world, "old\n").toString("base64")];
  const file = `${sha256(world.store).slice(0, 16)}/${time}-${sha256("x").slice(0, 16)}-replaced-0a1b2c3d.json`;
  const record = { version: 1, time, name: "x", event: "replaced", ciphertext, modified: time };
  world.write(`.local/state/unix-pass-mcp/kept/${file}`, JSON.stringify(record));
  await (await world.serve(ALL_GATES)).ok("restore", { name: "x" });
  expect(world.show("x")).toBe("old\n");
});

test("reads a journal in format 1", async () => {
  const world = new World({ entries: { from: "pw\n", to: "moved\n" } });
  const hashOf = (name) => sha256(readFileSync(world.path(`store/${name}.gpg`)));
  const [put, removal] = ["11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"];
  const replaced = encrypted(world, "replaced\n");
  const steps = [
    { path: "to.gpg", before: sha256(replaced), after: hashOf("to"), id: put },
    { path: "from.gpg", before: hashOf("from"), after: null, id: removal, movedTo: "to" },
  ];
  world.write(`store/.unix-pass-mcp/.git/${put}.old`, replaced);
  world.write(
    "store/.unix-pass-mcp/.git/journal",
    JSON.stringify({ version: 1, message: "Rename from to to.", steps, discard: [] }),
  );
  await (await world.serve(ALL_GATES)).ok("insert", { name: "next", password: "pw" });
  expect(world.show("from")).toBe("pw\n");
  expect(world.show("to")).toBe("replaced\n");
});

test("reads a journal, a backup, a record and a store's mark in format 2", async () => {
  const world = new World({ entries: { x: "new\n", y: "half done\n", z: "z\n" } });
  const hashOf = (name) => sha256(readFileSync(world.path(`store/${name}.gpg`)));
  const save = (path, record) => world.write(`.local/state/unix-pass-mcp/${path}`, JSON.stringify(record));
  const [old, id] = [encrypted(world, "old\n"), "11111111-1111-4111-8111-111111111111"];
  const kept = `7-${sha256("x").slice(0, 16)}-replaced-0a1b2c3d0a1b2c3d.json`;
  save("stores/s.json", { version: 1, path: world.store, inode: "1 2" });
  save(`kept/s/${kept}`, { version: 2, time: 7, name: "x", event: "replaced", ciphertext: old.toString("base64") });
  const step = { path: "x.gpg", before: sha256(old), after: hashOf("x"), id, kept };
  save("changes/s/0000000001-abc.json", { version: 2, id: "abc", message: "Edit x.", steps: [step] });
  const place = sha256(`${hostname()} ${world.store}`).slice(0, 12);
  const steps = [
    { path: "y.gpg", before: null, after: hashOf("y"), id },
    { path: "z.gpg", before: hashOf("z"), after: null, id: id.replaceAll("11111111", "22222222") },
  ];
  const journal = world.write(
    `store/.unix-pass-mcp/.git/lock.space.1.random.inode.${place}/journal`,
    JSON.stringify({ version: 2, id: "def", message: "Rename z to y.", steps }),
  );
  utimesSync(dirname(journal), 0, 0);
  await (await world.serve(ALL_GATES)).ok("undo", { change: "abc" });
  expect(world.names()).toEqual(["x", "z"]);
  expect(world.show("x")).toBe("old\n");
});

test("reads an audit log in format 1", () => {
  const world = new World({ key: null });
  const line = '{"ts":"2027-01-02T03:04:05.000Z","action":"show","name":"x","ok":false,"error":"sealed"}\n';
  world.write(".local/state/unix-pass-mcp/audit.log.1798859045000-7", line);
  expect(world.cli(["log"]).stdout).toMatch(/2027-01-02 03:04:05 +show +x +sealed/);
});

test("reads an audit log in format 2", () => {
  const world = new World({ key: null });
  const call =
    '"v":2,"ts":"2027-01-02T03:04:05.000Z","id":"0a1b2c3d4e5f","client":"c","action":"mv","name":"a","store":"/s"';
  world.write(".local/state/unix-pass-mcp/audit.log", `{${call},"ok":null,"changed":["a/x"]}\n{${call},"ok":true}\n`);
  expect(world.cli(["log", "--name", "a/x"]).stdout).toMatch(/^TIME.*\n2027-01-02 03:04:05 +mv +a +ok .*\n$/);
});

test("reads an allowance in format 1", async () => {
  const world = new World({ entries: { x: "pw\n" } });
  const allowance = { version: 1, store: world.store, globs: "x", from: Date.now(), until: Date.now() + 600_000 };
  world.write(".local/state/unix-pass-mcp/allowed/1.json", JSON.stringify(allowance));
  expect((await (await world.serve(NO_SCOPE)).ok("show", { name: "x" })).value).toBe("pw");
});

test("reads a grants file in format 1", async () => {
  const world = new World({ entries: { "api/x": "p@ss/w#rd\nlogin: ann\n" } });
  const api = await destination((_, response) => response.end());
  const { ok } = await world.serve(
    world.grants(`[http.bearer]
description = "Issues"
base_url = "${api.url}/repos/acme/"
methods = ["GET", "POST"]
headers = { Authorization = "Bearer {{pass://api/x}}" }
allow_headers = ["X-Page"]
timeout_seconds = 30

[http.basic]
base_url = "${api.url}"
basic = { username = "pass://api/x#login", password = "pass://api/x" }

[command.both]
argv = ["/bin/sh", "-c", 'echo "$1 $KEY $(cat)" > given', "sh", "{{snapshot}}"]
params = { snapshot = "latest|[0-9a-f]{8}" }
env = { KEY = "key={{pass://api/x}}" }
stdin = "pass://api/x#login"
cwd = "~"
`),
  );
  await ok("http_request", { grant: "bearer", method: "POST", path: "issues?a=1", headers: { "X-Page": "2" } });
  await ok("http_request", { grant: "basic", path: "" });
  await ok("run_command", { grant: "both", params: { snapshot: "latest" } });
  expect(api.requests).toMatchObject([
    { method: "POST", url: "/repos/acme/issues?a=1", headers: { authorization: "Bearer p@ss/w#rd", "x-page": "2" } },
    { method: "GET", url: "/", headers: { authorization: `Basic ${btoa("ann:p@ss/w#rd")}` } },
  ]);
  expect(world.read("given")).toBe("latest key=p@ss/w#rd ann\n");
});
