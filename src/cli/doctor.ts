import { type App, buildApp } from "../app.ts";
import { findBrowser } from "../browser/launch.ts";
import { uncancellable } from "../system/call.ts";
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

/** The browser is optional, so its absence is a problem only if one is named. */
async function checkBrowser({ programs, settings }: App): Promise<Verdict> {
  const wanted = settings.env.PASS_MCP_BROWSER_PROGRAM;
  const program = findBrowser(programs, wanted);
  const outcome = program
    ? await programs.run({ program, args: ["--version"] }, uncancellable()).catch(() => undefined)
    : undefined;
  const version = /^.*(Chrom|Edge|Brave).*/.exec(outcome?.stdout.toString() ?? "")?.[0].trim();
  const problem = {
    cause: "The browser is missing, or is no Chrome or Chromium.",
    fix: "Correct PASS_MCP_BROWSER_PROGRAM.",
    fatal: false,
  };
  const summary = version ?? "none found; only `config --browser` needs Chrome or Chromium";
  return { topic: "browser", summary, problems: (wanted || program) && !version ? [problem] : [] };
}

async function verdicts(): Promise<Verdict[]> {
  try {
    const app = await buildApp(process.env, "person");
    const { diagnose } = app.vault.operations("administers");
    const own = diagnose(async (report) => (await buildApp(process.env, "model")).grants.check(report));
    return (await Promise.all([own, checkBrowser(app)])).flat();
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
