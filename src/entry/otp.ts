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
type Code = z.infer<typeof OtpCode>;

interface Seed extends Omit<Code, "code" | "seconds_remaining"> {
  secret: Secret;
  steam: boolean;
  counterBased: boolean;
}

const STEAM_ALPHABET = "23456789BCDFGHJKMNPQRTVWXY";
const STEAM_LENGTH = 5;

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
  return compactSecret(/(?:[?&;]secret=|^steam:\/\/)([^&]*)/i.exec(written)?.[1] ?? written);
}

/** The ways in which sites print a seed's secret: whole or in groups, in either case. */
export function spellingsOfSeed(written: string): string[] {
  const secret = secretOf(written);
  const groupings = [3, 4, 5, 6, 8].map((size) => secret.match(new RegExp(`.{1,${size}}`, "g")) ?? []);
  const spellings = [secret, ...groupings.flatMap((groups) => [groups.join(" "), groups.join("-")])];
  return [...spellings, ...spellings.map((spelling) => spelling.toLowerCase())];
}

function parseSeed(uri: string): Seed {
  const [, type, label = "", query] = /^otpauth:\/\/([th]otp|steam)(?:\/([^?]*))?\?(.*)$/i.exec(uri) ?? [];
  if (!type) throw badSeed("is not an otpauth://totp/ URI with parameters");
  const parameters = new Map([...new URLSearchParams(query)].map(([key, value]) => [key.toLowerCase(), value]));
  const get = (key: string, fallback = ""): string => parameters.get(key)?.trim() || fallback;

  const secret = compactSecret(get("secret"));
  if (!/^[A-Z2-7]{2,}$/.test(secret)) throw badSeed("has no secret in base32");
  const algorithm = get("algorithm", "SHA1").toUpperCase().replace("-", "");
  if (!/^SHA(1|256|512)$/.test(algorithm)) throw badSeed("names an algorithm other than SHA1, SHA256 or SHA512");
  const period = get("period", "30");
  if (!/^[1-9]\d{0,8}$/.test(period)) throw badSeed("has a period that is not a positive number of seconds");
  const [, labelIssuer = "", account = ""] = /^(?:([^:]*):)?(.*)$/s.exec(percentDecode(label))!;
  // Each app has its own way to mark Steam.
  const marks = [type, get("encoder"), get("representation"), get("issuer", labelIssuer.trim())];
  const steam = marks.some((mark) => /^steam$/i.test(mark)) || /^s$/i.test(get("digits"));
  const digits = steam ? String(STEAM_LENGTH) : get("digits", "6");
  if (!/^([4-9]|10)$/.test(digits)) throw badSeed("asks for a number of digits outside 4 to 10");

  return {
    secret: Secret.fromBase32(secret),
    algorithm,
    digits: Number(digits),
    period: Number(period),
    steam,
    counterBased: type.toLowerCase() === "hotp",
    issuer: get("issuer", labelIssuer.trim()) || null,
    account: account.trim() || null,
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
  // A URI that was copied from a page's source still has HTML's escapes.
  if (/^(otpauth:|\/\/)/i.test(written))
    return written.replace(/^\/\//, "otpauth://").replace(/&(amp;|#0*38;)+/gi, "&");
  if (!looksLikeSeed(written)) throw badSeed("is neither a URI nor 16 or more characters of base32");
  const query = new URLSearchParams({ secret: secretOf(written) });
  for (const key of ["algorithm", "digits", "period", "counter", "representation"]) {
    if (parameter(key)) query.set(key, parameter(key)!);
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

export function otpCode(body: Body, now = Date.now()): Code {
  const { secret, algorithm, digits, period, steam, issuer, account } = parseTimeBased(writtenUri(body, ""));
  const seconds = Math.floor(now / 1000);
  // Ten digits hold the whole 31-bit value, which Steam spells in its own alphabet.
  const counter = Math.floor(seconds / period);
  const value = HOTP.generate({ secret, algorithm, digits: steam ? 10 : digits, counter });
  const code = steam ? steamCode(Number(value)) : value;
  return { code, seconds_remaining: period - (seconds % period), period, digits, algorithm, issuer, account };
}
export type OtpCode = z.infer<typeof OtpCode>;
