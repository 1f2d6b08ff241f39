import { SITE_FIELDS, USERNAME_FIELDS } from "../entry/labels.ts";
import type { Part } from "../entry/parts.ts";
import { isOrdinarySetting, isOrdinaryUser } from "../mask/ordinary.ts";
import { mayBePassword, piecesOf } from "../mask/pieces.ts";
import { Secrets } from "../mask/secrets.ts";
import { PassError, tooLarge } from "../system/errors.ts";
import { fold, KIB, quote } from "../system/text.ts";
import type { Operations } from "../vault/vault.ts";
import { parseEnvFile } from "./env-file.ts";
import { ENCODINGS, type Encoding, type Reference, type Template } from "./references.ts";

const MAX_VALUE_BYTES = 64 * KIB;

/** Returns one part of a decrypted entry, or "" if it has none. */
type PartReader = (part: Part) => string;

/**
 * Replaces references with their values, for one request or one program. As it hands out a value it adds it to
 * `secrets`, the list of what is masked in all that comes back.
 */
export class Resolver {
  private constructor(
    private readonly entries: Map<string, PartReader>,
    readonly secrets: Secrets,
  ) {}

  /** Decrypts each entry once. The entries and `destinations` are written to the audit log first. */
  static async open(
    vault: Operations<"uses">,
    references: Reference[],
    destinations: string[],
    secrets = new Secrets(),
  ): Promise<Resolver> {
    const names = references.map(({ name }) => name);
    return new Resolver(await vault.openForUse(names, destinations), secrets);
  }

  /** Returns the value that a reference names, without encoding it. Throws if it is missing or too large. */
  resolve(reference: Reference): string {
    const { name, part } = reference;
    const value = this.read(reference);
    if (typeof part === "object") this.maskField(fold(part.field), value);
    else this.mask(value, "secret");
    if (part === "body") {
      const password = this.readPart(name, "password");
      if (mayBePassword(password)) this.secrets.add(password);
    }
    return value;
  }

  /** Returns the template's text with its values. `defaultEncoding` is for references that name no encoding. */
  render(template: Template, defaultEncoding: Encoding = "raw"): string {
    const pieces = template.map((piece) => {
      if (typeof piece === "string") return piece;
      const encode = ENCODINGS[piece.encoding ?? defaultEncoding];
      return encode(this.resolve(piece));
    });
    return pieces.join("");
  }

  renderAll(templates: Record<string, Template>): Record<string, string> {
    return Object.fromEntries(Object.entries(templates).map(([key, template]) => [key, this.render(template)]));
  }

  /** Returns the variables of an entry whose body is an env file. Throws if it has none. */
  resolveEnvFile(reference: Reference): Record<string, string> {
    const variables = parseEnvFile(Buffer.from(this.read(reference)));
    if (Object.keys(variables).length === 0) {
      const cause = `${quote(reference.name)} has no NAME=value line.`;
      throw new PassError("not_found", cause, "Add them with `pass edit`.");
    }
    for (const [name, value] of Object.entries(variables)) {
      if (!isOrdinarySetting(name, value)) this.mask(value, "secret");
    }
    return variables;
  }

  /** User names and sites are masked only as whole words, and an ordinary user name not at all. */
  private maskField(label: string, value: string): void {
    const isUsername = USERNAME_FIELDS.includes(label);
    if (isUsername && isOrdinaryUser(value)) return;
    this.mask(value, isUsername || SITE_FIELDS.includes(label) ? "public" : "secret");
  }

  /** Has the value masked from now on, and also those pieces of it that could come back alone. */
  private mask(value: string, role: "secret" | "public"): void {
    this.secrets.add(value, role);
    for (const piece of piecesOf(value)) this.secrets.add(piece);
  }

  private read({ name, part }: Reference): string {
    const value = this.readPart(name, part);
    if (value === "") {
      const missing = typeof part === "object" ? `field ${quote(part.field)}` : part;
      throw new PassError("not_found", `${quote(name)} has no ${missing}.`, {
        forModel: "Have the user set it, with ask_secret or `pass edit`.",
        forPerson: "Set it with `pass edit`.",
      });
    }
    if (Buffer.byteLength(value) > MAX_VALUE_BYTES) {
      throw tooLarge(`The value in ${quote(name)} is larger than 64 KiB.`, "Refer to a part of it.");
    }
    return value;
  }

  private readPart(name: string, part: Part): string {
    const read = this.entries.get(name);
    if (!read) throw new Error("The reference was not given to Resolver.open.");
    return read(part);
  }
}
