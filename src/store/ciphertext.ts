import type { EntryName } from "../entry/names.ts";

/** A version of an entry, present or past. Only the store makes one, so its bytes are truly that entry's. */
export class Ciphertext {
  readonly #bytes: Buffer;

  constructor(
    readonly name: EntryName,
    bytes: Buffer,
    readonly modified: Date,
  ) {
    this.#bytes = bytes;
  }

  get bytes(): Buffer {
    return this.#bytes;
  }
}
