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

/** Fills templates for one use, and remembers each value that went in so that it can be masked. */
export class Filler {
  private constructor(
    private readonly opened: Map<string, (part: Part) => string>,
    readonly secrets: Secrets,
  ) {}

  /** Opens each entry once. The audit log has the entries and `destinations` before any is decrypted. */
  static async open(
    vault: Operations<"uses">,
    references: Reference[],
    destinations: string[],
    secrets = new Secrets(),
  ): Promise<Filler> {
    return new Filler(
      await vault.openForUse(
        references.map(({ name }) => name),
        destinations,
      ),
      secrets,
    );
  }

  /** `usual` is the encoding of the place, for a reference that names none. */
  fill(template: Template, usual: Encoding = "raw"): string {
    return template
      .map((piece) => (typeof piece === "string" ? piece : ENCODINGS[piece.encoding ?? usual](this.valueOf(piece))))
      .join("");
  }

  fillAll(templates: Record<string, Template>): Record<string, string> {
    return Object.fromEntries(Object.entries(templates).map(([key, template]) => [key, this.fill(template)]));
  }

  /** The variables of an entry whose body is an env file. */
  variablesIn(reference: Reference): Record<string, string> {
    const variables = parseEnvFile(Buffer.from(this.read(reference)));
    if (Object.keys(variables).length === 0)
      throw new PassError(
        "not_found",
        `${quote(reference.name)} has no NAME=value line.`,
        "Add them with `pass edit`.",
      );
    for (const [name, value] of Object.entries(variables)) if (!isOrdinarySetting(name, value)) this.note(value);
    return variables;
  }

  private note(value: string, isPublic = false): void {
    this.secrets.add(value, isPublic ? "public" : "secret");
    for (const piece of piecesOf(value)) this.secrets.add(piece);
  }

  private valueOf(reference: Reference): string {
    const value = this.read(reference);
    const { name, part } = reference;
    const label = typeof part === "object" ? fold(part.field) : "";
    const isUser = USERNAME_FIELDS.includes(label);
    if (!(isUser && isOrdinaryUser(value))) this.note(value, isUser || SITE_FIELDS.includes(label));
    const password = part === "body" ? this.opened.get(name)!("password") : "";
    if (mayBePassword(password)) this.secrets.add(password);
    return value;
  }

  private read({ name, part }: Reference): string {
    const value = this.opened.get(name)!(part);
    if (value === "") {
      const cause = `${quote(name)} has no ${typeof part === "object" ? `field ${quote(part.field)}` : part}.`;
      const forModel = "Have the user set it, with ask_secret or `pass edit`.";
      throw new PassError("not_found", cause, { forModel, forPerson: "Set it with `pass edit`." });
    }
    if (Buffer.byteLength(value) <= MAX_VALUE_BYTES) return value;
    throw tooLarge(`The value in ${quote(name)} is larger than 64 KiB.`, "Refer to a part of it.");
  }
}
