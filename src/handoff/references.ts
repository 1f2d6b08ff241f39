import { SITE_FIELDS, USERNAME_FIELDS } from "../entry/labels.ts";
import { checkName } from "../entry/names.ts";
import type { Part } from "../entry/parts.ts";
import { invalid, PassError, tooLarge } from "../system/errors.ts";
import { fold, KIB, quote } from "../system/text.ts";
import type { Reach } from "../vault/vault.ts";
import { Secrets } from "./mask.ts";

export interface Reference {
  name: string;
  part: Part;
}

/** Text with references in it. */
export type Template = (string | Reference)[];

export const SCHEME = "pass://";
const EMBEDDED = /\{\{\s*(pass:\/\/.*?)\s*\}\}/;
const MAX_VALUE_BYTES = 64 * KIB;
const SHORTEST_PIECE = 8;

function malformed(problem: string): PassError {
  const forms = "pass://NAME, pass://NAME#FIELD, pass://NAME?otp or pass://NAME?body";
  return invalid(`A reference ${problem}.`, `Write ${forms}, in {{ }} inside longer text.`);
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw malformed('has a "%" that starts no escape (a percent sign is %25)');
  }
}

function parseReference(text: string): Reference {
  const [, name, field, query] = /^pass:\/\/([^#?]*)(?:#([^#?]+)|\?(otp|body))?$/.exec(text) ?? [];
  if (name === undefined) throw malformed("is malformed");
  const part = field === undefined ? ((query as Part | undefined) ?? "password") : { field: decode(field) };
  return { name: checkName(decode(name)), part };
}

export function parseTemplate(text: string): Template {
  if (text.startsWith(SCHEME)) return [parseReference(text)];
  return text.split(EMBEDDED).map((piece, index) => {
    if (index % 2 === 1) return parseReference(piece);
    if (/\{\{\s*pass:\/\//.test(piece)) throw malformed("has no closing }}");
    return piece;
  });
}

/** Most likely a reference that lacks its braces. */
export function hasBareReference(template: Template): boolean {
  return template.some((piece) => typeof piece === "string" && /\bpass:\/\//.test(piece));
}

export function referencesIn(templates: Template[]): Reference[] {
  return templates.flat().filter((piece) => typeof piece !== "string");
}

/** Fills templates for one use, and remembers each value that went in so that it can be masked. */
export class Filler {
  readonly secrets = new Secrets();

  private constructor(private readonly opened: Map<string, (part: Part) => string>) {}

  /** Opens each entry once. The audit log has the entries and `destination` before any is decrypted. */
  static async open(vault: Reach<"uses">, references: Reference[], destination: string): Promise<Filler> {
    return new Filler(
      await vault.openForUse(
        references.map(({ name }) => name),
        destination,
      ),
    );
  }

  fill(template: Template): string {
    return template.map((piece) => (typeof piece === "string" ? piece : this.valueOf(piece))).join("");
  }

  fillAll(templates: Record<string, Template>): Record<string, string> {
    return Object.fromEntries(Object.entries(templates).map(([key, template]) => [key, this.fill(template)]));
  }

  private valueOf({ name, part }: Reference): string {
    const valueOf = this.opened.get(name)!;
    const value = valueOf(part);
    if (value === "") {
      const cause = `${quote(name)} has no ${typeof part === "object" ? `field ${quote(part.field)}` : part}.`;
      const forModel = "Have the user set it, with ask_secret or `pass edit`.";
      throw new PassError("not_found", cause, { forModel, forPerson: "Set it with `pass edit`." });
    }
    if (Buffer.byteLength(value) > MAX_VALUE_BYTES) {
      throw tooLarge(`The value in ${quote(name)} is larger than 64 KiB.`, "Refer to a part of it.");
    }
    const isPublic = typeof part === "object" && [...USERNAME_FIELDS, ...SITE_FIELDS].includes(fold(part.field));
    this.secrets.add(value, { isPublic });
    for (const piece of piecesOf(value)) this.secrets.add(piece);
    // Line 1 of a document, such as a lone brace, is no password.
    if (part === "body" && /[\p{L}\d]/u.test(valueOf("password"))) this.secrets.add(valueOf("password"));
    return value;
  }
}

/** What a program may print of a larger value by itself: one string of a JSON document, or one line or field of a text. */
function piecesOf(value: string): string[] {
  const pieces: string[] = [];
  try {
    JSON.parse(
      value,
      (_, each: object | string) => typeof each === "object" || pieces.push(...String(each).split("\n")),
    );
  } catch {
    if (value.includes("\n")) pieces.push(...value.split("\n").map((line) => line.replace(/^[^:]*: /, "")));
  }
  return pieces.filter((piece) => piece.trim().length >= SHORTEST_PIECE);
}
