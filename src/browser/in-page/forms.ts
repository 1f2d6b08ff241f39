// Finds the fields to fill. No secret is in the page yet.
import { allElements, ancestry, buttonNamed, focusedElement, isVisible, type Page } from "./elements.ts";
import { hintsOf, isForCode, isUnrelated, showsPassword, usernameScore } from "./hints.ts";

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
  /** How many fields or boxes a sign-in form has for a one-time code. */
  codeFields: number;
  fields: { minLength: number; maxLength: number; rules: string; pattern: string }[];
}

interface Found {
  username?: HTMLInputElement | undefined;
  unclear?: HTMLInputElement[] | undefined;
  code?: HTMLInputElement[];
  fields: HTMLInputElement[];
}

/** A survey, or else what was found. */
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

export function inFormOf(element: Element, all: HTMLInputElement[]): HTMLInputElement[] {
  return all.filter((field) => formAround(field) === formAround(element));
}

/** The first step of a sign-in, which asks for the username alone. */
export function findFirstStep(page: Page, all: HTMLInputElement[]): Found | string {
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
): Omit<Found, "fields"> {
  // A sign-up has many fields, and only one that says so will do.
  const likely = own.slice(0, own.indexOf(password)).filter((field) => usernameScore(field) >= (isSignIn ? 1 : 3));
  if (likely.length === 0) return { username: own.find((field) => usernameScore(field) >= (field.form ? 3 : 5)) };
  const best = Math.max(...likely.map(usernameScore));
  const top = likely.filter((field) => usernameScore(field) === best);
  const isClear = top.length === 1 && (best >= 3 || top[0] === likely.at(-1));
  return isClear || !isSignIn ? { username: top[0] } : { unclear: likely };
}

export function findLogin(page: Page, { passwords, isSignIn }: Wanted): Found | string {
  const all = textFields(page);
  const hidden = all.filter(({ type }) => type === "password");
  // Some pages hide a one-time code as they do a password.
  const secret = hidden.every(isForCode) ? hidden : hidden.filter((field) => !isForCode(field));
  const shown = "a password field that shows its text";
  if (secret.length === 0) return all.some(showsPassword) ? shown : isSignIn ? findFirstStep(page, all) : "";
  const fields = choose(page, secret, passwords, "password");
  if (typeof fields === "string") return fields;
  const own = inFormOf(fields[0]!, all);
  if (own.some((field) => showsPassword(field) && field.autocomplete === "current-password")) return shown;
  const others = own.filter((field) => !fields.includes(field));
  const code = isSignIn ? codeAmong(others) : [];
  return {
    ...findUsername(
      own.filter((field) => !code.includes(field)),
      fields[0]!,
      isSignIn,
    ),
    fields,
    code,
  };
}

/** The boxes for one character each, if they are enough for a code. */
export function boxesAmong(fields: HTMLInputElement[]): HTMLInputElement[] | undefined {
  const boxes = fields.filter(({ maxLength }) => maxLength === 1);
  return boxes.length >= 4 ? boxes : undefined;
}

/** A row of boxes, or the one field that is surely for a one-time code. None if that is in doubt, or is filled. */
export function codeAmong(fields: HTMLInputElement[]): HTMLInputElement[] {
  const declared = fields.filter(({ autocomplete }) => autocomplete === "one-time-code");
  const sure = boxesAmong(fields) ?? [declared, fields.filter(isForCode)].find(({ length }) => length === 1) ?? [];
  return sure.every(({ value }) => value === "") ? sure : [];
}

export function findCode(page: Page): { fields: HTMLInputElement[] } | string {
  const all = textFields(page).filter((field) => !isUnrelated(field) && field.type !== "email");
  const declared = all.filter(({ autocomplete }) => autocomplete === "one-time-code");
  const loose = all.filter((field) => /otp|code|token|[2m]fa|verif|authent/.test(hintsOf(field)));
  const hinted = [declared, all.filter(isForCode)].find(({ length }) => length > 0) ?? loose;
  const isAlone = all.length === 1 && all[0]!.type !== "password" && usernameScore(all[0]!) < 2;
  const isRow = hinted.length >= 5 && hinted.every((field) => formAround(field) === formAround(hinted[0]!));
  const fields = boxesAmong(all) ?? (isRow ? hinted : choose(page, isAlone ? all : hinted, 1, "code"));
  if (typeof fields === "string") return fields;
  const lacksPassword = inFormOf(fields[0]!, all).some(
    (it) => it.type === "password" && it.value === "" && !fields.includes(it),
  );
  return lacksPassword && fields[0]!.form
    ? "a form that wants the password too, so call fill_login, which fills both"
    : { fields };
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
    codeFields: found.code?.length ?? 0,
    unclear: found.unclear?.map(({ value }) => value) ?? [],
    fields: found.fields.map((field) => {
      const { minLength, maxLength, pattern } = field;
      return { minLength, maxLength, pattern, rules: field.getAttribute("passwordrules") ?? "" };
    }),
  };
}
