import type { Cipher } from "../cipher/cipher.ts";
import type { Call } from "../system/call.ts";
import { misconfigured, PassError } from "../system/errors.ts";
import { upFrom } from "../system/files.ts";
import type { Settings } from "../system/settings.ts";
import { digestOf, isText, MIB, quote } from "../system/text.ts";
import type { Files } from "./files.ts";

export function parseRecipients(bytes: Buffer): string[] {
  const lines = bytes.toString().split(/[\r\n]/);
  return lines.map((line) => line.replace(/#.*/s, "").trim()).filter(Boolean);
}

function badList(path: string, problem: string, fix: string): PassError {
  return misconfigured(`${quote(path)} ${problem}.`, fix);
}

/** Whom each folder's entries must be encrypted to. It lasts for one call, and reads each list once. */
export class Recipients {
  /** The bytes of each file that was looked at, by path. A change puts its own here, to see what will then apply. */
  readonly seen = new Map<string, Buffer | undefined>();
  private readonly lists = new Map<string | undefined, Promise<string[]>>();
  private readonly keys = new Map<string, Promise<string[]>>();
  private readonly gains = new Map<string, Promise<string[]>>();
  private readonly digests = new Map<string, string | null>();

  constructor(
    private readonly files: Files,
    private readonly cipher: Cipher,
    private readonly settings: Settings,
    private readonly call: Call,
  ) {}

  /** The folder whose list applies to `folder`: the nearest one wins. */
  governing(folder: string): string | undefined {
    return upFrom(folder).find((above) => {
      const [list] = this.files.recipientFilesIn(above);
      if (this.seen.has(list)) return this.seen.get(list);
      const isThere = this.files.stat(list)?.isDirectory() === false;
      // So that a list which appears during a change is noticed.
      if (!isThere) this.seen.set(list, undefined);
      return isThere;
    });
  }

  read(path: string): Buffer | undefined {
    return this.seen.getOrInsertComputed(path, () => this.files.read(path, MIB)?.bytes);
  }

  /** Tells one list that applies in a folder from another. Null if none does. */
  digestFor(folder: string): string | null {
    return this.digests.getOrInsertComputed(folder, () => {
      const [list] = this.files.recipientFilesIn(this.governing(folder) ?? "");
      return this.seen.has(list) ? digestOf(this.seen.get(list)) : this.files.digest(list);
    });
  }

  /** The recipients in a folder's own list, whoever has signed it. Throws if it names none. */
  listed(folder: string): string[] {
    const [path] = this.files.recipientFilesIn(folder);
    const bytes = this.read(path) ?? Buffer.alloc(0);
    if (!isText(bytes)) throw badList(path, "is not UTF-8 text", "Save it again as UTF-8.");
    const ids = parseRecipients(bytes);
    if (ids.length === 0) throw badList(path, "names no recipient", "Set one with `pass init`.");
    return ids;
  }

  /** Hosts strip PASSWORD_STORE_SIGNING_KEY, and a signature that nobody checks protects nothing. */
  checkSigningConfigured(folder: string): void {
    const [list, signature] = this.files.recipientFilesIn(folder);
    if (this.settings.signingKeys.length > 0 || !this.read(signature)) return;
    const fix = "Give this server PASSWORD_STORE_SIGNING_KEY.";
    throw badList(list, "is signed, but no key is set to check it with", fix);
  }

  /** The recipients that apply in a folder. Throws if there are none, or their list lacks a signature that is due. */
  async of(folder: string): Promise<string[]> {
    if (this.settings.recipientOverride.length > 0) return this.settings.recipientOverride;
    const governing = this.governing(folder);
    return this.lists.getOrInsertComputed(governing, () => this.verified(governing));
  }

  /** The IDs of the keys that these recipients stand for today. Throws `bad_recipient` if one cannot be used. */
  keysFor(ids: string[]): Promise<string[]> {
    return this.keys.getOrInsertComputed(ids.join("\n"), () => this.cipher.keysFor(ids, this.call));
  }

  /** The keys by which a message differs from what its folder asks for. Undefined if it hides its recipients. */
  async drift(message: Buffer, folder: string): Promise<{ extra: string[]; missing: string[] } | undefined> {
    const wanted = await this.keysFor(await this.of(folder));
    const { keyIds, hidesSome } = this.cipher.readersOf(message);
    const extra = keyIds.filter((id) => !wanted.includes(id));
    const missing = wanted.filter((id) => !keyIds.includes(id));
    return hidesSome ? undefined : { extra, missing };
  }

  /** Whether a message is encrypted to just the keys that its folder asks for. Undefined if it hides its recipients. */
  async suits(message: Buffer, folder: string): Promise<boolean | undefined> {
    const drift = await this.drift(message, folder);
    return drift && drift.extra.length + drift.missing.length === 0;
  }

  /**
   * The owners of the keys in `after` who own none in `before`, so that a renewed subkey is no new reader. Of hidden
   * recipients, only the user is taken to be one.
   */
  gained(before: ReturnType<Cipher["readersOf"]>, after: string[]): Promise<string[]> {
    return this.gains.getOrInsertComputed(JSON.stringify([before, after]), async () => {
      const added: string[] = [];
      for (const id of after.filter((each) => !before.keyIds.includes(each))) {
        if (!before.hidesSome || !(await this.cipher.ownsAny([id], this.call))) added.push(id);
      }
      if (added.length === 0) return [];
      const owners = await this.cipher.ownersOf([...added, ...before.keyIds], this.call);
      return [...new Set(owners.slice(0, added.length))].filter((owner) => !owners.includes(owner, added.length));
    });
  }

  /** The owners of the keys, other than the user's own, that a folder's recipients stand for. */
  async othersIn(folder: string): Promise<string[]> {
    return this.othersAmong(await this.keysFor(await this.of(folder)));
  }

  othersAmong(keyIds: string[]): Promise<string[]> {
    return this.gained({ keyIds: [], hidesSome: true }, keyIds);
  }

  /** Throws `would_lock_out` if the user could not read what is encrypted to these recipients. */
  async checkNoLockOut(ids: string[], fix: string): Promise<void> {
    if (await this.cipher.ownsAny(await this.keysFor(ids), this.call)) return;
    throw new PassError("would_lock_out", "The user has no secret key for any of those recipients.", fix);
  }

  private async verified(folder: string | undefined): Promise<string[]> {
    const [list, signaturePath] = this.files.recipientFilesIn(folder ?? "");
    if (folder === undefined) throw badList(list, "is missing", "Create it with `pass init KEY`.");
    const ids = this.listed(folder);
    this.checkSigningConfigured(folder);
    const { signingKeys } = this.settings;
    if (signingKeys.length === 0) return ids;
    const bytes = this.read(list);
    const signature = this.read(signaturePath);
    if (bytes && signature && (await this.cipher.isSignedBy(bytes, signature, signingKeys, this.call))) return ids;
    const fix = "Have the user check its recipients, then sign it with `pass init`.";
    throw badList(list, "has no good signature by PASSWORD_STORE_SIGNING_KEY", fix);
  }
}
