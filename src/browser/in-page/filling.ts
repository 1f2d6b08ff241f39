// Puts secrets into the form that `survey` has picked, and takes them out again.
import { type Page, setValue } from "./elements.ts";
import { formAround } from "./forms.ts";

export interface Filling {
  /** The origin and the form's targets that were checked. */
  origin: string;
  targets: string[];
  username: string | undefined;
  /** For the fields of a one-time code beside the password. */
  code: string[];
  /** One for each field. */
  values: string[];
  /** Whether they must stay out of an address, where histories and logs would keep them. */
  arePasswords: boolean;
}

interface Navigation extends Event {
  destination: { url: string };
  formData: FormData | null;
}

/** Stops a submission by GET, and one to a place that was not checked. Gives a function that ends the watch. */
export function guard(page: Page, form: Element, { origin, targets, values }: Filling): () => void {
  const known = [origin, ...targets.map((target) => new URL(target).origin)];
  const watch = new AbortController();
  const stopIf = (isUnsafe: boolean, event: Event): void => {
    if (!isUnsafe || event.defaultPrevented) return;
    event.preventDefault();
    page.outcome = "stopped";
  };
  const onSubmit = (event: Event): void => {
    const setting = (key: string): string =>
      (event as SubmitEvent).submitter?.getAttribute(`form${key}`) ?? form.getAttribute(key) ?? "";
    const { origin: target, protocol } = new URL(
      setting("action"),
      setting("action") ? document.baseURI : location.href,
    );
    if (event.target === form && protocol !== "javascript:")
      stopIf(!/^(post|dialog)$/i.test(setting("method")) || !known.includes(target), event);
  };
  // A script that submits a form makes no submit event.
  const onNavigate = (event: Event): void => {
    const { destination, formData } = event as Navigation;
    const url = new URL(destination.url);
    const holdsSecret = (data: URLSearchParams | FormData): boolean =>
      Array.from<unknown>(data.values()).some((it) => values.includes(it as string));
    stopIf(
      holdsSecret(url.searchParams) || (formData !== null && holdsSecret(formData) && !known.includes(url.origin)),
      event,
    );
  };
  // Nor does one into a new tab make a navigation here, so the password is taken out of what would be sent.
  const onFormData = (event: Event): void => {
    const { formData } = event as FormDataEvent;
    const target = URL.parse(form.getAttribute("action") || location.href, document.baseURI)!;
    const isGet = form.hasAttribute("target") && !/^(post|dialog)$/i.test(form.getAttribute("method") ?? "");
    if (!isGet && (known.includes(target.origin) || target.protocol === "javascript:")) return;
    for (const [key, value] of Array.from(formData)) if (values.includes(value as string)) formData.delete(key);
    page.outcome = "stopped";
  };
  form.addEventListener("formdata", onFormData, { signal: watch.signal });
  const root = form.getRootNode();
  (root === document ? window : root).addEventListener("submit", onSubmit, { signal: watch.signal });
  (self as { navigation?: EventTarget }).navigation?.addEventListener("navigate", onNavigate, { signal: watch.signal });
  return () => watch.abort();
}

/** False, with nothing filled, unless this is still the origin and the form that were checked. */
export function fill(page: Page, filling: Filling): boolean {
  const { username, code = [], fields: own } = page.form!;
  // The code comes last, since a page may submit as soon as it has that.
  const fields = [...own, ...code.slice(0, filling.code.length)];
  const values = [...filling.values, ...filling.code];
  if (self.origin !== filling.origin || !fields.every((field) => field.isConnected)) return false;
  const form = formAround(fields[0] ?? username!);
  const endWatch = filling.arePasswords ? guard(page, form, filling) : () => {};
  page.wipe = () => {
    for (const field of fields) setValue(field, "");
    for (const field of fields) field.removeAttribute("value");

    endWatch();
  };
  // Or Back would bring the filled page back.
  addEventListener("pagehide", page.wipe, { once: true });
  form.addEventListener("invalid", () => (page.outcome ??= "invalid"), { capture: true, once: true });
  if (username && filling.username) {
    username.focus();
    setValue(username, filling.username);
  }

  for (const [index, field] of fields.entries()) {
    field.focus();
    setValue(field, values[index]!);
  }
  return true;
}

/** Presses the button, if one was named. Otherwise puts the focus where Enter is to go, and says whether it is there. */
export async function prepareSubmit(page: Page): Promise<"pressed" | "focused" | "lost"> {
  const { username, fields, button } = page.form!;
  // Pages enable their button only once they have taken the values in.
  await new Promise((resolve) => setTimeout(resolve, 30));
  const last = fields.at(-1) ?? username!;
  if (button) setTimeout(() => button.click());
  else last.focus();
  return button
    ? "pressed"
    : last.matches(":focus") || (last.getRootNode() as Document).activeElement === last
      ? "focused"
      : "lost";
}

export function outcomeOf(page: Page): Page["outcome"] {
  return page.outcome;
}

export function wipe(page: Page): void {
  page.wipe?.();
}
