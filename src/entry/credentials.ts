// What a sign-in needs of an entry.
import { type Body, fieldValues, lossyText, password, valueAt } from "./body.ts";
import { otpCode, spellingsOfSeed } from "./otp.ts";
import { looksLikeSeed, seedSpans } from "./seed.ts";

const SHORTEST_RECOVERY_CODE = 6;
/** As in "1. ", "2) " and "- ". */
const LIST_MARKER = /^(\d{1,2}[.)]|[-*])\s+/;
const ORDINARY_WORD = /^\p{Lu}?\p{Ll}+[.:]?$/u;

export interface Credentials {
  /** Empty if the entry has none. */
  password: () => string;
  code: () => ReturnType<typeof otpCode>;
  /** Empty if the entry has no such field. */
  field: (label: string) => string;
  /** Each seed and each recovery code, in the ways that a page may print them. */
  seedsAndCodes: () => string[];
}

function namesRecoveryCodes(label: string): boolean {
  return /recovery|backup|scratch/i.test(label) && !/mail|phone|url/i.test(label);
}

/** Codes stand in a field, or in the paragraph below a heading, up to the next field. */
function recoveryLines(body: Body): string[] {
  const fields = body.fields.filter(({ key }) => namesRecoveryCodes(key));
  const lines = fields.flatMap((field) => valueAt(body, field, lossyText).split("\n"));
  const fieldStarts = new Set(body.fields.map(({ start }) => start));
  let place: "heading" | "codes" | "elsewhere" = "elsewhere";
  for (const [index, line] of body.lines.entries()) {
    const isBlank = line.trim() === "";
    const endsParagraph: boolean = fieldStarts.has(index) || (isBlank && place === "codes");
    if (index > 0 && namesRecoveryCodes(line)) {
      place = "heading";
    } else if (endsParagraph) {
      place = "elsewhere";
    } else if (!isBlank && place !== "elsewhere") {
      place = "codes";
      lines.push(lossyText(line));
    }
  }
  return lines;
}

function recoveryCodes(body: Body): string[] {
  const lines = recoveryLines(body).map((line) => line.trim().replace(LIST_MARKER, ""));
  // A line may hold one code in groups, or several codes.
  const words = lines.flatMap((line) => line.split(/[\s,;]+/)).filter((word) => !ORDINARY_WORD.test(word));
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
    seedsAndCodes: () => [...seeds().flatMap(spellingsOfSeed), ...recoveryCodes(body)],
  };
}
