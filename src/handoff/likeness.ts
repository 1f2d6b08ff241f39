// Tells a new issue of a key from an error that came with a good status. It can only go by how the two look.
import { secretOf } from "../entry/otp.ts";

const SHORTEST_KEY = 8;
/** Such as "Bad credentials" or "invalid_token". */
const PROSE = /^[A-Z]?[a-z]+([ _][a-z]+)*[.!]?$/;
const BLANKED_OUT = /\*{3}|\.{3}|•{3}|…|x{6}|X{6}|REDACTED|redacted|^<\w+>$/;
/** A line that frames a key, or the name in a `name: value` or `NAME=value` line. */
const LABEL = /^-----[A-Z\d ]+-----|^[ \t]*(?:export )?[\w.-]+(?=: | ?=[^=\r\n])/gm;

/** The members of a JSON object or list that have a value. Undefined for any other text. */
function membersOf(text: string): string[] | undefined {
  try {
    const members = /^[{[]/.test(text) ? Object.entries(JSON.parse(text)) : undefined;
    return members?.flatMap(([name, value]) => (value === null || value === "" ? [] : name));
  } catch {
    return undefined;
  }
}

function outlineOf(text: string): { shape: "json" | "markup" | "lines" | "phrase" | "word"; labels: Set<string> } {
  const members = membersOf(text);
  if (members) return { shape: "json", labels: new Set(members) };
  if (text.startsWith("<") && /<\/\w+>/.test(text)) return { shape: "markup", labels: new Set() };
  if (text.includes("\n")) return { shape: "lines", labels: new Set(text.match(LABEL)) };
  return { shape: /\s/.test(text) ? "phrase" : "word", labels: new Set() };
}

function isNewly(pattern: RegExp, value: string, old: string): boolean {
  return pattern.test(value) && !pattern.test(old);
}

export function looksLikeNextSeed(value: string, old: string): boolean {
  return (
    !isNewly(BLANKED_OUT, value, old) && (value.includes("://") || secretOf(value).length === secretOf(old).length)
  );
}

export function looksLikeNextKey(value: string, old: string): boolean {
  // A random key can be all small letters, but then it is as long as the last.
  const isProse = isNewly(PROSE, value, old) && value.length !== old.length;
  return !isProse && !isNewly(BLANKED_OUT, value, old) && hasSameFormat(value, old);
}

function hasSameFormat(value: string, old: string): boolean {
  const [before, after] = [outlineOf(old), outlineOf(value)];
  const shared = [...before.labels].filter((label) => after.labels.has(label));
  return (
    (after.shape === before.shape || (before.shape === "phrase" && after.shape === "word")) &&
    (before.labels.size === 0 || 2 * shared.length > before.labels.size) &&
    value.length >= Math.min(old.length, SHORTEST_KEY)
  );
}
