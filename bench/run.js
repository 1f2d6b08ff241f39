// Times every tool over stdio beside the `pass` command for the same job. docs/performance.md has the method.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { cpus } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { timeBrowser } from "./browser.js";
import { timeMasking } from "./masking.js";
import { compare, elapsed, figure, median, printHeading, printRow, sideBySide } from "./measure.js";
import { BIN, entryName, env, home, makeKey, makeStore, run, serve, URI, write } from "./rig.js";

const { values: options } = parseArgs({
  options: {
    sizes: { type: "string", default: "100,1000,10000" },
    keys: { type: "string", default: "cv25519,rsa" },
    parts: { type: "string", default: "stores,overheads,masking,browser" },
  },
});
const SEARCH = { pattern: "user7$", confirm_decrypt_all: true };
const COLUMNS = ["Work", "Server, ms", "pass, ms", "Ratio", "Private-key operations", "Children", "Peak MB"];

async function timeReads(server, store, rounds) {
  const { pass } = store;
  const name = entryName(1);
  const row = (label, tool, args, passArgs) =>
    compare(server, label, { rounds }, () => server.call(tool, args), passArgs && (() => pass(passArgs)));
  await server.call("show", { name });
  await row("show, repeated", "show", { name }, ["show", name]);
  const [ours, theirs] = [() => server.call("show", { name }), () => pass(["show", name])];
  await compare(server, "show, repeated with no pause", { rounds, isInTurn: false }, ours, theirs);
  await compare(
    server,
    "a call that is refused at once",
    { rounds },
    () => server.call("show").catch(() => {}),
    theirs,
  );
  await row("show_field", "show_field", { name, field: "login" }, ["show", name]);
  await row("show_metadata", "show_metadata", { name }, ["show", name]);
  await row("show_login by site", "show_login", { site: "site1.example.com" }, ["show", name]);
  await row("otp", "otp", { name }, ["otp", name]);
  await row("otp_uri", "otp_uri", { name }, ["otp", "uri", name]);
  await row("list", "list", { limit: store.size }, ["ls"]);
  await row("find", "find", { query: "site7." }, ["find", "site7."]);
  await row("history", "history", { name }, ["git", "log", "--", `${name}.gpg`]);
  await row("git_status", "git_status", {}, ["git", "status"]);
  await row("git_log", "git_log", {}, ["git", "log", "-20"]);
  await row("store_info", "store_info", {});
  await row("unlock_agent, unlocked", "unlock_agent", {});
}

/** Each side works on entries of its own. An edit first reads the entry that the last row wrote. */
async function timeWrites(server, { pass }, rounds) {
  const row = (label, args, theirs) =>
    compare(
      server,
      label,
      { rounds },
      (round) => server.call(label.split(",")[0], args(`ours/${round}`)),
      theirs && ((round) => theirs(`theirs/${round}`)),
    );
  const rewrite = (change) => (name) => pass(["insert", "-m", "-f", name], change(pass(["show", name]).toString()));
  await row(
    "insert",
    (name) => ({ name, password: "pw" }),
    (name) => pass(["insert", "-e", name], "pw\n"),
  );
  await row(
    "insert_multiline, replacing",
    (name) => ({ name, body: "pw\na: 1\n", force: true }),
    (name) => pass(["insert", "-m", "-f", name], "pw\na: 1\n"),
  );
  await row(
    "generate",
    (name) => ({ name: `${name}g` }),
    (name) => pass(["generate", `${name}g`]),
  );
  await row(
    "set_field",
    (name) => ({ name, field: "b", value: "2" }),
    rewrite((body) => `${body}b: 2\n`),
  );
  await row(
    "unset_field",
    (name) => ({ name, field: "b" }),
    rewrite((body) => body.replace("b: 2\n", "")),
  );
  await row(
    "edit",
    (name) => ({ name, password: "new" }),
    rewrite((body) => body.replace("pw", "new")),
  );
  await row(
    "otp_set",
    (name) => ({ name, uri: URI }),
    (name) => pass(["otp", "append", "-f", name], `${URI}\n`),
  );
  await row("restore", (name) => ({ name }));
  await row("ask_secret, answered at once", (name) => ({ name: `${name}a` }));
  await row(
    "cp",
    (name) => ({ src: name, dst: `${name}c` }),
    (name) => pass(["cp", name, `${name}c`]),
  );
  await row(
    "mv",
    (name) => ({ src: name, dst: `${name}m` }),
    (name) => pass(["mv", name, `${name}m`]),
  );
  await row(
    "rm",
    (name) => ({ name: `${name}m` }),
    (name) => pass(["rm", "-f", `${name}m`]),
  );
  await row("undo", () => ({}));
  await server.call("git_push");
  await row(
    "git_push, up to date",
    () => ({}),
    () => pass(["git", "push"]),
  );
  await row(
    "git_pull, up to date",
    () => ({}),
    () => pass(["git", "pull", "--ff-only"]),
  );
}

