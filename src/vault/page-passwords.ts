// Makes a password that a page's form will take.
import { parseRules } from "../entry/password-rules.ts";
import { invalid } from "../system/errors.ts";
import { matchesWhole } from "../system/patterns.ts";
import { quote } from "../system/text.ts";
import type { Context } from "./context.ts";
import { newPassword } from "./write.ts";

const ATTEMPTS_WITH_SYMBOLS = 30;
const ATTEMPTS_WITHOUT = 10;

export interface Requirements {
  /** The model's own, in the syntax of `passwordrules`. */
  rules?: string | undefined;
  /** Of each field for the new password. A length of -1 is none. */
  limits: { minLength: number; maxLength: number; rules: string; pattern: string }[];
}

/** Rules that a page has written wrongly are passed over, as a browser does. */
function isWellFormed(rules: string): boolean {
  try {
    return Boolean(parseRules(rules));
  } catch {
    return false;
  }
}

export function passwordFor(
  context: Context,
  { rules: given = "", limits }: Requirements,
): ReturnType<typeof newPassword> {
  const lengths = limits.flatMap(({ minLength, maxLength }) => [`minlength: ${minLength}`, `maxlength: ${maxLength}`]);
  const rulesOfPage = [...lengths, ...limits.map((field) => field.rules)].filter(isWellFormed);
  const rules = [given, ...rulesOfPage].filter((rule) => rule !== "");
  // No password can be made from a field's `pattern`, so passwords are tried against it. Many patterns forbid symbols.
  for (let attempt = 0; attempt < ATTEMPTS_WITH_SYMBOLS + ATTEMPTS_WITHOUT; attempt++) {
    const made = newPassword(context, { rules, noSymbols: attempt >= ATTEMPTS_WITH_SYMBOLS });
    if (limits.every(({ pattern }) => !pattern || matchesWhole(pattern, made.value) !== false)) return made;
  }
  const patterns = [...new Set(limits.map(({ pattern }) => quote(pattern.slice(0, 200))))].join(" and ");
  throw invalid(`The field takes only passwords that match ${patterns}.`, "Say that in `rules`.");
}
