// Stores what a destination hands out, without showing it.

import type { Edit } from "../entry/edit.ts";
import type { Part } from "../entry/parts.ts";
import type { Call } from "../system/call.ts";
import { invalid } from "../system/errors.ts";
import { isText, KIB } from "../system/text.ts";
import type { Slot } from "../vault/slots.ts";
import type { Reach } from "../vault/vault.ts";
import type { Capture } from "./capture.ts";
import { piecesOf } from "./filler.ts";
import { MASK, Secrets } from "./mask.ts";
import type { Reference } from "./references.ts";

const SAVED = "[saved]";

export interface SaveOrder {
  /** A JSON pointer, or empty for all. */
  from: string;
  to: Reference;
}

/** The slot for a part of an entry. Only a grant's own order may replace a value. */
export function openPart(vault: Reach<"uses">, { name, part }: Reference, isGrantsOwn: boolean): Promise<Slot> {
  const field = typeof part === "object" ? part.field : part === "otp" ? "otpauth" : undefined;
  const mode = isGrantsOwn ? "replace" : part === "body" ? "create" : "add";
  return vault.openSlot({
    name,
    field,
    mode,
    isByUser: isGrantsOwn,
    fix: "`save` replaces no value: choose another name or field.",
  });
}

/** A value of several lines, such as a key file, is the whole of a new entry. */
export function editFor(part: Part, value: string, { entry }: Slot): Edit | { text: string } {
  if (typeof part === "object") return { set: { [part.field]: value } };
  if (part === "otp") return { otpUri: value };
  return part === "body" || (value.includes("\n") && entry.lineCount === 0)
    ? { text: `${value}\n` }
    : { password: value };
}

/** Throws for a whole number that JavaScript has rounded. */
function exactly(_: string, value: unknown): unknown {
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) throw new RangeError("rounded");
  return value;
}

/** The value at a pointer, and the text with it replaced if masking could not find it there. */
function pointedAt(text: string, pointer: string): { value: string; rest: string } | undefined {
  if (pointer === "") return { value: text.replace(/\r?\n$/, ""), rest: SAVED };
  try {
    const document: unknown = JSON.parse(text.replace(/^\ufeff/, ""));
    const keys = pointer
      .split("/")
      .slice(1)
      .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
    // Never into a string, whose characters could be saved and read one by one.
    const inside = (above: unknown, key: string): unknown =>
      above instanceof Object && Object.hasOwn(above, key) ? Reflect.get(above, key) : undefined;
    const last = keys.pop()!;
    const holder = keys.reduce(inside, document);
    const found = inside(holder, last);
    if (typeof found === "string") return { value: found, rest: text };
    if (!found || typeof found === "boolean") return undefined;
    Reflect.set(holder as object, last, SAVED);
    return { value: JSON.stringify(found, exactly), rest: JSON.stringify(document) };
  } catch {
    return undefined;
  }
}

/** One call's saving. All that could stop it has been checked by the time that this exists. */
export class Saving {
  /** Replaces the saved value in the rest of the answer. */
  readonly saved = new Secrets([], SAVED);

  private constructor(
    private readonly order: SaveOrder,
    private readonly slot: Slot,
    private readonly isGrantsOwn: boolean,
  ) {}

  static async open(vault: Reach<"uses">, order: SaveOrder, isGrantsOwn: boolean): Promise<Saving> {
    return new Saving(order, await openPart(vault, order.to, isGrantsOwn), isGrantsOwn);
  }

  /**
   * Gives the answer as the model may see it. One that cannot be saved from is withheld, since the key may be in it or
   * `beside` it, in the headers or on stderr.
   */
  async take(capture: Capture, beside: Buffer, call: Call): Promise<{ text: string; change: string }> {
    const { from, to } = this.order;
    const { raw, masked, isWhole, secrets } = capture;
    const { value = "" } = (isWhole && isText(raw) && pointedAt(raw.toString(), from)) || {};
    const { value: shown, rest = SAVED } = pointedAt(masked.toString(), from) ?? {};
    // The model may later see what it has chosen to save, so that must have come through the masking whole. What a
    // grant saves is sealed, and may well hold a user's name.
    const isClean = this.isGrantsOwn
      ? secrets.unmistakable().mask(value) === value
      : shown === value && secrets.mask(value) === value;
    // One message for all, so that a refusal tells nothing of what is masked.
    if (!value.trim() || value.includes("\0") || value.includes(MASK) || !isClean) {
      const cause =
        "the answer is no text, is cut short, or has no such value, or the value holds a secret that is masked";
      throw invalid(`The call was made, but nothing was saved: ${cause}.`, await this.keep(capture, beside));
    }
    const { change } = await this.slot.fill(editFor(to.part, value.trim(), this.slot));
    for (const each of [value, secrets.mask(value), ...piecesOf(value)]) if (each !== MASK) this.saved.add(each);
    return { text: capture.text(call, Buffer.from(this.saved.mask(secrets.mask(rest)))), change };
  }

  /** Whether the answer to a request that failed has a value at the pointer all the same. */
  pointsInto({ raw }: Capture): boolean {
    return this.order.from !== "" && pointedAt(raw.toString(), this.order.from) !== undefined;
  }

  /** Keeps an answer encrypted, after what came beside it, and says how to get it. */
  async keep({ raw }: Capture, beside: Buffer): Promise<string> {
    const text = raw.toString("utf8", 0, 64 * KIB);
    for (const each of [text, ...piecesOf(`${text}\n`)]) this.saved.add(each);
    const all = Buffer.concat([beside, raw]);
    return all.length > 0 ? `The answer is withheld. ${await this.slot.rescue(all)}` : "";
  }
}