/** The server has read every entry before. `pass` works on a small sample, since it needs hours for the whole. */
async function timeBulk(server, store, sample, ids) {
  const scale = store.size / sample.size;
  const row = async (label, tool, args, passArgs) => {
    await compare(server, label, { scale }, () => server.call(tool, args), passArgs && (() => sample.pass(passArgs)));
    for (const each of [store, sample]) each.reset();
  };
  await row("grep, repeated", "grep", SEARCH, ["grep", SEARCH.pattern]);
  await row("check_store, already read", "check_store", { confirm_decrypt_all: true });
  const paths = () =>
    ["web", "work"].flatMap((top) =>
      readdirSync(join(store.dir, top), { recursive: true }).map((path) => join(store.dir, top, path)),
    );
  const readFiles = () => paths().map((path) => path.endsWith(".gpg") && readFileSync(path));
  for (const [tool, args] of [
    ["grep", SEARCH],
    ["check_store", { confirm_decrypt_all: true }],
  ]) {
    const [ours, floor] = await sideBySide(5, () => server.call(tool, args), readFiles);
    printRow(
      `${tool}, repeated, beside reading the files`,
      figure(ours),
      `${figure(floor)} (files)`,
      `${figure(ours / floor)} times that`,
      "",
      "",
      "",
    );
  }
  await row("mv of a tenth to other recipients", "mv", { src: "work", dst: "team/" }, ["mv", "work", "team/"]);
  await row("reencrypt, nothing to do", "reencrypt", {}, ["init", ids[0]]);
  write(join(store.dir, ".gpg-id"), `${ids.join("\n")}\n`);
  await row("reencrypt, already read", "reencrypt", {}, ["init", ...ids]);
  await row("init of a tenth, already read", "init", { gpg_ids: ids, subfolder: "work" }, [
    "init",
    "-p",
    "work",
    ...ids,
  ]);
}

async function timeStore(key, teammate, size) {
  const [store, sample] = [size, 20].map((entries) => makeStore(key, teammate, entries));
  const dialog = write(join(home, "bin/zenity"), "#!/bin/sh\necho typed\n");
  chmodSync(dialog, 0o755);
  // The key has no passphrase while the caches fill, which would otherwise take up to two hours.
  key.protect(false);
  const disk = { PASS_MCP_KEY_CACHE: "disk" };
  const server = await serve(store, { ...disk, DISPLAY: ":77", PATH: `${join(home, "bin")}:${env.PATH}` });
  const searching = (on, label) =>
    compare(
      on,
      label,
      { scale: size / sample.size },
      () => on.call("grep", SEARCH),
      () => sample.pass(["grep", SEARCH.pattern]),
    );
  for (const isProtected of [false, true]) {
    key.protect(isProtected);
    const rounds = isProtected ? 5 : 21;
    printHeading(
      `${size} entries, ${key.id.split("@")[0]}, ${isProtected ? "with" : "without"} a passphrase`,
      ...COLUMNS,
    );
    const fresh = await serve(store);
    await compare(
      fresh,
      "show, first",
      { rounds: 21 },
      (round) => fresh.call("show", { name: entryName(round) }),
      (round) => store.pass(["show", entryName(round)]),
    );
    await fresh.close();
    const restarted = isProtected ? await serve(store, disk) : server;
    await searching(restarted, isProtected ? "grep, new process with `disk`" : "grep, first");
    if (isProtected) await restarted.close();
    await timeReads(server, store, rounds);
    await timeBulk(server, store, sample, [key.id, teammate.id]);
    await timeWrites(server, store, rounds);
    store.reset();
  }
  await server.close();
}

async function untilToolsListed() {
  const child = spawn(process.execPath, [BIN], { env });
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  send({
    id: 1,
    method: "initialize",
    params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "bench", version: "1" } },
  });
  await once(child.stdout, "data");
  send({ method: "notifications/initialized" });
  send({ id: 2, method: "tools/list" });
  await once(child.stdout, "data");
  return child;
}

