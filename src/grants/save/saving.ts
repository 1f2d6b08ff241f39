// Stores what a destination hands out, without showing it.

import type { Edit } from "../../entry/edit.ts";
import { spellingsOfSeed } from "../../entry/otp.ts";
import type { Part } from "../../entry/parts.ts";
import { meansSeed } from "../../entry/seed.ts";
import { type Label, MASK } from "../../mask/masker.ts";
import { piecesOf } from "../../mask/pieces.ts";
import type { Secrets } from "../../mask/secrets.ts";
import type { Reference } from "../../references/references.ts";
import type { Call } from "../../system/call.ts";
import { invalid, misconfigured, toPassError } from "../../system/errors.ts";
import { matchesWhole } from "../../system/patterns.ts";
import { isText } from "../../system/text.ts";
import type { Slot, SlotRequest } from "../../vault/slots.ts";
import type { Operations } from "../../vault/vault.ts";
import type { Capture } from "../capture.ts";
import { type Former, readFormer, USE_BODY } from "./old-value.ts";
import { looksLikeKey } from "./placeholders.ts";
import { type Found, onlyValueAt, pointedAt } from "./pointer.ts";

const SAVED = "[saved]";
/** No key holds these, but a progress line or a coloured one does. */
const CONTROLS = /(?![\t\n]|\r\n)[\p{Cc}\p{Cs}]/u;

export interface SaveOrder {
  /** A JSON pointer, or empty for all. */
  from: string;
  to: Reference;
  /** For a grant's own order: what the whole value must match. */
  pattern?: string | undefined;
}

/** Where an entry keeps a part. Its one-time codes come from a field. */
function storedAs(part: Part): Exclude<Part, "otp"> {
  return part === "otp" ? { field: "otpauth" } : part;
}

function fieldOf(part: Part): string | undefined {
  const stored = storedAs(part);
  return typeof stored === "object" ? stored.field : undefined;
}

