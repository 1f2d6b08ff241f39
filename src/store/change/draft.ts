import { randomUUID } from "node:crypto";
import { applyEdit, type Edit } from "../../entry/edit.ts";
import { type EntryName, folderOf } from "../../entry/names.ts";
import type { ChangePermit, Intent } from "../../policy/change-permit.ts";
import type { Outline } from "../../policy/outline.ts";
import { type Call, forEachInOrder, paced } from "../../system/call.ts";
import { PassError, tooLarge } from "../../system/errors.ts";
import { upFrom } from "../../system/files.ts";
import { once } from "../../system/memo.ts";
import type { Settings } from "../../system/settings.ts";
import { quote, sha256 } from "../../system/text.ts";
import type { Cipher } from "../cipher.ts";
import { Ciphertext } from "../ciphertext.ts";
import { decrypt } from "../decrypt.ts";
import { type Files, MAX_ENTRY_BYTES, MAX_FILE_BYTES, type StoreFile } from "../files.ts";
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

/** What policy must know of a generated password. */
export type PasswordFacts = Pick<Intent, "isShown" | "isGuessable">;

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
  /** Each gives what a step will do, with the keys that gain by it. */
  private readonly intents: (() => Promise<Intent> | Intent)[] = [];
  private readonly jobs: ((call: Call) => Promise<unknown>)[] = [];
  /** The digest that each file must still have when the change is applied. */
  private readonly expected = new Map<string, string | null>();
  /** The folder that each copied list of recipients came from. */
  private readonly carried = new Map<string | undefined, string>();
  private readonly edits: Step[] = [];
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
  write(name: EntryName, text: string, edit: Edit, generated?: PasswordFacts): void {
    const intent = this.checked({ kind: "write", name, ...generated });
    this.putPlaintext(intent, edited(Buffer.from(text), edit), this.files.read(this.files.pathOf(name)));
  }

  /** Throws `not_found` if there is no such entry, unless it `mayCreate` one. */
  async edit(
    name: EntryName,
    edit: Edit,
    { mayCreate = false, ...generated }: PasswordFacts & { mayCreate?: boolean } = {},
  ): Promise<Edited> {
    const fields = [...Object.keys(edit.set ?? {}), ...(edit.unset ?? [])];
    const intent = this.checked({ kind: "write", name, fields, ...generated });
    const old = mayCreate && !this.files.hasEntry(name) ? undefined : this.files.entry(name);
    const before = old ? await decrypt(this.cipher, old, {}, this.call) : Buffer.alloc(0);
    const after = edited(before, edit);
    const isWritten = this.permit.mustConceal(name) || !after.equals(before);
    if (isWritten) this.putPlaintext(intent, after, old, old?.bytes);
    return { before: this.permit.outline(name, before), after: this.permit.outline(name, after), isWritten };
  }

  /** Always encrypts anew, so that a dropped recipient does not come back with the old file. */
  async restore(name: EntryName, version: Ciphertext, isPastOthers: boolean): Promise<void> {
    const intent = this.checked({ kind: "copy", from: version.name, name, isPastOthers });
    const plaintext = await decrypt(this.cipher, version, { maxBytes: MAX_FILE_BYTES }, this.call);
    this.putPlaintext(intent, plaintext, this.files.read(this.files.pathOf(name)), version.bytes);
  }

  /**
   * Keeps the file's bytes and date where they suit the recipients of the new name, and otherwise re-encrypts. With
   * `vacates`, it is a move.
   */
  async copy(from: EntryName, name: EntryName, { vacates = false } = {}): Promise<void> {
    const intent = this.checked({ kind: "copy", from, name });
    const [source, path] = [this.relyOn(from), this.files.pathOf(name)];
    if (vacates) this.add(this.files.pathOf(from), source, undefined).movedTo = name;
    const drift = await this.after.drift(source.bytes, folderOf(name));
    // Hidden recipients cannot be compared, so such a file stays as it is only under the very same list.
    const governing = this.after.governing(folderOf(name));
    const isSameList = (this.carried.get(governing) ?? governing) === this.before.governing(folderOf(from));
    const suits = drift ? drift.extra.length + drift.missing.length === 0 : isSameList;
    await this.intend(intent, suits ? undefined : source.bytes);
    const old = this.files.read(path);
    if (suits && old?.bytes.equals(source.bytes)) return void this.relyOn(name);
    if (!suits) await this.after.checkNoLockOut(await this.after.of(folderOf(name)), "Choose another destination.");
    const make: Maker = suits ? async () => this.reread(from) : (call) => this.reencrypted(from, name, call);
    this.add(path, old, make).source = this.files.pathOf(from);
  }

  /** False, and nothing is drafted, if the entry already has the right recipients. */
  async reencrypt(name: EntryName): Promise<boolean> {
    const intent = this.checked({ kind: "reencrypt", name });
    const file = this.relyOn(name);
    const drift = await this.after.drift(file.bytes, folderOf(name));
    const suits = drift?.extra.length === 0 && drift.missing.length === 0;
    // An entry that is left alone still counts towards the progress.
    if (suits) this.jobs.push(async () => {});
    else this.reencryptions.add(this.add(this.files.pathOf(name), file, (call) => this.reencrypted(name, name, call)));
    if (!suits) await this.intend(intent, file.bytes);
    return !suits;
  }

  remove(name: EntryName): void {
    const intent = this.checked({ kind: "remove", name });
    this.intents.push(() => intent);
    this.add(this.files.pathOf(name), this.files.entry(name, MAX_FILE_BYTES), undefined);
  }

  /** Gives a new folder the list of recipients of another, with its signature. With `vacates`, it is a move. */
  async copyRecipients(from: string, folder: string, { vacates }: { vacates: boolean }): Promise<void> {
    const [sources, paths] = [this.files.recipientFilesIn(from), this.files.recipientFilesIn(folder)];
    if (this.before.governing(from) === from) await this.before.of(from);
    this.carried.set(folder, from);
    for (const [index, source] of sources.entries()) {
      this.setRecipientFile("copyFolder", paths[index]!, this.before.read(source), source);
      if (vacates) this.setRecipientFile("copyFolder", source, undefined);
    }
  }

  /** Sets a folder's recipients, signed if that is due. With none, the folder goes back to those of its parent. */
  async setRecipients(folder: string, ids: string[]): Promise<void> {
    const [list, signature] = this.files.recipientFilesIn(folder);
    const { signingKeys } = this.settings;
    const bytes = ids.length > 0 ? Buffer.from(`${ids.join("\n")}\n`) : undefined;
    this.setRecipientFile("folder", list, bytes);
    if (!bytes) this.setRecipientFile("folder", signature, undefined);
    else if (signingKeys.length > 0)
      this.setRecipientFile("folder", signature, await this.cipher.sign(bytes, signingKeys, this.call));
  }

  /** Has the permit judge the whole draft. Gives the keys that gain by it, or undefined if the person must approve. */
  async conclude(): Promise<string[] | undefined> {
    const intents: Intent[] = [];
    for await (const intent of paced(this.intents)) intents.push(await intent());
    return this.permit.conclude(intents) ? [...new Set(intents.flatMap(({ gained }) => gained ?? []))] : undefined;
  }

  /** Puts each new file, and a copy of each old one, into the work folder. */
  stage(): Promise<void> {
    return forEachInOrder(this.jobs, this.call, (job, call) => job(call));
  }

  /** Call this once the change has happened. */
  noteApplied(): void {
    for (const { path, before, after } of this.edits) this.permit.noteEdit(this.files.nameOf(path)!, before, after);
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

  /** With no bytes, removes the file. `source` is the file that it copies. */
  private setRecipientFile(
    kind: "folder" | "copyFolder",
    path: string,
    bytes: Buffer | undefined,
    source?: string,
  ): void {
    const intent = this.checked({ kind, name: folderOf(path) });
    const old = this.files.read(path);
    this.after.seen.set(path, bytes);
    if (digest(bytes) === digest(old?.bytes)) return;
    this.add(path, old, bytes && (async () => ({ bytes }))).source = source;
    if (!bytes || !this.files.isRecipientList(path)) return;
    this.intents.push(async () => {
      const former = await this.before.othersIn(intent.name).catch((): string[] => []);
      return { ...intent, gained: (await this.after.othersIn(intent.name)).filter((key) => !former.includes(key)) };
    });
  }

  private checked(intent: Intent): Intent {
    this.permit.check(intent);
    return intent;
  }

  /** Notes a step that, given a `source`, encrypts its plaintext to the recipients of the step's name. */
  private async intend(intent: Intent, source: Buffer | undefined): Promise<void> {
    const gained = source && (await this.after.gained(this.cipher.readersOf(source), await this.keysOf(intent.name)));
    this.intents.push(() => ({
      ...intent,
      digest: this.expected.get(this.files.pathOf(intent.from ?? intent.name))!,
      ...(gained && { gained }),
    }));
  }

  private async keysOf(name: string): Promise<string[]> {
    return this.after.keysFor(await this.after.of(folderOf(name)));
  }

  private relyOn(name: EntryName): Ciphertext {
    const file = this.files.entry(name, MAX_FILE_BYTES);
    this.expected.set(this.files.pathOf(name), digest(file.bytes));
    return file;
  }

  private reread(name: EntryName): Ciphertext {
    const { bytes, modified } = this.unchanged(this.files.pathOf(name));
    return new Ciphertext(name, bytes, modified);
  }

  private unchanged(path: string): StoreFile {
    const file = this.files.read(path);
    if (!file || digest(file.bytes) !== this.expected.get(path)) throw changedMeanwhile(path);
    return file;
  }

  private async encrypted(name: string, plaintext: Buffer, call: Call): Promise<Buffer> {
    return this.cipher.encrypt(plaintext, await this.after.of(folderOf(name)), call);
  }

  private async reencrypted(from: EntryName, to: EntryName, call: Call): ReturnType<Maker> {
    return { bytes: await this.encrypted(to, await decrypt(this.cipher, this.reread(from), BULK, call), call) };
  }

  /** `source` is the ciphertext that the plaintext came from, if any. The new one tells its readers at no cost. */
  private putPlaintext(intent: Intent, plaintext: Buffer, old: StoreFile | undefined, source?: Buffer): void {
    const make = once(async () => ({ bytes: await this.encrypted(intent.name, plaintext, this.call) }));
    const step = this.add(this.files.pathOf(intent.name), old, make);
    if (intent.kind === "write") this.edits.push(step);
    this.intents.push(async () => {
      if (!source) return intent;
      const { keyIds, hidesSome } = this.cipher.readersOf((await make()).bytes);
      const keys = hidesSome ? await this.keysOf(intent.name) : keyIds;
      return {
        ...intent,
        digest: digest(source),
        gained: await this.after.gained(this.cipher.readersOf(source), keys),
      };
    });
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
