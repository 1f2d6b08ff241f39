// What a field is for, going by its own attributes and labels.

/** All that a field says of itself. */
export function hintsOf(field: HTMLInputElement): string {
  const labels = Array.from(field.labels ?? [], (label) => label.textContent);
  const own = ["type", "name", "id", "autocomplete", "placeholder", "aria-label"].map((key) => field.getAttribute(key));
  return [...own, ...labels].join(" ").toLowerCase();
}

/** Whether it is for something that has nothing to do with signing in. */
export function isUnrelated(field: HTMLInputElement): boolean {
  return (
    field.name === "q" ||
    /(?<!re)search|captcha|coupon|promo|zip|postal|newsletter|subscri(be|ption)/.test(hintsOf(field))
  );
}

/** Whether it is for the code of an authenticator. */
export function isForCode(field: HTMLInputElement): boolean {
  const hints = hintsOf(field);
  const isOther = isUnrelated(field) || /recovery|backup|phone|mobile|e-?mail|user.?name/.test(hints);
  return (
    field.autocomplete === "one-time-code" ||
    (/one.?time|(?<![a-z])t?otp|(?<![a-z\d])[2m]fa(?!\d)|authenticator/.test(hints) && !isOther)
  );
}

/** Whether it is a password field that is plain text, as when it is set to show. */
export function showsPassword(field: HTMLInputElement): boolean {
  // In an ID such as password-page-username, the last word tells.
  const isNamed = (name: string): boolean => /(passw|pwd)(?!.*(user|mail|login|company|less|code|hint))/i.test(name);
  const isSaid = /-password/.test(field.autocomplete) || [field.name, field.id].some(isNamed);
  return field.type === "text" && !field.readOnly && isSaid && !isForCode(field) && !isUnrelated(field);
}

/** How surely a field is for the username: 0 is not, 1 could be, 2 hints at it, 3 and 4 say so, 5 declares it in HTML. */
export function usernameScore(field: HTMLInputElement): number {
  const hints = hintsOf(field);
  if (field.type === "password" || field.readOnly || /-password|one-time-code/.test(field.autocomplete)) return 0;
  if (/username/.test(field.autocomplete)) return 5;
  const personsName = /(first|last|full|given|family|sur).?name/i;
  if (isUnrelated(field) || showsPassword(field) || personsName.test(field.name)) return 0;
  if (/confirm|repeat|retype/.test(hints)) return 1;
  if (/user.?(name|id|login)|e-?mail|benutzer|usuario/.test(hints)) return 4;
  if (personsName.test(hints) || isForCode(field)) return 0;
  if (/user|mail|identifi/.test(hints)) return 3;
  if (/log.?in|account|member|customer|phone|mobile|\bid\b|handle/.test(hints)) return 2;
  return /pass|code/.test(hints) ? 0 : 1;
}
