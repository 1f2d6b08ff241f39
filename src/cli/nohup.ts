// Under nohup, hangups must stay ignored, by us and by the program of `run`.
import { isatty } from "node:tty";
import type { Programs } from "../system/programs.ts";

interface CommandLine {
  program: string;
  args: string[];
}

/** Node forgets that a signal was ignored, so the first line of the bundle finds that out and sets this. */
export const NOHUP = "UNIX_PASS_MCP_NOHUP";

const isUnderNohup = process.env[NOHUP] !== undefined;

/** Under nohup, goes back to ignoring hangups. */
export function restoreNohup(): void {
  if (isUnderNohup) process.on("SIGHUP", () => {});
}

/** Those of the signals that we were not told to ignore. */
export function notIgnored(signals: string[]): string[] {
  return signals.filter((signal) => !(isUnderNohup && signal === "SIGHUP"));
}

/** The command, made to ignore hangups if we do. */
export function withOurNohup(command: CommandLine, programs: Programs): CommandLine {
  if (!isUnderNohup) return command;
  const words = [command.program, ...command.args];
  // Linux's sh may drop variables with a dot or a dash in their names, but nohup would redirect a terminal to a file.
  const hasTerminal = [0, 1, 2].some(isatty);
  const nohup = process.platform === "linux" && !hasTerminal ? programs.find("nohup") : undefined;
  if (nohup) return { program: nohup, args: words };
  return { program: "/bin/sh", args: ["-c", 'trap "" HUP; exec "$@"', "sh", ...words] };
}
