import { invalid, PassError } from "../system/errors.ts";
import { isText } from "../system/text.ts";

const ASSIGNMENT =
  /[ \t]*(?:export[ \t]+)?([A-Za-z_][\w.]*)[ \t]*=(?:[ \t]*"((?:\\.|[^"\\])*)"|[ \t]*'([^']*)'|(?![ \t]*["'])([^\n]*))[ \t]*(?:#[^\n]*)?(?:\n|$)/sy;
const NOTHING = /[ \t]*(?:#[^\n]*)?(?:\n|$)/y;

/**
 * Reads NAME=value lines. Node's own parser and dotenv end a value at any "#", which would silently turn
 * pass://NAME#FIELD into the password; here, as in a shell, only " #" starts a comment.
 */
export function parseEnvFile(bytes: Buffer): Record<string, string> {
  if (!isText(bytes)) throw new PassError("not_text", "The env file is not UTF-8 text.", "Save it again as UTF-8.");
  const text = new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
  const variables = new Map<string, string>();
  for (let at = 0; at < text.length; ) {
    NOTHING.lastIndex = ASSIGNMENT.lastIndex = at;
    const found = NOTHING.exec(text) ?? ASSIGNMENT.exec(text);
    if (!found) {
      const line = text.slice(0, at).split("\n").length;
      throw invalid(`Line ${line} of the env file is not NAME=value, or has an unclosed quote.`, "Correct it.");
    }
    const [whole, name, double, single, bare = ""] = found;
    const unescaped = double?.replace(/\\([n"\\])/g, (_, char: string) => (char === "n" ? "\n" : char));
    if (name) variables.set(name, unescaped ?? single ?? bare.replace(/[ \t]#.*/, "").trim());
    at += whole.length;
  }
  return Object.fromEntries(variables);
}
