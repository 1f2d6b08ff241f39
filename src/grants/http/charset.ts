// Turns a masked body into text by its Content-Type, or into base64 if it is no text.
import { MIMEType } from "node:util";
import { Masker } from "../../mask/masker.ts";
import type { Call } from "../../system/call.ts";
import type { Capture } from "../capture.ts";
import type { HttpResponse } from "../messages.ts";

const CHARSET_PARAMETER = /charset\s*=\s*["']?([^\s"',;]+)/i;
const TEXT_TYPE = /^text\/|[/+](json|xml|javascript|x-www-form-urlencoded)$/;
const UTF_8 = "utf-8";
/** What `TextDecoder` takes Latin-1 and ASCII for, as browsers do. */
const LATIN_1 = "windows-1252";

/** The standard name of the declared charset, if any. "unmaskable" for UTF-16, and for one that cannot be decoded. */
export function charsetOf(contentType: string): string | undefined {
  const label = CHARSET_PARAMETER.exec(contentType)?.[1];
  if (label === undefined || label.toLowerCase() === "binary") return undefined;
  try {
    const { encoding } = new TextDecoder(label);
    return encoding.startsWith("utf-16") ? "unmaskable" : encoding;
  } catch {
    return "unmaskable";
  }
}

function isTextType(contentType: string): boolean {
  try {
    return TEXT_TYPE.test(new MIMEType(contentType).essence);
  } catch {
    return false;
  }
}

/** A body that was cut off may end inside a character. */
function isUtf8Text({ shownBytes, isTruncated }: Capture): boolean {
  try {
    return !new TextDecoder(UTF_8, { fatal: true }).decode(shownBytes, { stream: isTruncated }).includes("\0");
  } catch {
    return false;
  }
}

/** The text is masked once more, since this charset may spell a secret in bytes that the masker did not know. */
function decodeAndMask({ shownBytes, isTruncated, secrets }: Capture, charset: string): string {
  const text = Buffer.from(new TextDecoder(charset).decode(shownBytes, { stream: isTruncated }));
  const masker = new Masker(secrets);
  return (isTruncated ? masker.push(text) : masker.end(text)).toString();
}

export type ShownBody = Pick<HttpResponse, "body" | "body_base64">;

export function shownBody(capture: Capture, contentType: string, call: Call): ShownBody {
  const declared = charsetOf(contentType);
  if (declared === "unmaskable") return { body: "" };
  const isUtf8 = isUtf8Text(capture);
  // Some servers add one of these two charsets to every type, even to an image's.
  const hasUsualCharset = declared === undefined || declared === UTF_8 || declared === LATIN_1;
  const isBinary = hasUsualCharset && !isUtf8 && !isTextType(contentType);
  if (isBinary) return { body_base64: capture.shownBytes.toString("base64") };
  const charset = declared ?? (isUtf8 ? UTF_8 : LATIN_1);
  return { body: charset === UTF_8 ? capture.text(call) : decodeAndMask(capture, charset) };
}
