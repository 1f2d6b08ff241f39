import { randomBytes } from "node:crypto";
import { invalid, tooLarge } from "../system/errors.ts";
import { MAX_PASSWORD_LENGTH } from "../system/settings.ts";
import type { PasswordRules } from "./password-rules.ts";

export interface Recipe {
  characters: string[];
  /** Whether the rules may bring in characters that the set lacks, where it has none that they need. */
  mayWiden: boolean;
  rules: PasswordRules;
  /** With none, it is as near to `usualLength` as the rules allow. */
  length: number | undefined;
  usualLength: number;
}

/** Characters that meet the same requirements, which `meets` holds as bits. */
interface Group {
  characters: string[];
  meets: bigint;
}

const CLASSES = [/[a-z]/, /[A-Z]/, /\d/, /[^a-zA-Z\d]/];
const MAX_STEPS = 1_000_000;

/** Redraws until the number is in range, so each is equally likely. */
function randomBelow(limit: bigint): bigint {
  const bits = limit.toString(2).length;
  for (;;) {
    const drawn = BigInt.asUintN(bits, BigInt(`0x${randomBytes(Math.ceil(bits / 8)).toString("hex")}`));
    if (drawn < limit) return drawn;
  }
}

/**
 * Numbers all the passwords that meet the requirements, so that one random number picks one. Drawing until a password
 * fits would be as fair, but under tight rules would never end.
 */
class Passwords {
  private readonly groups: Group[];
  private readonly all: bigint;
  /** With no limit, each character is a run by itself, and may follow itself. */
  private readonly isLimited: boolean;
  private readonly counts = new Map<string, bigint[]>();
  private steps = 0;

  constructor(
    characters: string[],
    required: string[][],
    private readonly maxRun: number,
  ) {
    const meets = (char: string): bigint => required.reduce((bits, set) => bits * 2n + BigInt(set.includes(char)), 0n);
    this.groups = [...Map.groupBy(characters, meets)].map(([bits, own]) => ({ characters: own, meets: bits }));
    this.all = (1n << BigInt(required.length)) - 1n;
    this.isLimited = maxRun < MAX_PASSWORD_LENGTH;
  }

  /** How many ways there are to go on, given what is met and the group of the last character. */
  count(length: number, met = 0n, last = -1): bigint {
    if (length === 0) return BigInt(met === this.all);
    const each = this.countsByNext(length, met);
    return each.at(-1)! - (this.isLimited && last >= 0 ? each[last]! : 0n);
  }

  /** The password with this number, which is below `count(length)`. */
  at(number: bigint, length: number, met = 0n, previous = ""): string {
    for (const [index, { characters, meets }] of length > 0 ? this.groups.entries() : []) {
      for (const char of characters.filter((each) => !this.isLimited || each !== previous)) {
        for (const run of this.runs(length)) {
          const ways = this.count(length - run, met | meets, index);
          if (number < ways) return char.repeat(run) + this.at(number, length - run, met | meets, char);
          number -= ways;
        }
      }
    }
    return "";
  }

  private runs(length: number): number[] {
    return Array.from({ length: this.isLimited ? Math.min(length, this.maxRun) : 1 }, (_, index) => index + 1);
  }

  /** For each group, the ways that start with one given character of it. Last comes the sum for all characters. */
  private countsByNext(length: number, met: bigint): bigint[] {
    return this.counts.getOrInsertComputed(`${length} ${met}`, () => {
      const runs = this.runs(length);
      const each: bigint[] = [];
      this.steps += runs.length * this.groups.length;
      if (this.steps > MAX_STEPS) throw tooLarge("The rules are too intricate for that length.", "Give fewer rules.");
      let total = 0n;
      for (const [index, { characters, meets }] of this.groups.entries()) {
        let ways = 0n;
        for (const run of runs) ways += this.count(length - run, met | meets, index);
        each.push(ways);
        total += ways * BigInt(characters.length);
      }
      return [...each, total];
    });
  }
}

function alphabetOf({ characters, mayWiden, rules }: Recipe): string[] {
  const isAllowed = (char: string): boolean => rules.allowed.every((set) => set.includes(char));
  const alphabet = characters.filter(isAllowed);
  for (const needed of mayWiden ? [...rules.required, ...rules.allowed] : []) {
    if (!needed.some((char) => alphabet.includes(char))) alphabet.push(...needed.filter(isAllowed));
  }
  return alphabet;
}

/** The lengths to try, the best first. */
function lengthsOf({ rules: { minLength, maxLength }, length, usualLength }: Recipe): number[] {
  const best = length ?? Math.min(Math.max(usualLength, minLength), maxLength);
  const others =
    length === undefined ? Array.from({ length: Math.min(best, MAX_PASSWORD_LENGTH) + 32 }, (_, index) => index) : [];
  const lengths = [best, ...others.sort((a, b) => Math.abs(a - best) - Math.abs(b - best))];
  return lengths.filter((each) => minLength <= each && each <= Math.min(maxLength, MAX_PASSWORD_LENGTH));
}

/**
 * Each password that meets the rules, and has every class of its alphabet where that can be, is equally likely. `bits`
 * is the logarithm of their number, rounded down.
 */
export function generatePassword(recipe: Recipe): { value: string; bits: number } {
  const alphabet = alphabetOf(recipe);
  const { required, maxRun } = recipe.rules;
  const classes = CLASSES.map((kind) => alphabet.filter((char) => kind.test(char))).filter((set) => set.length > 0);
  const choices = [[...required, ...classes], required].map((sets) => new Passwords(alphabet, sets, maxRun));
  for (const length of lengthsOf(recipe)) {
    for (const passwords of choices) {
      const count = passwords.count(length);
      if (count > 0n) return { value: passwords.at(randomBelow(count), length), bits: count.toString(2).length - 1 };
    }
  }
  throw invalid(
    "No password meets the rules with that length and those characters.",
    "Check `rules`, `length` and `no_symbols`.",
  );
}
