import { constants } from "node:os";
import { buildApp } from "../../app.ts";
import { Secrets } from "../../mask/secrets.ts";
import { Resolver } from "../../references/resolver.ts";
import { errno, invalid } from "../../system/errors.ts";
import { cannotStart, start } from "../../system/process.ts";
import { audited, interrupted } from "../audited.ts";
import type { OptionsOf } from "../commands.ts";
import { NOHUP, restoreNohup, withOurNohup } from "../nohup.ts";
import { checkSafeToStart } from "../start.ts";
import { inheritedDescriptors } from "./descriptors.ts";
import { readEnvironment, resolveEnvironment } from "./environment.ts";
import { relayMasked } from "./output.ts";
import { type Child, SignalForwarder } from "./signals.ts";

// The exit statuses that a shell gives.
const CANNOT_EXECUTE = 126;
const NOT_FOUND = 127;
const SIGNAL_OFFSET = 128;

/** Waits for the child, and returns the status to exit with. */
function exitStatusOf(child: Child, program: string, signals: SignalForwarder): Promise<number> {
  return new Promise((resolve) => {
    child.on("error", (error) => {
      console.error(`unix-pass-mcp: ${cannotStart(program, error).message}`);
      resolve(errno(error) === "ENOENT" ? NOT_FOUND : CANNOT_EXECUTE);
    });
    child.on("exit", (status, signal) => {
      signals.stop();
      if (status !== null) return resolve(status);
      if (!signal) return resolve(SIGNAL_OFFSET);
      // Ending by the same signal tells a shell to stop its loop, too. But SIGUSR1 would start Node's debugger.
      if (signal !== "SIGUSR1") process.once("exit", () => process.kill(process.pid, signal));
      resolve(SIGNAL_OFFSET + constants.signals[signal]);
    });
  });
}

/** Unlike the server's children, this program is the user's own: it keeps their terminal and has no time limit. */
export async function main(options: OptionsOf<"run">, [program, ...args]: string[]): Promise<number> {
  if (!program) throw invalid("Name the program to run: unix-pass-mcp run -- COMMAND...");
  const inherited = inheritedDescriptors();
  restoreNohup();
  const app = await buildApp(process.env, "person");
  checkSafeToStart(app);

  const unresolved = await readEnvironment(options["env-file"] ?? []);
  const { references } = unresolved;
  const signals = new SignalForwarder();
  const secrets = new Secrets();
  const about = { action: "run", name: references[0]?.name ?? null };
  const { env, fromStore } = await audited(app.vault, about, async (call) => {
    const resolver = await Resolver.open(app.vault.operations("uses", call), references, [program], secrets);
    return resolveEnvironment(unresolved, resolver);
  });
  delete env[NOHUP];

  const isMasked = !options["no-mask"] && !secrets.isEmpty;
  const pipes = isMasked ? await app.programs.outputPipes() : undefined;
  if (signals.wasInterrupted) {
    for (const { reader } of pipes ?? []) reader.destroy();
    throw interrupted();
  }
  const mode = isMasked ? "pipe" : "inherit";
  const outputs = pipes ? pipes.map(({ descriptor }) => descriptor) : ([mode, mode] as const);
  const command = withOurNohup({ program, args }, app.programs);
  const child = signals.forwardTo(() =>
    start(command.program, command.args, { env, stdio: ["inherit", ...outputs, ...inherited] }, [...outputs]),
  );
  if (isMasked) relayMasked(child, pipes, secrets, fromStore);
  return exitStatusOf(child, program, signals);
}
