import { type Body, fieldKeys, hasPassword, lossyText, parseBody, password } from "../entry/body.ts";
import { isLabel, isWellKnownLabel } from "../entry/labels.ts";
import { type Login, loginOf } from "../entry/login.ts";
import type { EntryName } from "../entry/names.ts";
import { looksLikeSeed, namedValues, seedSpans, seedText } from "../entry/seed.ts";
import type { Strength } from "../entry/strength.ts";
import { originOf } from "../entry/urls.ts";
import { hasCode } from "../system/errors.ts";
import { fold } from "../system/text.ts";
import type { Levels } from "./levels.ts";
import type { Permit, Use, Views } from "./permits.ts";

/** One word, or an address. With a space, a colon or the like, a password may follow. */
const PLAIN_USER = /^([\p{L}\p{N}._-]+\\)?[\p{L}\p{M}\p{N}._+'-]{1,64}(@[\p{L}\p{N}.-]{1,128})?$/u;

const PIN = /^\d{1,12}$/;

export function isPlainUser(username: string | null): username is string {
  return PLAIN_USER.test(username ?? "");
}

/** The origin of a URL, or all of a plain user name. Undefined for a value that could hold a secret. */
function plainPartOf(field: string, value: string): string | undefined {
  if (value === "") return value;
  if (fold(field) === "url") return originOf(value);
  return isPlainUser(value) ? value : undefined;
}

/** All that can be learnt of an entry without the right to see it. */
export class Outline {
  readonly #plaintext: Buffer;
  #parsed: Body | undefined;

  constructor(
    private readonly levels: Levels,
    readonly name: EntryName,
    plaintext: Buffer,
  ) {
    this.#plaintext = plaintext;
  }

  get #body(): Body {
    return (this.#parsed ??= parseBody(this.#plaintext));
  }

  /** The field names that are surely no secret: of an entry that is not open, only the well-known ones. */
  get labels(): string[] {
    return fieldKeys(this.#body).filter(this.levels.of(this.name) === "open" ? isLabel : isWellKnownLabel);
  }

  get fieldCount(): number {
    return fieldKeys(this.#body).length;
  }

  get lineCount(): number {
    return this.#body.lines.length;
  }

  get hasPassword(): boolean {
    return hasPassword(this.#body);
  }

  /** `malformed` is text that stands where a seed would, and may be a note. */
  get seed(): "present" | "malformed" | "none" {
    if (seedSpans(this.#body).length === 0) return "none";
    const text = seedText(this.#body);
    return text !== undefined && looksLikeSeed(text) ? "present" : "malformed";
  }

  /** Its sites, and its user if that may be told. With `name`, as it would be under that name. */
  login(name: string = this.name): Login {
    let body: Body | undefined;
    try {
      body = this.#body;
    } catch (error) {
      if (!hasCode(error, "not_text")) throw error;
    }
    const login = loginOf(name, body);
    const { username, usernameField } = login;
    const isIdentifying = usernameField === undefined || this.identifying(usernameField) !== undefined;
    const mayTell = this.levels.of(this.name) === "open" || (isIdentifying && isPlainUser(username));
    return mayTell && !this.levels.sendsUser(this.name) ? login : { ...login, username: null };
  }

  /** Opens the plaintext that was outlined under a stronger permit, so that what is used is what was judged. */
  openWith<U extends Use>(permit: Permit<U>): Views[U] {
    return permit.viewer(this.name)(this.#plaintext);
  }

  /** Whether the password is a PIN, or one that `check_store` calls weak. `digest` is that of the entry's file. */
  async hasGuessablePassword(strength: Strength, digest: string): Promise<boolean> {
    const value = password(this.#body, lossyText);
    return value !== "" && (PIN.test(value) || (await strength.isWeak(value, digest)));
  }

  hasField(field: string): boolean {
    return namedValues(this.#body, field).some(Boolean);
  }

  /** The plain user names, or the origins of the URLs, in an open field. Undefined if it holds anything more. */
  identifying(field: string): { values: string[]; isWhole: boolean } | undefined {
    if (!this.levels.isOpenField(this.name, field)) return undefined;
    const written = namedValues(this.#body, field);
    const values: string[] = [];
    let isWhole = true;
    for (const value of written) {
      const plain = plainPartOf(field, value);
      if (plain === undefined) return undefined;
      values.push(plain);
      isWhole &&= value === plain || value === `${plain}/`;
    }
    return { values, isWhole };
  }
}
