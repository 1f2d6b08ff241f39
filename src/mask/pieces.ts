// What a program may print of a larger value by itself, and so must be masked by itself.
import { unescape as percentDecode } from "node:querystring";

const SHORTEST_PIECE = 8;
const URL_PASSWORD = /:\/\/[^\s:/@]*:([^\s/@]+)@/g;
const QUERY_KEY = /(?:^|[?&;])[\w-]{0,32}(?:secret|token|key|password|sig|signature|code)=([^\s&#;"]+)/gi;
/** The lines that frame a key, and their last word, are the same in every key. */
const FRAME = /^(-----[A-Z\d ]+|[A-Z]+)-----\s*$/;

/** Whether line 1 of an entry can be its password, unlike a lone brace. */
export function mayBePassword(line: string): boolean {
  return /[\p{L}\d]/u.test(line) && !FRAME.test(line);
}

/** The value of a `key: value` or `key=value` line, and each word that may be one, as in `password VALUE`. */
function valuesInLine(line: string): string[] {
  const rest = line.replace(/^[^:=]*(: |=(?!=|$))/, "");
  const words = rest.replace(/\s#.*/, "").trim().split(/\s+/);
  const likely = words.filter(
    (word, index) => index === words.length - 1 || /\d/.test(word) || /^pass/i.test(words[index - 1] ?? ""),
  );
  return [rest, words.join(" "), ...likely].map((each) => each.replace(/^(["'])(.*)\1,?\s*$/, "$2"));
}

/** A string of a JSON document, a line, a field, or the password or a key in a URL. */
export function piecesOf(value: string): string[] {
  const inUrls = [URL_PASSWORD, QUERY_KEY].flatMap((pattern) => [...value.matchAll(pattern)]);
  const pieces = inUrls.map(([, encoded]) => [encoded!, percentDecode(encoded!)]);
  try {
    JSON.parse(value, (_, each: object | string) => typeof each === "object" || pieces.push(String(each).split("\n")));
    // Parsing rounds a number as long as these.
    pieces.push(value.match(/\d{16,}/g) ?? []);
  } catch {
    if (value.includes("\n")) pieces.push(value.split("\n").flatMap(valuesInLine));
  }
  return pieces.flat().filter((piece) => piece.trim().length >= SHORTEST_PIECE && !FRAME.test(piece));
}
