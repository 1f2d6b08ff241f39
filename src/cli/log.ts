import { readFileSync } from "node:fs";
import { buildApp } from "../app.ts";
import { invalid } from "../system/errors.ts";
import { unlessMissing } from "../system/files.ts";
import { type Glob, parseGlobs } from "../system/globs.ts";
import type { AuditRecord } from "../vault/results.ts";
import type { OptionsOf } from "./commands.ts";
import { printTable } from "./terminal.ts";

type Line = AuditRecord & { ts: string };

const MINUTES = { m: 1, h: 60, d: 24 * 60 };

function parseSince(since: string): number {
  const [, count, unit] = /^(\d+)([mhd])$/.exec(since) ?? [];
  if (count) return Date.now() - Number(count) * MINUTES[unit as keyof typeof MINUTES] * 60_000;
  if (/^\d{4}-\d\d-\d\d/.test(since) && Date.parse(since)) return Date.parse(since);
  throw invalid("--since takes a date such as 2027-01-31, or an age such as 30m, 12h or 7d.");
}

function parseNames(list: string): Glob[] {
  try {
    return parseGlobs(list, { anyCase: true });
  } catch {
    throw invalid("--name takes globs with commas between them, such as 'web/*'.");
  }
}

function readLines(file: string): Line[] {
  const lines = (unlessMissing(() => readFileSync(file, "utf8")) ?? "").split("\n").filter(Boolean);
  return lines.flatMap((line, index) => {
    try {
      const record = JSON.parse(line) as Line;
      if (typeof record.ts === "string" && typeof record.action === "string") return [record];
    } catch {}
    console.error(`warning: line ${index + 1} of ${file} is damaged.`);
    return [];
  });
}

function row({ ts, action, name, ok, error, ...details }: Line): string[] {
  const more = Object.entries(details).map(([key, value]) => `${key}=${String(value)}`);
  return [ts.slice(0, 19).replace("T", " "), action, name ?? "", error ?? (ok ? "ok" : "not done"), more.join(" ")];
}

export async function main({ name, action, since, failed, limit = "100", json }: OptionsOf<"log">): Promise<number> {
  const files = (await buildApp(process.env, "person")).vault.audit.files();
  if (!/^[1-9]\d*$/.test(limit)) throw invalid("--limit takes a whole number above 0.");
  const from = since === undefined ? 0 : parseSince(since);
  const globs = name === undefined ? undefined : parseNames(name);
  const isWanted = (line: Line): boolean =>
    Date.parse(line.ts) >= from &&
    !(failed && line.ok) &&
    (action === undefined || line.action === action) &&
    (!globs || [line.name, line.dst].some((each) => typeof each === "string" && globs.some((it) => it.matches(each))));
  const lines = files.flatMap((file) => readLines(file).filter(isWanted)).slice(-Number(limit));

  if (json) for (const line of lines) console.log(JSON.stringify(line));
  else if (lines.length > 0) printTable(["TIME (UTC)", "ACTION", "NAME", "RESULT", "DETAILS"], lines.map(row));
  else console.error(`No calls to show in ${files.at(-1)}.`);
  return 0;
}
