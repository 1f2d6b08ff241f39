import { parseArgs } from "node:util";
import { version } from "../../package.json";
import { errno, invalid, type PassError, problemOf, toPassError } from "../system/errors.ts";
import { printable, quote } from "../system/text.ts";
import { COMMANDS, commandHelp, MAIN_HELP } from "./commands.ts";

function usageError(cause: string, command = ""): PassError {
  return invalid(cause, `See \`unix-pass-mcp ${command && `${command} `}--help\`.`);
}

function print(text: string): number {
  console.log(text);
  return 0;
}

async function main([first, ...rest]: string[]): Promise<number> {
  if (first === undefined) return (await import("./serve.ts")).serveStore(process.env);
  if (["--help", "-h", "help"].includes(first)) return print(MAIN_HELP);
  if (["--version", "-V"].includes(first)) return print(version);
  if (first === "--relay") return (await import("../browser/relay.ts")).runRelay(rest);
  if (first === "--demo" && rest.length > 0) throw usageError("--demo takes no arguments.");
  if (first === "--demo") return (await import("./demo.ts")).serveDemo();
  if (!Object.hasOwn(COMMANDS, first)) throw usageError(`${quote(first)} is not a command here.`);

  const command = COMMANDS[first]!;
  let parsed: ReturnType<typeof parseArgs>;
  try {
    const options = { ...command.options, help: { type: "boolean", short: "h" } } as const;
    parsed = parseArgs({ args: rest, options, allowPositionals: command.operands !== undefined });
  } catch (error) {
    throw usageError(`${printable((error as Error).message.split(/\.(?:\s|$)/)[0]!)}.`, first);
  }
  if (parsed.values.help) return print(commandHelp(first, command));
  if (parsed.positionals.length > 1 && !command.operands?.endsWith("...")) {
    throw usageError("There are too many arguments; put quotes around a name or a glob.", first);
  }
  return (await command.load()).main(parsed.values, parsed.positionals);
}

// A reader such as `head` may leave early. Any other lost output is a failure, whatever the command made of its work.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error) => {
    if (errno(error) === "EPIPE") return;
    if (stream === process.stdout) console.error(`unix-pass-mcp: the output could not be written (${errno(error)}).`);
    process.once("exit", () => (process.exitCode ||= 1));
  });
}

function fail(thrown: unknown): number {
  const { code } = toPassError(thrown);
  const { cause, fix } = problemOf(thrown);
  console.error(`unix-pass-mcp: ${cause} ${fix}`.trimEnd());
  if (code === "cancelled") return 130;
  return code === "invalid_argument" || code === "store_misconfigured" ? 2 : 1;
}

void main(process.argv.slice(2))
  .catch(fail)
  .then((status) => {
    process.exitCode = status;
  });
