import type { Call } from "./call.ts";
import { PassError } from "./errors.ts";
import type { Outcome } from "./process.ts";
import { DESKTOP_VARIABLES, type Programs } from "./programs.ts";
import { PERSON_SECONDS } from "./settings.ts";
import { MIB, quote } from "./text.ts";

export interface Prompt {
  title: string;
  /** The first line is always our own words, never a name. */
  lines: string[];
}

export type Answer = "deny" | "once" | "ten minutes";

/** Each program's arguments, with the text escaped so that it shows as written, and with Deny as the default. */
interface DialogProgram {
  name: string;
  hidden(title: string, text: string): string[];
  question(title: string, text: string, offersMore: boolean): string[];
}

const DENY = "Deny";
const ONCE = "Allow once";
const TEN_MINUTES = "Allow for 10 minutes";
const DISPLAY_FAILURE = /(open|connect to) display|no user interaction/i;

function appleScript(result: string, options: string): string {
  const dialog = `display dialog (item 2 of argv) with title (item 1 of argv) ${options}`;
  return `on run argv\nreturn ${result} returned of (${dialog})\nend run`;
}

const OSASCRIPT: DialogProgram = {
  name: "osascript",
  hidden: (title, text) => ["-e", appleScript("text", 'default answer "" with hidden answer'), title, text],
  question(title, text, offersMore) {
    const labels = offersMore ? [TEN_MINUTES, ONCE, DENY] : [ONCE, DENY];
    const buttons = labels.map((label) => `"${label}"`).join(", ");
    return ["-e", appleScript("button", `buttons {${buttons}} default button "${DENY}"`), title, text];
  },
};

const ZENITY: DialogProgram = {
  name: "zenity",
  hidden(title, text) {
    // Here zenity reads backslashes as escapes and underscores as mnemonics, unless they are doubled.
    const escaped = text.replaceAll("\\", "\\\\").replaceAll("_", "__");
    return ["--entry", "--hide-text", `--title=${title}`, `--text=${escaped}`];
  },
  question(title, text, offersMore) {
    const buttons = ["--default-cancel", `--ok-label=${ONCE}`, `--cancel-label=${DENY}`];
    if (offersMore) buttons.push(`--extra-button=${TEN_MINUTES}`);
    return ["--question", "--no-markup", "--no-wrap", ...buttons, `--title=${title}`, `--text=${text}`];
  },
};

/** Qt guesses whether a text is HTML, so it is given HTML that shows the text as written. */
function asHtml(text: string): string {
  const escaped = text.replace(/[&<>\\]/g, (char) => `&#${char.charCodeAt(0)};`);
  return `<html><p style="white-space: pre-wrap">${escaped}</p></html>`;
}

const KDIALOG: DialogProgram = {
  name: "kdialog",
  hidden: (title, text) => ["--title", title, "--password", asHtml(text)],
  // A list, since its buttons default to yes. Typing jumps to an item by its first letter, so these start with none.
  question(title, text, offersMore) {
    const labels = offersMore ? [ONCE, TEN_MINUTES] : [ONCE];
    const approvals = labels.flatMap((label) => [label, `✓ ${label}`, "off"]);
    return ["--title", title, "--radiolist", asHtml(text), DENY, `✗ ${DENY}`, "on", ...approvals];
  },
};

/** In order of preference. */
const DIALOGS = process.platform === "darwin" ? [OSASCRIPT, ZENITY, KDIALOG] : [ZENITY, KDIALOG];

/** A name as indented lines of up to 60 characters, which cannot pass for the words around it. */
export function nameLines(name: string): string[] {
  const pieces = quote(name).matchAll(/.{1,60}/gu);
  return Array.from(pieces, ([piece]) => `      ${piece}`);
}

function installedDialog(programs: Programs): DialogProgram | undefined {
  return DIALOGS.find(({ name }) => programs.find(name));
}

/** The program that would show a dialog, if there is a desktop and one is installed. */
export function dialogProgram(programs: Programs): string | undefined {
  return programs.hasDesktop ? installedDialog(programs)?.name : undefined;
}

/** Throws `no_display` or `no_dialog` if nothing could be shown. Their fix also offers `alternative`, if there is one. */
async function show(
  programs: Programs,
  argsFor: (dialog: DialogProgram) => string[],
  call: Call,
  alternative?: string,
): Promise<Outcome> {
  const fix = (action: string): string => (alternative ? `${action}, or ${alternative}.` : `${action}.`);
  const noDisplay = new PassError("no_display", "There is no desktop.", fix("Give the server DISPLAY"));
  if (!programs.hasDesktop) throw noDisplay;
  const dialog = installedDialog(programs);
  if (!dialog) throw new PassError("no_dialog", "There is no dialog program.", fix("Install zenity or kdialog"));
  const env = programs.environment(DESKTOP_VARIABLES);
  const job = { program: dialog.name, args: argsFor(dialog), env, seconds: PERSON_SECONDS, maxOutput: MIB };
  const outcome = await programs.run(job, call);
  // A program that finds no display exits as a cancelled dialog does, with 1.
  if (outcome.status !== 0 && DISPLAY_FAILURE.test(outcome.stderr)) throw noDisplay;
  if (outcome.status === 0 || outcome.status === 1) return outcome;
  throw new PassError("no_dialog", `${dialog.name} failed.`, fix("Check that it runs"));
}

/** Asks the person for one hidden line. Undefined if they cancel. `inTerminal` is the command for the same job. */
export async function askHidden(
  programs: Programs,
  prompt: Prompt & { inTerminal: string },
  call: Call,
): Promise<string | undefined> {
  const alternative = `ask the user to run \`${prompt.inTerminal}\` in a terminal`;
  const argsFor = (dialog: DialogProgram): string[] => dialog.hidden(prompt.title, prompt.lines.join("\n"));
  const { status, stdout } = await show(programs, argsFor, call, alternative);
  return status === 0 ? stdout.toString().replace(/\r?\n$/, "") : undefined;
}

/** Asks the person to approve something. `offersMore` adds the button for ten minutes. */
export async function askToApprove(
  programs: Programs,
  prompt: Prompt,
  offersMore: boolean,
  call: Call,
): Promise<Answer> {
  const text = prompt.lines.join("\n");
  const { status, stdout } = await show(programs, (dialog) => dialog.question(prompt.title, text, offersMore), call);
  const chosen = stdout.toString().trim();
  // zenity exits with 1 for its extra button, and prints nothing for its OK button.
  if (chosen === TEN_MINUTES && offersMore) return "ten minutes";
  if (status !== 0) return "deny";
  if (chosen === ONCE || dialogProgram(programs) === ZENITY.name) return "once";
  return "deny";
}
