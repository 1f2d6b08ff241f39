import type { Cipher, Decryption } from "../cipher/cipher.ts";
import type { Call } from "../system/call.ts";
import { toPassError } from "../system/errors.ts";
import { quote } from "../system/text.ts";
import type { Ciphertext } from "./ciphertext.ts";
import { MAX_ENTRY_BYTES } from "./files.ts";

export type DecryptOptions = Partial<Omit<Decryption, "message">>;

/** The only place where an entry is decrypted. Its callers, `Store.open` and a transaction, each hold a permit. */
export async function decrypt(
  cipher: Cipher,
  { name, bytes }: Ciphertext,
  options: DecryptOptions,
  call: Call,
): Promise<Buffer> {
  try {
    return await cipher.decrypt({ message: bytes, maxBytes: MAX_ENTRY_BYTES, ...options }, call);
  } catch (error) {
    call.signal.throwIfAborted();
    throw toPassError(error).about(`Cannot read ${quote(name)}.`);
  }
}
