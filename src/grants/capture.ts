import { isUtf8 } from "node:buffer";
import { type Label, Masker } from "../mask/masker.ts";
import { type Secrets } from "../mask/secrets.ts";
import type { Call } from "../system/call.ts";
import { KIB, MIB } from "../system/text.ts";

const MAX_SHOWN_BYTES = 256 * KIB;
export const MAX_KEPT_BYTES = 4 * MIB;

/** What a destination sends back: masked first and cut afterwards, so that a cut never leaves half a value. */
export class Capture {
  private readonly masker: Masker;
  private readonly chunks = { masked: [] as Buffer[], raw: [] as Buffer[] };
  private size = 0;
  private hasEnded = false;

  /** With `keepsAll`, it is an answer that holds a new secret, and takes much more before it is full. */
  constructor(
    readonly secrets: Secrets,
    readonly keepsAll = false,
  ) {
    this.masker = new Masker(secrets);
  }

  get isFull(): boolean {
    return this.size > (this.keepsAll ? MAX_KEPT_BYTES : MAX_SHOWN_BYTES);
  }

  get isWhole(): boolean {
    return this.hasEnded && !this.isFull;
  }

  get isTruncated(): boolean {
    return !this.isWhole || this.size > MAX_SHOWN_BYTES;
  }

  private get masked(): Buffer {
    return Buffer.concat(this.chunks.masked);
  }

  /** Only with `keepsAll`. It must never be shown. */
  get raw(): Buffer {
    return Buffer.concat(this.chunks.raw);
  }

  /** Only with `keepsAll`: masks it all anew, for secrets that were added after it came. */
  remasked(label: Label): Buffer {
    const masker = new Masker(this.secrets, label);
    return this.isWhole ? masker.end(this.raw) : masker.push(this.raw);
  }

  /** For bytes that the masker cannot read. They are never shown. */
  withhold(chunk: Buffer): void {
    this.chunks.raw.push(chunk);
    this.size += chunk.length;
  }

  push(chunk: Buffer): void {
    if (this.isFull) return;
    if (this.keepsAll) this.chunks.raw.push(chunk);
    this.keep(this.masker.push(chunk));
  }

  /** For when the destination has come to its own end. */
  end(): void {
    if (!this.isFull) this.keep(this.masker.end());
    this.hasEnded = true;
  }

  /** What the model gets, of the masked text or of one that was made from it. */
  text(call: Call, bytes = this.masked): string {
    if (this.isWhole && !isUtf8(bytes))
      call.warn("The answer is not UTF-8 text, so some of its bytes are shown as U+FFFD.");
    return bytes.toString("utf8", 0, MAX_SHOWN_BYTES);
  }

  private keep(masked: Buffer): void {
    this.chunks.masked.push(masked);
    this.size += masked.length;
  }
}
