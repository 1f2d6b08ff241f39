import type { Call } from "../system/call.ts";
import type { Check, Report } from "../system/checks.ts";
import type { PassError } from "../system/errors.ts";

export const PINENTRY_KINDS = ["tty", "gui", "unknown", "missing"] as const;

/** The cipher's own way to ask for a passphrase. */
export interface Pinentry {
  program: string | null;
  kind: (typeof PINENTRY_KINDS)[number];
  /** Whether it can ask without drawing over the host's terminal. */
  usable: boolean;
}

export interface KeyStatus {
  hasAgent: boolean;
  /** Whether an entry would open without a question. */
  isUnlocked: boolean;
  /** Whether nothing can be read until `unlock_agent` is called. */
  needsUnlocking: boolean;
  pinentry: Pinentry;
}

/** What a cipher's checks may ask about the store. They ask only after the store's own check has run. */
export interface StoreFacts {
  exists(): boolean;
  hasEntries(): boolean;
  /** The ciphertext of the first entry that one of the user's keys may open. */
  firstOwnMessage(): Promise<Buffer | undefined>;
  /** All the recipients that the store's lists name. Reports a list that cannot be trusted. */
  recipients(report: Report): Promise<string[]>;
}

/** One run of a cipher's checks. None of them decrypts anything. */
export interface Diagnosis {
  /** Whether the cipher's program is there. It runs before the store's check. */
  program: Check;
  /** These run after the store's check, in order. */
  keys: Check[];
  /** What the checks have found so far. */
  status(): Promise<KeyStatus>;
}

/** The user's secret keys. Nothing here gives a key or a plaintext, so the vault may use it without a permit. */
export interface Keys {
  /** The command with which a person opens a message, given the path of its file. */
  readonly decryptCommand: string;
  /** Throws `agent_unavailable` unless whatever holds the keys can be reached. */
  requireReachable(call: Call): Promise<void>;
  /** Whether one of the keys may open this message. */
  mayOpen(message: Buffer, call: Call): Promise<boolean>;
  /** Throws unless `Cipher.decrypt` can be given the passphrase for this message. */
  checkTakesPassphrase(message: Buffer, call: Call): Promise<void>;
  /** The error for a key that is locked again right after its passphrase was given. */
  passphraseNotKept(): PassError;
  /** Makes every key that has a passphrase need it again. */
  lock(call: Call): Promise<void>;
  /** Takes in the session keys that an earlier process saved under this name. */
  loadSessionKeys(cacheName: string, call: Call): Promise<void>;
  /** Saves, encrypted, the session keys of exactly the files that have these SHA-256 digests. */
  saveSessionKeys(cacheName: string, digests: string[], call: Call): Promise<void>;
  diagnose(store: StoreFacts, call: Call): Diagnosis;
}
