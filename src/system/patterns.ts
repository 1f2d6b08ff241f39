import { runInNewContext } from "node:vm";

const POSIX_CLASS = /\[:\w+:\]/;
const UNICODE_PROPERTY = /\\p\{/i;

/** A pattern, made to match only a whole value. Throws if it is malformed. */
export function wholeMatch(pattern: string): RegExp {
  if (POSIX_CLASS.test(pattern)) throw new SyntaxError("POSIX class");
  // Compiled alone first, so that an unbalanced `)` cannot break out of the group.
  const alone = new RegExp(pattern, UNICODE_PROPERTY.test(pattern) ? "u" : "");
  return new RegExp(`^(?:${alone.source})$`, alone.flags);
}

/** Undefined if the pattern is malformed, or backtracks for too long, as a careless one can for ever. */
export function matchesWhole(pattern: string, value: string): boolean | undefined {
  try {
    return runInNewContext("pattern.test(value)", { pattern: wholeMatch(pattern), value }, { timeout: 200 }) === true;
  } catch {
    return undefined;
  }
}
