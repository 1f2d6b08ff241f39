import type { Call } from "./call.ts";
import { PassError } from "./errors.ts";
import { DESKTOP_VARIABLES, type Programs } from "./programs.ts";
import { PERSON_SECONDS } from "./settings.ts";
import { MIB } from "./text.ts";

const APPLESCRIPT = `on run argv
return text returned of (display dialog (item 2 of argv) with title (item 1 of argv) default answer "" with hidden answer)
end run`;

/** Each program's arguments, with the text escaped so that it shows as written. */
const DIALOGS: Record<string, (title: string, text: string) => string[]> = {
  ...(process.platform === "darwin" && { osascript: (title, text) => ["-e", APPLESCRIPT, title, text] }),
  zenity: (title, text) => ["--entry", "--hide-text", `--title=${title}`, `--text=${text.replace(/[\\_]/g, "$&$&")}`],
  // Qt takes text for markup only if a tag stands in its first line, and callers keep names out of that.
  kdialog: (title, text) => ["--title", title, "--password", text.replaceAll("\\", "\\\\")],
};

export interface Prompt {
  title: string;
  lines: string[];
  /** The command that does the same job where there is no dialog. */
  inTerminal: string;
}

/** Asks the person at the desktop for one hidden line. Undefined if they cancel. */
export async function askHidden(programs: Programs, prompt: Prompt, call: Call): Promise<string | undefined> {
  const instead = `or ask the user to run \`${prompt.inTerminal}\` in a terminal.`;
  const noDisplay = new PassError("no_display", "There is no desktop.", `Give the server DISPLAY, ${instead}`);
  if (!programs.hasDesktop) throw noDisplay;
  const program = Object.keys(DIALOGS).find((name) => programs.find(name));
  if (!program)
    throw new PassError("no_dialog", "There is no dialog program.", `Install zenity or kdialog, ${instead}`);
  const args = DIALOGS[program]!(prompt.title, prompt.lines.join("\n"));
  const job = { program, args, env: programs.environment(DESKTOP_VARIABLES), seconds: PERSON_SECONDS, maxOutput: MIB };
  const { status, stdout, stderr } = await programs.run(job, call);
  if (status === 0) return stdout.toString().replace(/\r?\n$/, "");
  // These exit as a cancelled dialog does.
  if (/(open|connect to) display|no user interaction/i.test(stderr)) throw noDisplay;
  if (status === 1) return undefined;
  throw new PassError("no_dialog", `${program} failed.`, `Check that it runs, ${instead}`);
}
