import { runInNewContext } from "node:vm";

/** A pattern, made to match only a whole value. Throws if it is malformed. */
export function wholeMatch(pattern: string): RegExp {
  if (/\[:\w+:\]/.test(pattern)) throw new SyntaxError("POSIX class");
  const alone = new RegExp(pattern, /\\p\{/i.test(pattern) ? "u" : "");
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
