// Stores a secret that an API or a program hands out, without showing it to the model.
import { spellingsOfSeed } from "../../entry/otp.ts";
import type { Part } from "../../entry/parts.ts";
import { meansSeed } from "../../entry/seed.ts";
import { type Label, MASK } from "../../mask/masker.ts";
import { piecesOf } from "../../mask/pieces.ts";
import type { Secrets } from "../../mask/secrets.ts";
import type { Reference } from "../../references/references.ts";
import type { Call } from "../../system/call.ts";
import { invalid, misconfigured, type PassError, toPassError } from "../../system/errors.ts";
import { matchesWhole } from "../../system/patterns.ts";
import { isText } from "../../system/text.ts";
import type { Slot } from "../../vault/slots.ts";
import type { Operations } from "../../vault/vault.ts";
import type { Capture } from "../capture.ts";
import { type OldValue, readOldValue, USE_BODY } from "./old-value.ts";
import { looksLikeKey } from "./placeholders.ts";
import { onlyValueAt, type PointerMatch, pointedAt } from "./pointer.ts";
import { editFor, fieldOf, openSlotFor, storedAs } from "./slot.ts";

const SAVED = "[saved]";
/** Other than tabs and line ends. No key holds these, but a progress line or a coloured one does. */
const CONTROL_CHARACTERS = /(?![\t\n]|\r\n)[\p{Cc}\p{Cs}]/u;

/** The `save` of a grant, or of the model's call. */
export interface SaveOptions {
  /** A JSON pointer into the answer, or "" for all of it. */
  from: string;
  to: Reference;
  /** Only in a grant: what the whole value must match. */
  pattern?: string | undefined;
}

export interface SaveResult {
  change: string;
  /** The answer as the model may see it. */
  text: string;
  /** For masking the headers or stderr: it shows the new secret as "[saved]". */
  label: Label;
}

/** The value, its pieces, and the ways in which sites write it if it is an OTP seed. */
function spellingsOf(value: string, part: Part): string[] {
  const spellings = [value, ...piecesOf(`${value}\n`)];
  const field = fieldOf(part);
  if (field !== undefined && meansSeed(field)) spellings.push(...spellingsOfSeed(value));
  return spellings;
}

/** Whether no secret in the text overlaps this range. If so, masking only around it gives the same as masking all. */
function isOutsideSecrets(secrets: Secrets, text: Buffer, start: number, end: number): boolean {
  const before = secrets.maskBytes(text.subarray(0, start));
  const after = secrets.maskBytes(text.subarray(end));
  return secrets.maskBytes(text).equals(Buffer.concat([before, text.subarray(start, end), after]));
}

/**
 * Saves from one answer. It is made before the call goes out, and that throws if the store could not take a value.
 * `metadata` is what came beside the answer, unmasked: a response's status and headers, or a program's stderr.
 */
export class Saver {
  private constructor(
    private readonly options: SaveOptions,
    private readonly slot: Slot,
    /** Set if and only if the `save` is the grant's own. */
    private readonly old: OldValue | undefined,
  ) {}

  /** For the model's `save`, which replaces nothing. `issuer` is the API's origin, or null for a program. */
  static async forModel(vault: Operations<"uses">, options: SaveOptions, issuer: string | null): Promise<Saver> {
    return new Saver(options, await openSlotFor(vault, options.to, { issuer }), undefined);
  }

  /** For a grant's own `save`. The value that it replaces is added to `secrets`, since the answer may repeat it. */
  static async forGrant(vault: Operations<"uses">, options: SaveOptions, secrets: Secrets): Promise<Saver> {
    const { part } = options.to;
    const slot = await openSlotFor(vault, options.to, "grant");
    const old = await readOldValue(vault, slot, storedAs(part));
    if (options.pattern === undefined && old.value.includes("\n")) {
      throw misconfigured(
        "Nothing was sent: the grant replaces a value of several lines, and its `save` takes only one word.",
        "Ask the user to give that `save` a `pattern`.",
      );
    }
    for (const spelling of spellingsOf(old.value, part)) secrets.add(spelling, "issued");
    for (const spelling of spellingsOf(old.related, "body")) secrets.add(spelling, "issued");
    return new Saver(options, slot, old);
  }