/** The slot for a part of an entry. Only a grant's own order may replace a value. */
export function openPart(
  vault: Operations<"uses">,
  { name, part }: Reference,
  source: SlotRequest["source"],
): Promise<Slot> {
  const modelsMode = part === "body" ? "create" : "add";
  return vault.openSlot({
    name,
    field: fieldOf(part),
    mode: source === "grant" ? "replace" : modelsMode,
    source,
    isBody: part === "body",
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

function isSeed(part: Part): boolean {
  return meansSeed(fieldOf(part) ?? "");
}

/** The value, its pieces, and the ways in which sites write a seed. */
function spellingsOf(value: string, part: Part): string[] {
  return [value, ...piecesOf(`${value}\n`), ...(isSeed(part) ? spellingsOfSeed(value) : [])];
}

/** Whether no secret in the text reaches into this stretch of it, or across it. */
function isClearOf(secrets: Secrets, text: Buffer, start: number, end: number): boolean {
  const [before, after] = [text.subarray(0, start), text.subarray(end)].map((side) => secrets.maskBytes(side));
  return secrets.maskBytes(text).equals(Buffer.concat([before!, text.subarray(start, end), after!]));
}

export interface Saved {
  change: string;
  /** The answer as the model may see it. */
  text: string;
  /** For masking what else came with the answer. The key is now among the call's secrets. */
  label: Label;
}

/** One call's saving. All that could stop it has been checked by the time that this exists. */
export class Saving {
  private constructor(
    private readonly order: SaveOrder,
    private readonly slot: Slot,
    /** Only for a grant's own order. */
    private readonly former: Former | undefined,
  ) {}

  /** The value that is to be replaced is added to `secrets`, since the answer may repeat it. */
  static async open(
    vault: Operations<"uses">,
    order: SaveOrder,
    source: SlotRequest["source"],
    secrets: Secrets,
  ): Promise<Saving> {
    const { part } = order.to;
    const slot = await openPart(vault, order.to, source);
    if (source !== "grant") return new Saving(order, slot, undefined);
    const former = await readFormer(vault, slot, storedAs(part));
    if (order.pattern === undefined && former.value.includes("\n")) {
      const cause =
        "Nothing was sent: the grant replaces a value of several lines, and its `save` takes only one word.";
      throw misconfigured(cause, "Ask the user to give that `save` a `pattern`.");
    }
    for (const each of [...spellingsOf(former.value, part), ...spellingsOf(former.also, "body")])
      secrets.add(each, "issued");
    return new Saving(order, slot, former);
  }

  /** An answer that cannot be saved from is withheld, since the key may be in it or `beside` it, in the headers or on stderr. */
  async take(capture: Capture, beside: Buffer, call: Call): Promise<Saved> {
    const { raw, isWhole, secrets } = capture;
    const { from, to, pattern } = this.order;
    const refusal = async (cause: string, fix = ""): Promise<Error> =>
      invalid(
        `The call was made, but nothing was saved: ${cause}.`,
        `${await this.keep(capture, beside)} ${fix}`.trim(),
      );
    const found = isWhole && isText(raw) ? onlyValueAt(raw, from) : undefined;
    const value = found?.value.trim() ?? "";
    // One message for all, so that a refusal tells nothing of what is masked.
    if (!found || CONTROLS.test(value) || !this.isNew(found, capture)) {
      throw await refusal(
        "the answer is cut short or of another format, or it has no one such value that is free of masked secrets",
      );
    }
    if (to.part === "password" && value.includes("\n") && this.slot.entry.lineCount > 0)
      throw await refusal("the value has several lines, and the entry exists", this.former ? USE_BODY : "");
    if (this.former && !(pattern === undefined ? looksLikeKey(value) : matchesWhole(pattern, value)))
      throw await refusal("the value may be an error message, as it does not fit the `pattern` of the grant's `save`");
    const { change } = await this.slot
      .fill(editFor(to.part, value, this.slot), { answer: Buffer.concat([beside, raw]) })
      .catch((error: unknown) => {
        throw toPassError(error).about("A new key was issued, and not saved.");
      });
    if (value === this.former?.value) call.warn("The answer gave the value that the entry held already.");

    const spellings = spellingsOf(value, to.part);
    for (const each of spellings) secrets.add(each, "issued");
    const saved = new Set(spellings.map((each) => each.trim()));
    const label: Label = (secret) => (saved.has(secret) ? SAVED : MASK);
    const hide = (bytes: Buffer): string => secrets.maskBytes(bytes, label).toString();
    const text =
      from === "" ? SAVED : `${hide(raw.subarray(0, found.start))}"${SAVED}"${hide(raw.subarray(found.end))}`;
    return { change, text: capture.text(call, Buffer.from(text)), label };
  }

  /**
   * Whether the answer to a request that failed may hold the key all the same. A value inside a granted document
   * does not count, or pointers could map that document.
   */
  mayHoldKey({ raw, isWhole, secrets }: Capture): boolean {
    if (!isWhole) return true;
    const found = this.order.from === "" ? [] : pointedAt(raw, this.order.from);
    const granted = secrets.unmistakable();
    // Each test masks the whole answer, so only the first and the last value are tried.
    const ends = found.filter((_, index) => index === 0 || index === found.length - 1);
    return ends.some(({ start }) => isClearOf(granted, raw, start, start));
  }

  /** Keeps an answer encrypted, after what came beside it, and says how to get it. */
  async keep({ raw }: Capture, beside: Buffer): Promise<string> {
    const all = Buffer.concat([beside, raw]);
    return all.length > 0 ? `The answer is withheld. ${(await this.slot.rescue(all)).advice}` : "";
  }

  /**
   * Whether the value neither holds a secret nor is part of one. The model may later see what it has chosen to save.
   * What a grant saves is sealed, and may well hold a user's name, or lines of the file that it replaces.
   */
  private isNew({ start, end, value }: Found, { raw, secrets: all }: Capture): boolean {
    const secrets = this.former ? all.unmistakable(this.former.value) : all;
    return !value.includes(MASK) && secrets.mask(value) === value && isClearOf(secrets, raw, start, end);
  }
}
