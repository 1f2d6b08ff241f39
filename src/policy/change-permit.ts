import { isLabel } from "../entry/labels.ts";
import type { EntryName } from "../entry/names.ts";
import type { Call } from "../system/call.ts";
import { PassError } from "../system/errors.ts";
import { quote } from "../system/text.ts";
import type { Approvals } from "./approvals.ts";
import type { AuditLog } from "./audit.ts";
import type { Gates } from "./gates.ts";
import { type Levels, sealed } from "./levels.ts";
import { Outline } from "./outline.ts";
import type { ApprovalItem } from "./questions.ts";
import type { Scope } from "./scope.ts";

/** The gate for each kind of step. The last three are about a folder: its recipients, or all that is in it. */
const GATES = {
  write: "write",
  copy: "write",
  reencrypt: "destructive",
  remove: "destructive",
  merge: "write",
  receive: "network",
  pull: "network",
  folder: "destructive",
  copyFolder: "write",
} as const;

function isOfFolder({ kind }: Intent): boolean {
  return kind === "pull" || kind === "folder" || kind === "copyFolder";
}

/**
 * Where a change's new value comes from: the model, the user at a dialog, a grant's own order, or a page or an API
 * that the model saves it from.
 */
export type Author = "model" | "user" | "grant" | "site";

/** One thing that a change is about to do. */
export interface Intent {
  kind: keyof typeof GATES;
  /** An entry, or for the last three kinds a folder. */
  name: string;
  /** The entry whose value is copied. */
  from?: EntryName;
  /** The SHA-256 of the file that the value is taken from. */
  digest?: string | null;
  /** What of an existing entry is lost, and the SHA-256 of its file. */
  replaces?: { what: "password" | "entry"; digest: string | null } | undefined;
  /** For a value that a site issues: who could get it beside the store's usual readers, and beside that site. */
  exposure?: { keys: string[]; sites: string[] };
  /** The field names that an edit was given. */
  fields?: string[];
  /** The keys that could not read this secret, or in this folder, and then can. */
  gained?: string[];
  /** The sites that this password could not be sent to, and then can. */
  sites?: string[];
  /** Whether the caller gets to see the new password. */
  isShown?: boolean;
  /** Whether the caller's choices leave a generated password easy to guess. */
  isGuessable?: boolean;
  /** Whether the new password goes into a page. */
  isFilled?: boolean;
  /** Whether an old version comes back from before a change that this product did not make. */
  predatesOutsideChange?: boolean;
}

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
  private asked: { items: ApprovalItem[]; approvedFor: string; isApproved: boolean } | undefined;

  constructor(
    private readonly rules: Rules,
    private readonly call: Call,
    readonly author: Author,
  ) {}

  /** Throws if the step is never allowed. */
  check(intent: Intent): void {
    const { kind, name, from = name, fields = [] } = intent;
    const { scope, levels, gates } = this.rules;
    gates.check(GATES[kind]);
    if (isOfFolder(intent)) return void scope.checkFolder(name);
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
    const { audit } = this.rules;
    const items = this.concernsOf(intents);
    // An answer holds for the very files that it was given for.
    const approvedFor =
      items.length > 0 ? JSON.stringify([items, intents.map(({ digest, replaces }) => [digest, replaces])]) : "";
    if (items.length > 0 && !this.asked) this.asked = { items, approvedFor, isApproved: false };
    if (items.length > 0 && !this.asked!.isApproved) return undefined;
    if (items.length > 0 && approvedFor !== this.asked!.approvedFor) {
      throw new PassError(
        "conflict",
        "The store changed while the user was asked, so nothing was changed.",
        "Try again.",
      );
    }
    const shown = intents.filter(({ isShown }) => isShown).map(({ name }) => name);
    const gained = [...new Set(intents.flatMap((intent) => intent.gained ?? []))];
    Object.assign(
      this.call.record,
      shown.length > 0 && { names: shown },
      gained.length > 0 && { to: [...new Set([this.call.record.to ?? [], gained].flat())] },
    );
    const touched = intents.filter((intent) => !isOfFolder(intent)).flatMap(({ from, name }) => [from ?? name, name]);
    audit.begin({ ...this.call.record, ...(!isRehearsal && { changed: [...new Set(touched)] }) });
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
    await this.rules.approvals.once(this.asked!.items, this.call);
    this.asked!.isApproved = true;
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

  /** Each of these gives a secret away. */
  private concernsOf(intents: Intent[]): ApprovalItem[] {
    const { levels, gates, approvals } = this.rules;
    const isAllowed = intents.some(({ name }) => levels.isAsked(name)) ? approvals.allowed() : () => false;
    const asksAboutOpenEntries = !gates.isOpen("destructive");
    const items: ApprovalItem[] = [];
    const note = (
      isOfConcern: (intent: Intent) => unknown,
      make: (names: string[], found: Intent[]) => ApprovalItem,
    ): void => {
      const found = intents.filter(isOfConcern);
      if (found.length > 0) items.push(make([...new Set(found.map(({ from, name }) => from ?? name))], found));
    };
    const keysOf = (found: Intent[]): string[] => [...new Set(found.flatMap(({ gained }) => gained!))];
    const mustAskToSee = ({ name, digest }: Intent): boolean =>
      levels.of(name) === "asked" && !isAllowed(name) && !approvals.isRemembered(name, digest, "all");

    note(
      (it) => !isOfFolder(it) && it.gained?.length && (asksAboutOpenEntries || this.mustConceal(it.from ?? it.name)),
      (names, found) => ({ kind: "share", names, keys: keysOf(found) }),
    );
    note(
      (it) => isOfFolder(it) && it.gained?.length && (asksAboutOpenEntries || levels.guardsAnyIn(it.name)),
      (names, found) => ({ kind: "shareFolder", names, keys: keysOf(found) }),
    );
    note(
      ({ exposure }) => exposure?.keys.length,
      (names, found) => ({ kind: "share", names, keys: found.flatMap(({ exposure }) => exposure?.keys ?? []) }),
    );
    note(
      ({ exposure }) => exposure?.sites.length,
      (names, found) => ({ kind: "saveFor", names, sites: found.flatMap(({ exposure }) => exposure?.sites ?? []) }),
    );
    // Under another name, the person would not know what they are asked about.
    note(
      ({ from, name }) => from && from !== name && levels.isAsked(from),
      (names, found) => ({ kind: "move", names, to: found.map(({ name }) => name) }),
    );
    note(
      ({ sites }) => sites?.length,
      (names, found) => ({ kind: "site", names, sites: [...new Set(found.flatMap(({ sites }) => sites!))] }),
    );
    note(
      ({ name, predatesOutsideChange }) => predatesOutsideChange && (levels.mayDiffer || isAllowed(name)),
      (names) => ({ kind: "restore", names }),
    );
    note(
      ({ name, isGuessable, isShown, isFilled }) => isGuessable && !isShown && (isFilled || this.mustConceal(name)),
      (names) => ({ kind: "guessable", names }),
    );
    note(
      (it) => it.isShown && mustAskToSee(it),
      (names) => ({ kind: "see", disclosure: "password", names }),
    );
    note(
      (it) => it.fields?.every(isLabel) === false && mustAskToSee(it),
      (names) => ({ kind: "see", disclosure: "labels", names }),
    );
    // Replacing needs no approval by itself, but a question must not leave it out.
    for (const what of items.length > 0 ? (["password", "entry"] as const) : []) {
      const names = intents.filter(({ replaces }) => replaces?.what === what).map(({ name }) => name);
      if (names.length > 0) items.push({ kind: "replace", what, names });
    }
    return items;
  }
}
