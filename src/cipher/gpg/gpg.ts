import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Call } from "../../system/call.ts";
import { hasCode, misconfigured, PassError, userMust } from "../../system/errors.ts";
import { statOf, unlessMissing } from "../../system/files.ts";
import type { Job, Outcome } from "../../system/process.ts";
import { DESKTOP_VARIABLES, type Programs } from "../../system/programs.ts";
import { PERSON_SECONDS, type Settings } from "../../system/settings.ts";
import { quote } from "../../system/text.ts";

export interface GpgOutcome extends Outcome {
  /** The keywords of gpg's status lines, in order. Judge by these: the exit status misleads both ways. */
  keywords: string[];
  /** The words after the first status line with this keyword. */
  detail(keyword: string): string[] | undefined;
}

interface Options extends Pick<Job, "input" | "sideInput" | "maxOutput"> {
  /** Lets gpg-agent open its pinentry. Otherwise only a passphrase that it already has is used. */
  prompt?: boolean;
}

const ALWAYS = [
  ["--batch", "--no-tty"],
  // Nothing else keeps session keys out of stderr and of the log-file in gpg.conf.
  ["--log-file", "/dev/null"],
  // Processes that share the seed file wait for each other's lock on it. Without it, gpg seeds from the kernel alone.
  ["--no-random-seed-file"],
  // A missing key must not start a search of the network.
  ["--auto-key-locate", "clear,local", "--disable-dirmngr"],
].flat();

/** Output is named, since `use-embedded-filename` in gpg.conf would write plaintext to a file. */
const USUAL_OUTPUTS = ["--status-fd", "2", "--output", "-"];
/** With `logger-fd` in gpg.conf, gpg closes that descriptor when its log is turned off. */
const OWN_OUTPUTS = ["--status-fd", "5", "--enable-special-filenames", "--output", "-&4"];

/** A graphical pinentry that finds no display falls back to curses; this leaves it no terminal to draw on. */
const PROMPT = ["--pinentry-mode", "ask", "--ttyname", "/dev/null"];
const NO_PROMPT = ["--pinentry-mode", "error"];

const STATUS_LINE = /^\[GNUPG:\] (.*)$/gm;
const CONFIG_ERROR = /gpg\.conf:\d+: /;
const IN_QUOTES = /^"(.*)"$/;

interface StatusLine {
  keyword: string;
  words: string[];
}

function parseStatus(stderr: string): StatusLine[] {
  return Array.from(stderr.matchAll(STATUS_LINE), ([, line = ""]) => {
    const [keyword = "", ...words] = line.split(" ");
    return { keyword, words };
  });
}

/** GnuPG 2.2 leaves its prompt on the screen when gpg is stopped. */
function closePinentry(stderr: string): void {
  const launch = parseStatus(stderr).findLast(({ keyword }) => keyword === "PINENTRY_LAUNCHED");
  if (!launch) return;
  const pid = Number(launch.words[0]);
  try {
    // A forwarded agent gives a process ID of another machine, so the name is checked.
    if (readFileSync(`/proc/${pid}/comm`, "utf8").startsWith("pinentry")) process.kill(pid);
  } catch {
    // It has ended, or this system has no /proc.
  }
}

/** Runs GnuPG's programs and reads its settings. Only this folder holds one, since it can decrypt anything. */
export class Gpg {
  constructor(
    readonly settings: Settings,
    readonly programs: Programs,
  ) {}

  async run(args: string[], call: Call, { prompt = false, ...options }: Options = {}): Promise<GpgOutcome> {
    const hasOwnOutputs = !args.includes("--no-options") && this.option("gpg.conf", "logger-fd") !== undefined;
    // A listing always goes to stdout, so it does without such a gpg.conf.
    const ignoresConfig = hasOwnOutputs && args.includes("--with-colons");
    const configArgs = ignoresConfig ? ["--no-options"] : [];
    const outputArgs = hasOwnOutputs ? OWN_OUTPUTS : USUAL_OUTPUTS;
    const pinentryArgs = prompt ? PROMPT : NO_PROMPT;
    const job: Job = {
      ...options,
      program: "gpg",
      hasOwnOutputs,
      args: [...configArgs, ...ALWAYS, ...outputArgs, ...pinentryArgs, ...args],
      env: this.programs.environment(prompt ? DESKTOP_VARIABLES : []),
      seconds: prompt ? Math.max(PERSON_SECONDS, this.settings.timeoutSeconds) : undefined,
      missing: "gpg_missing",
      onStop: closePinentry,
    };
    const outcome = await this.programs.run(job, call).catch((error: unknown) => {
      throw this.blamingLock(error);
    });
    if (outcome.status === null && !outcome.overflowed) {
      throw new PassError("pass_error", "gpg was killed before it finished.", "Try again.");
    }
    if (outcome.status !== 0 && CONFIG_ERROR.test(outcome.stderr) && outcome.stdout.length === 0) {
      throw misconfigured("gpg refuses a line of its gpg.conf.", "Run `gpg -K` to see which.");
    }
    const status = parseStatus(outcome.stderr);
    return {
      ...outcome,
      keywords: status.map(({ keyword }) => keyword),
      detail: (keyword) => status.find((line) => line.keyword === keyword)?.words,
    };
  }

  /** keyboxd's lock can outlive its process, as when a home folder moves to another machine. gpg then waits for it. */
  private blamingLock(error: unknown): unknown {
    const lock = join(this.settings.gnupgHome, "public-keys.d/pubring.db.lock");
    if (!hasCode(error, "timeout") || !statOf(lock)) return error;
    const fix = userMust(`run \`gpgconf --kill keyboxd\`, and then remove ${quote(lock)} if it is still there.`);
    return new PassError(
      "timeout",
      "gpg did not finish in time. It may be waiting for a stale lock on its keyring.",
      fix,
    );
  }

  /** Runs one of GnuPG's helper programs and gives its output. */
  async tool(program: string, args: string[], call: Call): Promise<string> {
    return (await this.programs.run({ program, args, missing: "gpg_missing" }, call)).stdout.toString();
  }

  /** The last value of an option in one of GnuPG's files: empty for a switch, undefined if it is not set. */
  option(file: string, option: string, folder = this.settings.gnupgHome): string | undefined {
    const text = unlessMissing(() => readFileSync(join(folder, file), "utf8")) ?? "";
    const optionLine = new RegExp(String.raw`^[ \t]*${RegExp.escape(option)}([ \t].*)?$`, "gm");
    const last = [...text.matchAll(optionLine)].at(-1);
    if (!last) return undefined;
    const [, value = ""] = last;
    return value.trim().replace(IN_QUOTES, "$1");
  }
}
