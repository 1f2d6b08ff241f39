import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type App, buildApp } from "../app.ts";
import { STOP_SIGNALS, uncancellable } from "../system/call.ts";
import { serveStore } from "./serve.ts";

const RECIPIENT = "demo@example.test";
/** The variables that would point the demo at the user's own store, settings or state. */
const USER_SETTING = /^(PASS_MCP_|PASSWORD_STORE_|XDG_.*_HOME$)/;
const SEED = "otpauth://totp/Example:alice?secret=GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ&issuer=Example";

function sampleEntries(token: string): Record<string, string> {
  return {
    "web/example.com/alice": `tulip-Gravel-47-orbit\nlogin: alice\nurl: https://example.com/login\n${SEED}\n`,
    "web/forum.example.org/alice": "password1\nlogin: alice\n",
    "api/weather": `${token}\n`,
    "cards/visa": "4111 1111 1111 1111\n",
    "bank/savings": "out-of-scope\nlogin: alice\n",
  };
}

/** An API on loopback that wants the token and, carelessly, echoes it. */
async function startApi(token: string): Promise<number> {
  const api = createServer(({ headers }, response) => {
    const isKnown = headers.authorization === `Bearer ${token}`;
    response.writeHead(isKnown ? 200 : 401, { "content-type": "application/json", connection: "close" });
    response.end(JSON.stringify(isKnown ? { forecast: "sunny", you_sent: headers.authorization } : {}));
  });
  await once(api.listen(0, "127.0.0.1").unref(), "listening");
  return (api.address() as AddressInfo).port;
}

function grantsFor(port: number): string {
  return `[http.weather]
description = "A sample API on this machine"
base_url = "http://127.0.0.1:${port}/"
headers = { Authorization = "Bearer {{pass://api/weather}}" }
`;
}

/** Makes a key with no passphrase, and a store that is encrypted to it. */
async function createSampleStore({ vault, programs }: App, token: string): Promise<void> {
  const args = ["--batch", "--pinentry-mode=loopback", "--passphrase=", "--quick-gen-key", RECIPIENT, "future-default"];
  await programs.run({ program: "gpg", args, missing: "gpg_missing" }, uncancellable());
  await vault.operations("destroys").setRecipients({ gpg_ids: [RECIPIENT], subfolder: "", force: false });
  for (const [name, text] of Object.entries(sampleEntries(token))) {
    await vault.operations("changes").createEntry({ name, text, force: false });
  }
}

/** Everything lives in one throwaway home, and none of the user's settings apply. */
export async function serveDemo(): Promise<number> {
  // A signal that comes before the server listens for it must not skip the clean-up.
  const stopping = new AbortController();
  for (const signal of STOP_SIGNALS) process.once(signal, () => stopping.abort());
  const home = mkdtempSync(join(tmpdir(), "pass-demo-"));
  const kept = Object.entries(process.env).filter(([name]) => !USER_SETTING.test(name));
  const env = { ...Object.fromEntries(kept), HOME: home, GNUPGHOME: home, PASS_MCP_ALLOW_WRITES: "1" };
  const whileFilling = { ...env, PASS_MCP_ALLOW_DESTRUCTIVE: "1", PASS_MCP_AUDIT_LOG: "" };
  const app = await buildApp(whileFilling, "person");
  const stopAgent = { program: "gpgconf", args: ["--kill", "all"] };
  process.once("beforeExit", () => void app.programs.run(stopAgent, uncancellable()).catch(() => {}));
  process.once("exit", () => rmSync(home, { recursive: true, force: true }));

  const token = randomBytes(20).toString("hex");
  await createSampleStore(app, token);
  const grants = join(home, "grants.toml");
  writeFileSync(grants, grantsFor(await startApi(token)), { mode: 0o600 });
  if (stopping.signal.aborted) return 0;
  const limits = { PASS_MCP_ALLOWED_PATHS: "*,!bank", PASS_MCP_ASK_PATHS: "cards", PASS_MCP_GRANTS: grants };
  return serveStore({ ...env, ...limits });
}
