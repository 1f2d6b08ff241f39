// Tells a key from what a server or a program gives in its place.

/** What programs print when they have no value. */
const NO_VALUE = /^(|null|none|nil|undefined|true|false|\{\s*\}|\[\s*\]|"")$/i;
/** Such as "<refresh.token>", "N/A" or "Not shown". */
const REMARK = /^[<[({].*[>\])}]$|^[\p{L} /_-]{1,15}$/u;
const BLANKED_OUT = /\*{3}|\.{3}|•{3}|…|x{6}|X{6}|REDACTED|[Rr]edacted/;
/** A longer token may hold three stars or dots by chance. */
const LONGEST_BLANKED_OUT = 128;
const LONG_RUN_OF_STARS = /[*•]{8}/;
const LETTER_OR_DIGIT = /[\p{L}\d]/u;
/** How HTML, XML and JSON start. */
const STARTS_AS_MARKUP = /^[<{[]/;
const SHORTEST_KEY = 16;

export function isNoValue(value: string): boolean {
  return NO_VALUE.test(value.trim());
}

function isBlankedOut(value: string): boolean {
  return value.length <= LONGEST_BLANKED_OUT ? BLANKED_OUT.test(value) : LONG_RUN_OF_STARS.test(value);
}

export function isPlaceholder(value: string): boolean {
  return isBlankedOut(value) || isNoValue(value) || REMARK.test(value) || !LETTER_OR_DIGIT.test(value);
}

/** What a grant's `save` takes if it has no `pattern`: one long word with letters and digits. */
export function looksLikeKey(value: string): boolean {
  if (value.length < SHORTEST_KEY || /\s/.test(value) || STARTS_AS_MARKUP.test(value)) return false;
  return /[a-z]/i.test(value) && /\d/.test(value) && !isPlaceholder(value);
}
