import { unescape as percentDecode } from "node:querystring";
import { HOTP, Secret } from "otpauth";
import * as z from "zod";
import { PassError } from "../system/errors.ts";
import { type Body, fieldValues } from "./body.ts";
import { looksLikeSeed, seedText } from "./seed.ts";

export const OtpCode = z.object({
  code: z.string(),
  seconds_remaining: z.number(),
  period: z.number(),
  digits: z.number(),
  algorithm: z.string(),
  issuer: z.string().nullable(),
  account: z.string().nullable(),
});
export type OtpCode = z.infer<typeof OtpCode>;

interface Seed extends Omit<OtpCode, "code" | "seconds_remaining"> {
  secret: Secret;
  steam: boolean;
  counterBased: boolean;
}

const STEAM_ALPHABET = "23456789BCDFGHJKMNPQRTVWXY";
const STEAM_LENGTH = 5;
const ALGORITHMS = ["SHA1", "SHA256", "SHA512"];

const OTPAUTH_URI = /^otpauth:\/\/(?<type>totp|hotp|steam)(?:\/(?<label>[^?]*))?\?(?<query>.*)$/i;
const SECRET_IN_URI = /(?:[?&;]secret=|^steam:\/\/)([^&]*)/i;
const BASE32 = /^[A-Z2-7]{2,}$/;
const POSITIVE_INTEGER = /^[1-9]\d{0,8}$/;
const FOUR_TO_TEN = /^([4-9]|10)$/;
const HTML_ESCAPED_AMPERSAND = /&(amp;|#0*38;)+/gi;

function badSeed(problem: string): PassError {
  const fix = "Save the site's otpauth://totp/ URI with otp_set.";
  return new PassError("invalid_otpauth", `The one-time code seed ${problem}.`, fix);
}

function compactSecret(written: string): string {
  return percentDecode(written)
    .replace(/[\s=-]/g, "")
    .toUpperCase();
}

/** The secret alone, from a seed written in any way. */
export function secretOf(written: string): string {
  return compactSecret(SECRET_IN_URI.exec(written)?.[1] ?? written);
}

/** The ways in which sites print a seed's secret: whole or in groups, in either case. */
export function spellingsOfSeed(written: string): string[] {
  const secret = secretOf(written);
  const groupings = [3, 4, 5, 6, 8].map((size) => secret.match(new RegExp(`.{1,${size}}`, "g")) ?? []);
  const spellings = [secret, ...groupings.flatMap((groups) => [groups.join(" "), groups.join("-")])];
  return [...spellings, ...spellings.map((spelling) => spelling.toLowerCase())];
}

/** A label is `issuer:account`, or the account alone. */
function parseLabel(label: string): { issuer: string; account: string } {
  const colon = label.indexOf(":");
  if (colon < 0) return { issuer: "", account: label.trim() };
  return { issuer: label.slice(0, colon).trim(), account: label.slice(colon + 1).trim() };
}

function parseSeed(uri: string): Seed {
  const { type, label = "", query } = OTPAUTH_URI.exec(uri)?.groups ?? {};
  if (!type) throw badSeed("is not an otpauth://totp/ URI with parameters");
  const parameters = new Map([...new URLSearchParams(query)].map(([key, value]) => [key.toLowerCase(), value]));
  const get = (key: string, fallback = ""): string => parameters.get(key)?.trim() || fallback;

  const secret = compactSecret(get("secret"));
  if (!BASE32.test(secret)) throw badSeed("has no secret in base32");
  const algorithm = get("algorithm", "SHA1").toUpperCase().replace("-", "");
  if (!ALGORITHMS.includes(algorithm)) throw badSeed("names an algorithm other than SHA1, SHA256 or SHA512");
  const period = get("period", "30");
  if (!POSITIVE_INTEGER.test(period)) throw badSeed("has a period that is not a positive number of seconds");
  const named = parseLabel(percentDecode(label));
  const issuer = get("issuer", named.issuer);
  // Each app has its own way to mark Steam.
  const marks = [type, get("encoder"), get("representation"), issuer];
  const steam = marks.some((mark) => mark.toLowerCase() === "steam") || get("digits").toLowerCase() === "s";
  const digits = steam ? String(STEAM_LENGTH) : get("digits", "6");
  if (!FOUR_TO_TEN.test(digits)) throw badSeed("asks for a number of digits outside 4 to 10");

  return {
    secret: Secret.fromBase32(secret),
    algorithm,
    digits: Number(digits),
    period: Number(period),
    steam,
    counterBased: type.toLowerCase() === "hotp",
    issuer: issuer || null,
    account: named.account || null,
  };
}

function parseTimeBased(uri: string): Seed {
  const seed = parseSeed(uri);
  if (!seed.counterBased) return seed;
  const cause = "This seed is for HOTP, whose counter changes with each code.";
  throw new PassError("invalid_otpauth", cause, "Only TOTP is served: use `pass otp`.");
}

/** A seed as a URI, however it is written. Phone apps put a bare secret's parameters into fields of their own. */
function asUri(
  written: string,
  label: string,
  parameter: (key: string) => string | undefined = () => undefined,
): string {
  // Read as a field with the key `otpauth`, a URI starts at its slashes.
  const uri = written.startsWith("//") ? `otpauth:${written}` : written;
  // A URI that was copied from a page's source still has HTML's escapes.
  if (/^otpauth:/i.test(uri)) return uri.replace(HTML_ESCAPED_AMPERSAND, "&");
  if (!looksLikeSeed(written)) throw badSeed("is neither a URI nor 16 or more characters of base32");
  const query = new URLSearchParams({ secret: secretOf(written) });
  for (const key of ["algorithm", "digits", "period", "counter", "representation"]) {
    const value = parameter(key);
    if (value) query.set(key, value);
  }
  const type = parameter("type")?.toLowerCase();
  if (type === "steam" || /^steam:/i.test(written)) query.set("encoder", "steam");
  return `otpauth://${type === "hotp" ? type : "totp"}/${encodeURIComponent(label)}?${query.toString()}`;
}

/** The URI to save for a URI, or for a key as sites display it. Throws unless it gives time-based codes. */
export function toOtpUri(given: string): string {
  const uri = asUri(given.trim(), "account");
  parseTimeBased(uri);
  return uri;
}

/** A bare secret gets `label`. */
function writtenUri(body: Body, label: string): string {
  const written = seedText(body);
  if (written === undefined) throw new PassError("no_otpauth", "The entry has no seed.", "Add one with otp_set.");
  return asUri(written, label, (key) => fieldValues(body, `otp_${key}`)[0]);
}

/** A well-formed URI, which may be for HOTP. */
export function otpUri(body: Body, label = ""): string {
  const uri = writtenUri(body, label);
  parseSeed(uri);
  return uri;
}

function steamCode(value: number): string {
  const base = STEAM_ALPHABET.length;
  const digits = Array.from({ length: STEAM_LENGTH }, (_, at) => Math.floor(value / base ** at) % base);
  return digits.map((digit) => STEAM_ALPHABET[digit]).join("");
}

export function otpCode(body: Body, now = Date.now()): OtpCode {
  const { secret, algorithm, digits, period, steam, issuer, account } = parseTimeBased(writtenUri(body, ""));
  const seconds = Math.floor(now / 1000);
  const counter = Math.floor(seconds / period);
  // Ten digits hold the whole 31-bit value, which Steam spells in its own alphabet.
  const value = HOTP.generate({ secret, algorithm, digits: steam ? 10 : digits, counter });
  const code = steam ? steamCode(Number(value)) : value;
  return { code, seconds_remaining: period - (seconds % period), period, digits, algorithm, issuer, account };
}
