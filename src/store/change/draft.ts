import { randomUUID } from "node:crypto";
import { applyEdit, type Edit } from "../../entry/edit.ts";
import { type EntryName, folderOf } from "../../entry/names.ts";
import type { Outline } from "../../policy/outline.ts";
import type { ChangePermit } from "../../policy/permits.ts";
import { type Call, forEachInOrder, paced } from "../../system/call.ts";
import { PassError, tooLarge } from "../../system/errors.ts";
import { upFrom } from "../../system/files.ts";
import type { Settings } from "../../system/settings.ts";
import { quote, sha256 } from "../../system/text.ts";
import type { Cipher } from "../cipher.ts";
import { type Ciphertext, decrypt } from "../decrypt.ts";
import { type EntryFile, type Files, MAX_ENTRY_BYTES, MAX_FILE_BYTES, type StoreFile } from "../files.ts";
import { Recipients } from "../recipients.ts";
import { walk } from "../walk.ts";
import { changedMeanwhile, type Step } from "./journal.ts";
import type { WorkFolder } from "./work-folder.ts";

export interface Edited {
  before: Outline;
  after: Outline;
  /** False if the entry was already as asked. A sealed entry is always written, or guesses could be tested. */
  isWritten: boolean;
}

/** Makes a step's new file. */
type Maker = (call: Call) => Promise<{ bytes: Buffer; modified?: Date }>;

const BULK = { bulk: true, maxBytes: MAX_FILE_BYTES };

function digest(bytes: Buffer | undefined): string | null {
  return bytes ? sha256(bytes) : null;
}

/**
 * A change in the making. Each method first has the permit judge what it is about to do, and none gives out plaintext.
 * Files are encrypted only in `stage`, a few at a time, so that memory does not grow with their number.
 */
export class Draft {
  readonly steps: Step[] = [];
  /** Steps that need no backup, because the new file holds the same plaintext. */
  readonly reencryptions = new Set<Step>();
  /** Backups to destroy once the change has happened. */
  readonly discard: string[] = [];
  /** The recipients as they are, and as they will be. Draft lists of recipients before the entries under them. */
  readonly before: Recipients;
  readonly after: Recipients;
  private readonly jobs: ((call: Call) => Promise<unknown>)[] = [];
  /** The digest that each file must still have when the change is applied. */
  private readonly expected = new Map<string, string | null>();
  private readonly listed = new Map<string, Set<string>>();

  constructor(
    private readonly permit: ChangePermit,
    private readonly files: Files,
    private readonly cipher: Cipher,
    private readonly settings: Settings,
    private readonly work: WorkFolder,
    private readonly call: Call,
  ) {
    this.before = new Recipients(files, cipher, settings, call);
    this.after = new Recipients(files, cipher, settings, call);
  }

  /** Makes `text`, with the edit applied to it, the whole entry. */
  write(name: EntryName, text: string, edit: Edit): void {
    this.permit.check({ kind: "write", name });
    this.putPlaintext(name, edited(Buffer.from(text), edit), this.files.read(this.files.pathOf(name)));
  }

  /** Throws `not_found` if there is no such entry, unless it `mayCreate` one. */
  async edit(name: EntryName, edit: Edit, { mayCreate = false } = {}): Promise<Edited> {
    this.permit.check({ kind: "write", name, fields: [...Object.keys(edit.set ?? {}), ...(edit.unset ?? [])] });
    const old = mayCreate && !this.files.hasEntry(name) ? undefined : this.files.entry(name);
    const before = old ? await decrypt(this.cipher, old, {}, this.call) : Buffer.alloc(0);
    const after = edited(before, edit);
    const isWritten = this.permit.mustConceal(name) || !after.equals(before);
    if (isWritten) this.putPlaintext(name, after, old);
    return { before: this.permit.outline(name, before), after: this.permit.outline(name, after), isWritten };
  }

  /** Always encrypts anew, so that a dropped recipient does not come back. Gives the keys that gain by it. */
  async restore(name: EntryName, version: Ciphertext): Promise<string[]> {
    this.permit.check({ kind: "copy", from: version.name, name });
    const old = this.files.read(this.files.pathOf(name));
    const bytes = await this.encrypted(name, await decrypt(this.cipher, version, BULK, this.call), this.call);
    this.add(this.files.pathOf(name), old, async () => ({ bytes }));
    const former = this.cipher.readersOf(old?.bytes ?? version.bytes).keyIds;
    return this.cipher.readersOf(bytes).keyIds.filter((id) => !former.includes(id));
  }

  /** Keeps the file's bytes and date where they suit the recipients of the new name, and otherwise re-encrypts. */
  async copy(from: EntryName, name: EntryName): Promise<void> {
    this.permit.check({ kind: "copy", from, name });
    const source = this.relyOn(from);
    const [path, ids] = [this.files.pathOf(name), await this.after.of(folderOf(name))];
    const drift = await this.after.drift(source.bytes, folderOf(name));
    const suits = drift
      ? drift.extra.length + drift.missing.length === 0
      : ids.join() === (await this.before.of(folderOf(from)).catch(() => [])).join();
    const old = this.files.read(path);
    if (suits && old?.bytes.equals(source.bytes)) return void this.relyOn(name);
    if (!suits) await this.after.checkNoLockOut(ids, "Choose another destination.");
    const make: Maker = suits ? async () => this.reread(from) : (call) => this.reencrypted(from, name, call);
    this.add(path, old, make).source = source.path;
  }

