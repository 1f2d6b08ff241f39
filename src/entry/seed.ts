import { fold } from "../system/text.ts";
import { type Body, fieldValues, lossyText, type Span, URI_LINE, valueAt } from "./body.ts";

const SEED_FIELDS = ["otpauth", "totp", "otp", "otp_secret"];

/** Whether a field of this name can hold a seed. */
export function isSeedField(key: string): boolean {
  return SEED_FIELDS.includes(fold(key));
}

/** As a tool's `field`, this name means the seed, wherever it stands. */
export function meansSeed(field: string): boolean {
  return fold(field) === "otpauth";
}

/** The values of a field that a caller names. */
export function namedValues(body: Body, field: string): string[] {
  return meansSeed(field) ? seedSpans(body).map((span) => valueAt(body, span)) : fieldValues(body, field);
}

/** A URI, or base32 in regular groups. The same keys also label notes, such as "on the old phone". */
export function looksLikeSeed(value: string): boolean {
  if (/^(otpauth:|steam:|\/\/([th]otp|steam))/i.test(value)) return true;
  const groups = value.replaceAll(/=|%3d/gi, "").trim().split(/[ -]+/);
  const size = groups[0]!.length;
  const isEven = groups.every(({ length }, index) =>
    index === groups.length - 1 ? length <= size : length === size || length % 4 === 0,
  );
  const secret = groups.join("");
  const isWord = !/\d/.test(secret) && /[a-z]/.test(secret) && /[A-Z]/.test(secret);
  return isEven && !isWord && /^[a-z2-7]{16,}$/i.test(secret);
}

/** Everywhere that a seed stands. Bare URIs come first, because `pass otp` reads only those. */
export function seedSpans(body: Body): Span[] {
  const bare: Span[] = [];
  // One that is quoted in another field's lines is that field's text.
  const blocks = body.fields.filter(({ start, end }) => end > start + 1 && start < body.yamlMarker);
  const isQuoted = (index: number): boolean => blocks.some(({ start, end }) => start < index && index < end);
  body.lines.forEach((line, start) => {
    if (URI_LINE.test(line) && !isQuoted(start)) bare.push({ start, end: start + 1 });
  });
  const labelled = body.fields.filter((field) => isSeedField(field.key));
  const sure = labelled.filter((field) => looksLikeSeed(valueAt(body, field, lossyText)));
  if (bare.length + sure.length > 0) return [...bare, ...sure];
  // A lone token that is no word, under a key that means nothing else, is a seed, if a malformed one.
  const isToken = (value: string): boolean => /^\S+$/.test(value) && /[^\p{L}]/u.test(value);
  return labelled.filter((field) => fold(field.key) !== "otp" && isToken(valueAt(body, field, lossyText)));
}

export function seedText(body: Body, span = seedSpans(body)[0]): string | undefined {
  return span && valueAt(body, span, lossyText);
}
