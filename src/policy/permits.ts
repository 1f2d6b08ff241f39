// Only policy.ts may make these: everywhere else the linter allows nothing but their types to be imported.
import { type Body, isLabel, parseBody } from "../entry/body.ts";
import type { EntryName } from "../entry/names.ts";
import { type Part, valueOfPart } from "../entry/parts.ts";
import { PassError } from "../system/errors.ts";
import { quote } from "../system/text.ts";
import type { Levels } from "./levels.ts";
import { Outline } from "./outline.ts";
import type { Scope } from "./scope.ts";

/** What opening an entry gives, for each kind of permit. */
export interface Views {
  show: Body;
  inspect: Outline;
  use: (part: Part) => string;
}

export type Use = keyof Views;

const VIEWS: { [U in Use]: (plaintext: Buffer, name: string, levels: Levels) => Views[U] } = {
  show: parseBody,
  inspect: (plaintext, name, levels) => new Outline(levels, name, plaintext),
  use: (plaintext) => (part) => valueOfPart(parseBody(plaintext), part),
};

/** The right to open certain entries for one purpose. */
export class Permit<U extends Use> {
  readonly #names: Set<string>;

  constructor(
    private readonly levels: Levels,
    private readonly use: U,
    names: EntryName[],
  ) {
    this.#names = new Set(names);
  }

  has(name: EntryName): boolean {
    return this.#names.has(name);
  }

  /** Gives what turns this entry's plaintext into all that the holder gets. Throws if the permit is for others. */
  viewer(name: EntryName): (plaintext: Buffer) => Views[U] {
    if (!this.has(name)) throw new Error("The permit is for other entries.");
    return (plaintext) => VIEWS[this.use](plaintext, name, this.levels);
  }
}

/** One thing that a change is about to do. */
export type Intent =
  | { kind: "write"; name: EntryName; fields?: string[] }
  | { kind: "copy"; from: EntryName; name: EntryName }
  | { kind: "remove" | "reencrypt"; name: EntryName }
  /** Changes who can read a folder, or anything at all in it. */
  | { kind: "folder"; folder: string };

/** The right to begin a change. Each step of it is judged by `check`. */
export class ChangePermit {
  constructor(
    private readonly scope: Scope,
    private readonly levels: Levels,
    /** Whether the new value is typed by the user. Only then may an entry change that a grant uses. */
    private readonly isByUser: boolean,
  ) {}

  /** Throws unless the step is allowed. */
  check(intent: Intent): void {
    if (intent.kind === "folder") return void this.scope.checkFolder(intent.folder);
    const names = intent.kind === "copy" ? [intent.from, intent.name] : [intent.name];
    for (const name of names) this.scope.check(name);
    if (intent.kind === "reencrypt") return;
    // If the model could change what a grant sends, it could have the masker confirm its guesses.
    const granted = names.find((name) => this.levels.isGranted(name));
    if (granted && !this.isByUser) {
      throw new PassError("sealed", `A grant uses ${quote(granted)}.`, "Only the user can change it: call ask_secret.");
    }
    if (intent.kind === "copy" && this.mustConceal(intent.from) && !this.mustConceal(intent.name)) {
      const cause = `${quote(intent.from)} is sealed and its new name would not be.`;
      throw new PassError("sealed", cause, "Choose a sealed name.");
    }
    // Free text with a colon in it is a field too, so a call that names any key could test guesses at that text.
    if (intent.kind === "write" && this.mustConceal(intent.name) && intent.fields?.every(isLabel) === false) {
      const cause = `${quote(intent.name)} is sealed, and that field name could be part of its value.`;
      throw new PassError("sealed", cause, "Give a plain label: up to three words, with at most two digits.");
    }
  }

  /** Whether nothing about the change, not even that it changed nothing, may depend on this entry's value. */
  mustConceal(name: EntryName): boolean {
    return this.levels.of(name) !== "open";
  }

  outline(name: EntryName, plaintext: Buffer): Outline {
    return new Outline(this.levels, name, plaintext);
  }
}
