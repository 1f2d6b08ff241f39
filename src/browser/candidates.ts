// Finds all in a page's text that could be a secret, and gives each a label that can be shown. It errs towards too many.
import { MASK } from "../mask/masker.ts";
import type { Content } from "./in-page/contents.ts";

export interface Candidate {
  value: string;
  /** The accessible name of its element, or else the text before it. It holds no part of any candidate. */
  label: string;
  tag: string;
}

const SHORTEST_SECRET = 6;
const LONGEST_LABEL = 60;

const ORDINARY_WORDS = [
  // Words, as in "Authenticator", "READ", "sign-in", "GitHub's" or "read:user".
  /^(\p{Lu}?\p{Ll}{1,15}(\p{Lu}\p{Ll}{2,12})?|\p{Lu}{1,15})([-'’/:_](\p{Lu}?\p{Ll}{1,15}|\p{Lu}{1,15}))?$/u,
  // Scripts that have no letter case.
  /^[\p{Lo}\p{M}\p{P}\p{Lm}]+$/u,
  // Dates, times and versions.
  /^\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-][\d:]+)?)?$|^v?\d{1,4}([.:/]\d{1,4})+$/,
  // Mail addresses.
  /^[\w.+-]+@[\w-]+(\.[\w-]+)+$/,
  // Web addresses with no long part, which a key would be.
  /^(?!.*[\w%]{16})(https?:\/\/\S+|[a-z\d-]+(\.[a-z\d-]+)*\.[a-z]{2,6})$/,
];

/** Three or more groups of one size, as in "Ab3d RY7d Kp2x", whose last may be shorter. */
const GROUPS = [3, 4, 5, 6, 8].map(
  (size) => new RegExp(`(?<![\\w-])(?:[A-Za-z\\d]{${size}}[ -]){2,}[A-Za-z\\d]{2,${size}}(?![\\w-])`, "g"),
);

function isOrdinary(word: string): boolean {
  const bare = word.replace(/^\p{P}+|\p{P}+$/gu, "");
  return word.length < SHORTEST_SECRET || word.includes(MASK) || ORDINARY_WORDS.some((pattern) => pattern.test(bare));
}

/** Short words in a row look like groups too, so those with no digit must stand by themselves. */
function groupsIn(line: string): string[] {
  if (/^(?=.*\d)([A-Za-z\d]{3,8}) [A-Za-z\d]{3,8}$/.test(line) && line.indexOf(" ") * 2 + 1 === line.length)
    return [line];
  const found = GROUPS.flatMap((pattern) => line.match(pattern) ?? []);
  return found.filter((groups) => /\d/.test(groups) || (groups === line && groups.split(/[ -]/).length >= 4));
}

function valuesInLine(line: string, isForCopying: boolean): string[] {
  const groups = groupsIn(line);
  const words = groups
    .reduce((rest, each) => rest.replace(each, " "), line)
    .split(/\s+/)
    .filter(Boolean);
  const values = words.map((word) => {
    const assigned = /^[A-Z][A-Z\d_]*_[A-Z]+=(["']?)([^=].*?)\1$/.exec(word)?.[2];
    // A value that stands alone may well end in a full stop of its own.
    return assigned ?? (words.length > 1 ? word.replace(/^["'(]|["')]?[.,;:]?$/g, "") : word);
  });
  const found = [...groups, ...values.filter((value) => !isOrdinary(value))];
  const isPlainValue = isForCopying && found.length === 0 && line.length >= SHORTEST_SECRET && !line.includes(MASK);
  return isPlainValue ? [line] : found;
}

function valuesIn({ text, isForCopying }: Content): string[] {
  // A key file is one value.
  if (/^\s*(-----BEGIN |\{\s*")/.test(text)) return [text.trim()];
  const lines = text.split(/\s{2,}|[\n\t]|(?<!\S)\d{1,2}[.)]\s+/);
  return lines.flatMap((line) => valuesInLine(line.trim(), isForCopying));
}

/** Only ordinary words stay, and none that is part of a value, as the end of a token in "ends in beef" is. */
function cleanLabel(text: string, values: string[]): string {
  const isSafe = (word: string): boolean =>
    /^\p{L}[\p{L}\p{M}_-]*$/u.test(word) &&
    isOrdinary(word) &&
    !values.some((value) => word.length > 2 && value.includes(word));
  const words = text.split(/[\s:=.,()]+/).filter(isSafe);
  return words.join(" ").slice(-LONGEST_LABEL).trim() || "value";
}

/** In the page's order, each value once. `isNew` tells which texts and values count. */
export function candidatesIn(contents: Content[], isNew: (text: string) => boolean): Candidate[] {
  const found = new Map<string, Candidate>();
  let textBefore = "";
  for (const content of contents) {
    let rest = content.text;
    for (const value of valuesIn(content).sort((a, b) => rest.indexOf(a) - rest.indexOf(b))) {
      const start = rest.indexOf(value);
      if (/\p{L}/u.test(rest.slice(0, Math.max(0, start)))) textBefore = rest.slice(0, start);
      rest = rest.slice(start + value.length);
      if (isNew(value)) found.getOrInsert(value, { value, label: content.name || textBefore, tag: content.tag });
    }
    if (/\p{L}/u.test(rest)) textBefore = rest;
  }
  const values = [...found.keys()];
  return [...found.values()].map((candidate) => ({ ...candidate, label: cleanLabel(candidate.label, values) }));
}
