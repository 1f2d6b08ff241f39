import { applyEdit, type Edit } from "../../entry/edit.ts";
import { type EntryName, folderOf } from "../../entry/names.ts";
import type { Intent } from "../../policy/change-permit.ts";
import type { Outline } from "../../policy/outline.ts";
import { tooLarge } from "../../system/errors.ts";
import { digestOf } from "../../system/text.ts";
import type { Ciphertext } from "../ciphertext.ts";
import { MAX_ENTRY_BYTES } from "../files.ts";
import type { Recipients } from "../recipients.ts";
import type { Drafting, Maker } from "./drafting.ts";
import { changedMeanwhile } from "./journal.ts";
import { draftPull, type Pulled, type PullRequest } from "./pull.ts";
import { draftUndo, type Undone } from "./undo.ts";

export interface Edited {
  before: Outline;
  after: Outline;
  /** False if the entry was already as asked. A sealed or asked entry is always written, or guesses could be tested. */
  isWritten: boolean;
}

/** What policy must know of a generated password. */
export type PasswordFacts = Pick<Intent, "isShown" | "isGuessable" | "isFilled">;

function edited(plaintext: Buffer, edit: Edit): Buffer {
  const result = applyEdit(plaintext, edit);
  if (result.length <= MAX_ENTRY_BYTES) return result;
  throw tooLarge("The entry would grow past 4 MiB, and could then not be read.", "Split it.");
}

function replacing(what: "password" | "entry", present: Buffer | undefined): Intent["replaces"] {
  return present && { what, digest: digestOf(present) };
}

/** All that a change can do. Each step is first judged by the permit, and no method gives out plaintext. */
export class Draft {
  /** The recipients as they are, and as they will be. */
  readonly before: Recipients;
  readonly after: Recipients;
  readonly #drafting: Drafting;
  /** The folder that each copied list of recipients came from. */
  readonly #carried = new Map<string | undefined, string>();

  constructor(drafting: Drafting) {
    this.#drafting = drafting;
    this.before = drafting.before;
    this.after = drafting.after;
  }

