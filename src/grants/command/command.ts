import type { Filler } from "../../references/filler.ts";
import type { Call } from "../../system/call.ts";
import { hasCode, misconfigured } from "../../system/errors.ts";
import { statOf } from "../../system/files.ts";
import { matchesWhole } from "../../system/patterns.ts";
import type { Programs } from "../../system/programs.ts";
import { quote } from "../../system/text.ts";
import { Capture } from "../capture.ts";
import { type CommandResult, notGranted } from "../messages.ts";
import type { Saving } from "../save/saving.ts";
import { type CommandGrant, PLACEHOLDER } from "../schema.ts";
import { withSecretFiles } from "./secret-files.ts";

const MAX_PARAMETER_LENGTH = 4096;

function substituted(text: string, values: Record<string, string>): string {
  return text.replace(PLACEHOLDER, (whole, name: string) => (Object.hasOwn(values, name) ? values[name]! : whole));
}

/** Throws unless the grant allows these parameters, and can run. */
export function checkCommand({ argv, params: patterns, cwd }: CommandGrant, params: Record<string, string>): void {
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
  for (const [index, written] of argv.entries()) {
    // A pattern such as [a-z-]+ is seldom meant to let the model pass options.
    const [first] = written.matchAll(PLACEHOLDER);
    const mayBeOption =
      first?.index !== 0 || /(^|\|)[\^(?:]*\\?-/.test(patterns[first[1]!] ?? "") || argv.slice(0, index).includes("--");
    if (substituted(written, params).startsWith("-") && !mayBeOption)
      throw notGranted('A parameter starts with "-", and would be read as an option.');
  }
  if (!statOf(cwd)) throw misconfigured("The grant's cwd does not exist.", "Ask the user to correct it.");
}

/** The parameters must have passed `checkCommand`. */
export async function runCommand(
  programs: Programs,
  grant: CommandGrant,
  params: Record<string, string>,
  { filler, saving, call }: { filler: Filler; saving: Saving | undefined; call: Call },
): Promise<CommandResult> {
  const input = grant.stdin && filler.fill(grant.stdin);
  const captures = {
    stdout: new Capture(filler.secrets, Boolean(saving)),
    stderr: new Capture(filler.secrets, Boolean(saving)),
  };
  // Output past the capture is read and dropped, so that a talkative job still finishes; only a flood is stopped.
  const onOutput = (stream: "stdout" | "stderr", chunk: Buffer): void => captures[stream].push(chunk);
  const outcome = await withSecretFiles(filler.fillAll(grant.files), (paths) => {
    const own = Object.entries(grant.env).map(([name, template]) => [
      name,
      filler.fill(template.map((piece) => (typeof piece === "string" ? substituted(piece, paths) : piece))),
    ]);
    const env = {
      ...programs.environment(),
      GNUPGHOME: undefined,
      ...(grant.env_file && filler.variablesIn(grant.env_file)),
      ...Object.fromEntries(own),
    };
    const [program, ...args] = grant.argv.map((written) => substituted(written, { ...params, ...paths }));
    return programs.run(
      { program: program!, args, env, input, byPath: true, cwd: grant.cwd, onOutput, seconds: grant.timeout_seconds },
      call,
    );
  }).catch((error: unknown) => {
    if (!hasCode(error, "timeout")) throw error;
    return undefined;
  });
  const exit_code = outcome?.status ?? null;
  if (!outcome)
    call.warn(
      "The command was stopped at its time limit. It may have done part of its work: check before running it again.",
    );
  else if (outcome.overflowed) call.warn("The command was stopped after 64 MiB of output.");
  else if (exit_code === null) call.warn("The command was ended by a signal.");
  else for (const capture of Object.values(captures)) capture.end();

  const facts = {
    exit_code,
    truncated: !outcome || captures.stdout.isFull || captures.stderr.isFull,
    ...(!outcome && { timed_out: true }),
  };
  const { stdout, stderr } = captures;
  if (saving && exit_code === 0) {
    const { text, label, change } = await saving.take(stdout, stderr.raw, call);
    return { ...facts, stdout: text, stderr: stderr.text(call, stderr.remasked(label)), change };
  }
  // What a failed command has printed may be the key. Only a reason that it gives for printing none is shown.
  const kept = saving && (stdout.raw.length > 0 || exit_code === null) ? await saving.keep(stdout, stderr.raw) : "";
  if (saving) call.warn(`Nothing was saved, as the command failed. ${kept}`.trim());
  return { ...facts, stdout: kept ? "" : stdout.text(call), stderr: kept ? "" : stderr.text(call) };
}
