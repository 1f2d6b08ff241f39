// What a sign-in needs of an entry.
import { type Body, fieldValues, lossyText, password, valueAt } from "./body.ts";
import { otpCode, spellingsOfSeed } from "./otp.ts";
import { looksLikeSeed, seedSpans } from "./seed.ts";

const RECOVERY_LABEL = /recovery|backup|scratch/i;
const SHORTEST_RECOVERY_CODE = 6;

export interface Credentials {
  /** Empty if the entry has none. */
  password: () => string;
  code: () => ReturnType<typeof otpCode>;
  /** Empty if the entry has no such field. */
  field: (label: string) => string;
  /** The password, each seed and each recovery code, in the ways that a page may print them. */
  secrets: () => string[];
}

/** Codes stand in a field, or in the lines below a heading, up to an empty line or the next field. */
function recoveryLines(body: Body): string[] {
  const fields = body.fields.filter(({ key }) => RECOVERY_LABEL.test(key) && !/mail|phone|url/i.test(key));
  const lines = fields.flatMap((field) => valueAt(body, field, lossyText).split("\n"));
  const fieldStarts = new Set(body.fields.map(({ start }) => start));
  let isBelowHeading = false;
  for (const [index, line] of body.lines.entries()) {
    if (index > 0 && RECOVERY_LABEL.test(line)) isBelowHeading = true;
    else if (line.trim() === "" || fieldStarts.has(index)) isBelowHeading = false;
    else if (isBelowHeading) lines.push(lossyText(line));
  }
  return lines;
}

function recoveryCodes(body: Body): string[] {
  const lines = recoveryLines(body).map((line) => line.trim().replace(/^(\d{1,2}[.)]|[-*])\s+/, ""));
  // A line may hold one code in groups, or several codes.
  const words = lines.flatMap((line) => line.split(/[\s,;]+/)).filter((word) => !/^\p{Lu}?\p{Ll}+[.:]?$/u.test(word));
  return [...lines, ...words].filter((code) => code.length >= SHORTEST_RECOVERY_CODE);
}

export function credentialsIn(body: Body): Credentials {
  const seeds = (): string[] =>
    seedSpans(body)
      .map((span) => valueAt(body, span, lossyText))
      .filter(looksLikeSeed);
  return {
    password: () => password(body),
    code: () => otpCode(body),
    field: (label) => fieldValues(body, label).find(Boolean) ?? "",
    secrets: () => [password(body, lossyText), ...seeds().flatMap(spellingsOfSeed), ...recoveryCodes(body)],
  };
}
