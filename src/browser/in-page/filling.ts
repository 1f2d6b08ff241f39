// Puts secrets into the form that `survey` has picked, and takes them out again.
import { focusedElement, isVisible, type Page, setValue } from "./elements.ts";
import { formAround } from "./forms.ts";

export interface Filling {
  /** The origin that was checked. */
  origin: string;
  username: string | undefined;
  /** One for each password field, or for each field of a form that asks only for a one-time code. */
  values: string[];
  /** For the fields of a one-time code beside the password. */
  code: string[];
}

/** False, with nothing filled, unless this is still the origin and the form that were checked. */
export function fill(page: Page, filling: Filling): boolean {
  if (!page.form || self.origin !== filling.origin) return false;
  const { username, code = [] } = page.form;
  // The code comes last, since a page may submit as soon as it has that.
  const fields = [...page.form.fields, ...code.slice(0, filling.code.length)];
  const values = [...filling.values, ...filling.code];
  const first = fields[0] ?? username;
  if (!first || !fields.every((field) => field.isConnected)) return false;
  page.filled = fields;
  // Or Back would bring the filled page back.
  addEventListener("pagehide", () => wipe(page), { once: true });
  formAround(first).addEventListener("invalid", () => (page.isInvalid = true), { capture: true, once: true });
  if (username && filling.username) enterValue(username, filling.username);
  for (const [index, field] of fields.entries()) enterValue(field, values[index] ?? "");
  return true;
}

export function enterValue(field: HTMLInputElement, value: string): void {
  field.focus();
  setValue(field, value);
}

/** Presses the button, if one was named. Otherwise puts the focus where Enter is to go, and says whether it is there. */
export function prepareSubmit(page: Page): "pressed" | "focused" | "lost" {
  const button = page.form?.button;
  if (button) {
    setTimeout(() => button.click());
    return "pressed";
  }
  const last = page.form?.fields.at(-1) ?? page.form?.username;
  last?.focus();
  return focusedElement(page) === last ? "focused" : "lost";
}

/** `taken` means that the page has removed, hidden or emptied the fields. */
export function stateOfForm(page: Page): "invalid" | "taken" | "filled" {
  if (page.isInvalid) return "invalid";
  const fields = page.filled?.length ? page.filled : [page.form?.username];
  return fields.every((field) => !field?.isConnected || !isVisible(field) || field.value === "") ? "taken" : "filled";
}

export function wipe(page: Page): void {
  for (const field of page.filled?.splice(0) ?? []) {
    setValue(field, "");
    field.removeAttribute("value");
  }
}
