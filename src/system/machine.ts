import type { Call } from "./call.ts";
import { askHidden, dialogProgram } from "./dialog.ts";
import { matchingLines, type Pattern } from "./grep.ts";
import type { Programs } from "./programs.ts";

/** The few things that the vault needs other programs for. It cannot run just any, since one of them is gpg. */
export interface Machine extends Pick<Programs, "find" | "hasDesktop"> {
  dialogProgram(): string | undefined;
  askHidden(prompt: Parameters<typeof askHidden>[1], call: Call): Promise<string | undefined>;
  matchingLines(pattern: Pattern, lines: string[], call: Call): Promise<number[]>;
}

export function machineOf(programs: Programs): Machine {
  return {
    hasDesktop: programs.hasDesktop,
    find: (name) => programs.find(name),
    dialogProgram: () => dialogProgram(programs),
    askHidden: (prompt, call) => askHidden(programs, prompt, call),
    matchingLines: (pattern, lines, call) => matchingLines(programs, pattern, lines, call),
  };
}
