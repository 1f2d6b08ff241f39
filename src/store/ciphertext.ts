import type { EntryName } from "../entry/names.ts";

/** A version of an entry, present or past. Only the store makes one, so its bytes are truly that entry's. */
export class Ciphertext {
  readonly #name: EntryName;
  readonly #bytes: Buffer;

  constructor(
    name: EntryName,
    bytes: Buffer,
    readonly modified: Date,
  ) {
    this.#name = name;
    this.#bytes = bytes;
  }

  get name(): EntryName {
    return this.#name;
  }

  get bytes(): Buffer {
    return this.#bytes;
  }
}
