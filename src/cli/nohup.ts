// What a shell gives to `run`, and Node would not hand on by itself.
import { fstatSync, lstatSync, type Stats } from "node:fs";
import { isatty } from "node:tty";
import { namesIn } from "../system/files.ts";
import type { Programs } from "../system/programs.ts";

/** Undefined for a descriptor that is closed, such as the one that listed /dev/fd. */
function inspect(fd: number): { fd: number; stats: Stats; mode: number } | undefined {
  try {
    // On Linux, the link's mode tells which end of a pipe this is.
    return { fd, stats: fstatSync(fd), mode: lstatSync(`/dev/fd/${fd}`).mode };
  } catch {
    return undefined;
  }
}

/** What to give a child for descriptors 3 and up: those that we were given, as with `3<file`, and not Node's own. */
export function inheritedDescriptors(): (number | "ignore")[] {
  const open = namesIn("/dev/fd")
    .map(Number)
    .filter((fd) => fd > 2)
    .flatMap((fd) => inspect(fd) ?? []);
  const given = open.filter(({ stats, mode }) => {
    const hasBothEnds = stats.isFIFO() && open.some((other) => other.stats.ino === stats.ino && other.mode !== mode);
    return !hasBothEnds && (stats.isFile() || stats.isFIFO() || stats.isSocket() || stats.isCharacterDevice());
  });
  const numbers = given.map(({ fd }) => fd);
  return Array.from({ length: Math.max(2, ...numbers) - 2 }, (_, index) =>
    numbers.includes(index + 3) ? index + 3 : "ignore",
  );
}

/** Node forgets that a signal was ignored, so the first line of the bundle finds that out and sets this. */
export const NOHUP = "UNIX_PASS_MCP_NOHUP";

const isUnderNohup = process.env[NOHUP] !== undefined;

/** Under nohup, goes back to ignoring hangups. */
export function restoreNohup(): void {
  if (isUnderNohup) process.on("SIGHUP", () => {});
}

/** Those of the signals that we were not told to ignore. */
export function heeded(signals: string[]): string[] {
  return signals.filter((signal) => !(isUnderNohup && signal === "SIGHUP"));
}

/** The command, made to ignore hangups if we do. */
export function withOurNohup(command: string[], programs: Programs): string[] {
  if (!isUnderNohup) return command;
  // nohup would turn a terminal's output into a file, and Linux's sh may drop variables with a dot or a dash in their names.
  const nohup = process.platform === "linux" && ![0, 1, 2].some(isatty) && programs.find("nohup");
  return nohup ? [nohup, ...command] : ["/bin/sh", "-c", 'trap "" HUP; exec "$@"', "sh", ...command];
}
