import { execFileSync, spawn, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { dirname, join, resolve } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, inject, onTestFinished } from "vitest";
import { PASSPHRASE } from "./keys.js";

export const BIN = join(import.meta.dirname, "../../dist/unix-pass-mcp.cjs");
export const KEYS = inject("keys");
export const SEED = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ";
export const URI = `otpauth://totp/x?secret=${SEED}`;
export const NO_SCOPE = { PASS_MCP_ALLOWED_PATHS: "" };
export const WRITES = { PASS_MCP_ALLOW_WRITES: "1" };
export const ALL_GATES = { ...WRITES, PASS_MCP_ALLOW_DESTRUCTIVE: "1", PASS_MCP_ALLOW_NETWORK: "1" };

export function which(program) {
  const paths = process.env.PATH.split(":").map((folder) => join(folder, program));
  return paths.find((path) => fs.existsSync(path));
}

export function isRunning(pid) {
  return /^[^Z]/.test(
    spawnSync("ps", ["-o", "stat=", "-p", String(pid)])
      .stdout.toString()
      .trim(),
  );
}

/** A tool's result, or for a failure `{ error: { code, message } }`. */
export function parseAnswer({ isError, content: [{ text }] }) {
  return isError ? { error: { .../^(?<code>[a-z_]+): (?<message>.+)$/s.exec(text).groups } } : JSON.parse(text);
}

/** Gives a server `call`, and `ok` and `error`, which also check the outcome. `send` gives a tool's raw answer. */
export function withCalls(server, send) {
  server.call = async (name, parameters = {}, request = {}) => {
    const answer = await send(name, parameters, request);
    const parsed = parseAnswer(answer);
    expect(answer.structuredContent).toEqual(answer.isError ? undefined : parsed);
    return parsed;
  };
  server.ok = async (...call) => {
    const result = await server.call(...call);
    expect(result.error, call[0]).toBeUndefined();
    return result;
  };
  server.error = async (code, ...call) => {
    const result = await server.call(...call);
    expect(result, JSON.stringify(call).slice(0, 200)).toMatchObject({ error: { code } });
    return result.error.message;
  };
  return server;
}

/** A real client of the built server. */
export async function connect(env, { args = [BIN], cwd, options, prepare } = {}) {
  const transport = new StdioClientTransport({ command: process.execPath, args, env, cwd, stderr: "pipe" });
  const client = new Client({ name: "test", version: "1" }, options);
  const server = { client, stderr: "" };
  transport.stderr.on("data", (chunk) => {
    server.stderr += chunk;
  });
  onTestFinished(() => client.close());
  prepare?.(client);
  await client.connect(transport);
  // Listing makes the client check each result against its output schema.
  server.tools = (await client.listTools()).tools;
  server.pid = transport.pid;
  return withCalls(server, (name, parameters, request) =>
    client.callTool({ name, arguments: parameters }, { timeout: 170_000, ...request }),
  );
}

/** A throwaway home with a keyring and a store that `pass` made. */
export class World {
  verdicts = new Map();

  constructor({ key = "alice", git = false, entries = {}, keyring = "user" } = {}) {
    // Not the system's own folder, which on macOS is too long for the agent's socket.
    this.home = fs.realpathSync(fs.mkdtempSync("/tmp/upm-"));
    this.store = this.path("store");
    this.env = {
      PATH: `${this.path("bin")}:${process.env.PATH}`,
      HOME: this.home,
      GNUPGHOME: this.path("gnupg"),
      PASSWORD_STORE_DIR: this.store,
      GIT_CONFIG_NOSYSTEM: "1",
      PASS_MCP_ALLOWED_PATHS: "*",
    };
    onTestFinished(() => {
      spawnSync("gpgconf", ["--kill", "all"], { env: { ...this.env, PATH: process.env.PATH } });
      fs.rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
    });
    fs.cpSync(join(inject("keyrings"), keyring), this.env.GNUPGHOME, { recursive: true });
    fs.chmodSync(this.env.GNUPGHOME, 0o700);
    this.append(
      "gnupg/gpg-agent.conf",
      `pinentry-program /nonexistent\ndebug ipc\nlog-file ${this.path("agent.log")}\n`,
    );
    this.write(".gitconfig", "[user]\nname = Test\nemail = test@example.test\n[init]\ndefaultBranch = main\n");
    this.append(".gitconfig", `defaultRefFormat = ${process.env.TEST_REF_FORMAT ?? "files"}\n`);
    if (!key) return;
    this.pass(["init", KEYS[key].fingerprint]);
    for (const [name, body] of Object.entries(entries)) this.plant(name, body, { to: [key] });
    if (git) this.pass(["git", "init"]);
  }

