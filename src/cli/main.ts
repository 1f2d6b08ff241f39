import { parseArgs } from "node:util";
import { version } from "../../package.json";
import { errno, invalid, type PassError, problemOf, toPassError } from "../system/errors.ts";
import { printable, quote } from "../system/text.ts";
import { COMMANDS, type Command, commandHelp, MAIN_HELP } from "./commands.ts";

const AFTER_FIRST_SENTENCE = /\.(?:\s.*)?$/s;

const EXIT_FAILED = 1;
const EXIT_USAGE = 2;
const EXIT_INTERRUPTED = 130;

function usageError(cause: string, command?: string): PassError {
  const help = command ? `unix-pass-mcp ${command} --help` : "unix-pass-mcp --help";
  return invalid(cause, `See \`${help}\`.`);
}

function print(text: string): number {
  console.log(text);
  return 0;
}

function parseCommandLine(name: string, command: Command, args: string[]): ReturnType<typeof parseArgs> {
  const options = { ...command.options, help: { type: "boolean", short: "h" } } as const;
  try {
    return parseArgs({ args, options, allowPositionals: command.operands !== undefined });
  } catch (error) {
    if (!(error instanceof Error)) throw error;
    const reason = error.message.replace(AFTER_FIRST_SENTENCE, "");
    throw usageError(`${printable(reason)}.`, name);
  }
}

async function runCommand(name: string, args: string[]): Promise<number> {
  const command = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  if (!command) throw usageError(`${quote(name)} is not a command here.`);
  const { values, positionals } = parseCommandLine(name, command, args);
  if (values.help) return print(commandHelp(name, command));
  const takesMany = command.operands?.endsWith("...");
  if (positionals.length > 1 && !takesMany) {
    throw usageError("There are too many arguments; put quotes around a name or a glob.", name);
  }
  const loaded = await command.load();
  return loaded.main(values, positionals);
}

/** Returns the exit status. */
async function main([first, ...rest]: string[]): Promise<number> {
  switch (first) {
    case undefined: {
      const { serveStore } = await import("./serve.ts");
      return serveStore(process.env);
    }
    case "--help":
    case "-h":
    case "help":
      return print(MAIN_HELP);
    case "--version":
    case "-V":
      return print(version);
    case "--relay": {
      const { runRelay } = await import("../browser/relay.ts");
      return runRelay(rest);
    }
    case "--demo": {
      if (rest.length > 0) throw usageError("--demo takes no arguments.");
      const { serveDemo } = await import("./demo.ts");
      return serveDemo();
    }
    default:
      return runCommand(first, rest);
  }
}

// A reader such as `head` may leave early. Any other lost output is a failure, whatever the command made of its work.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error) => {
    if (errno(error) === "EPIPE") return;
    if (stream === process.stdout) console.error(`unix-pass-mcp: the output could not be written (${errno(error)}).`);
    process.once("exit", () => {
      process.exitCode ||= EXIT_FAILED;
    });
  });
}

/** Prints the error, and returns the exit status for it. */
function fail(thrown: unknown): number {
  const { code } = toPassError(thrown);
  const { cause, fix } = problemOf(thrown);
  console.error(`unix-pass-mcp: ${cause} ${fix}`.trimEnd());
  if (code === "cancelled") return EXIT_INTERRUPTED;
  return code === "invalid_argument" || code === "store_misconfigured" ? EXIT_USAGE : EXIT_FAILED;
}

void main(process.argv.slice(2))
  .catch(fail)
  .then((status) => {
    process.exitCode = status;
  });
