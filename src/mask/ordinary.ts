// Values that are no secret, and that would spoil a program's output if they were masked in it.

const COMMON_SETTINGS = new Set(
  `true false yes no on off null none auto default enabled disabled production prod staging development dev test local
  localhost 127.0.0.1 0.0.0.0 ::1 debug info warn warning error trace verbose json text utf-8 utf8 utc http https tcp
  require prefer disable postgres postgresql mysql sqlite redis public`.split(/\s+/),
);
const SHORT_NUMBER = /^\d{1,5}$/;
const SECRET_VARIABLE = /PASSW|PASSPHRASE|SECRET|(PASS|PWD?|TOKEN|KEY|PIN|CODE|CVV|SALT|CREDENTIALS?)\d*(_|$)/i;
/** Such as TOKEN_TTL, which is about a secret and is none. */
const ABOUT_A_SECRET = /_(TTL|EXPIRY|TIMEOUT|LENGTH|SIZE|ENABLED|REQUIRED|TYPE|PORT|HOST)$/i;
const USER_VARIABLE = /(USER|USER_?NAME|LOGIN|EMAIL)$/i;
/** As in "ann", "Ann", "AnnLee" or "ANN". Random letters are longer, or change their case more often. */
const WORD = /^(\p{Lu}?[\p{Ll}\p{Lo}]{1,20}(\p{Lu}\p{Ll}{2,12})?|\p{Lu}{1,12})$/u;
const ADDRESS = /^[\p{L}\d._+'-]{1,64}@[\p{L}\d-]+(\.[\p{L}\d-]+)+$/u;

export function isOrdinaryUser(value: string): boolean {
  return WORD.test(value) || ADDRESS.test(value);
}

/** For a variable of an entry whose body is an env file. */
export function isOrdinarySetting(variable: string, value: string): boolean {
  if (SECRET_VARIABLE.test(variable) && !ABOUT_A_SECRET.test(variable)) return false;
  if (USER_VARIABLE.test(variable) && isOrdinaryUser(value)) return true;
  return SHORT_NUMBER.test(value) || COMMON_SETTINGS.has(value.toLowerCase());
}

/** Whether a cookie holds only words, as `accepted` or `dark-mode` do. */
export function isOrdinaryCookie(value: string): boolean {
  return value.split(/[-_ ,]/).every((word) => WORD.test(word));
}
