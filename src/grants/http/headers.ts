// The headers of a response, which can echo a secret just as its body can.
import type { IncomingMessage } from "node:http";
import { type Label, MASK } from "../../mask/masker.ts";
import { isOrdinaryCookie } from "../../mask/ordinary.ts";
import type { Secrets } from "../../mask/secrets.ts";
import type { Call } from "../../system/call.ts";

/** A shorter cookie is a setting, such as a language. */
const MIN_SESSION_COOKIE_LENGTH = 8;
/** As JSON. The rest of a result is for the body. */
const MAX_SHOWN_CHARACTERS = 10_000;
const COOKIE_VALUE = /=[^;]*/;
const UNQUOTED_COOKIE_VALUE = /="?([^;"]*)/;

/** A header as it arrived, with one character for each byte. It must be masked before it is shown. */
export interface RawHeader {
  name: string;
  value: string;
}

export function rawHeadersOf({ rawHeaders }: IncomingMessage): RawHeader[] {
  const headers: RawHeader[] = [];
  // Node lists names and values in turn.
  for (const [index, value] of rawHeaders.entries()) {
    const name = rawHeaders[index - 1];
    if (index % 2 === 1 && name !== undefined) headers.push({ name, value });
  }
  return headers;
}

/** The values of the cookies that may stand for a session, and so are as good as the secret that opened it. */
export function sessionCookiesOf({ headers }: IncomingMessage): string[] {
  const cookies = headers["set-cookie"] ?? [];
  const values = cookies.flatMap((cookie) => UNQUOTED_COOKIE_VALUE.exec(cookie)?.[1] ?? []);
  return values.filter((value) => value.length >= MIN_SESSION_COOKIE_LENGTH && !isOrdinaryCookie(value));
}

/** The status and the headers as text, to be kept encrypted. It must never be shown. */
export function unmaskedHead(status: number, headers: RawHeader[]): Buffer {
  const lines = headers.map(({ name, value }) => `${name}: ${value}\n`);
  return Buffer.from(`${status}\n${lines.join("")}\n`, "latin1");
}

/** Leaves out each masked header that there is no more room for. */
export function headersThatFit(masked: Record<string, string>, call: Call): Record<string, string> {
  const fitting: [string, string][] = [];
  let room = MAX_SHOWN_CHARACTERS;
  for (const header of Object.entries(masked)) {
    const size = JSON.stringify(header).length;
    if (size > room) continue;
    fitting.push(header);
    room -= size;
  }
  if (fitting.length < Object.keys(masked).length) call.warn("Some headers are left out, as they are too long.");
  return Object.fromEntries(fitting);
}

/** Masks secrets in names and values, and the value of every cookie. Repeated headers are joined with commas. */
export function maskHeaders(headers: RawHeader[], secrets: Secrets, label?: Label): Record<string, string> {
  const mask = (text: string): string => secrets.maskBytes(Buffer.from(text, "latin1"), label).toString();
  const masked = new Map<string, string>();
  for (const header of headers) {
    const name = mask(header.name).toLowerCase();
    let value = mask(header.value);
    if (name === "set-cookie") value = value.replace(COOKIE_VALUE, `=${MASK}`);
    const earlier = masked.get(name);
    masked.set(name, earlier === undefined ? value : `${earlier}, ${value}`);
  }
  return Object.fromEntries(masked);
}
