// Finds the fields to fill. No secret is in the page yet.
import { allElements, ancestry, buttonNamed, focusedElement, isVisible, type Page } from "./elements.ts";

export interface Wanted {
  /** How many password fields, or with none, a one-time code. */
  passwords: number;
  /** Whether it is a sign-in, which may begin with the username alone. */
  isSignIn: boolean;
  button: string | undefined;
}

export interface Survey {
  origin: string;
  /** Where the form can be sent. */
  targets: string[];
  hasFocus: boolean;
  /** Whether another field is missing or wrong, so that the browser would not submit the form. */
  isIncomplete: boolean;
  /** What the username field holds. Undefined if there is none. */
  username: string | undefined;
  /** What each field holds, if several could as well be for the username. None of them is filled. */
  unclear: string[];
  fields: { minLength: number; maxLength: number; rules: string; pattern: string }[];
}

interface Found {
  username?: HTMLInputElement | undefined;
  unclear?: HTMLInputElement[];
  fields: HTMLInputElement[];
}

/** A survey, or else what was found. */
export type Finding = Survey | string;

export function textFields(page: Page): HTMLInputElement[] {
  const inputs = allElements(page).filter((element) => element instanceof HTMLInputElement);
  const usable = inputs.filter(
    (it) => /^(text|email|tel|number|password)$/.test(it.type) && !it.disabled && isVisible(it),
  );
  // A field that a person cannot reach is a trap, unless the page has no other of its type.
  const isUnreachable = (field: HTMLInputElement): boolean =>
    field.tabIndex < 0 || ancestry(field).some((above) => above.matches("[aria-hidden=true], [inert]"));
  return usable.filter(
    (it) => !isUnreachable(it) || usable.every((other) => other.type !== it.type || isUnreachable(other)),
  );
}

/** All that a field says of itself. */
export function hintsOf(field: HTMLInputElement): string {
  const labels = Array.from(field.labels ?? [], (label) => label.textContent);
  const own = ["type", "name", "id", "autocomplete", "placeholder", "aria-label"].map((key) => field.getAttribute(key));
  return [...own, ...labels].join(" ").toLowerCase();
}

export function formAround(element: Element): Element {
  return (
    (element as HTMLInputElement).form ??
    ancestry(element).find((above) => above.matches("form")) ??
    document.documentElement
  );
}

/** Above 0 for a field that may be for the username, and from 2 on for one that says so. */
export function usernameScore(field: HTMLInputElement): number {
  const hints = hintsOf(field);
  if (field.type === "password" || field.readOnly || /-password|one-time-code/.test(field.autocomplete)) return 0;
  if (/username/.test(field.autocomplete)) return 5;
  if (/search|captcha|coupon|promo|zip|postal/.test(hints)) return 0;
  // A person's name is seldom the username, so it comes after a field that says nothing.
  if (/(first|last|full|given|family|sur).?name/.test(hints)) return 0.5;
  if (/confirm|repeat|retype/.test(hints)) return 1;
  if (/user|mail|benutzer|usuario|identifi/.test(hints)) return 4;
  return /log.?in|account|member|customer|phone|mobile|\bid\b|handle/.test(hints) ? 2 : /pass|code/.test(hints) ? 0 : 1;
}

/** Whether the form has a password field that is plain text, as when it is set to show. */
export function showsPassword(all: HTMLInputElement[], form: Element): boolean {
  const isForPassword = (field: HTMLInputElement): boolean =>
    field.type === "text" && usernameScore(field) === 0 && /password/.test(hintsOf(field));
  return all.some((field) => formAround(field) === form && isForPassword(field));
}

/** The group that has the focus, or else the only one that fits. Otherwise says why there is none. */
export function choose(
  page: Page,
  fields: HTMLInputElement[],
  count: number,
  what: string,
): HTMLInputElement[] | string {
  const focus = focusedElement(page);
  const forms = [...new Set(fields.map(formAround))];
  const groups = forms.map((form) => fields.filter((field) => formAround(field) === form));
  const focused = focus && focus !== document.body ? groups[forms.indexOf(formAround(focus))] : undefined;
  const fitting = (focused ? [focused] : groups).filter(({ length }) => length === count);
  if (fitting.length === 1) return fitting[0]!;
  const counts = (focused ? [focused] : groups).map(({ length }) => length).join(" and ");
  return fields.length === 0
    ? ""
    : `${counts} ${what} field(s) in ${focused ? "the focused form" : `${groups.length} form(s)`}`;
}

