import { applyEdit, type Edit } from "../../entry/edit.ts";
import { type EntryName, folderOf, inFolder, leafOf } from "../../entry/names.ts";
import type { Intent } from "../../policy/change-permit.ts";
import type { Outline } from "../../policy/outline.ts";
import { tooLarge } from "../../system/errors.ts";
import { digestOf } from "../../system/text.ts";
import type { Ciphertext } from "../ciphertext.ts";
import { MAX_ENTRY_BYTES } from "../files.ts";
import type { Recipients } from "../recipients.ts";
import type { ChangeBuilder, MakeFile } from "./builder.ts";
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
  readonly #builder: ChangeBuilder;
  /** The folder that each copied list of recipients came from. */
  readonly #carried = new Map<string | undefined, string>();

  constructor(builder: ChangeBuilder) {
    this.#builder = builder;
    this.before = builder.before;
    this.after = builder.after;
  }

  /** Makes `text`, with the edit applied to it, the whole entry. */
  write(name: EntryName, text: string, edit: Edit, generated?: PasswordFacts): Outline {
    const intent = this.#builder.intend({ kind: "write", name, ...generated });
    const plaintext = edited(Buffer.from(text), edit);
    intent.replaces = replacing("entry", this.#present(name));
    this.#builder.noteNewSites(intent, { name, plaintext }, []);
    this.#builder.addPlaintext(intent, plaintext, this.#present(name));
    return this.#builder.permit.outline(name, plaintext);
  }

  /** Throws `conflict` unless the entry is, and stays, the file that the caller has judged. */
  requireDigest(name: EntryName, digest: string): void {
    if (digestOf(this.#builder.relyOn(name).bytes) !== digest) throw changedMeanwhile(name);
  }

  /** Throws `not_found` if there is no such entry, unless it `mayCreate` one. With `isForced`, it is written even if unchanged. */
  async edit(
    name: EntryName,
    given: Edit | { text: string },
    options: PasswordFacts & { mayCreate?: boolean; isForced?: boolean } = {},
  ): Promise<Edited> {
    const edit = "text" in given ? {} : given;
    const builder = this.#builder;
    const { mayCreate, isForced, ...generated } = options;
    const { files } = builder.parts;
    const { permit } = builder;
    const fields = [...Object.keys(edit.set ?? {}), ...(edit.unset ?? [])];
    const intent = builder.intend({ kind: "write", name, fields, ...generated });
    const old = mayCreate && !files.hasEntry(name) ? undefined : files.entry(name);
    const before = old ? await builder.decrypt(old, MAX_ENTRY_BYTES) : Buffer.alloc(0);
    const after = edited("text" in given ? Buffer.from(given.text) : before, edit);
    if ("text" in given) intent.replaces = replacing("entry", old?.bytes);
    else if (edit.password !== undefined) intent.replaces = replacing("password", old?.bytes);
    const isWritten = isForced || permit.mustConceal(name) || !after.equals(before);
    builder.noteNewSites(intent, { name, plaintext: after }, old ? [{ name, plaintext: before }] : []);
    if (isWritten) builder.addPlaintext(intent, after, old?.bytes, old?.bytes);
    return { before: permit.outline(name, before), after: permit.outline(name, after), isWritten };
  }

  /** Tells policy who else could get the value that this change saves from a site. */
  declareExposure(name: EntryName, exposure: NonNullable<Intent["exposure"]>): void {
    this.#builder.intend({ kind: "write", name, exposure });
  }

  /** Always encrypts anew, so that a dropped recipient does not come back with the old file. */
  async restore(name: EntryName, version: Ciphertext, predatesOutsideChange: boolean): Promise<void> {
    const intent = this.#builder.intend({ kind: "copy", from: version.name, name, predatesOutsideChange });
    const old = { name: version.name, plaintext: await this.#builder.decrypt(version) };
    const present = this.#builder.parts.files.hasEntry(name) ? [{ name, read: () => this.#builder.relyOn(name) }] : [];
    intent.replaces = replacing("entry", this.#present(name));
    this.#builder.noteNewSites(intent, old, [old, ...present]);
    this.#builder.addPlaintext(intent, old.plaintext, this.#present(name), version.bytes);
  }

  /**
   * Keeps the file's bytes and date where they suit the recipients of the new name, and otherwise re-encrypts. With
   * `vacates`, it is a move.
   */
  async copy(from: EntryName, name: EntryName, { vacates = false } = {}): Promise<void> {
    const builder = this.#builder;
    const { files } = this.#builder.parts;
    const intent = builder.intend({ kind: "copy", from, name });
    const source = builder.relyOn(from).bytes;
    intent.digest = digestOf(source);
    const read = (): Ciphertext => builder.relyOn(from);
    const version = { name: from, read };
    builder.noteNewSites(intent, version, [version]);
    if (vacates) builder.add(files.pathOf(from), intent.digest, undefined).movedTo = name;
    // Hidden recipients cannot be compared, so such a file stays as it is only under the very same list.
    const governing = this.after.governing(folderOf(name));
    const isSameList = (this.#carried.get(governing) ?? governing) === this.before.governing(folderOf(from));
    const suits = (await this.after.suits(source, folderOf(name))) ?? isSameList;
    const old = digestOf(this.#present(name));
    intent.replaces = replacing("entry", this.#present(name));
    if (suits && old === intent.digest) {
      // The very same file is there already.
      builder.relyOn(name);
      return;
    }
    if (!suits) {
      await this.after.checkNoLockOut(await this.after.of(folderOf(name)), "Choose another destination.");
      await builder.noteNewReaders(intent, source);
    }

    const make: MakeFile = suits ? async () => read() : builder.reencrypting(name, read);
    builder.add(files.pathOf(name), old, make).source = files.pathOf(from);
  }

  /** False, and nothing is drafted, if the entry already has the right recipients. */
  async reencrypt(name: EntryName): Promise<boolean> {
    const builder = this.#builder;
    builder.permit.check({ kind: "reencrypt", name });
    const { bytes } = builder.relyOn(name);
    if (await this.after.suits(bytes, folderOf(name))) {
      builder.skip();
      return false;
    }
    await builder.noteNewReaders(builder.intend({ kind: "reencrypt", name }), bytes);
    const make = builder.reencrypting(name, () => builder.relyOn(name));
    builder.add(builder.parts.files.pathOf(name), digestOf(bytes), make).rekeys = true;
    return true;
  }

  remove(name: EntryName): void {
    const builder = this.#builder;
    builder.intend({ kind: "remove", name });
    builder.add(builder.parts.files.pathOf(name), digestOf(builder.relyOn(name).bytes), undefined);
  }

  /** Removes a folder's own list of recipients along with its entries. */
  removeRecipients(folder: string): void {
    for (const path of this.#builder.parts.files.recipientFilesIn(folder))
      this.#builder.addRecipientFile("folder", path, undefined);
  }

  /** Gives a new folder the list of recipients of another, with its signature. With `vacates`, it is a move. */
  async copyRecipients(from: string, folder: string, { vacates }: { vacates: boolean }): Promise<void> {
    const builder = this.#builder;
    const { files } = this.#builder.parts;
    if (this.before.governing(from) === from) await this.before.of(from);
    this.#carried.set(folder, from);
    for (const source of files.recipientFilesIn(from)) {
      const step = builder.addRecipientFile("copyFolder", inFolder(folder, leafOf(source)), this.before.read(source));
      if (step) step.source = source;
      if (vacates) builder.addRecipientFile("copyFolder", source, undefined);
    }
  }

  /** Sets a folder's recipients, signed if that is due. With none, the folder goes back to those of its parent. */
  async setRecipients(folder: string, ids: string[]): Promise<void> {
    const builder = this.#builder;
    const { files, cipher, settings } = this.#builder.parts;
    const [list, signature] = files.recipientFilesIn(folder);
    const put = (path: string, bytes?: Buffer): void => {
      const step = builder.addRecipientFile("folder", path, bytes);
      if (step) step.rekeys = true;
    };
    const bytes = ids.length > 0 ? Buffer.from(`${ids.join("\n")}\n`) : undefined;
    put(list, bytes);
    if (!bytes) put(signature);
    else if (settings.signingKeys.length > 0)
      put(signature, await cipher.sign(bytes, settings.signingKeys, builder.call));
  }

  /** Makes the change fail if a folder has gained an entry by then, which would stay with the old recipients. */
  requireNoArrivals(folder: string, entries: EntryName[]): void {
    this.#builder.listed.set(folder, new Set(entries));
  }

  /** With no ID, takes back this process's latest change that still stands. */
  undo(id: string | undefined): Promise<Undone> {
    return draftUndo(this.#builder, id);
  }

  pull(request: PullRequest): Promise<Pulled> {
    return draftPull(this.#builder, request);
  }

  #present(name: EntryName): Buffer | undefined {
    const { files } = this.#builder.parts;
    return files.read(files.pathOf(name))?.bytes;
  }
}
