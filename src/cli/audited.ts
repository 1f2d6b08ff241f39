import { type Call, type CallRecord, newRecord, STOP_SIGNALS } from "../system/call.ts";
import { PassError } from "../system/errors.ts";
import type { Vault } from "../vault/vault.ts";
import { notIgnored } from "./nohup.ts";
import { clearProgress, drawProgress } from "./terminal.ts";

export function interrupted(): PassError {
  return new PassError("cancelled", "Interrupted.");
}

/**
 * Runs work for a person, and logs how it ended before the result can be used. Children have process groups of their
 * own, so Ctrl-C has to be passed on to them.
 */
export async function audited<T>(
  { audit }: Vault,
  about: Partial<CallRecord>,
  work: (call: Call) => Promise<T>,
): Promise<T> {
  const record = { ...newRecord("command line"), ...about };
  const interruption = new AbortController();
  const interrupt = (): void => interruption.abort(interrupted());
  const warn = (message: string): void => console.error(`warning: ${message}`);
  for (const signal of notIgnored(STOP_SIGNALS)) process.on(signal, interrupt);
  try {
    return await audit.around(record, () =>
      work({ signal: interruption.signal, progress: drawProgress, warn, record }),
    );
  } finally {
    clearProgress();
    for (const signal of STOP_SIGNALS) process.off(signal, interrupt);
  }
}
