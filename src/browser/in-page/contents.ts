// Reads the text that a page shows.
import { accessibleName, buttonNamed, isVisible, type Page, shadowOf } from "./elements.ts";

export interface Content {
  text: string;
  /** That of the element that holds it. */
  tag: string;
  /** That element's accessible name, if it has one of its own. */
  name: string;
  /** Whether the page presents it as something to copy: as code, or in a field that cannot be edited. */
  isForCopying: boolean;
}

/** A key or a code is often shown as a row of small groups, each in an element of its own. */
export function isRowOfGroups(element: Element): boolean {
  const isGroup = (child: Element): boolean =>
    child.matches("span, b, strong, code, kbd, samp") && /^(\w{1,5}|[A-Z2-7]{8})$/.test(child.textContent.trim());
  const hasWords = Array.from(element.childNodes).some((node) => node instanceof Text && /\w/.test(node.data));
  return element.children.length >= 2 && !hasWords && Array.from(element.children).every(isGroup);
}

export function contentsOf(page: Page, element: Element): Content[] {
  const content = (text: string): Content[] => {
    if (text.trim() === "" || !isVisible(element)) return [];
    const isForCopying =
      element.matches(":is(input, textarea):read-only") || element.closest("code, pre, kbd, samp") !== null;
    return [{ text, tag: element.localName, name: accessibleName(element), isForCopying }];
  };
  if (element instanceof HTMLTextAreaElement) return content(element.value);
  if (element instanceof HTMLInputElement)
    return /checkbox|radio|submit|button/.test(element.type) ? [] : content(element.value);
  if (element.matches("a[href^='otpauth:' i]")) return content(element.getAttribute("href") ?? "");
  if (isRowOfGroups(element)) return content(element.textContent.replace(/\s+/g, ""));
  const children = [...Array.from(shadowOf(page, element)?.childNodes ?? []), ...Array.from(element.childNodes)];
  return children.flatMap((node) => {
    if (node instanceof Text) return content(node.data);
    return node instanceof Element ? contentsOf(page, node) : [];
  });
}

/** In the page's order. */
export function readContents(page: Page): Content[] {
  return contentsOf(page, document.documentElement);
}

export function hasButton(page: Page, name: string): boolean {
  return buttonNamed(page, name) !== undefined;
}

/** It presses only after it has returned, so that a navigation does not cut its answer off. */
export function press(page: Page, name: string): void {
  const button = buttonNamed(page, name);
  setTimeout(() => button?.click());
}
