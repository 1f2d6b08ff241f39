import { mkdirSync } from "node:fs";
import type { Cipher } from "../cipher/cipher.ts";
import type { Keys } from "../cipher/keys.ts";
import { folderOf } from "../entry/names.ts";
import type { ChangePermit } from "../policy/change-permit.ts";
import type { Permit, Use, Views } from "../policy/permits.ts";
import { type Call, uncancellable } from "../system/call.ts";
import { removeIfEmpty } from "../system/files.ts";
import type { Programs } from "../system/programs.ts";
import type { Settings } from "../system/settings.ts";
import { sha256 } from "../system/text.ts";
import { Tickets } from "./change/tickets.ts";
import { type Changed, type Plan, Transactions } from "./change/transaction.ts";
import type { Ciphertext } from "./ciphertext.ts";
import { type DecryptOptions, decrypt } from "./decrypt.ts";
import { Files } from "./files.ts";
import { Backups, type Rescued } from "./history/backups.ts";
import { Changes } from "./history/changes.ts";
import { StateFolder } from "./history/state-folder.ts";
import { Recipients } from "./recipients.ts";
import { Repositories } from "./repositories.ts";

/** A `pass` store. Names and ciphertexts are free to read; plaintext and changes need a permit. */
export class Store {
  /** The folder under which its entries appear. That of the root store is "". */
  readonly mountPoint: string = "";
  readonly keys: Keys;
  readonly files: Files;
  readonly repositories: Repositories;
  readonly backups: Pick<Backups, "ids" | "read" | "readFile" | "requireFile" | "rescuedFiles">;
  readonly changes: Changes;
  readonly readersOf: Cipher["readersOf"];
  readonly #backups: Backups;
  readonly #cipher: Cipher;
  readonly #transactions: Transactions;
  readonly #turns = new Map<string, Tickets>();

  constructor(
    private readonly settings: Settings,
    { cipher, keys }: { cipher: Cipher; keys: Keys },
    programs: Programs,
  ) {
    this.keys = keys;
    this.files = new Files(settings.storeDir, cipher);
    this.repositories = new Repositories(this.files, programs);
    const state = new StateFolder(settings.stateDir, this.files);
    const backups = new Backups(state);
    this.backups = this.#backups = backups;
    this.changes = new Changes(state, this.files);
    this.readersOf = (message) => cipher.readersOf(message);
    this.#cipher = cipher;
    const { files, repositories, changes } = this;
    this.#transactions = new Transactions({ settings, cipher, files, repositories, backups, changes });
  }

  /** The one way to an entry's plaintext. How much of it comes out depends on the kind of permit. */
  async open<U extends Use>(
    permit: Permit<U>,
    entry: Ciphertext,
    call: Call,
    options: DecryptOptions = {},
  ): Promise<Views[U]> {
    const view = permit.viewer(entry.name);
    return view(await decrypt(this.#cipher, entry, options, call));
  }

  /** The one way to change entries or recipients. All that `plan` drafts happens and is committed, or none of it. */
  change<Result>(permit: ChangePermit, call: Call, plan: Plan<Result>): Promise<Changed<Result>> {
    permit.checkStore(this.mountPoint);
    return this.#transactions.run(permit, plan, call);
  }

  /**
   * A dry run of a change to one entry: it asks and fails as the real one would, and writes nothing. Gives a function
   * that encrypts a text to that entry's recipients, into a rescue file outside the store.
   */
  async rehearse(
    permit: ChangePermit,
    call: Call,
    plan: Plan<unknown>,
    name: string,
  ): Promise<(text: string | Buffer) => Promise<Rescued>> {
    permit.checkStore(this.mountPoint);
    await this.#transactions.run(permit, plan, call, true);
    const recipients = await this.recipients(call).of(folderOf(name));
    return async (text) =>
      this.#backups.rescue(await this.#cipher.encrypt(Buffer.from(text), recipients, uncancellable(call)));
  }

  /** Runs `work` while no other call, of any server, works under the same `subject`. The store is not locked. */
  inTurn<T>(subject: string, call: Call, work: () => Promise<T>): Promise<T> {
    const tickets = this.#turns.getOrInsertComputed(subject, () => new Tickets(this.files, `turn-${sha256(subject)}`));
    return tickets.hold(call, () => {
      for (const ticket of tickets.dead()) removeIfEmpty(tickets.path(ticket));
      return work();
    });
  }

  /** Makes the store's own folder, so that `folder` can get its first recipients. */
  create(permit: ChangePermit, folder: string): void {
    permit.checkStore(this.mountPoint);
    permit.check({ kind: "folder", name: folder });
    mkdirSync(this.settings.storeDir, { recursive: true, mode: 0o777 & ~this.settings.umask });
  }

  /** Comes before a pull or a push, since an interrupted change may still owe its commit. */
  recover(permit: ChangePermit, call: Call): Promise<void> {
    permit.checkStore(this.mountPoint);
    permit.concludeSync();
    return this.#transactions.exclusively(call, (work) => work.remove());
  }

  /** Whether a change was interrupted here, or on a machine that this folder is synced with. Throws for a bad journal. */
  interruptions(): { here: boolean; elsewhere: boolean } {
    const { own, hasForeign } = this.#transactions.lock.leftOver();
    return { here: own.some((work) => work.readJournal()), elsewhere: hasForeign };
  }

  recipients(call: Call): Recipients {
    return new Recipients(this.files, this.#cipher, this.settings, call);
  }
}
