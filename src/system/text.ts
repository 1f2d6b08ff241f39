import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";

export const KIB = 1024;
export const MIB = 1024 * KIB;

export function sha256(data: Buffer | string): string {
  return createHash("sha256").update(data).digest("hex");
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
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, escaped);
}

export function quote(name: string): string {
  return `"${printable(name)}"`;
}

/** A word that a shell passes on as it is. */
export function shellWord(word: string): string {
  return /^[\w/.:=@-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}

export function quoteSome(names: readonly string[]): string {
  const shown = names.slice(0, 20).map(quote).join(", ");
  return names.length > 20 ? `${shown} and ${names.length - 20} more` : shown;
}

/** Drops a URL's user info, query and fragment: tokens hide in all three. */
export function withoutUrlSecrets(url: string): string {
  // `user@host:path` is a URL too.
  if (!url.includes("://")) return url.replace(/^[^/]*@(?=[^/]*:)/, "");
  // A password with a slash in it spoils the URL, and then only the last "@" tells where the host begins.
  const userInfo = URL.canParse(url) && !/\/\/[^/?#@]*:[^/?#@]*[/?#].*@/s.test(url) ? /:\/\/[^/?#]*@/ : /:\/\/.*@/s;
  return url.replace(userInfo, "://").replace(/[?#].*/s, "");
}

/** What may be passed on of a child's messages. */
export function excerpt(output: string): string {
  const unarmored = output.slice(0, 64 * KIB).replace(/-----BEGIN [\s\S]*?(-----END [^\n]*|$)/g, "[armored block]");
  const lines = unarmored
    .replace(/\b[a-z]{1,16}:\/\/[^\s"]*[^\s"':]/gi, withoutUrlSecrets)
    .trim()
    .split(/[\r\n]+/);
  const clean = lines.map((line) => printable(line.replaceAll("\t", " ").trimEnd())).join("\n");
  return Buffer.from(clean).toString("utf8", 0, 1600);
}
