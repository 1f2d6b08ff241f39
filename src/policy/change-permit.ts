import { isLabel } from "../entry/labels.ts";
import type { EntryName } from "../entry/names.ts";
import { addDestinations, type Call } from "../system/call.ts";
import { PassError } from "../system/errors.ts";
import { quote } from "../system/text.ts";
import type { Approvals } from "./approvals.ts";
import type { AuditLog } from "./audit.ts";
import { itemsToApprove } from "./change-approvals.ts";
import type { Gates } from "./gates.ts";
import { GATE_FOR, type Intent, isOfFolder } from "./intents.ts";
import { type Levels, sealed } from "./levels.ts";
import { Outline } from "./outline.ts";
import type { ApprovalItem } from "./questions.ts";
import type { Scope } from "./scope.ts";

export type { Intent };

/**
 * Where a change's new value comes from: the model, the user at a dialog, a grant's own order, or a page or an API
 * that the model saves it from.
 */
export type Author = "model" | "user" | "grant" | "site";

export interface Rules {
  scope: Scope;
  levels: Levels;
  gates: Gates;
  approvals: Approvals;
  audit: AuditLog;
}

/** The right to begin one call's change. `check` judges each step of it, and `conclude` the whole. */
export class ChangePermit {
  /** What the change needs approved, and whether the person has. */
  private question: { items: ApprovalItem[]; subject: string; isApproved: boolean } | undefined;

  constructor(
    private readonly rules: Rules,
    /** Says which store it is for. */
    readonly mountPoint: string,
    private readonly call: Call,
    readonly author: Author,
  ) {}

  /** Throws if the permit is for another store. */
  checkStore(mountPoint: string): void {
    if (mountPoint !== this.mountPoint) throw new Error("The permit is for another store.");
  }

  /** Throws if the step is never allowed. */
  check(intent: Intent): void {
    const { kind, name, from = name, fields = [] } = intent;
    const { scope, levels, gates } = this.rules;
    gates.check(GATE_FOR[kind]);
    if (isOfFolder(intent)) {
      scope.checkFolder(name);
      return;
    }
    for (const each of [from, name]) scope.check(each);
    // These bring no value that the caller has chosen.
    if (kind === "reencrypt" || kind === "merge" || kind === "receive") return;
    // If the model could change what a grant sends, it could have the masker confirm its guesses.
    const granted = [from, name].find((each) => levels.isGranted(each));
    if (granted && this.author !== "user" && this.author !== "grant") {
      throw new PassError("sealed", `A grant uses ${quote(granted)}.`, "Only the user can change it: call ask_secret.");
    }
    if (levels.of(from) !== "sealed") return;
    if (intent.isShown) throw sealed(name);
    if (levels.of(name) !== "sealed") {
      throw new PassError("sealed", `${quote(from)} is sealed and its new name would not be.`, "Choose a sealed name.");
    }
    // Free text with a colon in it is a field too, so a call that names any key could test guesses at that text.
    if (!fields.every(isLabel)) {
      const cause = `${quote(name)} is sealed, and that field name could be part of its value.`;
      throw new PassError("sealed", cause, "Give a plain label: up to three words, with at most two digits.");
    }
  }

  /**
   * If the whole change may go ahead, writes its line in the audit log and gives the keys that gain by it. Undefined
   * if the person must approve first: give up the lock, call `ask`, and draft it again.
   */
  conclude(intents: Intent[], isRehearsal: boolean): string[] | undefined {
    const items = itemsToApprove(intents, this.rules);
    if (items.length > 0 && !this.isApproved(items, intents)) return undefined;

    const { record } = this.call;
    const shown = intents.filter((intent) => intent.isShown).map((intent) => intent.name);
    if (shown.length > 0) record.names = shown;
    const gained = [...new Set(intents.flatMap((intent) => intent.gained ?? []))];
    if (gained.length > 0) addDestinations(record, gained);
    const touched = intents.filter((intent) => !isOfFolder(intent)).flatMap(({ from, name }) => [from ?? name, name]);
    this.rules.audit.begin(record, isRehearsal ? undefined : [...new Set(touched)]);
    return gained;
  }

  /** For a pull or a push, which can touch and name any entry. Throws unless the scope holds them all. */
  concludeSync(): void {
    this.rules.gates.check("network");
    this.rules.scope.checkFolder("");
    this.rules.audit.begin(this.call.record);
  }

  /** Returns if the person approves what `conclude` found. Otherwise throws. */
  async ask(): Promise<void> {
    if (!this.question) throw new Error("There is nothing to ask.");
    await this.rules.approvals.once(this.question.items, this.question.subject, this.call);
    this.question.isApproved = true;
  }

  /** An approval to see an entry outlasts the model's own edits, but covers no secret that came from elsewhere. */
  noteEdit(name: string, before: string | null, after: string | null): void {
    if (this.author === "model") this.rules.approvals.noteEdit(name, before, after);
  }

  /** Whether nothing about the change, not even that it changed nothing, may depend on this entry's value. */
  mustConceal(name: string): boolean {
    return this.rules.levels.of(name) !== "open";
  }

  outline(name: EntryName, plaintext: Buffer): Outline {
    return new Outline(this.rules.levels, name, plaintext);
  }

  /** Whether the person has approved just these items, for just these files. Throws `conflict` if they approved others. */
  private isApproved(items: ApprovalItem[], intents: Intent[]): boolean {
    const files = intents.map(({ digest, replaces }) => ({ digest, replaces }));
    const subject = JSON.stringify({ items, files });
    this.question ??= { items, subject, isApproved: false };
    if (!this.question.isApproved) return false;
    if (this.question.subject === subject) return true;
    throw new PassError(
      "conflict",
      "The store changed while the user was asked, so nothing was changed.",
      "Try again.",
    );
  }
}
