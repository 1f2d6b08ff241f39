// The syntax of HTML's `passwordrules` attribute.
import { invalid } from "../system/errors.ts";

export interface PasswordRules {
  minLength: number;
  maxLength: number;
  /** How often one character may stand in a row. */
  maxRun: number;
  /** A password has a character of each. */
  required: string[][];
  /** Each text's own characters. A password has only those that all of them allow. */
  allowed: string[][];
}

const PRINTABLE = Array.from({ length: 95 }, (_, index) => String.fromCharCode(32 + index));
const NAMED = new Map(
  Object.entries({
    upper: /[A-Z]/,
    lower: /[a-z]/,
    digit: /\d/,
    special: /[^A-Za-z\d]/,
    "ascii-printable": /./,
    unicode: /./,
  }),
);
/** A `]` belongs to a class if it is the last character in it. */
const CLASS = String.raw`\[[^\]]*\]\]?`;
const RULE = new RegExp(String.raw`\s*([a-z-]+)\s*:((?:${CLASS}|[^;[])*)(?:;[\s;]*|$)`, "giy");

function malformed(): never {
  throw invalid(
    "`rules` is malformed.",
    "Write it as in `maxlength: 16; required: digit; required: [!#$]; allowed: lower, upper`.",
  );
}

function charactersOf(list: string): string[] {
  const classes = list.match(new RegExp(String.raw`${CLASS}|[^\s,[]+`, "g")) ?? malformed();
  const tests = classes.map((each) => {
    const named = each.startsWith("[") ? undefined : (NAMED.get(each.toLowerCase()) ?? malformed());
    return (char: string): boolean => named?.test(char) ?? each.slice(1, -1).includes(char);
  });
  return PRINTABLE.filter((char) => tests.some((test) => test(char)));
}

/** The rules that meet all of these texts. */
export function parseRules(...texts: string[]): PasswordRules {
  const rules: PasswordRules = { minLength: 1, maxLength: Infinity, maxRun: Infinity, required: [], allowed: [] };
  for (const text of texts.map((each) => each.trim())) {
    const found = [...text.matchAll(RULE)];
    const allowed = new Set<string>();
    if (found.map(([rule]) => rule).join("") !== text) malformed();
    for (const [, written, value = ""] of found) {
      const key = written!.toLowerCase();
      const number = (): number => (/^\s*\d+\s*$/.test(value) ? Number(value) : malformed());
      if (key === "minlength") rules.minLength = Math.max(rules.minLength, number());
      else if (key === "maxlength") rules.maxLength = Math.min(rules.maxLength, number());
      else if (key === "max-consecutive") rules.maxRun = Math.min(rules.maxRun, number());
      else if (key !== "required" && key !== "allowed") malformed();
      else for (const char of charactersOf(value)) allowed.add(char);
      if (key === "required") rules.required.push(charactersOf(value));
    }
    if (allowed.size > 0) rules.allowed.push([...allowed]);
  }
  return rules;
}
