// Assuan is gpg-agent's protocol: one command a line, and each reply ends with a line that starts with OK or ERR.
import { addAbortListener } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { statOf } from "../../system/files.ts";
import type { Environment } from "../../system/settings.ts";

const REDIRECTION = /^%Assuan%\nsocket=(.*)/;
const VARIABLE = /\$\{(\w+)\}/g;
const AFTER_EACH_REPLY = /(?<=^(?:OK|ERR).*\n)/m;
const ERROR_NUMBER = /^ERR (\d+)/;
const GPG_ERR_ASS_UNKNOWN_CMD = 275;

/** On a disk that cannot hold a socket, a plain file says where it really is. */
export function resolveSocket(path: string, env: Environment): string {
  if (!statOf(path)?.isFile()) return path;
  const target = REDIRECTION.exec(readFileSync(path, "utf8"))?.[1];
  if (!target) return path;
  return target.replace(VARIABLE, (_, name: string) => env[name] ?? "");
}

/** Gives one reply for each command. Gives fewer if the connection fails, times out or is aborted. */
export async function sendCommands(
  path: string,
  commands: string[],
  seconds: number,
  signal: AbortSignal,
): Promise<string[]> {
  const chunks: Buffer[] = [];
  const socket = connect({ path, timeout: seconds * 1000 });
  const hangUp = (): void => void socket.destroy();
  using _cancellation = addAbortListener(signal, hangUp);
  socket.on("timeout", hangUp);
  socket.on("error", hangUp);
  socket.on("data", (chunk: Buffer) => chunks.push(chunk));
  socket.write([...commands, "BYE\n"].join("\n"));
  await new Promise((resolve) => socket.on("close", resolve));
  const replies = Buffer.concat(chunks).toString().split(AFTER_EACH_REPLY);
  // The first is the greeting, and the last answers BYE.
  return replies.slice(1, -1);
}

export function isUnknownCommand(reply: string): boolean {
  const number = ERROR_NUMBER.exec(reply)?.[1];
  // The low 16 bits are the error's code, and the rest name its source.
  return number !== undefined && (Number(number) & 0xffff) === GPG_ERR_ASS_UNKNOWN_CMD;
}