/** Work that `pass` has no command for, beside the least that it could cost. */
async function timeOverheads(key, teammate, size) {
  printHeading(
    `Overheads, ${size} entries, with a passphrase`,
    "Work",
    "Server, ms",
    "Baseline",
    "Baseline, ms",
    "Times the baseline",
  );
  const row = (label, baseline, [ours, theirs]) =>
    printRow(label, figure(ours), baseline, figure(theirs), figure(ours / theirs));
  const starts = [[], []];
  for (let round = 0; round < 41; round++) {
    let child;
    starts[0].push(await elapsed(async () => (child = await untilToolsListed())));
    await once(child.stdin.end() && child, "exit");
    starts[1].push(await elapsed(() => run(process.execPath, ["-e", "0"])));
  }
  row("start to first tools/list", "`node -e 0`", starts.map(median));

  const store = makeStore(key, teammate, size);
  const api = createServer(({ url }, response) =>
    response.end(url === "/token" ? '{"access_token":"a-long-token"}' : "{}".repeat(5000)),
  );
  await once(api.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${api.address().port}/`;
  const reference = `pass://${entryName(1)}`;
  const KINDS = {
    "http.header": `headers = { Key = "${reference}" }`,
    "http.query": `query = { key = "${reference}" }`,
    "http.json": `json = { key = "${reference}" }`,
    "http.oauth": `oauth = { token_url = "${url}token", client_id = "id", client_secret = "${reference}" }`,
    "command.env": `env = { KEY = "${reference}" }`,
    "command.files": `files = { key = "${reference}" }`,
    "command.env_file": 'env_file = "pass://env"',
  };
  const common = { http: `base_url = "${url}"\nmethods = ["POST"]`, command: 'argv = ["env"]' };
  const grants = Object.entries(KINDS)
    .map(([name, keys]) => `[${name}]\n${common[name.split(".")[0]]}\n${keys}\n`)
    .join("");
  store.pass(["insert", "-m", "env"], "KEY=some-long-value\n");
  key.protect(true);
  const server = await serve(store, { PASS_MCP_GRANTS: write(join(home, "grants.toml"), grants) });
  const walk = () => ["web", "work"].map((folder) => readdirSync(join(store.dir, folder), { recursive: true }));
  row("list", "recursive `readdir`", await sideBySide(21, () => server.call("list", { limit: size }), walk));
  const { megabytes } = await server.counts();
  for (const [kind, grant] of Object.keys(KINDS).map((name) => name.split("."))) {
    const [tool, args, alone] =
      kind === "http"
        ? ["http_request", { method: "POST" }, async () => (await fetch(url, { method: "POST" })).text()]
        : ["run_command", {}, () => run("env", [])];
    row(
      `${tool}, by ${grant}`,
      "the same with no secret",
      await sideBySide(41, () => server.call(tool, { grant, ...args }), alone),
    );
  }
  const saving = (round) =>
    server.call("run_command", { grant: "files", save: { from: "", to: `pass://saved/${round}` } });
  row(
    "run_command with save",
    "`pass insert`",
    await sideBySide(5, saving, (round) => store.pass(["insert", "-m", `theirs/${round}`], "x\n")),
  );
  const inStore = { PASSWORD_STORE_DIR: store.dir };
  const cli = (args, input) => run(process.execPath, [BIN, ...args], { ...inStore, KEY: reference, input });
  const shown = () => store.pass(["show", entryName(1)]);
  for (const args of [["run", "--", "env"], ["inject"]])
    row(`\`unix-pass-mcp ${args[0]}\``, "`pass show`", await sideBySide(5, () => cli(args, `{{${reference}}}`), shown));
  key.protect(false);
  const manual = readFileSync(join(import.meta.dirname, "../docs/tools.md"));
  for (const size of [5, 50]) {
    const output = write(join(home, "output"), Buffer.alloc(size * 1e6, manual));
    const printing = (...flags) => cli(["run", ...flags, "--", "cat", output]);
    row(
      `\`run\`, masking ${size} MB`,
      "`--no-mask`",
      await sideBySide(
        5,
        () => printing(),
        () => printing("--no-mask"),
      ),
    );
  }
  for (const args of [["doctor"], ["config", "cursor"], ["log"], ["allow"], ["unlock"], ["lock"], ["check", "work"]]) {
    const times = await sideBySide(
      5,
      () => cli(args),
      () => run(process.execPath, ["-e", "0"]),
    );
    row(`\`unix-pass-mcp ${args.join(" ")}\``, "`node -e 0`", times);
  }
  console.log(`\nPeak memory after the lists: ${megabytes.toFixed(0)} MB.`);
  await server.close();
  api.close().closeAllConnections();
}

const [gpgVersion] = run("gpg", ["--version"]).toString().split("\n");
console.log(`${cpus().length} x ${cpus()[0].model}, Node ${process.version}, ${gpgVersion}`);
const sizes = options.sizes.split(",").map(Number);
const teammate = makeKey("teammate@example.test", "cv25519");
const keys = options.keys.split(",").map((algorithm) => makeKey(`${algorithm}@example.test`, algorithm));
const isWanted = (part) => options.parts.split(",").includes(part);
for (const key of isWanted("stores") ? keys : []) for (const size of sizes) await timeStore(key, teammate, size);
if (isWanted("overheads")) await timeOverheads(keys[0], teammate, Math.max(...sizes));
if (isWanted("masking")) await timeMasking();
keys[0].protect(true);
if (isWanted("browser")) await timeBrowser(makeStore(keys[0], teammate, Math.min(...sizes)));
