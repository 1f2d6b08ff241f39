import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { buildApp } from "../app.ts";
import type { Call } from "../system/call.ts";
import { PassError } from "../system/errors.ts";
import { audited } from "./audited.ts";

/** Undefined on Ctrl-C or at the end of input. */
function readHidden({ signal }: Call): Promise<string | undefined> {
  const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
  const lines = createInterface({ input: process.stdin, output: nowhere, terminal: process.stdin.isTTY, signal });
  process.stderr.write("GPG passphrase: ");
  return new Promise<string | undefined>((resolve) => {
    lines.on("line", resolve).on("close", () => resolve(undefined));
  }).finally(() => {
    lines.close();
    process.stderr.write("\n");
  });
}

export async function main(_options: object, [target]: string[]): Promise<number> {
  const { vault } = await buildApp(process.env, "person");
  await audited(vault, { action: "unlock", name: target ?? null }, async (call) => {
    const result = await vault.operations("unlocks", call).unlockKey(target, () => readHidden(call));
    if (result.ok) return;
    if (result.reason === "cancelled") throw new PassError("cancelled", "Cancelled; the key stays locked.");
    throw new PassError("agent_unavailable", "That passphrase does not open the key.", "Try again.");
  });
  console.log("The key is unlocked, until gpg-agent forgets the passphrase.");
  return 0;
}
