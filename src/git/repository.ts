import { openSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Call } from "../system/call.ts";
import { PassError, tooLarge, userMust } from "../system/errors.ts";
import type { Job, Outcome } from "../system/process.ts";
import { DESKTOP_VARIABLES, type Programs, REMOTE_VARIABLES } from "../system/programs.ts";
import { excerpt, MIB } from "../system/text.ts";
import { clearCommitLocks } from "./locks.ts";

/** Who commits, and how the remote is reached. `GIT_DIR` and its kin are left out: they would redirect the commit. */
const INHERITED = [
  DESKTOP_VARIABLES,
  ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL"],
  ["XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"],
  REMOTE_VARIABLES,
  ["http_proxy", "https_proxy", "all_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"],
].flat();

const NEVER_PROMPT = {
  GIT_TERMINAL_PROMPT: "0",
  GIT_ASKPASS: "",
  GIT_EDITOR: ":",
  SSH_ASKPASS_REQUIRE: "never",
  GCM_INTERACTIVE: "never",
};

/** `pass git init` has git decrypt entries for its diffs. */
const NEVER_DECRYPT = { GIT_CONFIG_PARAMETERS: "'diff.gpg.textconv=cat'" };

/** Whatever the user's config says, `git log` must neither decrypt nor add lines of its own. */
const PLAIN_LOG = ["-c", "log.follow=false", "log", "-z", "--no-show-signature", "--no-textconv", "--encoding=UTF-8"];

type Options = Pick<Job, "input" | "seconds" | "onOutput" | "maxOutput"> & { env?: Job["env"] | undefined };

/** What a fenced git has in its work folder while it runs. */
export const FENCE_FILES = { input: "git-input", pid: "git-pid" };

export function gitError(cause: string, { stderr }: Pick<Outcome, "stderr">): PassError {
  const said = stderr && ` git said: ${excerpt(stderr)}`;
  return new PassError("git_error", cause, userMust(`look into it with \`pass git\`.${said}`));
}

/** A path that git will not read as a glob. GIT_LITERAL_PATHSPECS would do it too, but would reach the hooks. */
export function literal(path: string): string {
  return `:(literal)${path}`;
}

/** Has git read its paths from stdin, each ended by a NUL. */
export const PATHS_FROM_INPUT = ["--pathspec-from-file=-", "--pathspec-file-nul"];

export function linesOf({ status, stdout }: Outcome): string[] {
  if (status === null) throw new PassError("git_error", "git was killed before it finished.", "Try again.");
  return stdout.toString().split("\n");
}

export function splitNul(output: string): string[] {
  return output.split("\0").filter(Boolean);
}

/** Runs git for one call in one working tree, which is never taken for a part of a repository above it. */
export class Repository {
  constructor(
    private readonly programs: Programs,
    readonly path: string,
    private readonly call: Call,
    private readonly fence?: string,
  ) {}

  get hasGit(): boolean {
    return this.programs.find("git") !== undefined;
  }

  /** The usual limit for one run of git. */
  get timeoutSeconds(): number {
    return this.programs.timeoutSeconds;
  }

  /**
   * The same repository for commands that change it. Each starts in a change's work folder and reads its input from
   * there. So it cannot start once another server has taken that folder, and needs nothing more from us once it has.
   */
  fencedBy(workFolder: string): Repository {
    return new Repository(this.programs, this.path, this.call, workFolder);
  }

  /** Any exit status is an outcome. */
  async try(args: string[], options: Options = {}): Promise<Outcome> {
    const own = { GIT_CEILING_DIRECTORIES: dirname(this.path), GIT_OPTIONAL_LOCKS: "0", ...NEVER_DECRYPT };
    const env = { ...this.programs.environment(INHERITED), ...NEVER_PROMPT, ...own, ...options.env };
    const job: Job = {
      maxOutput: 256 * MIB,
      ...options,
      program: "git",
      args,
      env,
      cwd: this.path,
      missing: "git_error",
    };
    const outcome = await (this.fence ? this.runFenced(job, this.fence) : this.programs.run(job, this.call));
    if (outcome.overflowed) throw tooLarge("git's answer is larger than 256 MiB.", "Use git itself.");
    return outcome;
  }

  /** Gives git's output, or throws `git_error`. */
  async run(args: string[], options?: Options): Promise<string> {
    const outcome = await this.try(args, options);
    if (outcome.status !== 0) throw gitError("git failed.", outcome);
    return outcome.stdout.toString();
  }

  /** Undefined before the first commit. */
  async head(): Promise<string | undefined> {
    const outcome = await this.try(["rev-parse", "--quiet", "--verify", "HEAD"]);
    if (outcome.status === 0) return outcome.stdout.toString().trim();
    if (outcome.status === 1) return undefined;
    throw gitError("The repository cannot be read.", outcome);
  }

  /** Empty before the first commit. */
  async log(args: string[], options?: Options): Promise<string> {
    const outcome = await this.try([...PLAIN_LOG, ...args], options);
    if (outcome.status !== 0 && (await this.head())) throw gitError("The history cannot be read.", outcome);
    return outcome.stdout.toString();
  }

  private async runFenced({ input = "", ...job }: Job, cwd: string): Promise<Outcome> {
    const inputPath = join(cwd, FENCE_FILES.input);
    const pidPath = join(cwd, FENCE_FILES.pid);
    const started = Date.now();
    writeFileSync(inputPath, input);
    const onStart = (pid: number): void => {
      try {
        writeFileSync(pidPath, String(pid));
      } catch {}
    };
    const args = ["-C", this.path, ...job.args];
    const outcome = await this.programs.run(
      { ...job, args, cwd, inputFile: openSync(inputPath, "r"), onStart },
      this.call,
    );
    if (outcome.status === null)
      await clearCommitLocks(new Repository(this.programs, this.path, this.call), started - 1000, Date.now());
    for (const path of [inputPath, pidPath]) rmSync(path, { force: true });
    return outcome;
  }
}
