// Reads the text that a page shows.
import { accessibleName, ancestry, buttonNamed, isVisible, type Page, shadowOf } from "./elements.ts";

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

/** The nearest element around a text that does not flow within a line. */
export function blockAround(text: Text): Element | undefined {
  const elements = text.parentElement ? ancestry(text.parentElement) : [];
  return elements.find((element) => !["inline", "contents"].includes(getComputedStyle(element).display));
}

export function boxesOf(text: Text): DOMRect[] {
  const range = document.createRange();
  range.selectNode(text);
  return Array.from(range.getClientRects());
}

/** Whether a reader sees no gap between two texts, as in `<b>sk_</b>7a41<wbr>9c`. */
export function isOneWord(first: Text, second: Text): boolean {
  // A colon ends a label.
  if (/[\s:]$/.test(first.data) || /^\s/.test(second.data)) return false;
  const frameOf = (text: Text): unknown => text.parentElement?.closest("code, kbd, samp, a, label");
  if (blockAround(first) !== blockAround(second) || frameOf(first) !== frameOf(second)) return false;
  const between = document.createRange();
  between.setStartAfter(first);
  between.setEndBefore(second);
  const gap = between.cloneContents();
  if (gap.textContent !== "" || gap.querySelector("br, div, p, li, hr")) return false;
  const end = boxesOf(first).at(-1);
  const [start] = boxesOf(second);
  if (!end || !start) return false;
  const isOnNextLine = start.top >= end.bottom - 1;
  return isOnNextLine || Math.abs(start.left - end.right) < 1;
}

/** Each text of an element, with its node if it stands in the flow of the page's text. */
export function piecesIn(page: Page, element: Element): { content: Content; node: Text | undefined }[] {
  const piece = (text: string, node?: Text): ReturnType<typeof piecesIn> => {
    if (text.trim() === "" || !isVisible(element)) return [];
    const isForCopying =
      element.matches(":is(input, textarea):read-only") || element.closest("code, pre, kbd, samp") !== null;
    return [{ content: { text, tag: element.localName, name: accessibleName(element), isForCopying }, node }];
  };
  if (element instanceof HTMLTextAreaElement) return piece(element.value);
  if (element instanceof HTMLInputElement) {
    return ["checkbox", "radio", "submit", "button"].includes(element.type) ? [] : piece(element.value);
  }
  if (element.matches("a[href^='otpauth:' i]")) return piece(element.getAttribute("href") ?? "");
  if (isRowOfGroups(element)) return piece(element.textContent.replace(/\s+/g, ""));
  const children = [...Array.from(shadowOf(page, element)?.childNodes ?? []), ...Array.from(element.childNodes)];
  return children.flatMap((node) => {
    if (node instanceof Text) return piece(node.data, node);
    return node instanceof Element ? piecesIn(page, node) : [];
  });
}

/** In the page's order. A word that markup has split is joined again. */
export function readContents(page: Page): Content[] {
  const contents: Content[] = [];
  let previousNode: Text | undefined;
  for (const { content, node } of piecesIn(page, document.documentElement)) {
    const previous = contents.at(-1);
    if (previous && previousNode && node && isOneWord(previousNode, node)) previous.text += content.text;
    else contents.push(content);
    previousNode = node;
  }
  return contents;
}

export function hasButton(page: Page, name: string): boolean {
  return buttonNamed(page, name) !== undefined;
}

/** It presses only after it has returned, so that a navigation does not cut its answer off. */
export function press(page: Page, name: string): void {
  const button = buttonNamed(page, name);
  setTimeout(() => button?.click());
}
