import { randomBytes } from "node:crypto";
import { invalid } from "../system/errors.ts";
import { MAX_PASSWORD_LENGTH } from "../system/settings.ts";
import type { PasswordRules } from "./password-rules.ts";
import { PasswordSpace } from "./password-space.ts";

export interface Recipe {
  characters: string[];
  /** Whether the rules may bring in characters that the set lacks, where it has none that they need. */
  mayWiden: boolean;
  rules: PasswordRules;
  /** With none, it is as near to `usualLength` as the rules allow. */
  length: number | undefined;
  usualLength: number;
}

const CLASSES = [/[a-z]/, /[A-Z]/, /\d/, /[^a-zA-Z\d]/];
/** How much longer than usual a password may get, if no shorter one meets the rules. */
const MAX_EXTRA_LENGTH = 31;

/** Redraws until the number is in range, so each is equally likely. */
function randomBelow(limit: bigint): bigint {
  const bits = limit.toString(2).length;
  for (;;) {
    const hex = randomBytes(Math.ceil(bits / 8)).toString("hex");
    const drawn = BigInt.asUintN(bits, BigInt(`0x${hex}`));
    if (drawn < limit) return drawn;
  }
}

function alphabetOf({ characters, mayWiden, rules }: Recipe): string[] {
  const isAllowed = (char: string): boolean => rules.allowed.every((set) => set.includes(char));
  const alphabet = characters.filter(isAllowed);
  if (!mayWiden) return alphabet;
  for (const needed of [...rules.required, ...rules.allowed]) {
    if (!needed.some((char) => alphabet.includes(char))) alphabet.push(...needed.filter(isAllowed));
  }
  return alphabet;
}

/** The lengths to try, the best first. */
function lengthsOf({ rules: { minLength, maxLength }, length, usualLength }: Recipe): number[] {
  const isAllowed = (each: number): boolean => minLength <= each && each <= Math.min(maxLength, MAX_PASSWORD_LENGTH);
  if (length !== undefined) return isAllowed(length) ? [length] : [];
  const best = Math.min(Math.max(usualLength, minLength), maxLength);
  const longest = Math.min(best, MAX_PASSWORD_LENGTH) + MAX_EXTRA_LENGTH;
  const lengths = Array.from({ length: longest + 1 }, (_, index) => index).filter(isAllowed);
  return lengths.sort((a, b) => Math.abs(a - best) - Math.abs(b - best));
}

/**
 * Each password that meets the rules, and has every class of its alphabet where that can be, is equally likely. `bits`
 * is the logarithm of their number, rounded down.
 */
export function generatePassword(recipe: Recipe): { value: string; bits: number } {
  const alphabet = alphabetOf(recipe);
  const { required, maxRun } = recipe.rules;
  const classes = CLASSES.map((kind) => alphabet.filter((char) => kind.test(char))).filter((set) => set.length > 0);
  const withEveryClass = new PasswordSpace(alphabet, [...required, ...classes], maxRun);
  const withRulesOnly = new PasswordSpace(alphabet, required, maxRun);
  for (const length of lengthsOf(recipe)) {
    for (const space of [withEveryClass, withRulesOnly]) {
      const count = space.count(length);
      if (count === 0n) continue;
      return { value: space.at(randomBelow(count), length), bits: count.toString(2).length - 1 };
    }
  }
  throw invalid(
    "No password meets the rules with that length and those characters.",
    "Check `rules`, `length` and `no_symbols`.",
  );
}
