// Set-up for tests of a key that has a passphrase.
import { symlinkSync } from "node:fs";
import { PASSPHRASE } from "./keys.js";
import { URI, World } from "./world.js";

export const SEARCH = { pattern: "pw", confirm_decrypt_all: true };
export const many = (count, folder = "web") =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`${folder}/${index}`, `pw${index}\n`]));

export function guarded(entries = { x: `pw\n${URI}\n` }) {
  return new World({ key: "guarded", entries });
}

/** Stands in for a person at a pinentry of that name, who always answers and always agrees. */
export function usePinentry(world, name) {
  const loop = `while read -r line; do case $line in GETPIN) echo "D ${PASSPHRASE}";; BYE) echo OK; exit;; esac; echo OK; done`;
  symlinkSync(world.script(name, `echo asked >> '${world.path("prompts")}'; echo OK; ${loop}`), world.path("pinentry"));
  world.append("gnupg/gpg-agent.conf", `pinentry-program ${world.path("pinentry")}\n`);
  world.run("gpgconf", ["--kill", "gpg-agent"]);
}

export async function operationsDuring(world, work) {
  const before = world.privateKeyOperations();
  await work();
  return world.privateKeyOperations() - before;
}
