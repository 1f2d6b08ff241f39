import { createCipheriv, createDecipheriv, createHmac, randomBytes } from "node:crypto";
import { KIB, MIB } from "../../system/text.ts";

const MAX_TOTAL_BYTES = 16 * MIB;
const MAX_PLAINTEXT_BYTES = 256 * KIB;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/**
 * The plaintexts of messages, by the message's hash. Each is encrypted with AES-256-GCM under a key that is derived
 * from the message's bytes, which are not kept. So this process's memory alone opens none of them.
 */
export class Copies {
  /** Nonce, tag and ciphertext, the oldest first. As Latin-1, since a small Buffer takes far more memory. */
  private readonly sealed = new Map<string, string>();
  private totalBytes = 0;
  private readonly secret = randomBytes(32);

  /** Does nothing for a large plaintext. Drops the oldest copies to make room. */
  add(hash: string, message: Buffer, plaintext: Buffer): void {
    if (this.sealed.has(hash) || plaintext.length > MAX_PLAINTEXT_BYTES) return;
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv("aes-256-gcm", this.keyFor(message), nonce);
    const ciphertext = Buffer.concat([cipher.update(plaintext), cipher.final()]);
    const copy = Buffer.concat([nonce, cipher.getAuthTag(), ciphertext]).toString("latin1");
    this.sealed.set(hash, copy);
    this.totalBytes += copy.length;
    for (const oldest of this.sealed.keys()) {
      if (this.totalBytes <= MAX_TOTAL_BYTES) break;
      this.delete(oldest);
    }
  }

  /** Undefined if there is no copy. Throws if `message` is not the one that it was added with. */
  open(hash: string, message: Buffer): Buffer | undefined {
    const copy = this.sealed.get(hash);
    if (copy === undefined) return undefined;
    const bytes = Buffer.from(copy, "latin1");
    const nonce = bytes.subarray(0, NONCE_BYTES);
    const tag = bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES);
    const ciphertext = bytes.subarray(NONCE_BYTES + TAG_BYTES);
    const decipher = createDecipheriv("aes-256-gcm", this.keyFor(message), nonce).setAuthTag(tag);
    const plaintext = decipher.update(ciphertext);
    // In GCM, this only checks the tag.
    decipher.final();
    return plaintext;
  }

  delete(hash: string): void {
    const copy = this.sealed.get(hash);
    if (copy === undefined) return;
    this.sealed.delete(hash);
    this.totalBytes -= copy.length;
  }

  private keyFor(message: Buffer): Buffer {
    return createHmac("sha256", this.secret).update(message).digest();
  }
}