  /** Makes `text`, with the edit applied to it, the whole entry. */
  write(name: EntryName, text: string, edit: Edit, generated?: PasswordFacts): Outline {
    const intent = this.#drafting.intend({ kind: "write", name, ...generated });
    const plaintext = edited(Buffer.from(text), edit);
    intent.replaces = replacing("entry", this.#present(name));
    this.#drafting.watchSites(intent, { name, plaintext }, []);
    this.#drafting.addPlaintext(intent, plaintext, this.#present(name));
    return this.#drafting.permit.outline(name, plaintext);
  }

  /** Throws `conflict` unless the entry is, and stays, the file that the caller has judged. */
  requireDigest(name: EntryName, digest: string): void {
    if (digestOf(this.#drafting.relyOn(name).bytes) !== digest) throw changedMeanwhile(name);
  }

  /** Throws `not_found` if there is no such entry, unless it `mayCreate` one. With `isForced`, it is written even if unchanged. */
  async edit(
    name: EntryName,
    given: Edit | { text: string },
    options: PasswordFacts & { mayCreate?: boolean; isForced?: boolean } = {},
  ): Promise<Edited> {
    const edit = "text" in given ? {} : given;
    const drafting = this.#drafting;
    const { mayCreate, isForced, ...generated } = options;
    const { files } = drafting.parts;
    const { permit } = drafting;
    const fields = [...Object.keys(edit.set ?? {}), ...(edit.unset ?? [])];
    const intent = drafting.intend({ kind: "write", name, fields, ...generated });
    const old = mayCreate && !files.hasEntry(name) ? undefined : files.entry(name);
    const before = old ? await drafting.decrypt(old, MAX_ENTRY_BYTES) : Buffer.alloc(0);
    const after = edited("text" in given ? Buffer.from(given.text) : before, edit);
    if ("text" in given) intent.replaces = replacing("entry", old?.bytes);
    else if (edit.password !== undefined) intent.replaces = replacing("password", old?.bytes);
    const isWritten = isForced || permit.mustConceal(name) || !after.equals(before);
    drafting.watchSites(intent, { name, plaintext: after }, old ? [{ name, plaintext: before }] : []);
    if (isWritten) drafting.addPlaintext(intent, after, old?.bytes, old?.bytes);
    return { before: permit.outline(name, before), after: permit.outline(name, after), isWritten };
  }

  /** Tells policy who else could get the value that this change saves from a site. */
  declareExposure(name: EntryName, exposure: NonNullable<Intent["exposure"]>): void {
    this.#drafting.intend({ kind: "write", name, exposure });
  }

  /** Always encrypts anew, so that a dropped recipient does not come back with the old file. */
  async restore(name: EntryName, version: Ciphertext, predatesOutsideChange: boolean): Promise<void> {
    const intent = this.#drafting.intend({ kind: "copy", from: version.name, name, predatesOutsideChange });
    const old = { name: version.name, plaintext: await this.#drafting.decrypt(version) };
    const present = this.#drafting.parts.files.hasEntry(name)
      ? [{ name, read: () => this.#drafting.relyOn(name) }]
      : [];
    intent.replaces = replacing("entry", this.#present(name));
    this.#drafting.watchSites(intent, old, [old, ...present]);
    this.#drafting.addPlaintext(intent, old.plaintext, this.#present(name), version.bytes);
  }

  /**
   * Keeps the file's bytes and date where they suit the recipients of the new name, and otherwise re-encrypts. With
   * `vacates`, it is a move.
   */
  async copy(from: EntryName, name: EntryName, { vacates = false } = {}): Promise<void> {
    const drafting = this.#drafting;
    const { files } = this.#drafting.parts;
    const intent = drafting.intend({ kind: "copy", from, name });
    const source = drafting.relyOn(from).bytes;
    intent.digest = digestOf(source);
    const read = (): Ciphertext => drafting.relyOn(from);
    const version = { name: from, read };
    drafting.watchSites(intent, version, [version]);
    if (vacates) drafting.add(files.pathOf(from), intent.digest, undefined).movedTo = name;
    // Hidden recipients cannot be compared, so such a file stays as it is only under the very same list.
    const governing = this.after.governing(folderOf(name));
    const isSameList = (this.#carried.get(governing) ?? governing) === this.before.governing(folderOf(from));
    const suits = (await this.after.suits(source, folderOf(name))) ?? isSameList;
    const old = digestOf(this.#present(name));
    intent.replaces = replacing("entry", this.#present(name));
    if (suits && old === intent.digest) return void drafting.relyOn(name);
    if (!suits) {
      await this.after.checkNoLockOut(await this.after.of(folderOf(name)), "Choose another destination.");
      await drafting.noteGain(intent, source);
    }

    const make: Maker = suits ? async () => read() : drafting.reencrypting(name, read);
    drafting.add(files.pathOf(name), old, make).source = files.pathOf(from);
  }

  /** False, and nothing is drafted, if the entry already has the right recipients. */
  async reencrypt(name: EntryName): Promise<boolean> {
    const drafting = this.#drafting;
    drafting.permit.check({ kind: "reencrypt", name });
    const { bytes } = drafting.relyOn(name);
    if (await this.after.suits(bytes, folderOf(name))) {
      drafting.skip();
      return false;
    }
    await drafting.noteGain(drafting.intend({ kind: "reencrypt", name }), bytes);
    const make = drafting.reencrypting(name, () => drafting.relyOn(name));
    drafting.add(drafting.parts.files.pathOf(name), digestOf(bytes), make).rekeys = true;
    return true;
  }

  remove(name: EntryName): void {
    const drafting = this.#drafting;
    drafting.intend({ kind: "remove", name });
    drafting.add(drafting.parts.files.pathOf(name), digestOf(drafting.relyOn(name).bytes), undefined);
  }

  /** Removes a folder's own list of recipients along with its entries. */
  removeRecipients(folder: string): void {
    for (const path of this.#drafting.parts.files.recipientFilesIn(folder))
      this.#drafting.addRecipientFile("folder", path, undefined);
  }

  /** Gives a new folder the list of recipients of another, with its signature. With `vacates`, it is a move. */
  async copyRecipients(from: string, folder: string, { vacates }: { vacates: boolean }): Promise<void> {
    const drafting = this.#drafting;
    const { files } = this.#drafting.parts;
    if (this.before.governing(from) === from) await this.before.of(from);
    this.#carried.set(folder, from);
    for (const [index, source] of files.recipientFilesIn(from).entries()) {
      const step = drafting.addRecipientFile(
        "copyFolder",
        files.recipientFilesIn(folder)[index]!,
        this.before.read(source),
      );
      if (step) step.source = source;
      if (vacates) drafting.addRecipientFile("copyFolder", source, undefined);
    }
  }

  /** Sets a folder's recipients, signed if that is due. With none, the folder goes back to those of its parent. */
  async setRecipients(folder: string, ids: string[]): Promise<void> {
    const drafting = this.#drafting;
    const { files, cipher, settings } = this.#drafting.parts;
    const [list, signature] = files.recipientFilesIn(folder);
    const put = (path: string, bytes?: Buffer): unknown =>
      Object.assign(drafting.addRecipientFile("folder", path, bytes) ?? {}, { rekeys: true });
    const bytes = ids.length > 0 ? Buffer.from(`${ids.join("\n")}\n`) : undefined;
    put(list, bytes);
    if (!bytes) put(signature);
    else if (settings.signingKeys.length > 0)
      put(signature, await cipher.sign(bytes, settings.signingKeys, drafting.call));
  }

  /** Makes the change fail if a folder has gained an entry by then, which would stay with the old recipients. */
  requireNoArrivals(folder: string, entries: EntryName[]): void {
    this.#drafting.listed.set(folder, new Set(entries));
  }

  /** With no ID, takes back this process's latest change that still stands. */
  undo(id: string | undefined): Promise<Undone> {
    return draftUndo(this.#drafting, id);
  }

  pull(request: PullRequest): Promise<Pulled> {
    return draftPull(this.#drafting, request);
  }

  #present(name: EntryName): Buffer | undefined {
    const { files } = this.#drafting.parts;
    return files.read(files.pathOf(name))?.bytes;
  }
}
