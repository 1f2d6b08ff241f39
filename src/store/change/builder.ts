import { randomUUID } from "node:crypto";
import { type EntryName, folderOf } from "../../entry/names.ts";
import type { ChangePermit, Intent } from "../../policy/change-permit.ts";
import { type Call, forEachInOrder, paced } from "../../system/call.ts";
import { hasCode, PassError } from "../../system/errors.ts";
import { upFrom } from "../../system/files.ts";
import { once } from "../../system/once.ts";
import { digestOf, quote } from "../../system/text.ts";
import type { Ciphertext } from "../ciphertext.ts";
import { decrypt } from "../decrypt.ts";
import { MAX_FILE_BYTES } from "../files.ts";
import type { StoreParts } from "../parts.ts";
import { Recipients } from "../recipients.ts";
import { walk } from "../walk.ts";
import { changedMeanwhile, type Journal, type Step } from "./journal.ts";
import { newSites, type Version } from "./new-sites.ts";
import type { NewFile, WorkFolder } from "./work-folder.ts";

/** The plaintexts that were opened with the lock free, since that needed a passphrase, by their file's digest. */
export type PlaintextsByDigest = Map<string | null, Buffer>;

/** Each prompt drafts the change anew, which would take too long for a large one whose key asks for every file. */
const MAX_PROMPTS_OUTSIDE = 16;

/** Ends a draft, so that no lock is held while the person is asked for the passphrase of this file. */
export class PassphraseNeeded extends Error {
  constructor(
    readonly file: Ciphertext,
    readonly maxBytes: number,
  ) {
    super();
  }
}

/** Makes a step's new file. */
export type MakeFile = (call: Call) => Promise<NewFile>;

/**
 * The steps of a change in the making, and what policy is to be told of them. New files are made only in `stage`, a
 * few at a time, so that memory does not grow with their number.
 */
export class ChangeBuilder {
  readonly steps: Step[] = [];
  /** What the journal must say beside the steps. */
  readonly journalExtras: Pick<Journal, "undoes" | "pull"> = {};
  /** The recipients as they are, and as they will be. Draft lists of recipients before the entries under them. */
  readonly before: Recipients;
  readonly after: Recipients;
  /** The entries that a folder must still have, and no more, when the change is applied. */
  readonly listed = new Map<string, Set<string>>();
  /** What each step will do, for the permit to judge. */
  private readonly intents: Intent[] = [];
  /** These add to the intents what is known only once the draft is whole: new readers and new sites. */
  private readonly lateChecks: (() => Promise<void>)[] = [];
  /** One for each step, which stages its files. */
  private readonly jobs: ((call: Call) => Promise<unknown>)[] = [];
  /** The digest that each file must still have when the change is applied. */
  private readonly expected = new Map<string, string | null>();
  private readonly edits: [string, Step][] = [];

  constructor(
    readonly parts: StoreParts,
    readonly permit: ChangePermit,
    readonly work: WorkFolder,
    readonly call: Call,
    private readonly plaintexts: PlaintextsByDigest,
  ) {
    this.before = new Recipients(parts.files, parts.cipher, parts.settings, call);
    this.after = new Recipients(parts.files, parts.cipher, parts.settings, call);
  }

  /** Throws if the step is never allowed. What is added to the intent later is judged in `conclude`. */
  intend(intent: Intent): Intent {
    this.permit.check(intent);
    this.intents.push(intent);
    return intent;
  }

  /** Adds to the intent who can read the new file and could not read `source`. Its keys are `keyIds`, or its folder's. */
  async noteNewReaders(intent: Intent, source: Buffer, keyIds?: string[]): Promise<void> {
    const keys = keyIds ?? (await this.after.keysFor(await this.after.of(folderOf(intent.name))));
    const gained = await this.after.gained(this.parts.cipher.readersOf(source), keys);
    intent.digest = digestOf(source);
    intent.gained = [...(intent.gained ?? []), ...gained];
  }

  /** As `noteNewReaders`, for a message that is at hand and so tells its readers at no cost. */
  noteNewReadersOf(intent: Intent, source: Buffer, message: Buffer): Promise<void> {
    const { keyIds, hidesSome } = this.parts.cipher.readersOf(message);
    return this.noteNewReaders(intent, source, hidesSome ? undefined : keyIds);
  }

  /** Has the sites of a guarded entry compared when the draft is judged. */
  noteNewSites(intent: Intent, now: Version, formerly: Version[]): void {
    if (!this.permit.mustConceal(intent.from ?? intent.name)) return;
    this.lateChecks.push(async () => {
      intent.sites = await newSites(this, intent.name, now, formerly);
    });
  }

  /** Reads an entry, which must then stay as it is. */
  relyOn(name: EntryName): Ciphertext {
    const file = this.parts.files.entry(name, MAX_FILE_BYTES);
    const path = this.parts.files.pathOf(name);
    const digest = digestOf(file.bytes);
    if ((this.expected.get(path) ?? digest) !== digest) throw changedMeanwhile(path);
    this.expected.set(path, digest);
    return file;
  }