  path(path) {
    return resolve(this.home, path);
  }

  write(path, data, mode = 0o600) {
    fs.mkdirSync(dirname(this.path(path)), { recursive: true, mode: 0o700 });
    fs.writeFileSync(this.path(path), data, { mode });
    return this.path(path);
  }

  append(path, text) {
    fs.appendFileSync(this.path(path), text);
  }

  read(path, encoding = "utf8") {
    return fs.existsSync(this.path(path)) ? fs.readFileSync(this.path(path), encoding) : "";
  }

  script(path, body) {
    return this.write(path, `#!/bin/sh\n${body}\n`, 0o755);
  }

  /** Runs `before` ahead of each start of the real program. */
  wrap(program, before) {
    this.script(`bin/${program}`, `${before}\nexec '${which(program)}' "$@"`);
  }

  run(program, args, { env, ...options } = {}) {
    const settings = {
      env: { LANG: "C.UTF-8", ...this.env, ...env },
      cwd: this.home,
      stdio: "pipe",
      maxBuffer: 2 ** 27,
    };
    return execFileSync(program, args, { ...settings, ...options });
  }

  pass(args, input, env) {
    return this.run("pass", args, { input, env }).toString();
  }

  git(...args) {
    return this.run("git", ["-C", this.store, ...args])
      .toString()
      .trimEnd();
  }

  /** Pushes a commit to a new bare remote, and gives a clone of that with the same keyring. */
  addPhone(commit = "HEAD") {
    const [remote, store] = [this.path("remote.git"), this.path("phone")];
    this.run("git", ["init", "--bare", remote]);
    this.git("remote", "add", "origin", remote);
    this.git("push", "origin", `${commit}:refs/heads/main`);
    this.git("branch", "--set-upstream-to=origin/main");
    this.run("git", ["clone", remote, store]);
    return Object.assign(Object.create(this), { store, env: { ...this.env, PASSWORD_STORE_DIR: store } });
  }

  gpg(args, input) {
    return this.run(which("gpg"), ["--batch", "--pinentry-mode", "loopback", ...args], { input });
  }

  plant(name, body, { to = ["alice"], args = [], flag = "-r" } = {}) {
    const recipients = to.flatMap((key) => [flag, KEYS[key].fingerprint]);
    return this.write(`store/${name}.gpg`, this.gpg([...recipients, "-z", "0", ...args, "-o", "-", "-e"], body));
  }

  /** The entry's bytes, as `pass` gives them. */
  show(name, encoding = "utf8") {
    return this.judged("show", name, () => this.run("pass", ["show", `./${name}`])).toString(encoding);
  }

  /** The same file gets the same verdict, so each judge sees it once. */
  judged(judge, name, verdict) {
    const key = `${judge} ${this.read(join(this.store, `${name}.gpg`), "base64")}`;
    if (!this.verdicts.has(key)) this.verdicts.set(key, verdict());
    return this.verdicts.get(key);
  }

  recipientsOf(name) {
    const args = ["--batch", "--status-fd", "1", "--list-only", "-d", join(this.store, `${name}.gpg`)];
    const status = this.judged("gpg", name, () => spawnSync(which("gpg"), args, { env: this.env }).stdout.toString());
    const ids = [...status.matchAll(/ENC_TO (\w+)/g)].map(([, id]) => id);
    return ids.map((id) => Object.keys(KEYS).find((key) => KEYS[key].id === id) ?? id).sort();
  }

