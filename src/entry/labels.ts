import { fold } from "../system/text.ts";

/** In order of preference. */
export const USERNAME_FIELDS = [
  "login",
  "username",
  "user name",
  "user",
  "email",
  "mail",
  "e-mail",
  "account",
  "handle",
  "identity",
];
/** The Android app takes these for the user too, but they often mean something else. */
export const LOOSE_USERNAME_FIELDS = ["id", "name"];
export const SITE_FIELDS = ["url", "website", "uri", "link"];

const OTHER_LABELS = [
  ["site", "host", "hostname", "server", "port", "database", "domain", "title", "phone"],
  ["password", "pass", "secret", "pin", "passphrase", "key", "token"],
  ["note", "notes", "comment", "comments", "description", "tags", "autotype", "type"],
  ["otp", "otpauth", "totp", "otp_secret", "otp_type"],
  ["otp_digits", "otp_period", "otp_algorithm", "otp_counter", "otp_representation"],
  ["recovery", "recovery_code", "recovery_codes", "backup_codes"],
  ["api_key", "apikey", "api_token", "client_id", "client_secret", "access_key", "secret_key", "refresh_token"],
  ["security_question", "security_answer", "question", "answer"],
  ["number", "card", "card_number", "cardholder", "cvv", "cvc", "expiry", "expires", "iban", "bic"],
].flat();

const WELL_KNOWN = new Set(
  [...USERNAME_FIELDS, ...LOOSE_USERNAME_FIELDS, ...SITE_FIELDS, ...OTHER_LABELS].map(spelling),
);
const SHORT_WORDS = /^[\p{L}\p{M}\d_ -]{1,32}$/u;

function spelling(label: string): string {
  return fold(label).replace(/[ -]/g, "_");
}

/** Whether a field name is one that people and apps commonly use, and so is no part of a secret. */
export function isWellKnownLabel(key: string): boolean {
  return WELL_KNOWN.has(spelling(key));
}

/** Whether a key looks like a label. Free text with a colon in it is a field too, and its key may be a secret. */
export function isLabel(key: string): boolean {
  const wordCount = key.split(/ +/).length;
  const digitCount = key.replace(/\D/g, "").length;
  const hasLetter = /\p{L}/u.test(key);
  return SHORT_WORDS.test(key.normalize("NFC")) && wordCount <= 3 && digitCount <= 2 && hasLetter;
}
