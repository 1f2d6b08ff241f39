import { type EntryName, isWithin } from "../entry/names.ts";
import type { ChangePermit } from "../policy/change-permit.ts";
import type { Permit, Use, Views } from "../policy/permits.ts";
import type { Call } from "../system/call.ts";
import type { Changed, Plan } from "./change/transaction.ts";
import type { Ciphertext } from "./ciphertext.ts";
import type { DecryptOptions } from "./decrypt.ts";
import type { Store } from "./store.ts";

/** The stores that a process serves. The vault finds one by the name of an entry or a folder that it holds. */
export class Stores {
  readonly all: Store[];

  /** `root` holds every name that no other store does. */
  constructor(readonly root: Store) {
    this.all = [root];
  }

  holding(name: string): Store {
    return this.all.findLast((store) => isWithin(store.mountPoint, name)) ?? this.root;
  }

  hasEntry(name: string): boolean {
    return this.holding(name).files.hasEntry(name);
  }

  /** An entry's file as it is now. Throws `not_found` if there is none. */
  entry(name: EntryName): Ciphertext {
    return this.holding(name).files.entry(name);
  }

  /** The SHA-256 of an entry's file as it is now, or null if there is none. */
  digest(name: EntryName): string | null {
    const { files } = this.holding(name);
    return files.digest(files.pathOf(name));
  }

  open<U extends Use>(permit: Permit<U>, entry: Ciphertext, call: Call, options?: DecryptOptions): Promise<Views[U]> {
    return this.holding(entry.name).open(permit, entry, call, options);
  }

  /** Changes the store that the permit is for. */
  change<Result>(permit: ChangePermit, call: Call, plan: Plan<Result>): Promise<Changed<Result>> {
    return this.holding(permit.mountPoint).change(permit, call, plan);
  }
}
