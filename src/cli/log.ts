import { readFileSync } from "node:fs";
import { buildApp } from "../app.ts";
import { invalid } from "../system/errors.ts";
import { unlessMissing } from "../system/files.ts";
import type { GlobList } from "../system/globs.ts";
import type { LoggedLine as Line } from "../vault/results.ts";
import type { OptionsOf } from "./commands.ts";
import { printTable } from "./terminal.ts";
import { parseDuration, parseGlobs } from "./values.ts";

const STARTS_WITH_DATE = /^\d{4}-\d\d-\d\d/;
const POSITIVE_INTEGER = /^[1-9]\d*$/;
const MAX_LISTED = 3;
/** Keys that have a column of their own, or are of no use to a reader. */
const NOT_DETAILS = new Set(["ts", "action", "name", "ok", "error", "v", "id", "store"]);

/** Returns milliseconds since the epoch. */
function parseSince(since: string): number {
  const age = parseDuration(since);
  if (age !== undefined) return Date.now() - age;
  const time = Date.parse(since);
  if (STARTS_WITH_DATE.test(since) && time) return time;
  throw invalid("--since takes a date such as 2027-01-31, or an age such as 30m, 12h or 7d.");
}

/** Undefined if the line is damaged. */
function parseLine(text: string): Line | undefined {
  try {
    const line = JSON.parse(text) as Line;
    return typeof line.ts === "string" && typeof line.action === "string" ? line : undefined;
  } catch {
    return undefined;
  }
}

function readLines(file: string): Line[] {
  const content = unlessMissing(() => readFileSync(file, "utf8")) ?? "";
  const lines: Line[] = [];
  for (const [index, text] of content.split("\n").entries()) {
    if (text === "") continue;
    const line = parseLine(text);
    if (line) lines.push(line);
    else console.error(`warning: line ${index + 1} of ${file} is damaged.`);
  }
  return lines;
}

/** Merges the lines of each call into one, which has the time of the first. A line with no id is a call by itself. */
function mergeByCall(lines: Line[]): Line[] {
  const calls = new Map<string | Line, Line>();
  for (const line of lines) {
    const key = line.id ?? line;
    const earlier = calls.get(key);
    calls.set(key, earlier ? { ...earlier, ...line, ts: earlier.ts } : line);
  }
  return [...calls.values()];
}

function isAbout(call: Line, globs: GlobList): boolean {
  const names = [call.name, call.dst, call.names, call.changed].flat();
  return names.some((name) => typeof name === "string" && globs.matches(name));
}

function filterFor({ name, action, since, failed }: OptionsOf<"log">): (call: Line) => boolean {
  const from = since === undefined ? 0 : parseSince(since);
  const globs = name === undefined ? undefined : parseGlobs(name, { restricts: true });
  return (call) => {
    if (failed && call.ok) return false;
    if (action !== undefined && call.action !== action) return false;
    if (globs && !isAbout(call, globs)) return false;
    return Date.parse(call.ts) >= from;
  };
}

function describeValue(value: unknown): string {
  if (!Array.isArray(value)) return String(value);
  if (value.length <= MAX_LISTED) return value.join();
  return `${value.slice(0, MAX_LISTED).join()} and ${value.length - MAX_LISTED} more`;
}

function describeResult({ ok, error }: Line): string {
  if (error) return error;
  if (ok === null) return "unfinished";
  return ok ? "ok" : "not done";
}

/** Leaves out values that are empty, or only repeat the entry's name. */
function describeDetails(call: Line): string {
  const details: string[] = [];
  for (const [key, value] of Object.entries(call)) {
    const text = String(value);
    if (NOT_DETAILS.has(key) || text === "" || text === call.name) continue;
    details.push(`${key}=${describeValue(value)}`);
  }
  return details.join(" ");
}

function rowOf(call: Line): string[] {
  const time = call.ts.slice(0, "YYYY-MM-DDThh:mm:ss".length).replace("T", " ");
  return [time, call.action, call.name ?? "", describeResult(call), describeDetails(call)];
}

export async function main(options: OptionsOf<"log">): Promise<number> {
  const { limit = "100", json } = options;
  const { vault } = await buildApp(process.env, "person");
  const files = vault.audit.files();
  if (!POSITIVE_INTEGER.test(limit)) throw invalid("--limit takes a whole number above 0.");
  const isWanted = filterFor(options);
  const wanted = mergeByCall(files.flatMap(readLines)).filter(isWanted);
  const calls = wanted.slice(-Number(limit));

  const leftOut = wanted.length - calls.length;
  if (leftOut > 0) console.error(`${leftOut} earlier call(s) are left out. Raise --limit to see them.`);
  if (json) {
    for (const call of calls) console.log(JSON.stringify(call));
  } else if (calls.length > 0) {
    printTable(["TIME (UTC)", "ACTION", "NAME", "RESULT", "DETAILS"], calls.map(rowOf));
  } else {
    console.error(`No calls to show in ${files.at(-1)}.`);
  }
  return 0;
}
