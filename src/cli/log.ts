import { readFileSync } from "node:fs";
import { buildApp } from "../app.ts";
import type { CallRecord } from "../system/call.ts";
import { invalid } from "../system/errors.ts";
import { unlessMissing } from "../system/files.ts";
import type { OptionsOf } from "./commands.ts";
import { printTable } from "./terminal.ts";
import { parseDuration, parseNames } from "./values.ts";

/** Lines of format 1 have no `id`. `ok` is null on a line that was written before the work. */
type Line = Partial<CallRecord> & { ts: string; action: string; ok: boolean | null; error?: string };

function parseSince(since: string): number {
  const age = parseDuration(since);
  if (age !== undefined) return Date.now() - age;
  if (/^\d{4}-\d\d-\d\d/.test(since) && Date.parse(since)) return Date.parse(since);
  throw invalid("--since takes a date such as 2027-01-31, or an age such as 30m, 12h or 7d.");
}

function readLines(file: string): Line[] {
  const lines = (unlessMissing(() => readFileSync(file, "utf8")) ?? "").split("\n");
  return lines.flatMap((line, index) => {
    try {
      const record = JSON.parse(line) as Line;
      if (typeof record.ts === "string" && typeof record.action === "string") return [record];
    } catch {}
    if (line !== "") console.error(`warning: line ${index + 1} of ${file} is damaged.`);
    return [];
  });
}

/** The lines of one call as one, at the time of its first. */
function callsIn(lines: Line[]): Line[] {
  const calls = new Map<unknown, Line>();
  for (const line of lines) {
    const first = calls.get(line.id ?? line);
    calls.set(line.id ?? line, { ...first, ...line, ts: (first ?? line).ts });
  }
  return [...calls.values()];
}

function describe(value: unknown): string {
  if (!Array.isArray(value)) return String(value);
  return value.length > 3 ? `${value.slice(0, 3).join()} and ${value.length - 3} more` : value.join();
}

function row({ ts, action, name, ok, error, v: _v, id: _id, store: _store, ...details }: Line): string[] {
  const telling = Object.entries(details).filter(([, value]) => ![name, ""].includes(String(value)));
  const result = error ?? (ok === null ? "unfinished" : ok ? "ok" : "not done");
  const more = telling.map(([key, value]) => `${key}=${describe(value)}`);
  return [ts.slice(0, 19).replace("T", " "), action, name ?? "", result, more.join(" ")];
}

export async function main({ name, action, since, failed, limit = "100", json }: OptionsOf<"log">): Promise<number> {
  const files = (await buildApp(process.env, "person")).vault.audit.files();
  if (!/^[1-9]\d*$/.test(limit)) throw invalid("--limit takes a whole number above 0.");
  const from = since === undefined ? 0 : parseSince(since);
  const globs = name === undefined ? undefined : parseNames(name, { restricts: true });
  const isNamed = (each: unknown): boolean => typeof each === "string" && globs!.matches(each);
  const isWanted = (call: Line): boolean =>
    Date.parse(call.ts) >= from &&
    !(failed && call.ok) &&
    (action === undefined || call.action === action) &&
    (!globs || [call.name, call.dst, call.names, call.changed].flat().some(isNamed));
  const wanted = callsIn(files.flatMap(readLines)).filter(isWanted);
  const calls = wanted.slice(-Number(limit));

  if (calls.length < wanted.length)
    console.error(`${wanted.length - calls.length} earlier call(s) are left out. Raise --limit to see them.`);
  if (json) for (const call of calls) console.log(JSON.stringify(call));
  else if (calls.length > 0) printTable(["TIME (UTC)", "ACTION", "NAME", "RESULT", "DETAILS"], calls.map(row));
  else console.error(`No calls to show in ${files.at(-1)}.`);
  return 0;
}