  /** Every file and empty folder in the store but git's own, with its bytes. */
  files(folder = "") {
    const items = fs.readdirSync(join(this.store, folder), { withFileTypes: true });
    const listed = items.flatMap((item) => {
      const path = join(folder, item.name);
      if (path === ".git") return [];
      if (item.isDirectory()) return Object.entries(this.files(path));
      return [[path, item.isFile() ? this.read(join(this.store, path), "base64") : "link"]];
    });
    return Object.fromEntries(items.length === 0 ? [[`${folder}/`, ""]] : listed);
  }

  names() {
    return Object.keys(this.files())
      .flatMap((path) => (path.endsWith(".gpg") ? path.slice(0, -4) : []))
      .sort();
  }

  unlock() {
    this.gpg(["--passphrase", PASSPHRASE, "-d"], this.gpg(["-r", KEYS.guarded.fingerprint, "-e"], "x"));
  }

  /** Makes the agent forget every passphrase. */
  lock() {
    this.run("gpg-connect-agent", ["RELOADAGENT", "/bye"]);
  }

  /** As the agent itself logs them. */
  privateKeyOperations() {
    return this.read("agent.log").match(/<- PKDECRYPT/g)?.length ?? 0;
  }

  /** The line that ends each call. */
  audit() {
    return this.auditLines().filter(({ ok }) => ok !== null);
  }

  auditLines() {
    return this.read(".local/state/unix-pass-mcp/audit.log")
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }

  grants(toml) {
    return { PASS_MCP_GRANTS: this.write("grants.toml", toml) };
  }

  /** Stands in for the person at a dialog that wants a value: types `answer`, or cancels. */
  dialog(answer) {
    this.write("answer", answer === undefined ? "" : `${answer}\n`);
    const typing = `printf '%s\\n' "$@" > "$HOME/dialog"; test -s "$HOME/answer" && cat "$HOME/answer"`;
    const approving = `printf '%s\\n' "$@" "@@" >> "$HOME/questions"; test -f "$HOME/person" && . "$HOME/person"`;
    const body = `case "$*" in *Deny*) ${approving};; *) ${typing};; esac`;
    for (const program of ["zenity", "osascript"]) this.script(`bin/${program}`, body);
    return { DISPLAY: ":77" };
  }

  /** Stands in for the person who is asked to approve: presses that button, after running `first`. */
  person(button, first = "") {
    const press = { deny: "exit 1", once: "echo Allow once", "ten minutes": "echo Allow for 10 minutes; exit 1" };
    this.write("person", `${first}\n${press[button]}\n`);
    return this.read("bin/zenity") ? { DISPLAY: ":77" } : this.dialog(undefined);
  }

  /** The dialog's arguments for each question so far, on one line. */
  questions() {
    return this.read("questions")
      .split("@@\n")
      .slice(0, -1)
      .map((text) => text.replace(/\s+/g, " "));
  }

  /** A PATH with only these programs on it. */
  onlyPrograms(...programs) {
    const folder = fs.mkdtempSync(this.path("only-"));
    for (const program of programs) fs.symlinkSync(which(program), join(folder, program));
    return { PATH: folder };
  }

  serve(env = {}, how) {
    return connect({ ...this.env, ...env }, how);
  }

  /** Runs the command line to its end. */
  cli(args, env = {}, input = "") {
    const options = { env: { ...this.env, ...env }, cwd: this.home, input, encoding: "utf8" };
    return spawnSync(process.execPath, [BIN, ...args], options);
  }

  /** As `cli`, but with a terminal. */
  cliInTerminal(line) {
    const command = `unix-pass-mcp() { '${process.execPath}' '${BIN}' "$@"; }; ${line}`;
    const args =
      process.platform === "darwin" ? ["-q", "/dev/null", "bash", "-c", command] : ["-qec", command, "/dev/null"];
    return spawnSync("script", args, {
      env: { ...this.env, SHELL: which("bash") },
      cwd: this.home,
      encoding: "utf8",
      timeout: 60_000,
    });
  }

  startCli(args, env = {}) {
    const child = spawn(process.execPath, [BIN, ...args], { env: { ...this.env, ...env }, cwd: this.home });
    onTestFinished(() => child.kill());
    return child;
  }
}
