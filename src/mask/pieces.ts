// What a program may print of a larger value by itself, and so must be masked by itself.
import { unescape as percentDecode } from "node:querystring";

const SHORTEST_PIECE = 8;
const URL_PASSWORD = /:\/\/[^\s:/@]*:([^\s/@]+)@/g;
const QUERY_KEY = /(?:^|[?&;])[\w-]{0,32}(?:secret|token|key|password|sig|signature|code)=([^\s&#;"]+)/gi;
/** The lines that frame a key, and their last word, are the same in every key. */
const FRAME = /^(-----[A-Z\d ]+|[A-Z]+)-----\s*$/;

/** `key: ` or `key=`, but not the padding at the end of base64. */
const LEADING_KEY = /^[^:=]*(: |=(?!=|$))/;
const COMMENT = /\s#.*/;
const QUOTED = /^(["'])(.*)\1,?\s*$/;

/** Whether line 1 of an entry can be its password, unlike a lone brace. */
export function mayBePassword(line: string): boolean {
  return /[\p{L}\d]/u.test(line) && !FRAME.test(line);
}

/** The value of a `key: value` or `key=value` line, and each word that may be one, as in `password VALUE`. */
function valuesInLine(line: string): string[] {
  const value = line.replace(LEADING_KEY, "");
  const words = value.replace(COMMENT, "").trim().split(/\s+/);
  const likelyWords = words.filter((word, index) => {
    const followsPasswordLabel = words[index - 1]?.toLowerCase().startsWith("pass");
    return index === words.length - 1 || /\d/.test(word) || followsPasswordLabel;
  });
  return [value, words.join(" "), ...likelyWords].map((each) => each.replace(QUOTED, "$2"));
}

function secretsInUrls(value: string): string[] {
  const matches = [URL_PASSWORD, QUERY_KEY].flatMap((pattern) => [...value.matchAll(pattern)]);
  return matches.flatMap(([, encoded = ""]) => [encoded, percentDecode(encoded)]);
}

/** Each line of each string or number of a JSON document. Undefined if the value is none. */
function valuesInJson(value: string): string[] | undefined {
  const values: string[] = [];
  try {
    JSON.parse(value, (_key, parsed: object | string, context?: { source?: string }) => {
      // Parsing rounds a long number, so its own digits are taken too.
      if (typeof parsed === "number") values.push(context?.source ?? "");
      if (typeof parsed !== "object") values.push(String(parsed));
    });
  } catch {
    return undefined;
  }
  return values.flatMap((each) => each.split("\n"));
}

/** A string of a JSON document, a line, a field, or the password or a key in a URL. */
export function piecesOf(value: string): string[] {
  const lines = value.includes("\n") ? value.split("\n") : [];
  const pieces = [...secretsInUrls(value), ...(valuesInJson(value) ?? lines.flatMap(valuesInLine))];
  return pieces.filter((piece) => piece.trim().length >= SHORTEST_PIECE && !FRAME.test(piece));
}
