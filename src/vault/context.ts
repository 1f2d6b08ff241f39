import type { Strength } from "../entry/strength.ts";
import type { Author, ChangePermit } from "../policy/change-permit.ts";
import type { Policy } from "../policy/policy.ts";
import type { Changed, Plan } from "../store/change/transaction.ts";
import type { Stores } from "../store/stores.ts";
import type { Call } from "../system/call.ts";
import type { Machine } from "../system/machine.ts";
import type { Settings } from "../system/settings.ts";

/** What an operation of the vault works with. None of it gives plaintext without a permit. */
export interface Context {
  settings: Settings;
  machine: Machine;
  policy: Policy;
  stores: Stores;
  strength: Strength;
  call: Call;
}

type ChangeGate = "write" | "destructive" | "network";

/** The permit to change the store that holds an entry or a folder. Throws if the gate is closed. */
export function permitToChange(context: Context, gate: ChangeGate, name: string, author?: Author): ChangePermit {
  return context.policy.permitChange(gate, context.stores.holding(name).mountPoint, context.call, author);
}

/** Changes the store that holds an entry or a folder. Throws if the gate is closed. */
export async function change<T>(context: Context, gate: ChangeGate, name: string, plan: Plan<T>): Promise<Changed<T>> {
  return context.stores.change(permitToChange(context, gate, name), context.call, plan);
}