  /** Stores the new secret and adds it to the call's secrets. If it throws, the answer is kept encrypted and not shown. */
  async save(answer: Capture, metadata: Buffer, call: Call): Promise<SaveResult> {
    const { raw, secrets } = answer;
    const { part } = this.options.to;
    const match = await this.findValue(answer, metadata);
    const value = match.value.trim();
    const change = await this.store(value, Buffer.concat([metadata, raw]));
    if (value === this.old?.value) call.warn("The answer gave the value that the entry held already.");

    const spellings = spellingsOf(value, part);
    for (const spelling of spellings) secrets.add(spelling, "issued");
    const saved = new Set(spellings.map((spelling) => spelling.trim()));
    const label: Label = (secret) => (saved.has(secret) ? SAVED : MASK);

    let masked = SAVED;
    if (this.options.from !== "") {
      const before = secrets.maskBytes(raw.subarray(0, match.start), label).toString();
      const after = secrets.maskBytes(raw.subarray(match.end), label).toString();
      masked = `${before}"${SAVED}"${after}`;
    }
    return { change, text: answer.text(call, Buffer.from(masked)), label };
  }

  /**
   * Whether the answer to a request that failed may hold a new key all the same. A value inside an echoed secret does
   * not count, or the model could try pointers to learn the structure of that secret.
   */
  mayHoldKey({ raw, isComplete, secrets }: Capture): boolean {
    if (!isComplete) return true;
    if (this.options.from === "") return false;
    const matches = pointedAt(raw, this.options.from);
    const sent = secrets.unmistakable();
    // Each test masks the whole answer, so only the first and the last value are tried.
    const firstAndLast = matches.filter((_, index) => index === 0 || index === matches.length - 1);
    return firstAndLast.some(({ start }) => isOutsideSecrets(sent, raw, start, start));
  }

  /** Keeps an answer encrypted outside the store. Returns how the user can get it, or "" if there is nothing to keep. */
  async rescue(answer: Capture, metadata: Buffer): Promise<string> {
    const everything = Buffer.concat([metadata, answer.raw]);
    if (everything.length === 0) return "";
    const { advice } = await this.slot.rescue(everything);
    return `The answer is withheld. ${advice}`;
  }

  /** Returns the value to save. If there is none that may be saved, it rescues the answer and throws. */
  private async findValue(answer: Capture, metadata: Buffer): Promise<PointerMatch> {
    const { raw, isComplete } = answer;
    const { from, to, pattern } = this.options;
    const refusal = async (cause: string, fix = ""): Promise<PassError> => {
      const advice = await this.rescue(answer, metadata);
      return invalid(`The call was made, but nothing was saved: ${cause}.`, `${advice} ${fix}`.trim());
    };

    const match = isComplete && isText(raw) ? onlyValueAt(raw, from) : undefined;
    // One message for all of these, so that a refusal tells nothing about what is masked.
    if (!match || CONTROL_CHARACTERS.test(match.value.trim()) || !this.isNewSecret(match, answer)) {
      throw await refusal(
        "the answer is incomplete or in another format, or `from` does not point at exactly one value, or that value overlaps a masked secret",
      );
    }
    const value = match.value.trim();
    if (to.part === "password" && value.includes("\n") && this.slot.entry.lineCount > 0) {
      throw await refusal("the value has several lines, and the entry exists", this.old ? USE_BODY : "");
    }
    if (this.old) {
      const fits = pattern === undefined ? looksLikeKey(value) : matchesWhole(pattern, value);
      if (!fits) {
        throw await refusal(
          "the value may be an error message, as it does not fit the `pattern` of the grant's `save`",
        );
      }
    }
    return match;
  }

  /**
   * Whether the value neither holds a secret nor is part of one, since the model may later read what it chose to save.
   * What a grant saves is sealed, so that may hold a user name, or lines of the file that it replaces.
   */
  private isNewSecret({ start, end, value }: PointerMatch, answer: Capture): boolean {
    const secrets = this.old ? answer.secrets.unmistakable(this.old.value) : answer.secrets;
    if (value.includes(MASK) || secrets.mask(value) !== value) return false;
    return isOutsideSecrets(secrets, answer.raw, start, end);
  }

  /** Returns the id of the change. */
  private async store(value: string, wholeAnswer: Buffer): Promise<string> {
    try {
      const edit = editFor(this.options.to.part, value, this.slot);
      const { change } = await this.slot.fill(edit, { answer: wholeAnswer });
      return change;
    } catch (error) {
      throw toPassError(error).about("A new key was issued, and not saved.");
    }
  }
}
