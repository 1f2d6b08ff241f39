import type { Call } from "../system/call.ts";

export interface Decryption {
  message: Buffer;
  maxBytes: number;

  /** Opens the key in place of a prompt. Null neither gives one nor prompts. */
  passphrase?: string | null;
  /** Throws `agent_unavailable` at once if the key is locked. */
  neverWaits?: boolean;
}

/** All that the store knows of encryption. Failures are `PassError`s that hold no plaintext. */
export interface Cipher {
  /** What an entry's file name ends in. */
  readonly extension: string;
  /** The file that lists a folder's recipients. */
  readonly recipientsFile: string;
  /** Encrypts to every one of the recipients, or throws. */
  encrypt(plaintext: Buffer, recipients: string[], call: Call): Promise<Buffer>;
  /** Gives the whole plaintext, or throws. */
  decrypt(request: Decryption, call: Call): Promise<Buffer>;
  /** Who can read a message: the sorted IDs of the keys that it names, and whether it hides any. */
  readersOf(message: Buffer): { keyIds: string[]; hidesSome: boolean };
  /** The sorted IDs of the keys that `encrypt` would use for these recipients. */
  keysFor(recipients: string[], call: Call): Promise<string[]>;
  /** Whose each key is, in words for a person. The keys of one owner give the same words. */
  ownersOf(keyIds: string[], call: Call): Promise<string[]>;
  /** Whether the user has the secret half of one of these keys. */
  ownsAny(keyIds: string[], call: Call): Promise<boolean>;
  /** A detached signature by the first of `signers` that the user has. */
  sign(data: Buffer, signers: string[], call: Call): Promise<Buffer>;
  isSignedBy(data: Buffer, signature: Buffer, signers: string[], call: Call): Promise<boolean>;
}
