import { isUtf8 } from "node:buffer";
import { type Label, Masker } from "../mask/masker.ts";
import type { Secrets } from "../mask/secrets.ts";
import type { Call } from "../system/call.ts";
import { KIB, MIB } from "../system/text.ts";

const MAX_SHOWN_BYTES = 256 * KIB;
export const MAX_RAW_BYTES = 4 * MIB;

/**
 * Collects a response's body or a program's output. It is masked first and cut to size afterwards, so that a cut never
 * leaves half a secret.
 */
export class Capture {
  /** For an answer that holds a new secret: the unmasked bytes are kept too, and the limit is higher. */
  readonly keepsRaw: boolean;
  private readonly masker: Masker;
  private readonly maskedChunks: Buffer[] = [];
  private readonly rawChunks: Buffer[] = [];
  private size = 0;
  private hasEnded = false;

  constructor(
    readonly secrets: Secrets,
    { keepsRaw }: { keepsRaw: boolean },
  ) {
    this.keepsRaw = keepsRaw;
    this.masker = new Masker(secrets);
  }

  /** Once it is full, further chunks are dropped. */
  get isFull(): boolean {
    return this.size > (this.keepsRaw ? MAX_RAW_BYTES : MAX_SHOWN_BYTES);
  }

  /** Whether the stream reached its end, and nothing was dropped. */
  get isComplete(): boolean {
    return this.hasEnded && !this.isFull;
  }

  /** Whether `text` returns less than the destination had to send. */
  get isTruncated(): boolean {
    return !this.isComplete || this.size > MAX_SHOWN_BYTES;
  }

  /** The unmasked bytes, with `keepsRaw`. They must never be shown. */
  get raw(): Buffer {
    return Buffer.concat(this.rawChunks);
  }

  /** The masked bytes, cut to size. */
  get shownBytes(): Buffer {
    return Buffer.concat(this.maskedChunks).subarray(0, MAX_SHOWN_BYTES);
  }

  push(chunk: Buffer): void {
    if (this.isFull) return;
    if (this.keepsRaw) this.rawChunks.push(chunk);
    this.addMasked(this.masker.push(chunk));
  }

  /** Adds bytes that the masker cannot read to `raw` alone. */
  withhold(chunk: Buffer): void {
    this.rawChunks.push(chunk);
    this.size += chunk.length;
  }

  /** Releases what the masker holds back. Do not call it if the stream was cut off: that may be half a secret. */
  end(): void {
    if (!this.isFull) this.addMasked(this.masker.end());
    this.hasEnded = true;
  }

  /** Masks `raw` again, for secrets that were added after it arrived. */
  remask(label: Label): Buffer {
    const masker = new Masker(this.secrets, label);
    return this.isComplete ? masker.end(this.raw) : masker.push(this.raw);
  }

  /** The text for the model, cut to size. A caller that passes `masked` must have masked it. */
  text(call: Call, masked: Buffer = Buffer.concat(this.maskedChunks)): string {
    if (this.isComplete && !isUtf8(masked)) {
      call.warn("The answer is not UTF-8 text, so some of its bytes are shown as U+FFFD.");
    }
    return masked.toString("utf8", 0, MAX_SHOWN_BYTES);
  }

  private addMasked(chunk: Buffer): void {
    this.maskedChunks.push(chunk);
    this.size += chunk.length;
  }
}