  /** False, and nothing is drafted, if the entry already has the right recipients. */
  async reencrypt(name: EntryName): Promise<boolean> {
    this.permit.check({ kind: "reencrypt", name });
    const file = this.relyOn(name);
    const drift = await this.after.drift(file.bytes, folderOf(name));
    const suits = drift?.extra.length === 0 && drift.missing.length === 0;
    // An entry that is left alone still counts towards the progress.
    if (suits) this.jobs.push(async () => {});
    else this.reencryptions.add(this.add(file.path, file, (call) => this.reencrypted(name, name, call)));
    return !suits;
  }

  remove(name: EntryName, movedTo?: EntryName): void {
    this.permit.check({ kind: "remove", name });
    const file = this.files.entry(name, MAX_FILE_BYTES);
    this.add(file.path, file, undefined).movedTo = movedTo;
  }

  /** Writes a list of recipients or its signature. With no bytes, removes it. `source` is the file that it copies. */
  setRecipientFile(path: string, bytes: Buffer | undefined, source?: string): void {
    this.permit.check({ kind: "folder", folder: folderOf(path) });
    if (!this.files.recipientFilesIn(folderOf(path)).includes(path)) throw new Error("That is no list of recipients.");
    const old = this.files.read(path);
    this.after.seen.set(path, bytes);
    if (digest(bytes) !== digest(old?.bytes)) this.add(path, old, bytes && (async () => ({ bytes }))).source = source;
  }

  /** Sets a folder's recipients, signed if that is due. With none, the folder goes back to those of its parent. */
  async setRecipients(folder: string, ids: string[]): Promise<void> {
    const [list, signature] = this.files.recipientFilesIn(folder);
    const { signingKeys } = this.settings;
    const bytes = ids.length > 0 ? Buffer.from(`${ids.join("\n")}\n`) : undefined;
    this.setRecipientFile(list, bytes);
    if (!bytes) this.setRecipientFile(signature, undefined);
    else if (signingKeys.length > 0)
      this.setRecipientFile(signature, await this.cipher.sign(bytes, signingKeys, this.call));
  }

  /** Puts each new file, and a copy of each old one, into the work folder. */
  stage(): Promise<void> {
    return forEachInOrder(this.jobs, this.call, (job, call) => job(call));
  }

  /** Makes the change fail if a folder has gained an entry by then, which would stay with the old recipients. */
  requireNoArrivals(folder: string, entries: EntryName[]): void {
    this.listed.set(folder, new Set(entries));
  }

  /** Throws `conflict` unless all that the draft is based on is still as it was read. */
  async checkUnchanged(): Promise<void> {
    const lists = [...this.after.seen, ...this.before.seen].map(([path, bytes]) => [path, digest(bytes)] as const);
    for await (const [path, expected] of paced(new Map([...lists, ...this.expected]))) {
      if (this.files.digest(path) !== expected) throw changedMeanwhile(path);
    }
    for (const [folder, known] of this.listed) {
      const arrived = (await walk(this.files, folder, this.call)).entries.find((name) => !known.has(name));
      if (arrived !== undefined) throw changedMeanwhile(arrived);
    }
  }

  private relyOn(name: EntryName): EntryFile {
    const file = this.files.entry(name, MAX_FILE_BYTES);
    this.expected.set(file.path, digest(file.bytes));
    return file;
  }

  private reread(name: EntryName): EntryFile {
    return { ...this.unchanged(this.files.pathOf(name)), name };
  }

  private unchanged(path: string): StoreFile {
    const file = this.files.read(path);
    if (!file || digest(file.bytes) !== this.expected.get(path)) throw changedMeanwhile(path);
    return file;
  }

  private async encrypted(name: EntryName, plaintext: Buffer, call: Call): Promise<Buffer> {
    return this.cipher.encrypt(plaintext, await this.after.of(folderOf(name)), call);
  }

  private async reencrypted(from: EntryName, to: EntryName, call: Call): ReturnType<Maker> {
    return { bytes: await this.encrypted(to, await decrypt(this.cipher, this.reread(from), BULK, call), call) };
  }

  private putPlaintext(name: EntryName, plaintext: Buffer, old: StoreFile | undefined): void {
    this.add(this.files.pathOf(name), old, async (call) => ({ bytes: await this.encrypted(name, plaintext, call) }));
  }

  /** Adds a step that replaces `old` with what `make` gives, or removes it. */
  private add(path: string, old: StoreFile | undefined, make: Maker | undefined): Step {
    const isBlocked = upFrom(folderOf(path)).some((folder) => this.files.stat(folder)?.isDirectory() === false);
    if (!old && (isBlocked || this.files.stat(path))) {
      const cause = `Something that is no entry is in the way of ${quote(path)}.`;
      throw new PassError("already_exists", cause, "Choose another name.");
    }
    const step: Step = { path, before: digest(old?.bytes), after: null, id: randomUUID() };
    this.steps.push(step);
    this.expected.set(path, step.before);
    this.jobs.push(async (call) => {
      const made = await make?.(call);
      const former = step.before === null ? undefined : this.unchanged(path);
      step.after = digest(made?.bytes);
      const stage = (side: "old" | "new", file: typeof made): unknown =>
        file && this.work.stage(step, side, file.bytes, file.modified);
      await Promise.all([stage("new", made), stage("old", former)]);
    });
    return step;
  }
}

function edited(plaintext: Buffer, edit: Edit): Buffer {
  const result = applyEdit(plaintext, edit);
  if (result.length <= MAX_ENTRY_BYTES) return result;
  throw tooLarge("The entry would grow past 4 MiB, and could then not be read.", "Split it.");
}