  /** Throws `PassphraseNeeded` in place of a prompt. */
  async decrypt(file: Ciphertext, maxBytes = MAX_FILE_BYTES, call = this.call): Promise<Buffer> {
    const known = this.plaintexts.get(digestOf(file.bytes));
    if (known) return known;
    const { cipher } = this.parts;
    if (this.plaintexts.size >= MAX_PROMPTS_OUTSIDE) return decrypt(cipher, file, { maxBytes }, call);
    try {
      return await decrypt(cipher, file, { maxBytes, passphrase: null, neverWaits: true }, call);
    } catch (error) {
      throw hasCode(error, "agent_unavailable") ? new PassphraseNeeded(file, maxBytes) : error;
    }
  }

  /** For the recipients that will apply to that name. */
  async encrypt(name: string, plaintext: Buffer, call = this.call): Promise<Buffer> {
    return this.parts.cipher.encrypt(plaintext, await this.after.of(folderOf(name)), call);
  }

  reencrypting(name: string, read: () => Ciphertext): MakeFile {
    return async (call) => ({
      bytes: await this.encrypt(name, await this.decrypt(read(), MAX_FILE_BYTES, call), call),
    });
  }

  /** Adds a step that writes a plaintext, encrypted. `source` is the ciphertext that it came from, if any. */
  addPlaintext(intent: Intent, plaintext: Buffer, old: Buffer | undefined, source?: Buffer): void {
    const make = once(async () => ({ bytes: await this.encrypt(intent.name, plaintext) }));
    const step = this.add(this.parts.files.pathOf(intent.name), digestOf(old), make);
    if (intent.kind === "write") this.edits.push([intent.name, step]);
    if (source) this.lateChecks.push(async () => this.noteNewReadersOf(intent, source, (await make()).bytes));
  }

  /** Writes a list of recipients or its signature. With no bytes, removes it. */
  addRecipientFile(kind: "folder" | "copyFolder", path: string, bytes: Buffer | undefined): Step | undefined {
    const intent = this.intend({ kind, name: folderOf(path) });
    const old = this.parts.files.read(path)?.bytes;
    this.after.seen.set(path, bytes);
    if (digestOf(bytes) === digestOf(old)) return undefined;
    if (bytes && this.parts.files.isRecipientList(path)) {
      this.lateChecks.push(async () => {
        const former = await this.before.othersIn(intent.name).catch((): string[] => []);
        const future = await this.after.othersIn(intent.name);
        intent.gained = future.filter((key) => !former.includes(key));
      });
    }
    return this.add(path, digestOf(old), bytes && (async () => ({ bytes })));
  }

  /** Adds a step that replaces the file whose digest is `before` with what `make` gives, or removes it. */
  add(path: string, before: string | null, make: MakeFile | undefined): Step {
    const { files } = this.parts;
    const isBlocked = (): boolean =>
      upFrom(folderOf(path)).some((folder) => files.stat(folder)?.isDirectory() === false);
    if (before === null && !this.journalExtras.pull && (files.stat(path) || isBlocked())) {
      throw new PassError(
        "already_exists",
        `Something that is no entry is in the way of ${quote(path)}.`,
        "Choose another name.",
      );
    }
    const step: Step = { path, before, after: null, id: randomUUID() };
    if (before !== null) step.list = this.before.digestFor(folderOf(path));
    this.steps.push(step);
    this.expected.set(path, before);
    this.jobs.push(async (call) => {
      const isOnlyStep = this.steps.length === 1 && !this.journalExtras.pull;
      await this.work.stage(step, await make?.(call), isOnlyStep);
    });
    return step;
  }

  /** An entry that is left alone still counts towards the progress. */
  skip(): void {
    this.jobs.push(async () => {});
  }

  /** Has the permit judge the whole draft. */
  async conclude(isRehearsal: boolean): Promise<{ addedRecipients: string[] } | "needs approval"> {
    // Each list is emptied as it is used, so that a large change lets go of its plaintexts.
    for await (const check of paced(this.lateChecks.splice(0))) await check();
    const addedRecipients = this.permit.conclude(this.intents.splice(0), isRehearsal);
    return addedRecipients === undefined ? "needs approval" : { addedRecipients };
  }

  /** Puts each new file, and a copy of each old one, into the work folder. */
  stage(): Promise<void> {
    return forEachInOrder(this.jobs.splice(0), this.call, (job, call) => job(call));
  }

  /** Throws `conflict` unless all that the draft is based on is still as it was read. */
  async checkUnchanged(): Promise<void> {
    const { files } = this.parts;
    const lists = [...this.after.seen, ...this.before.seen].map(([path, bytes]) => [path, digestOf(bytes)] as const);
    for await (const [path, expected] of paced(new Map([...lists, ...this.expected]))) {
      if (files.digest(path) !== expected) throw changedMeanwhile(path);
    }
    for (const [folder, known] of this.listed) {
      const arrived = (await walk(files, folder, this.call)).entries.find((name) => !known.has(name));
      if (arrived !== undefined) throw changedMeanwhile(arrived);
    }
  }

  /** Call this once the change has happened. */
  noteApplied(): void {
    for (const [name, { before, after }] of this.edits) this.permit.noteEdit(name, before, after);
  }
}
