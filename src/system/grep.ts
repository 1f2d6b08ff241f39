import type { Call } from "./call.ts";
import { hasCode, invalid, PassError } from "./errors.ts";
import type { Programs } from "./programs.ts";
import { MIB } from "./text.ts";

export interface Pattern {
  text: string;
  anyCase: boolean;
}

/**
 * Short text whose only operators are dots and the anchors at its ends. JavaScript reads those alike, and is never slow on
 * them. GNU grep may take a `$` before `)` or `|` for an anchor.
 */
const PLAIN = /^(?!.*\$[)|])(\^?)([^\\[*]{0,64}?)(\$?)$/s;

/** The indexes of the lines that match a POSIX basic regular expression. With no lines, it only checks the pattern. */
export async function matchingLines(host: Programs, pattern: Pattern, lines: string[], call: Call): Promise<number[]> {
  const [, start, plain, end] = PLAIN.exec(pattern.text) ?? [];
  // Beyond ASCII, the two fold case in different ways.
  const foldsAlike = !pattern.anyCase || ![pattern.text, ...lines].some((text) => /\P{ASCII}/u.test(text));
  if (plain !== undefined && foldsAlike) {
    const same = new RegExp(start + plain.replace(/[$^+?(){}|\]]/g, "\\$&") + end, pattern.anyCase ? "isu" : "su");
    return lines.flatMap((line, index) => (same.test(line) ? index : []));
  }
  const input = lines.map((line) => `${line}\n`).join("");
  // A pattern may be a password, so it stays out of the argv.
  const args = ["-a", "-n", ...(pattern.anyCase ? ["-i"] : []), "-f", "/dev/fd/3"];
  const sideInput = { data: `${pattern.text}\n`, byPath: true };
  const job = { program: "grep", args, input, sideInput, maxOutput: 128 * MIB };
  const { status, stdout } = await host.run(job, call).catch((error: unknown) => {
    call.signal.throwIfAborted();
    throw hasCode(error, "timeout")
      ? new PassError("timeout", "Matching the pattern took too long.", "Simplify it.")
      : error;
  });
  if (status === 0 || status === 1) {
    return [...stdout.toString("latin1").matchAll(/(?:^|\n)(\d+)/g)].map(([, number]) => Number(number) - 1);
  }
  const fix = "Give a simpler POSIX basic regular expression, with each \\( and [ closed.";
  throw invalid("grep cannot use the pattern.", fix);
}
