const CLASSES: Record<string, RegExp> = {
  alnum: /[A-Za-z\d]/,
  alpha: /[A-Za-z]/,
  blank: / /,
  digit: /\d/,
  graph: /[!-~]/,
  lower: /[a-z]/,
  print: /[ -~]/,
  punct: /[!-/:-@[-`{-~]/,
  space: / /,
  upper: /[A-Z]/,
  xdigit: /[\dA-Fa-f]/,
};
/** An octal escape, another escape, or one character. */
const CHARACTER = String.raw`\\[0-7]{1,3}|\\.|.`;
const NAMED_CLASS = String.raw`\[:(?<className>\w*):\]`;
const EQUIVALENCE_CLASS = String.raw`\[=(?<equivalent>.)=\]`;
const CHARACTER_OR_RANGE = `(?<first>${CHARACTER})(?:-(?<last>${CHARACTER}))?`;
const ITEM = new RegExp(`${NAMED_CLASS}|${EQUIVALENCE_CLASS}|${CHARACTER_OR_RANGE}`, "gsu");
const OCTAL_ESCAPE = /^\\[0-7]/;
const CONTROL_ESCAPE = /^\\[abfnrtv]/;
const UNPRINTABLE = /\p{C}/u;

function codePoint(written: string): number {
  if (OCTAL_ESCAPE.test(written)) return Number.parseInt(written.slice(1), 8);
  // Control characters are dropped later, so any one stands for them all.
  if (CONTROL_ESCAPE.test(written)) return 0;
  const isEscaped = written.startsWith("\\") && written.length > 1;
  const point = written.codePointAt(isEscaped ? 1 : 0);
  if (point === undefined) throw new SyntaxError("missing character");
  return point;
}

function range(first: number, last: number): string[] {
  if (last < first) throw new SyntaxError("reversed range");
  return Array.from({ length: last - first + 1 }, (_, index) => String.fromCodePoint(first + index));
}

function membersOf(item: RegExpExecArray): string[] {
  const { className, equivalent, first, last } = item.groups ?? {};
  if (equivalent !== undefined) return [equivalent];
  if (first !== undefined) return range(codePoint(first), codePoint(last ?? first));
  const members = className === undefined ? undefined : CLASSES[className];
  if (!members) throw new SyntaxError("unknown class");
  return range(0x20, 0x7e).filter((char) => members.test(char));
}

/** The distinct characters of a set in `tr` syntax, without those that cannot stand in a line. Throws if malformed. */
export function parseCharacterSet(set: string): string[] {
  const listed = set.matchAll(ITEM).flatMap(membersOf);
  const characters = [...new Set(listed)].filter((char) => !UNPRINTABLE.test(char));
  if (characters.length === 0) throw new SyntaxError("empty set");
  return characters;
}
