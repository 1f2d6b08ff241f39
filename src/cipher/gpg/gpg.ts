import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Call } from "../../system/call.ts";
import { misconfigured, PassError } from "../../system/errors.ts";
import { unlessMissing } from "../../system/files.ts";
import type { Job, Outcome } from "../../system/process.ts";
import { DESKTOP_VARIABLES, type Programs } from "../../system/programs.ts";
import { PERSON_SECONDS, type Settings } from "../../system/settings.ts";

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

/** GnuPG 2.2 leaves its prompt on the screen when gpg goes. A forwarded agent's process ID means nothing here. */
function closePinentry(status: string): void {
  const [, pid] = [...status.matchAll(/^\[GNUPG:\] PINENTRY_LAUNCHED (\d+)/gm)].at(-1) ?? [];
  try {
    if (pid && readFileSync(`/proc/${pid}/comm`, "utf8").startsWith("pinentry")) process.kill(Number(pid));
  } catch {}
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
    const isListing = args.includes("--with-colons");
    const job: Job = {
      ...options,
      program: "gpg",
      hasOwnOutputs,
      args: [
        ...(hasOwnOutputs && isListing ? ["--no-options"] : []),
        ...ALWAYS,
        ...(hasOwnOutputs ? OWN_OUTPUTS : USUAL_OUTPUTS),
        ...(prompt ? PROMPT : ["--pinentry-mode", "error"]),
        ...args,
      ],
      env: this.programs.environment(prompt ? DESKTOP_VARIABLES : []),
      seconds: prompt ? Math.max(PERSON_SECONDS, this.settings.timeoutSeconds) : undefined,
      missing: "gpg_missing",
      onStop: closePinentry,
    };
    const outcome = await this.programs.run(job, call);
    if (outcome.status === null && !outcome.overflowed) {
      throw new PassError("pass_error", "gpg was killed before it finished.", "Try again.");
    }
    if (outcome.status !== 0 && /gpg\.conf:\d+: /.test(outcome.stderr) && outcome.stdout.length === 0) {
      throw misconfigured("gpg refuses a line of its gpg.conf.", "Run `gpg -K` to see which.");
    }
    const lines = [...outcome.stderr.matchAll(/^\[GNUPG:\] (.*)$/gm)].map(([, line]) => line!.split(" "));
    return {
      ...outcome,
      keywords: lines.map(([keyword]) => keyword!),
      detail: (keyword) => lines.find(([first]) => first === keyword)?.slice(1),
    };
  }

  /** Runs one of GnuPG's helper programs and gives its output. */
  async tool(program: string, args: string[], call: Call): Promise<string> {
    return (await this.programs.run({ program, args, missing: "gpg_missing" }, call)).stdout.toString();
  }

  /** The last value of an option in one of GnuPG's files: empty for a switch, undefined if it is not set. */
  option(file: string, option: string, folder = this.settings.gnupgHome): string | undefined {
    const text = unlessMissing(() => readFileSync(join(folder, file), "utf8")) ?? "";
    const lines = [...text.matchAll(new RegExp(`^[ \\t]*${option}([ \\t].*)?$`, "gm"))];
    return lines.map(([, value = ""]) => value.trim().replace(/^"(.*)"$/, "$1")).at(-1);
  }
}
