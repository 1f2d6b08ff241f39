// Picks a secret out of a page's text by its kind alone. A pattern from the model could read one out bit by bit.
import { secretOf, toOtpUri } from "../entry/otp.ts";
import { looksLikeSeed } from "../entry/seed.ts";
import { groupBy } from "../system/memo.ts";
import type { Content } from "./in-page/contents.ts";
import type { SaveRequest } from "./messages.ts";

const KEY =
  /(?<![\w-])(?:[A-Z2-7]{16,}|[a-z2-7]{16,}|(?:[A-Z2-7]{3,8}[ -])+[A-Z2-7]{2,8}|(?:[a-z2-7]{4}[ -]){3,}[a-z2-7]{2,4})(?![\w-])/g;
const CODE = /^(?=.{6})[a-z\d]{3,}([ -][a-z\d]{3,})*$/i;

function isUri(text: string): boolean {
  try {
    return /^otpauth:/i.test(text) && Boolean(toOtpUri(text));
  } catch {
    return false;
  }
}

/** A URI says more than a key, so it comes first. Then come the ways in which the same key is shown. */
function seeds(contents: Content[]): string[] {
  const uris = contents.flatMap(({ text }) => text.match(/otpauth:\/\/\S+/gi) ?? []).filter(isUri);
  // Four short words in a row look like a key too, so one with no digit must stand by itself, in capitals.
  const keys = contents.flatMap(({ text }) =>
    (text.match(KEY) ?? []).filter(
      (key) => looksLikeSeed(key) && (/\d/.test(key) || (key === text.trim() && key === key.toUpperCase())),
    ),
  );
  const [first] = uris.length > 0 ? uris : keys;
  const isOne = new Set((uris.length > 0 ? uris : keys).map(secretOf)).size === 1;
  return isOne ? [...uris, ...keys].filter((each) => secretOf(each) === secretOf(first!)) : [];
}

/** The largest group of texts that have one shape, in elements of one kind. */
function recoveryCodes(contents: Content[]): string[] {
  const pieces = contents.flatMap(({ tag, text }) => {
    const lines = text.split(/\s{2,}|[\n\t]|(?<!\S)\d{1,2}[.)]\s+/).map((line) => line.trim());
    const codes = lines.flatMap((line) => [line, ...line.split(/[\s,]+/)]).filter((piece) => CODE.test(piece));
    return codes.map((code) => ({ code, shape: `${tag} ${code.replace(/[a-z\d]/gi, "x")}` }));
  });
  const groups = [...groupBy(pieces, ({ shape }) => shape).values()].map((group) => [
    ...new Set(group.map(({ code }) => code)),
  ]);
  const likely = groups.filter(
    (codes) => codes.length >= 3 && codes.filter((code) => /[\d-]/.test(code)).length * 2 >= codes.length,
  );
  return likely.sort((a, b) => b.length - a.length)[0] ?? [];
}

/** Pages also show the IDs of accounts and keys like this. */
export function isUuid(text: string): boolean {
  return /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text);
}

/** The likeliest first. */
function tokens(contents: Content[]): string[] {
  const words = contents
    .flatMap(({ text }) => text.split(/\s+/))
    .map((word) => word.replace(/^([A-Za-z_]+=(?=[^=]))?["'(]?|[.,;"')]+$/g, ""));
  const isRandom = (word: string): boolean =>
    (/\d/.test(word) && /[a-z]/i.test(word)) || word.split(/[a-z][A-Z]/).length > 3;
  const found = words.filter(
    (word) => /^(?!\d{4}-\d\d-\d\d|\/|\w+:\/\/)[\w.~+/=:|-]{16,}$/.test(word) && isRandom(word),
  );
  return [...new Set(found)].sort((a, b) => Number(isUuid(a)) - Number(isUuid(b)) || b.length - a.length);
}

export const RECOGNISERS: Record<SaveRequest["kind"], (contents: Content[]) => string[]> = {
  otp: seeds,
  recovery_codes: recoveryCodes,
  token: tokens,
};
