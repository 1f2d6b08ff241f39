import { buildApp } from "../app.ts";
import { MAX_SECONDS } from "../system/settings.ts";
import { audited } from "./audited.ts";
import { printTable } from "./terminal.ts";

export async function main({ json }: { json?: boolean }, [folder = ""]: string[]): Promise<number> {
  const { vault } = await buildApp({ ...process.env, PASS_MCP_GREP_TIMEOUT_SECONDS: String(MAX_SECONDS) }, "person");
  const health = await audited(vault, { action: "check", name: folder || null }, (call) =>
    vault.operations("inspects", call).checkHealth(folder),
  );
  if (json) {
    console.log(JSON.stringify(health, null, 2));
    return 0;
  }
  const rows = [
    ...health.findings.map(({ name, kind, detail }) => [name, kind, detail]),
    ...health.recipients_unknown.map(({ name, detail }) => [name, "recipients", detail]),
  ];
  if (rows.length > 0) {
    printTable(["ENTRY", "FINDING", "DETAIL"], rows);
    console.log();
  }
  console.log(`Entries checked: ${health.checked}. Findings: ${health.findings.length}.`);
  return 0;
}
