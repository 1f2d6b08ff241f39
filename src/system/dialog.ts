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
  hidden(title: string, text: string): string[];
  question(title: string, text: string, offersMore: boolean): string[];
}

const [DENY, ONCE, TEN_MINUTES] = ["Deny", "Allow once", "Allow for 10 minutes"];

function appleScript(result: string, options: string): string {
  const dialog = `display dialog (item 2 of argv) with title (item 1 of argv) ${options}`;
  return `on run argv\nreturn ${result} returned of (${dialog})\nend run`;
}

const OSASCRIPT: DialogProgram = {
  hidden: (...texts) => ["-e", appleScript("text", 'default answer "" with hidden answer'), ...texts],
  question(title, text, offersMore) {
    const buttons = [...(offersMore ? [TEN_MINUTES] : []), ONCE, DENY].map((label) => `"${label}"`).join(", ");
    return ["-e", appleScript("button", `buttons {${buttons}} default button "${DENY}"`), title, text];
  },
};

const ZENITY: DialogProgram = {
  hidden: (title, text) => ["--entry", "--hide-text", `--title=${title}`, `--text=${text.replace(/[\\_]/g, "$&$&")}`],
  question(title, text, offersMore) {
    const more = offersMore ? [`--extra-button=${TEN_MINUTES}`] : [];
    const buttons = ["--default-cancel", `--ok-label=${ONCE}`, `--cancel-label=${DENY}`, ...more];
    return ["--question", "--no-markup", "--no-wrap", ...buttons, `--title=${title}`, `--text=${text}`];
  },
};

/** Qt guesses whether a text is HTML, so it is given HTML that shows the text as written. */
function asHtml(text: string): string {
  const escaped = text.replace(/[&<>\\]/g, (char) => `&#${char.charCodeAt(0)};`);
  return `<html><p style="white-space: pre-wrap">${escaped}</p></html>`;
}

const KDIALOG: DialogProgram = {
  hidden: (title, text) => ["--title", title, "--password", asHtml(text)],
  // A list, since its buttons default to yes. Typing jumps to an item by its first letter, so these start with none.
  question(title, text, offersMore) {
    const approvals = [ONCE, ...(offersMore ? [TEN_MINUTES] : [])].flatMap((label) => [label, `✓ ${label}`, "off"]);
    return ["--title", title, "--radiolist", asHtml(text), DENY, `✗ ${DENY}`, "on", ...approvals];
  },
};

const DIALOGS = { ...(process.platform === "darwin" && { osascript: OSASCRIPT }), zenity: ZENITY, kdialog: KDIALOG };

/** A name as indented lines, which cannot pass for the words around it. */
export function nameLines(name: string): string[] {
  return quote(name)
    .match(/.{1,60}/gu)!
    .map((line) => `      ${line}`);
}

/** The program that would show a dialog, if there is a desktop and one is installed. */
export function dialogProgram(programs: Programs): string | undefined {
  return programs.hasDesktop ? Object.keys(DIALOGS).find((name) => programs.find(name)) : undefined;
}

/** Throws `no_display` or `no_dialog`, with `otherwise` as the fix, if nothing could be shown. */
async function show(
  programs: Programs,
  args: (dialog: DialogProgram) => string[],
  otherwise: string,
  call: Call,
): Promise<Outcome> {
  const noDisplay = new PassError("no_display", "There is no desktop.", `Give the server DISPLAY, ${otherwise}`);
  if (!programs.hasDesktop) throw noDisplay;
  const program = dialogProgram(programs) as keyof typeof DIALOGS | undefined;
  if (!program)
    throw new PassError("no_dialog", "There is no dialog program.", `Install zenity or kdialog, ${otherwise}`);
  const job = { program, args: args(DIALOGS[program]!), env: programs.environment(DESKTOP_VARIABLES) };
  const outcome = await programs.run({ ...job, seconds: PERSON_SECONDS, maxOutput: MIB }, call);
  // These exit as a cancelled dialog does.
  if (outcome.status !== 0 && /(open|connect to) display|no user interaction/i.test(outcome.stderr)) throw noDisplay;
  if (outcome.status === 0 || outcome.status === 1) return outcome;
  throw new PassError("no_dialog", `${program} failed.`, `Check that it runs, ${otherwise}`);
}

/** Asks the person for one hidden line. Undefined if they cancel. `inTerminal` is the command for the same job. */
export async function askHidden(
  programs: Programs,
  prompt: Prompt & { inTerminal: string },
  call: Call,
): Promise<string | undefined> {
  const otherwise = `or ask the user to run \`${prompt.inTerminal}\` in a terminal.`;
  const { status, stdout } = await show(
    programs,
    (it) => it.hidden(prompt.title, prompt.lines.join("\n")),
    otherwise,
    call,
  );
  return status === 0 ? stdout.toString().replace(/\r?\n$/, "") : undefined;
}

/** Asks the person to approve something. `offersMore` adds the button for ten minutes. */
export async function askToApprove(
  programs: Programs,
  prompt: Prompt,
  offersMore: boolean,
  call: Call,
): Promise<Answer> {
  const args = (it: DialogProgram): string[] => it.question(prompt.title, prompt.lines.join("\n"), offersMore);
  const { status, stdout } = await show(programs, args, "", call);
  const chosen = stdout.toString().trim();
  if (chosen === TEN_MINUTES && offersMore) return "ten minutes";
  // zenity prints nothing for its OK button.
  return status === 0 && (chosen === ONCE || dialogProgram(programs) === "zenity") ? "once" : "deny";
}
