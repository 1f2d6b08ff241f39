import type { Agent } from "../cipher/gpg/agent.ts";
import type { KeyFiles } from "../cipher/gpg/key-files.ts";
import type { Keyring } from "../cipher/gpg/keyring.ts";
import type { Strength } from "../entry/strength.ts";
import type { Policy } from "../policy/policy.ts";
import type { Changed, Plan } from "../store/change/transaction.ts";
import type { Store } from "../store/store.ts";
import type { Call } from "../system/call.ts";
import type { Machine } from "../system/machine.ts";
import type { Settings } from "../system/settings.ts";

/** What an operation of the vault works with. None of it gives plaintext without a permit. */
export interface Context {
  settings: Settings;
  machine: Machine;
  policy: Policy;
  store: Store;
  keyring: Keyring;
  agent: Agent;
  keyFiles: KeyFiles;
  strength: Strength;
  call: Call;
}

/** Makes a change, if the gate is open. */
export async function change<T>(context: Context, gate: "write" | "destructive", plan: Plan<T>): Promise<Changed<T>> {
  return context.store.change(context.policy.permitChange(gate, context.call), context.call, plan);
}
