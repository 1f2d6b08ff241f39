import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { styleText } from "node:util";
import { printable } from "../system/text.ts";

/** Lines that come this soon after the first were pasted with it. */
const PASTE_MS = 100;
const BAR_WIDTH = 30;
/** A longer cell is not cut, but does not widen its column. */
const MAX_COLUMN_WIDTH = 48;
const ERASE_LINE = "\r\x1b[K";

/** Styles text for stdout, if that is a terminal with colours. */
export function paint(style: "bold" | "red" | "green" | "yellow", text: string): string {
  return process.stdout.isTTY ? styleText(style, text) : text;
}

export function printTable(heading: string[], rows: string[][]): void {
  const body = rows.map((row) => row.map(printable));
  const widths = heading.map((title, column) => {
    const longest = body.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), title.length);
    return Math.min(MAX_COLUMN_WIDTH, longest);
  });
  const format = (row: string[]): string => {
    const cells = row.map((cell, column) => cell.padEnd(widths[column] ?? 0));
    return cells.join("  ").trimEnd();
  };
  console.log([paint("bold", format(heading)), ...body.map(format)].join("\n"));
}

export function clearProgress(): void {
  if (process.stderr.isTTY) process.stderr.write(ERASE_LINE);
}

export function drawProgress(done: number, total: number): void {
  if (!process.stderr.isTTY) return;
  if (done >= total) return clearProgress();
  const bar = "#".repeat(Math.floor((BAR_WIDTH * done) / total)).padEnd(BAR_WIDTH, "-");
  process.stderr.write(`\r[${bar}] ${done}/${total}`);
}

/** Reads one line from stdin, or all that were pasted at once. Undefined on Ctrl-C or at the end of input. */
export function readLine(
  prompt: string,
  options: { isHidden: boolean; signal?: AbortSignal },
): Promise<string | undefined> {
  const { isHidden, signal } = options;
  const output = isHidden ? new Writable({ write: (_chunk, _encoding, done) => done() }) : process.stderr;
  const lines = createInterface({ input: process.stdin, output, prompt, terminal: process.stdin.isTTY, signal });
  if (isHidden) process.stderr.write(prompt);
  else lines.prompt();
  return new Promise<string | undefined>((resolve) => {
    const typed: string[] = [];
    const finish = (): void =>
      resolve(typed.length > 0 ? [...typed, lines.line ?? ""].join("\n").replace(/\n$/, "") : undefined);
    lines.on("line", (line) => typed.push(line));
    lines.once("line", () => setTimeout(finish, PASTE_MS));
    lines.on("close", finish);
  }).finally(() => {
    lines.close();
    if (isHidden) process.stderr.write("\n");
  });
}
