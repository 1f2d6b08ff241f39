// Runs a command grant. Secrets reach the program by its environment, its stdin or a private file, never by its argv.
import pLimit from "p-limit";
import type { Resolver } from "../../references/resolver.ts";
import { type Call, inQueue } from "../../system/call.ts";
import { hasCode, misconfigured } from "../../system/errors.ts";
import { statOf } from "../../system/files.ts";
import type { Job, Outcome } from "../../system/process.ts";
import type { Programs } from "../../system/programs.ts";
import type { Environment } from "../../system/settings.ts";
import type { Vault } from "../../vault/vault.ts";
import { Capture } from "../capture.ts";
import { asTexts, type CommandRequest, type CommandResult } from "../messages.ts";
import type { Saver } from "../save/saver.ts";
import type { CommandGrant } from "../schema.ts";
import { beginUse, type GrantUse, whenAuthorized } from "../use.ts";
import { checkParams, substitute } from "./params.ts";
import { withSecretFiles } from "./secret-files.ts";

/** Fewer than the limit on all child processes, since these may run for minutes. */
const MAX_RUNNING = 8;

interface Output {
  stdout: Capture;
  stderr: Capture;
}

type ShownOutput = Pick<CommandResult, "stdout" | "stderr" | "change">;

/** Says why the command did not reach its own end. Undefined if it did. */
function whyStopped(outcome: Outcome | "timeout"): string | undefined {
  if (outcome === "timeout") {
    return "The command was stopped at its time limit. It may have done part of its work: check before running it again.";
  }
  if (outcome.overflowed) return "The command was stopped after 64 MiB of output.";
  if (outcome.status === null) return "The command was ended by a signal.";
  return undefined;
}

function maskedOutput({ stdout, stderr }: Output, call: Call): ShownOutput {
  return { stdout: stdout.text(call), stderr: stderr.text(call) };
}

/** Saves the new secret from stdout if the command succeeded. Returns what the model may see of the output. */
async function saveOutput(saver: Saver, output: Output, exitCode: number | null, call: Call): Promise<ShownOutput> {
  const { stdout, stderr } = output;
  if (exitCode === 0) {
    const { text, label, change } = await saver.save(stdout, stderr.raw, call);
    return { stdout: text, stderr: stderr.text(call, stderr.remask(label)), change };
  }
  // A failed command may still have printed the key. Its stderr is shown only if it exited with nothing on stdout.
  const mayHoldKey = stdout.raw.length > 0 || exitCode === null;
  const advice = mayHoldKey ? await saver.rescue(stdout, stderr.raw) : "";
  call.warn(`Nothing was saved, as the command failed. ${advice}`.trim());
  return advice ? { stdout: "", stderr: "" } : maskedOutput(output, call);
}

export class CommandRunner {
  private readonly queue = pLimit(MAX_RUNNING);

  constructor(
    private readonly vault: Vault,
    private readonly programs: Programs,
  ) {}

  /** Throws if the grant does not allow the parameters, or the program cannot start. Any exit status is a result. */
  async run(grant: CommandGrant, request: CommandRequest, call: Call): Promise<CommandResult> {
    const params = asTexts(request.params);
    checkParams(grant, params);
    if (!statOf(grant.cwd)) throw misconfigured("The grant's cwd does not exist.", "Ask the user to correct it.");
    return whenAuthorized(this.vault, grant, request, call, () =>
      inQueue(this.queue, call, async () => {
        const use = await beginUse(this.vault, grant, request, call);
        return this.runAndMask(grant, params, use);
      }),
    );
  }

  private async runAndMask(grant: CommandGrant, params: Record<string, string>, use: GrantUse): Promise<CommandResult> {
    const { secrets, saver, call } = use;
    const keepsRaw = saver !== undefined;
    const output = { stdout: new Capture(secrets, { keepsRaw }), stderr: new Capture(secrets, { keepsRaw }) };
    const outcome = await this.runProgram(grant, params, use, output);

    const warning = whyStopped(outcome);
    if (warning) {
      call.warn(warning);
    } else {
      output.stdout.end();
      output.stderr.end();
    }
    const timedOut = outcome === "timeout";
    const exitCode = timedOut ? null : outcome.status;
    const truncated = timedOut || output.stdout.isFull || output.stderr.isFull;
    const shown = saver ? await saveOutput(saver, output, exitCode, call) : maskedOutput(output, call);
    const result: CommandResult = { exit_code: exitCode, truncated, ...shown };
    if (timedOut) result.timed_out = true;
    return result;
  }

  private async runProgram(
    grant: CommandGrant,
    params: Record<string, string>,
    { resolver, call }: GrantUse,
    output: Output,
  ): Promise<Outcome | "timeout"> {
    const [program, ...args] = grant.argv;
    const input = grant.stdin && resolver.render(grant.stdin);
    const files = resolver.renderAll(grant.files);
    try {
      return await withSecretFiles(files, (filePaths) => {
        const job: Job = {
          program,
          args: args.map((argument) => substitute(argument, { ...params, ...filePaths })),
          env: this.environmentFor(grant, resolver, filePaths),
          input,
          byPath: true,
          cwd: grant.cwd,
          seconds: grant.timeout_seconds,
          // A full capture drops the rest, so that a program that prints a lot can still finish.
          onOutput: (stream, chunk) => output[stream].push(chunk),
        };
        return this.programs.run(job, call);
      });
    } catch (error) {
      if (hasCode(error, "timeout")) return "timeout";
      throw error;
    }
  }

  /** The grant's `env` wins over its `env_file`, and that over the few variables that every child gets. */
  private environmentFor(grant: CommandGrant, resolver: Resolver, filePaths: Record<string, string>): Environment {
    const fromGrant = Object.entries(grant.env).map(([name, template]) => {
      const withPaths = template.map((piece) => (typeof piece === "string" ? substitute(piece, filePaths) : piece));
      return [name, resolver.render(withPaths)];
    });
    const fromEnvFile = grant.env_file ? resolver.resolveEnvFile(grant.env_file) : {};
    return { ...this.programs.environment(), GNUPGHOME: undefined, ...fromEnvFile, ...Object.fromEntries(fromGrant) };
  }
}
