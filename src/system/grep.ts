import type { Call } from "./call.ts";
import { hasCode, invalid, PassError } from "./errors.ts";
import type { Outcome } from "./process.ts";
import type { Programs } from "./programs.ts";
import { MIB } from "./text.ts";

export interface Pattern {
  text: string;
  anyCase: boolean;
}

/** The line number that `grep -n` puts before each match. */
const LINE_NUMBER = /(?:^|\n)(\d+)/g;

async function runGrep(programs: Programs, pattern: Pattern, lines: string[], call: Call): Promise<Outcome> {
  const args = ["-a", "-n"];
  if (pattern.anyCase) args.push("-i");
  // A pattern may be a password, so it stays out of the argv.
  args.push("-f", "/dev/fd/3");
  const sideInput = { data: `${pattern.text}\n`, byPath: true };
  const input = lines.map((line) => `${line}\n`).join("");
  try {
    return await programs.run({ program: "grep", args, input, sideInput, maxOutput: 128 * MIB }, call);
  } catch (error) {
    call.signal.throwIfAborted();
    if (!hasCode(error, "timeout")) throw error;
    throw new PassError("timeout", "Matching the pattern took too long.", "Simplify it.");
  }
}

/** The indexes of the lines that match a POSIX basic regular expression. With no lines, it only checks the pattern. */
export async function matchingLines(
  programs: Programs,
  pattern: Pattern,
  lines: string[],
  call: Call,
): Promise<number[]> {
  const { status, stdout } = await runGrep(programs, pattern, lines, call);
  // grep exits with 1 if no line matches.
  if (status !== 0 && status !== 1) {
    const fix = "Give a simpler POSIX basic regular expression, with each \\( and [ closed.";
    throw invalid("grep cannot use the pattern.", fix);
  }
  const matches = stdout.toString("latin1").matchAll(LINE_NUMBER);
  return Array.from(matches, ([, lineNumber]) => Number(lineNumber) - 1);
}
