import { readFileSync } from "node:fs";
import { constants } from "node:os";
import type { Readable, Writable } from "node:stream";
import { buildApp } from "../app.ts";
import { type Label, MASK, Masker } from "../mask/masker.ts";
import { parseEnvFile } from "../references/env-file.ts";
import { Filler } from "../references/filler.ts";
import {
  hasBareReference,
  parseEnvReference,
  parseTemplate,
  type Reference,
  referencesIn,
  SCHEME,
  type Template,
} from "../references/references.ts";
import { errno, invalid, toPassError } from "../system/errors.ts";
import { cannotStart, start } from "../system/process.ts";
import { printable } from "../system/text.ts";
import { audited, interrupted } from "./audited.ts";
import type { OptionsOf } from "./commands.ts";
import { inheritedDescriptors, NOHUP, restoreNohup, withOurNohup } from "./inherit.ts";
import { Signals } from "./signals.ts";
import { checkSafeToStart } from "./start.ts";
import { withFile } from "./values.ts";

/** A failure of `work` names the variable. */
function about<T>(variable: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw toPassError(error).about(`${printable(variable)}:`);
  }
}

function templatesIn(env: NodeJS.ProcessEnv): [string, Template][] {
  return Object.entries(env).flatMap(([variable, value = ""]): [string, Template][] => {
    const template = about(variable, () => parseTemplate(value));
    if (hasBareReference(template)) {
      console.error(`warning: ${printable(variable)} has a pass:// outside {{ }}, which is left as it is.`);
    }
    return referencesIn([template]).length > 0 ? [[variable, template]] : [];
  });
}

/** Says once for each variable that its value was masked, so that nobody takes changed output for the real one. */
function announcing(variables: Map<string, string>): Label {
  const announced = new Set<string>();
  return (secret) => {
    const names = [...variables].filter(([, value]) => value.includes(secret)).map(([name]) => name);
    const what = names.length > 0 ? `the value of ${printable(names.join(", "))}` : "a secret";
    if (!announced.has(what))
      console.error(
        `unix-pass-mcp: ${what} is replaced by ${MASK} in the output. For the exact output, use --no-mask.`,
      );
    announced.add(what);
    return MASK;
  };
}

function relay(from: Readable | null, to: Writable, masker: Masker, wasCut: Promise<boolean>): void {
  if (!from) return;
  from.on("data", (chunk: Buffer) => {
    if (!to.write(masker.push(chunk))) from.pause();
  });
  from.on("end", () => void wasCut.then((cut) => cut || to.write(masker.end())));
  to.on("drain", () => from.resume()).on("error", () => from.destroy());
}

export async function main(options: OptionsOf<"run">, [program, ...args]: string[]): Promise<number> {
  if (!program) throw invalid("Name the program to run: unix-pass-mcp run -- COMMAND...");
  const inherited = inheritedDescriptors();
  restoreNohup();
  const app = await buildApp(process.env, "person");
  checkSafeToStart(app);
  // Of files and entries alike, a later one wins.
  const sources: (Reference | { variables: NodeJS.ProcessEnv })[] = [{ variables: process.env }];
  for (const path of options["env-file"] ?? []) {
    sources.push(
      path.startsWith(SCHEME)
        ? parseEnvReference(path)
        : { variables: await withFile(path, "read", () => parseEnvFile(readFileSync(path))) },
    );
  }
  const templates = templatesIn(
    Object.assign({}, ...sources.map((source) => "variables" in source && source.variables)),
  );
  const references = [
    ...referencesIn(templates.map(([, template]) => template)),
    ...sources.filter((source) => "name" in source),
  ];
  const env: NodeJS.ProcessEnv = {};
  const filled = new Map<string, string>();
  const signals = new Signals();
  const secrets = await audited(app.vault, { action: "run", name: references[0]?.name ?? null }, async (call) => {
    const filler = await Filler.open(app.vault.operations("uses", call), references, [program]);
    const fromEntries = new Map<string, boolean>();
    for (const source of sources) {
      const variables = "name" in source ? filler.variablesIn(source) : source.variables;
      for (const variable of Object.keys(variables)) fromEntries.set(variable, "name" in source);
      Object.assign(env, variables);
    }
    for (const [variable, template] of templates)
      if (!fromEntries.get(variable)) env[variable] = about(variable, () => filler.fill(template));
    for (const [variable, value = ""] of Object.entries(env)) {
      if (fromEntries.get(variable) || templates.some(([name]) => name === variable)) filled.set(variable, value);
    }
    return filler.secrets;
  });

  // Unlike the server's children, this one is the user's own: it keeps their terminal and has no deadline.
  const output = options["no-mask"] || secrets.isEmpty ? "inherit" : "pipe";
  const pipes = output === "pipe" ? await app.programs.outputPipes() : undefined;
  delete env[NOHUP];
  const [file, ...rest] = withOurNohup([program, ...args], app.programs);
  const outputs = pipes?.map(({ descriptor }) => descriptor) ?? ([output, output] as const);
  if (signals.isInterrupted) {
    for (const { reader } of pipes ?? []) reader.destroy();
    throw interrupted();
  }
  signals.takeAll();
  const child = start(file!, rest, { env, stdio: ["inherit", ...outputs, ...inherited] }, [...outputs]);
  signals.child = child;
  const wasCut = new Promise<boolean>((resolve) => child.on("exit", (status) => resolve(status === null)));
  const label = announcing(filled);
  relay(pipes?.[0]?.reader ?? child.stdout, process.stdout, new Masker(secrets, label), wasCut);
  relay(pipes?.[1]?.reader ?? child.stderr, process.stderr, new Masker(secrets, label), wasCut);
  return new Promise((resolve) => {
    child.on("error", (error) => {
      console.error(`unix-pass-mcp: ${cannotStart(program, error).message}`);
      resolve(errno(error) === "ENOENT" ? 127 : 126);
    });
    child.on("exit", (status, signal) => {
      signals.release();
      // Ending by the same signal tells a shell to stop its loop, too.
      if (signal && signal !== "SIGUSR1") process.once("exit", () => process.kill(process.pid, signal));
      resolve(status ?? 128 + constants.signals[signal!]);
    });
  });
}
