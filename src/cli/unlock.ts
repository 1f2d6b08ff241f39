import { buildApp } from "../app.ts";
import { PassError } from "../system/errors.ts";
import { audited } from "./audited.ts";
import { readLine } from "./terminal.ts";

export async function main(_options: object, [target]: string[]): Promise<number> {
  const { vault } = await buildApp(process.env, "person");
  await audited(vault, { action: "unlock", name: target ?? null }, async (call) => {
    const result = await vault
      .operations("unlocks", call)
      .unlockKey(target, () => readLine("GPG passphrase: ", { isHidden: true, signal: call.signal }));
    if (result.ok) return;
    if (result.reason === "cancelled") throw new PassError("cancelled", "Cancelled; the key stays locked.");
    throw new PassError("agent_unavailable", "That passphrase does not open the key.", "Try again.");
  });
  console.log("The key is unlocked, until gpg-agent forgets the passphrase.");
  return 0;
}