export function findLogin(page: Page, { passwords, isSignIn }: Wanted): Found | string {
  const all = textFields(page);
  const secret = all.filter(({ type }) => type === "password");
  const shown = "a password field that shows its text";
  if (secret.length === 0) {
    const best = Math.max(2, ...all.map(usernameScore));
    const found = isSignIn
      ? choose(
          page,
          all.filter((field) => usernameScore(field) === best),
          1,
          "username",
        )
      : "";
    if (typeof found === "string") return found;
    return showsPassword(all, formAround(found[0]!)) ? shown : { username: found[0], fields: [] };
  }
  const fields = choose(page, secret, passwords, "password");
  if (typeof fields === "string") return fields;
  if (isSignIn && showsPassword(all, formAround(fields[0]!))) return shown;
  const own = all.filter((field) => formAround(field) === formAround(fields[0]!));
  const before = own.slice(0, own.indexOf(fields[0]!));
  // At a sign-in the nearest field is the likeliest. A sign-up has many, and only one that says so will do.
  const ordered = isSignIn ? before.reverse() : before;
  const best = Math.max(isSignIn ? 0.5 : 4, ...ordered.map(usernameScore));
  const likely = ordered.filter((field) => usernameScore(field) >= 1);
  if (isSignIn && best < 4 && likely.length > 1) return { unclear: likely, fields };
  const after = own.find((field) => usernameScore(field) >= (field.form ? 4 : 5));
  return { username: ordered.find((field) => usernameScore(field) === best) ?? after, fields };
}

export function findCode(page: Page): { fields: HTMLInputElement[] } | string {
  const all = textFields(page).filter((field) => !/search|captcha|coupon|promo|zip|postal|^email/.test(hintsOf(field)));
  const boxes = all.filter(({ maxLength }) => maxLength === 1);
  if (boxes.length >= 4) return { fields: boxes };
  const declared = all.filter(({ autocomplete }) => autocomplete === "one-time-code");
  const hinted =
    declared.length > 0 ? declared : all.filter((field) => /otp|code|token|[2m]fa|verif|authent/.test(hintsOf(field)));
  const isAlone = all.length === 1 && all[0]!.type !== "password" && usernameScore(all[0]!) < 2;
  const isRow = hinted.length >= 5 && hinted.every((field) => formAround(field) === formAround(hinted[0]!));
  const fields = isRow ? hinted : choose(page, isAlone ? all : hinted, 1, "code");
  return typeof fields === "string" ? fields : { fields };
}

/** Picks the form, and remembers it for `fill`. */
export function survey(page: Page, wanted: Wanted): Finding {
  const found: Found | string = wanted.passwords === 0 ? findCode(page) : findLogin(page, wanted);
  if (typeof found === "string") return found;
  const form = formAround(found.fields[0] ?? found.username!);
  const button = wanted.button === undefined ? undefined : buttonNamed(page, wanted.button, form);
  if (wanted.button !== undefined && !button) return "the fields, but no button of that name";
  page.form = { ...found, button };
  // Enter presses the form's first button, which can have an address of its own.
  const pressed =
    button ??
    allElements(page).find(
      (it) =>
        it.matches("button, input") &&
        (it as HTMLInputElement).form === form &&
        /submit|image/.test((it as HTMLInputElement).type),
    );
  const actions = [form.getAttribute("action"), pressed?.getAttribute("formaction")].filter((action) => action?.trim());
  const focus = focusedElement(page);
  const own = [...found.fields, found.username] as unknown[];
  const wrong = form.matches("form:not([novalidate])")
    ? Array.from(form.querySelectorAll(":is(input, select, textarea):invalid"))
    : [];
  return {
    isIncomplete:
      wrong.some((field) => !own.includes(field)) &&
      !pressed?.matches("[formnovalidate], [type=button], :not(button, input)"),
    origin: self.origin,
    targets: actions.flatMap((action) => URL.parse(action!, document.baseURI)?.href ?? []),
    hasFocus: focus instanceof HTMLInputElement && document.hasFocus(),
    username: found.username?.value,
    unclear: found.unclear?.map(({ value }) => value) ?? [],
    fields: found.fields.map((field) => {
      const { minLength, maxLength, pattern } = field;
      return { minLength, maxLength, pattern, rules: field.getAttribute("passwordrules") ?? "" };
    }),
  };
}
