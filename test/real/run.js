import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { HOSTS, HOSTS_FOLDER } from "./hosts.js";

const ROOT = join(import.meta.dirname, "../..");
const PROGRAMS = ["gpg", "git", "pass", "chromium", "bwrap"];

function installHosts(names) {
  const record = join(HOSTS_FOLDER, "installed");
  const installed = existsSync(record) ? readFileSync(record, "utf8").split("\n") : [];
  const missing = names.map((name) => HOSTS[name].package).filter((pinned) => !installed.includes(pinned));
  if (missing.length === 0) return;
  console.log(`Installing ${missing.join(", ")}`);
  const flags = ["--prefix", HOSTS_FOLDER, "--save-exact", "--ignore-scripts", "--no-audit", "--no-fund"];
  execFileSync("npm", ["install", ...flags, ...missing], { stdio: "inherit" });
  const current = Object.values(HOSTS).map((host) => host.package);
  writeFileSync(record, [...installed.filter((pinned) => current.includes(pinned)), ...missing].join("\n"));
}

/** Installs these hosts, then tests them with no network but loopback. Gives vitest's exit status. */
export function testHosts(names, vitestArgs) {
  if (process.platform !== "linux") throw new Error("These tests need Linux, to cut the hosts off from the network.");
  execFileSync("sh", ["scripts/setup.sh", ...PROGRAMS], { cwd: ROOT, stdio: "inherit" });
  installHosts(names);
  const sandbox = ["--unshare-net", "--die-with-parent", "--dev-bind", "/", "/"];
  const vitest = ["node_modules/.bin/vitest", "run", "--config", "test/real/vitest.config.js", ...vitestArgs];
  const env = { ...process.env, TEST_HOSTS: names.join() };
  return spawnSync("bwrap", [...sandbox, ...vitest], { cwd: ROOT, env, stdio: "inherit" }).status ?? 1;
}

if (import.meta.main) process.exitCode = testHosts(["claude-code", "codex"], process.argv.slice(2));
