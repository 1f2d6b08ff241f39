import { type Body, fieldKeys, fieldsNamed, hasPassword, isLabel, parseBody } from "../entry/body.ts";
import { looksLikeSeed, namedValues, seedSpans, seedText } from "../entry/seed.ts";
import { fold } from "../system/text.ts";
import { type Levels, sealed } from "./levels.ts";

/** Tokens hide in the user info, path and query of a URL. */
function originOf(url: string): string | undefined {
  const [, scheme = "", authority = "", rest = ""] = /^([a-z][a-z\d+.-]*:\/\/)?([^/\\?#]*)(.*)$/is.exec(url)!;
  const candidate = `${scheme || "https://"}${authority}`;
  // With a slash in a password, the front of that password would pass for a port.
  if (!URL.canParse(candidate) || (rest.includes("@") && authority.includes(":"))) return undefined;
  return `${scheme.toLowerCase()}${new URL(candidate).host}`;
}

/** All that can be learnt of an entry without the right to see it. */
export class Outline {
  readonly #plaintext: Buffer;
  #parsed: Body | undefined;

  constructor(
    private readonly levels: Levels,
    readonly name: string,
    plaintext: Buffer,
  ) {
    this.#plaintext = plaintext;
  }

  get #body(): Body {
    return (this.#parsed ??= parseBody(this.#plaintext));
  }

  /** The field names that are plainly labels. Free text with a colon in it is a field too, and may be a secret. */
  get labels(): string[] {
    return fieldKeys(this.#body).filter(isLabel);
  }

  get fieldCount(): number {
    return (this.levels.of(this.name) === "open" ? fieldKeys(this.#body) : this.labels).length;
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
    return looksLikeSeed(seedText(this.#body)!) ? "present" : "malformed";
  }

  hasField(field: string): boolean {
    return namedValues(this.#body, field).some(Boolean);
  }

  /** The user names, or the origins of the URLs, that identify a login. Throws `sealed` for anything more. */
  identifyingValues(field: string): string[] {
    const values = namedValues(this.#body, field).map((value) =>
      value && fold(field) === "url" ? originOf(value) : value,
    );
    // What runs on over further lines may be a note, and not part of the name.
    const runsOn = fieldsNamed(this.#body, field).some(({ start, end }) => end > start + 1);
    const isPlain = (value: string | undefined): value is string => value?.includes("\r") === false;
    if (this.levels.showsField(this.name, field) && !runsOn && values.every(isPlain)) return values;
    throw sealed(this.name);
  }
}
