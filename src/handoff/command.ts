import type { Call } from "../system/call.ts";
import { hasCode, misconfigured, PassError } from "../system/errors.ts";
import { statOf } from "../system/files.ts";
import { matchesWhole } from "../system/patterns.ts";
import type { Programs } from "../system/programs.ts";
import { quote } from "../system/text.ts";
import { Capture } from "./capture.ts";
import { type CommandGrant, PLACEHOLDER } from "./grant-schema.ts";
import { type CommandResult, notGranted } from "./messages.ts";
import type { Filler } from "./references.ts";

const MAX_PARAMETER_LENGTH = 4096;

function argumentsFor({ argv, params: patterns }: CommandGrant, params: Record<string, string>): string[] {
  if (Object.keys(params).some((name) => !Object.hasOwn(patterns, name)))
    throw notGranted("The grant has no such parameter.");
  for (const [name, pattern] of Object.entries(patterns)) {
    if (
      !Object.hasOwn(params, name) ||
      params[name]!.length > MAX_PARAMETER_LENGTH ||
      !matchesWhole(pattern, params[name]!)
    ) {
      throw notGranted(`The parameter ${quote(name)} is missing, or does not match its pattern.`);
    }
  }
  return argv.slice(1).map((written, index) => {
    const argument = written.replace(PLACEHOLDER, (_, name: string) => params[name]!);
    // A pattern such as [a-z-]+ is seldom meant to let the model pass options.
    const [first] = written.matchAll(PLACEHOLDER);
    const mayBeOption =
      first?.index !== 0 || /(^|\|)[\^(?:]*\\?-/.test(patterns[first[1]!]!) || argv.slice(0, index + 1).includes("--");
    if (argument.startsWith("-") && !mayBeOption)
      throw notGranted('A parameter starts with "-", and would be read as an option.');
    return argument;
  });
}

export async function runGranted(
  programs: Programs,
  grant: CommandGrant,
  params: Record<string, string>,
  open: () => Promise<Filler>,
  call: Call,
): Promise<CommandResult> {
  const args = argumentsFor(grant, params);
  if (!statOf(grant.cwd)) throw misconfigured("The grant's cwd does not exist.", "Ask the user to correct it.");
  const filler = await open();
  const env = { ...programs.environment(), GNUPGHOME: undefined, ...filler.fillAll(grant.env) };
  const input = grant.stdin && filler.fill(grant.stdin);
  const captures = { stdout: new Capture(filler.secrets), stderr: new Capture(filler.secrets) };
  // Output past the capture is read and dropped, so that a talkative job still finishes; only a flood is stopped.
  const onOutput = (stream: "stdout" | "stderr", chunk: Buffer): void => captures[stream].push(chunk);
  const job = { program: grant.argv[0]!, args, env, input, byPath: true, cwd: grant.cwd, onOutput };
  const { status, overflowed } = await programs
    .run({ ...job, seconds: grant.timeout_seconds }, call)
    .catch((error: unknown) => {
      if (!hasCode(error, "timeout")) throw error;
      const fix =
        "It may have done part of its work: check before running it again. The user can raise its timeout_seconds.";
      throw new PassError("timeout", "The command was stopped at its time limit.", fix);
    });
  if (overflowed) call.warn("The command was stopped after 64 MiB of output.");
  else if (status === null) call.warn("The command was ended by a signal.");
  const isWhole = status !== null && !overflowed;
  const [stdout, stderr] = [captures.stdout.text(isWhole, call), captures.stderr.text(isWhole, call)];
  return { exit_code: status, stdout, stderr, truncated: captures.stdout.isFull || captures.stderr.isFull };
}
