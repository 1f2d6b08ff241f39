import { isUtf8 } from "node:buffer";
import type { Call } from "../system/call.ts";
import { KIB } from "../system/text.ts";
import { Masker, type Secrets } from "./mask.ts";

const MAX_CAPTURED_BYTES = 256 * KIB;

/** What a destination sends back: masked first and cut afterwards, so that a cut never leaves half a value. */
export class Capture {
  private readonly masker: Masker;
  private readonly chunks: Buffer[] = [];
  private size = 0;

  constructor(secrets: Secrets) {
    this.masker = new Masker(secrets);
  }

  get isFull(): boolean {
    return this.size > MAX_CAPTURED_BYTES;
  }

  push(chunk: Buffer): void {
    if (!this.isFull) this.keep(this.masker.push(chunk));
  }

  /** `isWhole` says that the destination came to its own end. */
  text(isWhole: boolean, call: Call): string {
    if (isWhole && !this.isFull) this.keep(this.masker.end());
    const bytes = Buffer.concat(this.chunks);
    if (isWhole && !this.isFull && !isUtf8(bytes))
      call.warn("The answer is not UTF-8 text, so some of its bytes are shown as U+FFFD.");
    return bytes.toString("utf8", 0, MAX_CAPTURED_BYTES);
  }

  private keep(masked: Buffer): void {
    this.chunks.push(masked);
    this.size += masked.length;
  }
}
