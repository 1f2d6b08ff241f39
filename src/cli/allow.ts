import { buildApp } from "../app.ts";
import { invalid } from "../system/errors.ts";
import { printable } from "../system/text.ts";
import type { Vault } from "../vault/vault.ts";
import { audited } from "./audited.ts";
import type { OptionsOf } from "./commands.ts";
import { printTable } from "./terminal.ts";
import { parseDuration, parseGlobs } from "./values.ts";

function localTime(time: number): string {
  return new Date(time).toTimeString().slice(0, 5);
}

function printAllowed(vault: Vault): void {
  const allowed = vault.operations("administers").listAllowed();
  const rows = allowed.map(({ globs, until }) => [localTime(until), globs]);
  if (rows.length > 0) printTable(["UNTIL", "ALLOWED"], rows);
  else console.log("Nothing is allowed just now.");
}

export async function main({ for: duration = "10m" }: OptionsOf<"allow">, [text]: string[]): Promise<number> {
  const { vault } = await buildApp(process.env, "person");
  if (text === undefined) {
    printAllowed(vault);
    return 0;
  }
  const globs = parseGlobs(text, { restricts: false });
  const milliseconds = parseDuration(duration);
  if (!milliseconds) throw invalid("--for takes a time such as 90s, 10m or 2h.");
  if (!process.stdin.isTTY)
    throw invalid("allow needs a terminal, since it is for a person.", "Run it in one yourself.");
  await audited(vault, { action: "allow", name: text, for: duration }, (call) => {
    vault.audit.begin(call.record);
    return vault.operations("administers", call).allow(globs, milliseconds);
  });
  const names = await vault.operations("inspects").listEntries("");
  const count = names.filter((name) => globs.matches(name)).length;
  const until = localTime(Date.now() + milliseconds);
  console.log(
    `Until ${until}, agents may see ${printable(text)} (${count} ${count === 1 ? "entry" : "entries"}) without asking.`,
  );
  console.log("Scopes and seals still hold. `unix-pass-mcp lock` ends it sooner.");
  if (count === 0) console.error("warning: it matches no entry yet. For a folder, write 'FOLDER/*'.");
  return 0;
}
