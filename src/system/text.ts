import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";

export const KIB = 1024;
export const MIB = 1024 * KIB;

const MAX_QUOTED_NAMES = 20;
const MAX_EXCERPT_BYTES = 1600;
/** Control characters, line and paragraph separators, and marks that change the direction of text. */
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;
const SAFE_IN_SHELL = /^[\w/.:=@-]+$/;
const ARMORED_BLOCK = /-----BEGIN [\s\S]*?(-----END [^\n]*|$)/g;
const URL_IN_TEXT = /\b[a-z]{1,16}:\/\/[^\s"]*[^\s"':]/gi;
/** The `user@` of `user@host:path`. */
const SCP_USER = /^[^/]*@(?=[^/]*:)/;
/** `//user:pass/word@`, where the password has a `/`, `?` or `#` that is not escaped. */
const DELIMITER_IN_PASSWORD = /\/\/[^/?#@]*:[^/?#@]*[/?#].*@/s;
const USER_INFO = /:\/\/[^/?#]*@/;
const UP_TO_LAST_AT_SIGN = /:\/\/.*@/s;
const QUERY_AND_FRAGMENT = /[?#].*/s;

export function sha256(data: Buffer | string): string {
  return hash("sha256", data);
}

export function digestOf(bytes: Buffer | undefined): string | null {
  return bytes ? sha256(bytes) : null;
}

/** The form in which two spellings that differ only in case or composition are equal. */
export function fold(text: string): string {
  return text.normalize("NFC").toLowerCase();
}

export function isText(bytes: Buffer): boolean {
  return isUtf8(bytes) && !bytes.includes(0);
}

/** Text that cannot move a cursor, start a line or reorder its neighbours. */
export function printable(text: string): string {
  const escaped = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(UNPRINTABLE, escaped);
}

export function quote(name: string): string {
  return `"${printable(name)}"`;
}

/** A word that a shell passes on as it is. */
export function shellWord(word: string): string {
  if (SAFE_IN_SHELL.test(word)) return word;
  const escaped = word.replaceAll("'", String.raw`'\''`);
  return `'${escaped}'`;
}

export function quoteSome(names: readonly string[]): string {
  const shown = names.slice(0, MAX_QUOTED_NAMES).map(quote).join(", ");
  const leftOut = names.length - MAX_QUOTED_NAMES;
  return leftOut > 0 ? `${shown} and ${leftOut} more` : shown;
}

/** Drops a URL's user info, query and fragment: tokens hide in all three. */
export function withoutUrlSecrets(url: string): string {
  // `user@host:path` is a URL too.
  if (!url.includes("://")) return url.replace(SCP_USER, "");
  // A password with a slash in it spoils the URL, and then only the last "@" tells where the host begins.
  const isWellFormed = URL.canParse(url) && !DELIMITER_IN_PASSWORD.test(url);
  return url.replace(isWellFormed ? USER_INFO : UP_TO_LAST_AT_SIGN, "://").replace(QUERY_AND_FRAGMENT, "");
}

/** What may be passed on of a child's messages: their start, without armored blocks or the secrets in URLs. */
export function excerpt(output: string): string {
  const redacted = output
    .slice(0, 64 * KIB)
    .replace(ARMORED_BLOCK, "[armored block]")
    .replace(URL_IN_TEXT, withoutUrlSecrets);
  const lines = redacted.trim().split(/[\r\n]+/);
  const clean = lines.map((line) => printable(line.replaceAll("\t", " ").trimEnd())).join("\n");
  return Buffer.from(clean).toString("utf8", 0, MAX_EXCERPT_BYTES);
}
