import { PassError } from "../system/errors.ts";
import { isText } from "../system/text.ts";

const QUOTED = String.raw`"((?:\\.|[^"\\])*)"|'([^']*)'|\x60([^\x60]*)\x60`;
const ASSIGNMENT = new RegExp(
  String.raw`^[ \t]*(?:export[ \t]+)?([\w.-]+)(?:[ \t]*=|:[ \t])(?:[ \t]*(?:${QUOTED})[ \t]*(?:#[^\n]*)?|([^\n]*))$`,
  "gms",
);
const ESCAPES: Record<string, string> = { n: "\n", r: "\r", '"': '"' };

/**
 * Reads NAME=value lines, and passes over others, as dotenv and Node do. But those end a value at any "#", which would
 * silently turn pass://NAME#FIELD into the password; here, as in a shell, only " #" starts a comment.
 */
export function parseEnvFile(bytes: Buffer): Record<string, string> {
  if (!isText(bytes)) throw new PassError("not_text", "The env file is not UTF-8 text.", "Save it again as UTF-8.");
  const text = new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
  const variables = Array.from(text.matchAll(ASSIGNMENT), ([, name, double, single, backticked, bare = ""]) => {
    const unescaped = double?.replace(/\\([nr"])/g, (_, char: string) => ESCAPES[char]!);
    return [name!, unescaped ?? single ?? backticked ?? bare.replace(/[ \t]#.*/, "").trim()];
  });
  return Object.fromEntries(variables);
}
