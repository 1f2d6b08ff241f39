import { type Call, STOP_SIGNALS } from "../system/call.ts";
import { PassError, toPassError } from "../system/errors.ts";
import type { Vault } from "../vault/vault.ts";
import { drawProgress } from "./terminal.ts";

/** Runs work for a person. Children have process groups of their own, so Ctrl-C has to be passed on to them. */
async function inTerminal<T>(work: (call: Call) => Promise<T>): Promise<T> {
  const interruption = new AbortController();
  const interrupt = (): void => interruption.abort(new PassError("cancelled", "Interrupted."));
  for (const signal of STOP_SIGNALS) process.on(signal, interrupt);
  try {
    return await work({
      signal: interruption.signal,
      progress: drawProgress,
      warn: (message) => console.error(`warning: ${message}`),
    });
  } finally {
    drawProgress(1, 1);
    for (const signal of STOP_SIGNALS) process.off(signal, interrupt);
  }
}

/** As `inTerminal`, with a line in the audit log for each name before the result can be used. */
export async function audited<T>(
  { audit }: Vault,
  action: string,
  names: (string | null)[],
  work: (call: Call) => Promise<T>,
): Promise<T> {
  audit.require();
  const record = (error?: string): void => names.forEach((name) => audit.write({ action, name, ok: !error, error }));
  const result = await inTerminal(work).catch((error: unknown) => {
    record(toPassError(error).code);
    throw error;
  });
  record();
  return result;
}
