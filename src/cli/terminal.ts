import { printable } from "../system/text.ts";

const COLOURS = { bold: 1, red: 31, green: 32, yellow: 33 };
const BAR_WIDTH = 30;

export function paint(colour: keyof typeof COLOURS, text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? `\x1b[${COLOURS[colour]}m${text}\x1b[0m` : text;
}

export function printTable(heading: string[], rows: string[][]): void {
  const cells = [heading, ...rows].map((row) => row.map(printable));
  const longest = (column: number): number => cells.reduce((most, row) => Math.max(most, row[column]!.length), 0);
  const widths = heading.map((_, column) => Math.min(48, longest(column)));
  const pad = (cell: string, column: number): string => cell.padEnd(widths[column]!);
  const [first, ...lines] = cells.map((row) => row.map(pad).join("  ").trimEnd());
  console.log([paint("bold", first!), ...lines].join("\n"));
}

export function drawProgress(done: number, total: number): void {
  if (!process.stderr.isTTY) return;
  const bar = "#".repeat(Math.floor((BAR_WIDTH * done) / total)).padEnd(BAR_WIDTH, "-");
  process.stderr.write(done < total ? `\r[${bar}] ${done}/${total}` : "\r\x1b[K");
}
