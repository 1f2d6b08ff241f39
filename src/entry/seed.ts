import { fold } from "../system/text.ts";
import { type Body, fieldValues, lossyText, URI_LINE, valueAt } from "./body.ts";
import type { Span } from "./fields.ts";

const SEED_FIELDS = ["otpauth", "totp", "otp", "otp_secret"];
/** Read as a field with the key `otpauth`, a URI starts at its slashes. */
const URI_START = /^(otpauth:|steam:|\/\/(totp|hotp|steam))/i;
const PADDING = /=|%3d/gi;
const BASE32_SECRET = /^[a-z2-7]{16,}$/i;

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

/** Whether each group is as long as the first, or a multiple of four. The last may be shorter than the first. */
function areRegular(groups: string[]): boolean {
  const [first = ""] = groups;
  return groups.every(({ length }, index) => {
    if (index === groups.length - 1) return length <= first.length;
    return length === first.length || length % 4 === 0;
  });
}

/** A URI, or base32 in regular groups. The same keys also label notes, such as "on the old phone". */
export function looksLikeSeed(value: string): boolean {
  if (URI_START.test(value)) return true;
  const groups = value.replaceAll(PADDING, "").trim().split(/[ -]+/);
  const secret = groups.join("");
  const isMixedCaseWord = !/\d/.test(secret) && /[a-z]/.test(secret) && /[A-Z]/.test(secret);
  return areRegular(groups) && !isMixedCaseWord && BASE32_SECRET.test(secret);
}

/** The lines that are a URI alone. One inside a field's block is that field's text. */
function bareUris(body: Body): Span[] {
  const inBlocks = new Set<number>();
  for (const { start, end } of body.fields) {
    if (start >= body.yamlMarker) continue;
    for (let index = start + 1; index < end; index++) inBlocks.add(index);
  }
  const spans: Span[] = [];
  for (const [index, line] of body.lines.entries()) {
    if (URI_LINE.test(line) && !inBlocks.has(index)) spans.push({ start: index, end: index + 1 });
  }
  return spans;
}

/** Text with no space in it that is not just letters. */
function isToken(value: string): boolean {
  return /^\S+$/.test(value) && /\P{L}/u.test(value);
}

/** Everywhere that a seed stands. Bare URIs come first, because `pass otp` reads only those. */
export function seedSpans(body: Body): Span[] {
  const labelled = body.fields.filter((field) => isSeedField(field.key));
  const wellFormed = labelled.filter((field) => looksLikeSeed(valueAt(body, field, lossyText)));
  const spans = [...bareUris(body), ...wellFormed];
  if (spans.length > 0) return spans;
  // A token counts as a malformed seed, except under `otp`, which also labels other things.
  return labelled.filter((field) => fold(field.key) !== "otp" && isToken(valueAt(body, field, lossyText)));
}

/** The seed in use, as it is written. Undefined if the entry has none. */
export function seedText(body: Body): string | undefined {
  const [span] = seedSpans(body);
  return span ? valueAt(body, span, lossyText) : undefined;
}
