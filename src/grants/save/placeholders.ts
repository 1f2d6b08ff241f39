// Tells a key from what a server or a program gives in its place.

/** What programs print when they have no value. */
const NO_VALUE = /^(|null|none|nil|undefined|true|false|\{\s*\}|\[\s*\]|"")$/i;
/** Such as "<refresh.token>", "N/A" or "Not shown". */
const REMARK = /^[<[({].*[>\])}]$|^[\p{L} /_-]{1,15}$/u;
const BLANKED_OUT = /\*{3}|\.{3}|•{3}|…|x{6}|X{6}|REDACTED|[Rr]edacted/;
/** A longer token may hold three stars or dots by chance. */
const LONGEST_BLANKED_OUT = 128;
const SHORTEST_KEY = 16;

export function isNoValue(value: string): boolean {
  return NO_VALUE.test(value.trim());
}

export function isPlaceholder(value: string): boolean {
  const isBlankedOut = value.length <= LONGEST_BLANKED_OUT ? BLANKED_OUT.test(value) : /[*•]{8}/.test(value);
  return isBlankedOut || isNoValue(value) || REMARK.test(value) || !/[\p{L}\d]/u.test(value);
}

/** What a grant's `save` takes if it has no `pattern`. */
export function looksLikeKey(value: string): boolean {
  const isOneWord = !/\s/.test(value) && !/^[<{[]/.test(value);
  return isOneWord && value.length >= SHORTEST_KEY && /[a-z]/i.test(value) && /\d/.test(value) && !isPlaceholder(value);
}
