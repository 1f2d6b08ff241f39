// The syntax of HTML's `passwordrules` attribute.
import { invalid, type PassError } from "../system/errors.ts";

export interface PasswordRules {
  minLength: number;
  maxLength: number;
  /** How often one character may stand in a row. */
  maxRun: number;
  /** A password has a character of each. */
  required: string[][];
  /** One set for each text of rules. A password has only characters that are in all of them. */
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
/** One class in a list: a name such as `upper`, or characters in brackets. */
const LIST_ITEM = new RegExp(String.raw`${CLASS}|[^\s,[]+`, "g");
/** `key: value`, up to a semicolon outside brackets. */
const RULE = new RegExp(String.raw`\s*(?<key>[a-z-]+)\s*:(?<value>(?:${CLASS}|[^;[])*)(?:;[\s;]*|$)`, "giy");

function malformed(): PassError {
  return invalid(
    "`rules` is malformed.",
    "Write it as in `maxlength: 16; required: digit; required: [!#$]; allowed: lower, upper`.",
  );
}

function membersOf(characterClass: string): string[] {
  if (characterClass.startsWith("[")) return characterClass.slice(1, -1).split("");
  const pattern = NAMED.get(characterClass.toLowerCase());
  if (!pattern) throw malformed();
  return PRINTABLE.filter((char) => pattern.test(char));
}

/** The printable ASCII characters in a list of classes. */
function charactersOf(list: string): string[] {
  const classes = list.match(LIST_ITEM);
  if (!classes) throw malformed();
  const members = new Set(classes.flatMap(membersOf));
  return PRINTABLE.filter((char) => members.has(char));
}

function numberOf(value: string): number {
  if (!/^\d+$/.test(value.trim())) throw malformed();
  return Number(value);
}

/** Tightens `rules` by those in one text. */
function addRules(rules: PasswordRules, text: string): void {
  const matches = [...text.matchAll(RULE)];
  const parsedText = matches.map(([rule]) => rule).join("");
  if (parsedText !== text) throw malformed();
  const allowed: string[] = [];
  for (const { groups } of matches) {
    const { key, value = "" } = groups ?? {};
    switch (key?.toLowerCase()) {
      case "minlength":
        rules.minLength = Math.max(rules.minLength, numberOf(value));
        break;
      case "maxlength":
        rules.maxLength = Math.min(rules.maxLength, numberOf(value));
        break;
      case "max-consecutive":
        rules.maxRun = Math.min(rules.maxRun, numberOf(value));
        break;
      case "required":
        rules.required.push(charactersOf(value));
        allowed.push(...charactersOf(value));
        break;
      case "allowed":
        allowed.push(...charactersOf(value));
        break;
      default:
        throw malformed();
    }
  }
  if (allowed.length > 0) rules.allowed.push([...new Set(allowed)]);
}

/** The rules that meet all of these texts. Throws `invalid_argument` if one is malformed. */
export function parseRules(...texts: string[]): PasswordRules {
  const rules: PasswordRules = { minLength: 1, maxLength: Infinity, maxRun: Infinity, required: [], allowed: [] };
  for (const text of texts) addRules(rules, text.trim());
  return rules;
}
