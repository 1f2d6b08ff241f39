// Keys, stores and servers for the benchmark, all in one throwaway home.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

export const BIN = join(import.meta.dirname, "../dist/unix-pass-mcp.cjs");
export const URI = "otpauth://totp/x?secret=GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ";
export const home = fs.mkdtempSync("/tmp/upm-bench-");
export const env = { PATH: process.env.PATH, HOME: home, GNUPGHOME: join(home, "gnupg"), LANG: "C.UTF-8" };

export function run(program, args, { input = "", cwd = home, ...more } = {}) {
  return execFileSync(program, args, { env: { ...env, ...more }, input, cwd, stdio: "pipe", maxBuffer: 2 ** 28 });
}

export function write(path, data) {
  fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  fs.writeFileSync(path, data, { mode: 0o600 });
  return path;
}

const gpg = (args, options) => run("gpg", ["--batch", "--pinentry-mode", "loopback", ...args], options).toString();

write(join(home, "gnupg/gpg.conf"), "auto-key-locate clear,local\n");
write(join(home, "gnupg/gpg-agent.conf"), "default-cache-ttl 7200\ndisable-scdaemon\n");
write(join(home, ".gitconfig"), "[user]\nname = Bench\nemail = bench@example.test\n[gc]\nauto = 0\n");
process.on("SIGINT", () => process.exit(130));
process.on("exit", () => {
  run("gpgconf", ["--kill", "all"]);
  fs.rmSync(home, { recursive: true, force: true });
});

/** One key that can be switched between no passphrase and one at GnuPG's default stretching. */
export function makeKey(id, algorithm) {
  gpg(["--passphrase", "", "--quick-generate-key", id, algorithm === "rsa" ? "default" : "future-default"]);
  const keygrip = [...gpg(["--with-colons", "--with-keygrip", "-K", id]).matchAll(/^grp:+(\w+)/gm)].at(-1)[1];
  const file = join(env.GNUPGHOME, "private-keys-v1.d", `${keygrip}.key`);
  const plain = fs.readFileSync(file);
  gpg(["--passphrase", "bench", "--change-passphrase", id]);
  const guarded = fs.readFileSync(file);
  const protect = (isProtected) => {
    fs.writeFileSync(file, isProtected ? guarded : plain);
    // Or the agent would borrow the other key's passphrase, and not report this key as unlocked.
    run("gpg-connect-agent", ["RELOADAGENT", "/bye"]);
    gpg(["--passphrase", "bench", "-d"], { input: gpg(["--armor", "-r", id, "-e"], { input: "x" }) });
  };
  return { id, protect };
}

/** A tenth of the entries are under `work`. */
export function entryName(index) {
  return `${index % 10 === 0 ? "work" : "web"}/site${index}.example.com/user`;
}

/** A git store with a remote, and an empty `team` folder that has a second recipient. */
export function makeStore(key, teammate, size) {
  const dir = fs.mkdtempSync(join(home, "store-"));
  const pass = (args, input) => run("pass", args, { input, PASSWORD_STORE_DIR: dir });
  const git = (...args) => run("git", args, { cwd: dir }).toString().trim();
  pass(["init", key.id]);
  pass(["init", "-p", "team", key.id, teammate.id]);
  const files = Array.from({ length: size }, (_, index) => {
    const password = createHash("sha256").update(`${index}`).digest("base64").slice(0, 25);
    return write(
      join(dir, entryName(index)),
      `${password}\nlogin: user${index}\nurl: https://site${index}.example.com\n${URI}\n`,
    );
  });
  gpg(["--compress-algo=none", "-r", key.id, "--encrypt-files"], { input: `${files.join("\n")}\n` });
  for (const file of files) fs.rmSync(file);
  pass(["git", "init"]);
  git("gc", "--quiet");
  git("clone", "--bare", dir, `${dir}.git`);
  git("remote", "add", "origin", `${dir}.git`);
  git("push", "-u", "origin", "HEAD");
  const start = git("rev-parse", "HEAD");
  return { dir, size, pass, git, reset: () => [git("reset", "--hard", start), git("push", "--force")] };
}

export async function serve(store, more = {}) {
  const gates = {
    PASS_MCP_ALLOWED_PATHS: "*",
    PASS_MCP_ALLOW_WRITES: "1",
    PASS_MCP_ALLOW_DESTRUCTIVE: "1",
    PASS_MCP_ALLOW_NETWORK: "1",
  };
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: ["--require", join(import.meta.dirname, "counter.cjs"), BIN],
    env: { ...env, ...gates, PASSWORD_STORE_DIR: store.dir, PASS_MCP_GREP_TIMEOUT_SECONDS: "3600", ...more },
    stderr: "pipe",
  });
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(transport);
  return {
    close: () => client.close(),
    async call(name, args = {}) {
      const { isError, content, structuredContent } = await client.callTool(
        { name, arguments: args },
        { timeout: 3_600_000 },
      );
      if (isError || structuredContent.ok === false) throw new Error(`${name}: ${content[0].text}`);
      return structuredContent;
    },
    async counts() {
      process.kill(transport.pid, "SIGUSR2");
      return JSON.parse(await once(transport.stderr, "data"));
    },
  };
}
