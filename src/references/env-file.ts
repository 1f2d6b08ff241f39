import { PassError } from "../system/errors.ts";
import { isText } from "../system/text.ts";

/** `NAME=`, `export NAME=` or `NAME: `. */
const NAME = String.raw`[ \t]*(?:export[ \t]+)?(?<name>[\w.-]+)(?:[ \t]*=|:[ \t])`;
const DOUBLE_QUOTED = String.raw`"(?<double>(?:\\.|[^"\\])*)"`;
const SINGLE_QUOTED = "'(?<single>[^']*)'";
const BACKTICKED = "`(?<backticked>[^`]*)`";
/** It may span lines, and a comment may follow it. */
const QUOTED_VALUE = String.raw`[ \t]*(?:${DOUBLE_QUOTED}|${SINGLE_QUOTED}|${BACKTICKED})[ \t]*(?:#[^\n]*)?`;
const BARE_VALUE = String.raw`(?<bare>[^\n]*)`;
const ASSIGNMENT = new RegExp(`^${NAME}(?:${QUOTED_VALUE}|${BARE_VALUE})$`, "gms");
const TRAILING_COMMENT = /[ \t]#.*/;

function unescapeDoubleQuoted(text: string): string {
  return text.replaceAll("\\n", "\n").replaceAll("\\r", "\r").replaceAll('\\"', '"');
}

function assignedValue({ double, single, backticked, bare }: Record<string, string>): string | undefined {
  if (double !== undefined) return unescapeDoubleQuoted(double);
  if (bare !== undefined) return bare.replace(TRAILING_COMMENT, "").trim();
  return single ?? backticked;
}

/**
 * Reads NAME=value lines and skips all others, as dotenv and Node do. But those end a value at any "#", which would
 * silently turn pass://NAME#FIELD into the password; here, as in a shell, only " #" starts a comment.
 */
export function parseEnvFile(bytes: Buffer): Record<string, string> {
  if (!isText(bytes)) throw new PassError("not_text", "The env file is not UTF-8 text.", "Save it again as UTF-8.");
  const text = new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
  const variables = new Map<string, string>();
  for (const { groups = {} } of text.matchAll(ASSIGNMENT)) {
    const value = assignedValue(groups);
    if (groups.name !== undefined && value !== undefined) variables.set(groups.name, value);
  }
  return Object.fromEntries(variables);
}
