import { buildApp } from "../app.ts";
import { audited } from "./audited.ts";

export async function main(): Promise<number> {
  const { vault } = await buildApp(process.env, "person");
  await audited(vault, { action: "lock" }, (call) => vault.operations("administers", call).lock());
  console.log("Every approval has ended, and gpg-agent has forgotten its passphrases.");
  return 0;
}
