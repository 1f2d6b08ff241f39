import { buildApp } from "../app.ts";
import { problemOf } from "../system/errors.ts";
import { printable } from "../system/text.ts";
import type { Verdict } from "../vault/results.ts";
import { paint } from "./terminal.ts";

/** `fail` means that the server could not work. */
interface Row {
  topic: string;
  status: keyof typeof COLOURS;
  detail: string;
  fix?: string;
}

const COLOURS = { ok: "green", warn: "yellow", fail: "red" } as const;

async function verdicts(): Promise<Verdict[]> {
  try {
    const { vault } = await buildApp(process.env, "person");
    const { diagnose } = vault.reach("administers");
    return await diagnose(async (report) => (await buildApp(process.env, "model")).grants.check(report));
  } catch (error) {
    return [{ topic: "settings", summary: undefined, problems: [problemOf(error, true)] }];
  }
}

function rowsOf({ topic, summary, problems }: Verdict): Row[] {
  if (problems.length === 0) return summary === undefined ? [] : [{ topic, status: "ok", detail: summary }];
  return problems.map(({ fatal, cause, fix }) => ({ topic, status: fatal ? "fail" : "warn", detail: cause, fix }));
}

export async function main({ json }: { json?: boolean }): Promise<number> {
  const checks = (await verdicts()).flatMap(rowsOf);
  const ok = checks.every(({ status }) => status !== "fail");
  if (json) console.log(JSON.stringify({ ok, checks }, null, 2));
  else {
    for (const { status, topic, detail, fix } of checks) {
      console.log(`${paint(COLOURS[status], status.padEnd(5))}${topic.padEnd(12)}${printable(detail)}`);
      if (fix) console.log(`${" ".repeat(17)}${paint("bold", "Fix:")} ${printable(fix)}`);
    }
    if (ok) console.log("\nThe server can work. Next: unix-pass-mcp config HOST");
    else console.log("\nThe server cannot work until the failures are fixed.");
  }
  return ok ? 0 : 1;
}
