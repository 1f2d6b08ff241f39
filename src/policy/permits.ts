// Only policy.ts makes permits: everywhere else the linter allows nothing but their types to be imported.
import { type Body, parseBody } from "../entry/body.ts";
import { type Credentials, credentialsIn } from "../entry/credentials.ts";
import type { EntryName } from "../entry/names.ts";
import { type Part, valueOfPart } from "../entry/parts.ts";
import type { Levels } from "./levels.ts";
import { Outline } from "./outline.ts";

/** What opening an entry gives, for each kind of permit. */
export interface Views {
  show: Body;
  inspect: Outline;
  use: (part: Part) => string;
  fill: Credentials;
}

export type Use = keyof Views;

const VIEWS: { [U in Use]: (plaintext: Buffer, name: EntryName, levels: Levels) => Views[U] } = {
  show: parseBody,
  inspect: (plaintext, name, levels) => new Outline(levels, name, plaintext),
  use: (plaintext) => (part) => valueOfPart(parseBody(plaintext), part),
  fill: (plaintext) => credentialsIn(parseBody(plaintext)),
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
