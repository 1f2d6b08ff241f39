// Finds the fields to fill. No secret is in the page yet.
import { allElements, ancestry, buttonNamed, focusedElement, isVisible, type Page } from "./elements.ts";
import { hintsOf, isForCode, isUnrelated, showsPassword, usernameScore } from "./hints.ts";

export interface FormQuery {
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
  usernameCandidates: string[];
  /** How many fields or boxes a sign-in form has for a one-time code. */
  codeFields: number;
  fields: { minLength: number; maxLength: number; rules: string; pattern: string }[];
}

interface Fields {
  username?: HTMLInputElement | undefined;
  unclear?: HTMLInputElement[] | undefined;
  code?: HTMLInputElement[];
  fields: HTMLInputElement[];
}

/** At least one field. */
type FieldList = [HTMLInputElement, ...HTMLInputElement[]];

/** A survey, or else words on what was found instead. */
export type Finding = Survey | string;

export function textFields(page: Page): HTMLInputElement[] {
  const elements = allElements(page);
  const modal = elements.findLast((element) => element.matches("dialog:modal"));
  const inputs = elements
    .filter((element) => element instanceof HTMLInputElement)
    .filter((it) => !modal || ancestry(it).includes(modal));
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

export function formAround(element: Element): Element {
  return (
    (element as HTMLInputElement).form ??
    ancestry(element).find((above) => above.matches("form")) ??
    ancestry(element).find((above) => above.matches("dialog, [role=dialog]")) ??
    document.documentElement
  );
}

/**
 * Of these fields, those in the form that has the focus, or else in the only form that has `count` of them. Otherwise
 * it says what it found, which is "" if there are no such fields.
 */
export function choose(page: Page, fields: HTMLInputElement[], count: number, what: string): FieldList | string {
  if (fields.length === 0) return "";
  const byForm = Map.groupBy(fields, formAround);
  const focus = focusedElement(page);
  const focused = focus && focus !== document.body ? byForm.get(formAround(focus)) : undefined;
  const groups = focused ? [focused] : [...byForm.values()];
  const [fitting, ...alsoFitting] = groups.filter((group) => group.length === count);
  if (fitting && alsoFitting.length === 0 && hasFields(fitting)) return fitting;
  const counts = groups.map((group) => group.length).join(" and ");
  const where = focused ? "the focused form" : `${groups.length} form(s)`;
  return `${counts} ${what} field(s) in ${where}`;
}

export function hasFields(fields: HTMLInputElement[]): fields is FieldList {
  return fields.length > 0;
}

export function inFormOf(element: Element, all: HTMLInputElement[]): HTMLInputElement[] {
  return all.filter((field) => formAround(field) === formAround(element));
}

/** The first step of a sign-in, which asks for the username alone. */
export function findFirstStep(page: Page, all: HTMLInputElement[]): Fields | string {
  const best = Math.max(2, ...all.map(usernameScore));
  const found = choose(
    page,
    all.filter((field) => usernameScore(field) === best),
    1,
    "username",
  );
  if (typeof found === "string") return found && `${found}, so type the username and submit this step yourself`;
  return { username: found[0], fields: [] };
}

/** At a sign-in the nearest field before the password is the likeliest, and doubt is told. */
export function findUsername(
  own: HTMLInputElement[],
  password: HTMLInputElement,
  isSignIn: boolean,
): Omit<Fields, "fields"> {
  // A sign-up has many fields, and only one that says so will do.
  const likely = own.slice(0, own.indexOf(password)).filter((field) => usernameScore(field) >= (isSignIn ? 1 : 3));
  if (likely.length === 0) return { username: own.find((field) => usernameScore(field) >= (field.form ? 3 : 5)) };
  const best = Math.max(...likely.map(usernameScore));
  const top = likely.filter((field) => usernameScore(field) === best);
  const isClear = top.length === 1 && (best >= 3 || top[0] === likely.at(-1));
  return isClear || !isSignIn ? { username: top[0] } : { unclear: likely };
}

export function findLogin(page: Page, { passwords, isSignIn }: FormQuery): Fields | string {
  const all = textFields(page);
  const hidden = all.filter(({ type }) => type === "password");
  // Some pages hide a one-time code as they do a password.
  const secret = hidden.every(isForCode) ? hidden : hidden.filter((field) => !isForCode(field));
  const shown = "a password field that shows its text";
  if (secret.length === 0) {
    if (all.some(showsPassword)) return shown;
    return isSignIn ? findFirstStep(page, all) : "";
  }
  const fields = choose(page, secret, passwords, "password");
  if (typeof fields === "string") return fields;
  const own = inFormOf(fields[0], all);
  if (own.some((field) => showsPassword(field) && field.autocomplete === "current-password")) return shown;
  const others = own.filter((field) => !fields.includes(field));
  const code = isSignIn ? codeAmong(others) : [];
  const withoutCode = own.filter((field) => !code.includes(field));
  return { ...findUsername(withoutCode, fields[0], isSignIn), fields, code };
}

/** The boxes for one character each, if they are enough for a code. */
export function boxesAmong(fields: HTMLInputElement[]): FieldList | undefined {
  const boxes = fields.filter(({ maxLength }) => maxLength === 1);
  return hasFields(boxes) && boxes.length >= 4 ? boxes : undefined;
}

/** A row of boxes, or the one field that is surely for a one-time code. None if that is in doubt, or is filled. */
export function codeAmong(fields: HTMLInputElement[]): HTMLInputElement[] {
  const declared = fields.filter(({ autocomplete }) => autocomplete === "one-time-code");
  const sure = boxesAmong(fields) ?? [declared, fields.filter(isForCode)].find(({ length }) => length === 1) ?? [];
  return sure.every(({ value }) => value === "") ? sure : [];
}

/** The fields that say most clearly that they are for a code. */
export function hintedCodeFields(all: HTMLInputElement[]): HTMLInputElement[] {
  const declared = all.filter((field) => field.autocomplete === "one-time-code");
  if (declared.length > 0) return declared;
  const named = all.filter(isForCode);
  if (named.length > 0) return named;
  return all.filter((field) => /otp|code|token|[2m]fa|verif|authent/.test(hintsOf(field)));
}

export function chooseCodeFields(page: Page, all: HTMLInputElement[]): FieldList | string {
  const boxes = boxesAmong(all);
  if (boxes) return boxes;
  const hinted = hintedCodeFields(all);
  const isRowOfBoxes = hinted.length >= 5 && new Set(hinted.map(formAround)).size === 1;
  if (isRowOfBoxes && hasFields(hinted)) return hinted;
  // A page's only field needs no hint, unless it looks like one for a password or a username.
  const isOnlyField = all.length === 1 && all.every((field) => field.type !== "password" && usernameScore(field) < 2);
  return choose(page, isOnlyField ? all : hinted, 1, "code");
}

export function findCode(page: Page): Fields | string {
  const all = textFields(page).filter((field) => !isUnrelated(field) && field.type !== "email");
  const fields = chooseCodeFields(page, all);
  if (typeof fields === "string") return fields;
  const others = inFormOf(fields[0], all).filter((field) => !fields.includes(field));
  const lacksPassword = others.some((field) => field.type === "password" && field.value === "");
  if (lacksPassword && fields[0].form)
    return "a form that wants the password too, so call fill_login, which fills both";
  return { fields };
}

/** The button that Enter presses. */
export function defaultButton(page: Page, form: Element): Element | undefined {
  const controls = allElements(page).filter(
    (element) => element instanceof HTMLButtonElement || element instanceof HTMLInputElement,
  );
  return controls.find((control) => control.form === form && ["submit", "image"].includes(control.type));
}

/** Whether the browser would refuse to submit the form, for a field that we are not going to fill. */
export function isIncomplete(form: Element, button: Element | undefined, { fields, username }: Fields): boolean {
  const skipsValidation = button?.matches("[formnovalidate], [type=button], :not(button, input)");
  if (skipsValidation || !form.matches("form:not([novalidate])")) return false;
  const ours = new Set<Element | undefined>([...fields, username]);
  return Array.from(form.querySelectorAll(":is(input, select, textarea):invalid")).some((field) => !ours.has(field));
}

/** The addresses that a form and its button name. */
export function targetsOf(form: Element, button: Element | undefined): string[] {
  return [form.getAttribute("action"), button?.getAttribute("formaction")].flatMap((action) => {
    const url = action?.trim() ? URL.parse(action, document.baseURI) : null;
    return url ? [url.href] : [];
  });
}

/** Picks the form, and remembers it for `fill`. */
export function survey(page: Page, query: FormQuery): Finding {
  const found = query.passwords === 0 ? findCode(page) : findLogin(page, query);
  if (typeof found === "string") return found;
  const firstField = found.fields[0] ?? found.username;
  if (!firstField) return "";
  const form = formAround(firstField);
  const namedButton = query.button === undefined ? undefined : buttonNamed(page, query.button, form);
  if (query.button !== undefined && !namedButton) return "the fields, but no button of that name";
  page.form = { ...found, button: namedButton };
  const button = namedButton ?? defaultButton(page, form);
  return {
    isIncomplete: isIncomplete(form, button, found),
    origin: self.origin,
    targets: targetsOf(form, button),
    hasFocus: focusedElement(page) instanceof HTMLInputElement && document.hasFocus(),
    username: found.username?.value,
    codeFields: found.code?.length ?? 0,
    usernameCandidates: found.unclear?.map(({ value }) => value) ?? [],
    fields: found.fields.map((field) => {
      const { minLength, maxLength, pattern } = field;
      return { minLength, maxLength, pattern, rules: field.getAttribute("passwordrules") ?? "" };
    }),
  };
}
