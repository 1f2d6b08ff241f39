import { type App, buildApp } from "../app.ts";
import { findBrowser } from "../browser/launch.ts";
import { uncancellable } from "../system/call.ts";
import { problemOf } from "../system/errors.ts";
import type { Programs } from "../system/programs.ts";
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
const STATUS_WIDTH = 5;
const TOPIC_WIDTH = 12;
/** A first line such as "Chromium 140.0.7339.80". */
const CHROMIUM_VERSION = /^.*(Chrom|Edge|Brave).*/;

/** Undefined if the program does not run, or is not based on Chromium. */
async function browserVersion(programs: Programs, program: string): Promise<string | undefined> {
  try {
    const { stdout } = await programs.run({ program, args: ["--version"] }, uncancellable());
    return CHROMIUM_VERSION.exec(stdout.toString())?.[0].trim();
  } catch {
    return undefined;
  }
}

/** The browser is optional, so its absence is a problem only if one is named. */
async function checkBrowser({ programs, settings }: App): Promise<Verdict> {
  const named = settings.env.PASS_MCP_BROWSER_PROGRAM;
  const program = findBrowser(programs, named);
  const version = program ? await browserVersion(programs, program) : undefined;
  if (version) return { topic: "browser", summary: version, problems: [] };
  if (!named && !program) {
    return { topic: "browser", summary: "none found; only `config --browser` needs Chrome or Chromium", problems: [] };
  }
  const problem = {
    cause: "The browser is missing, or is not Chrome or Chromium.",
    fix: "Correct PASS_MCP_BROWSER_PROGRAM.",
    fatal: false,
  };
  return { topic: "browser", summary: undefined, problems: [problem] };
}

async function runChecks(): Promise<Verdict[]> {
  try {
    const app = await buildApp(process.env, "person");
    const server = (): Promise<App> => buildApp(process.env, "model");
    const diagnosis = app.vault.operations("administers").diagnose({
      async describeAccess() {
        // A grants file that stops the server is reported under its own topic.
        const started = await server().catch(() => undefined);
        return (await started?.vault.operations("administers").describeAccess())?.join(" ");
      },
      checkGrants: async (report) => (await server()).grants.check(report),
    });
    const [verdicts, browser] = await Promise.all([diagnosis, checkBrowser(app)]);
    return [...verdicts, browser];
  } catch (error) {
    return [{ topic: "settings", summary: undefined, problems: [problemOf(error, true)] }];
  }
}

function rowsOf({ topic, summary, problems }: Verdict): Row[] {
  if (problems.length === 0) return summary === undefined ? [] : [{ topic, status: "ok", detail: summary }];
  return problems.map(({ fatal, cause, fix }) => ({ topic, status: fatal ? "fail" : "warn", detail: cause, fix }));
}

function printReport(rows: Row[], canWork: boolean): void {
  const indent = " ".repeat(STATUS_WIDTH + TOPIC_WIDTH);
  for (const { status, topic, detail, fix } of rows) {
    console.log(paint(COLOURS[status], status.padEnd(STATUS_WIDTH)) + topic.padEnd(TOPIC_WIDTH) + printable(detail));
    if (fix) console.log(`${indent}${paint("bold", "Fix:")} ${printable(fix)}`);
  }
  if (canWork) console.log("\nThe server can work. Next: unix-pass-mcp config HOST");
  else console.log("\nThe server cannot work until the failures are fixed.");
}

export async function main({ json }: { json?: boolean }): Promise<number> {
  const checks = (await runChecks()).flatMap(rowsOf);
  const ok = checks.every(({ status }) => status !== "fail");
  if (json) console.log(JSON.stringify({ ok, checks }, null, 2));
  else printReport(checks, ok);
  return ok ? 0 : 1;
}
