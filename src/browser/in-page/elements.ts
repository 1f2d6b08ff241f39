/// <reference lib="dom" />
// The functions of this folder run inside a web page, sent there as source text. So each must be exported, and may use
// nothing but the others and what a browser has.

/** What we keep of one document between calls. */
export interface Page {
  /** By their hosts. */
  closedRoots: Map<Element, ShadowRoot>;
  form?: {
    username?: HTMLInputElement | undefined;
    /** For a one-time code beside the password. */
    code?: HTMLInputElement[];
    fields: HTMLInputElement[];
    button: HTMLElement | undefined;
  };
  /** Whether the browser has refused to submit the form. */
  isInvalid?: boolean;
  /** The fields that hold a secret of ours. */
  filled?: HTMLInputElement[];
  /** What `listPictures` has found. */
  pictures?: Element[];
  putBack?: () => void;
}

export function shadowOf(page: Page, element: Element): ShadowRoot | undefined {
  return element.shadowRoot ?? page.closedRoots.get(element);
}

/** In the page's order, through shadow roots. */
export function allElements(page: Page, root: ParentNode = document): Element[] {
  return Array.from(root.querySelectorAll("*")).flatMap((element) => {
    const shadow = shadowOf(page, element);
    return shadow ? [element, ...allElements(page, shadow)] : [element];
  });
}

/** The element and all around it, innermost first. */
export function ancestry(element: Element): Element[] {
  const parent = element.parentElement ?? (element.parentNode as ShadowRoot | null)?.host;
  return parent instanceof Element ? [element, ...ancestry(parent)] : [element];
}

export function focusedElement(page: Page, root: DocumentOrShadowRoot = document): Element | null {
  const inner = root.activeElement && shadowOf(page, root.activeElement);
  return (inner && focusedElement(page, inner)) ?? root.activeElement;
}

/** Traps for robots are hidden in each of these ways. */
export function isVisible(element: Element): boolean {
  const { width, height, right, bottom } = element.getBoundingClientRect();
  const isClipped = (above: Element): boolean => {
    const { overflow, clip, clipPath } = getComputedStyle(above);
    const box = above.getBoundingClientRect();
    const isTiny = above !== document.body && above !== document.documentElement && Math.min(box.width, box.height) < 3;
    return (
      (isTiny && overflow !== "visible") || /^rect\((\dpx,? ?){4}\)/.test(clip) || /^inset\((50|100)%\)/.test(clipPath)
    );
  };
  const scrolled = ancestry(element).reduce((sum, above) => sum + above.scrollTop, 0);
  return (
    element.checkVisibility({ opacityProperty: true, visibilityProperty: true }) &&
    Math.min(width, height) >= 3 &&
    Math.min(right + scrollX, bottom + scrolled) > 0 &&
    !ancestry(element).some(isClipped)
  );
}

/** The name that an element is given by its attributes or labels. Empty if it has none. */
export function accessibleName(element: Element): string {
  const root = element.getRootNode() as Document;
  const ids = element.getAttribute("aria-labelledby")?.split(" ") ?? [];
  const names = [
    ids.map((id) => root.getElementById(id)?.textContent ?? "").join(" "),
    element.getAttribute("aria-label"),
    Array.from((element as HTMLInputElement).labels ?? [], (label) => label.textContent).join(" "),
    element.getAttribute("title"),
    element.getAttribute("placeholder"),
  ];
  return (names.find((name) => name?.trim()) ?? "").replace(/\s+/g, " ").trim();
}

/** The one with exactly that name, or else the only one whose name holds it. One in `near` comes first. */
export function buttonNamed(page: Page, name: string, near?: Element): HTMLElement | undefined {
  const plain = (text: string | null | undefined): string => (text ?? "").replace(/\s+/g, " ").trim().toLowerCase();
  const kinds = "button, a, summary, [role=button], input:is([type=submit], [type=button], [type=image])";
  const namesOf = (button: Element): string[] =>
    [button.textContent, ...["aria-label", "value", "alt", "title"].map((key) => button.getAttribute(key))].map(plain);
  const buttons = allElements(page).filter((element) => element.matches(kinds) && isVisible(element)) as HTMLElement[];
  const exact = buttons.filter((button) => namesOf(button).includes(plain(name)));
  const partial = buttons.filter((button) => namesOf(button).some((each) => each.includes(plain(name))));
  const best =
    exact.find((button) => near && ancestry(button).includes(near)) ?? exact.find((button) => !button.matches("a"));
  return best ?? exact[0] ?? (partial.length === 1 ? partial[0] : undefined);
}

/** Typed text could be brought back by undo, and a value that is set cannot. */
export function setValue(field: HTMLInputElement | HTMLTextAreaElement, value: string): void {
  field.value = value;
  for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
}

/** A page can change `origin` in its own world, but not in ours. */
export function ownOrigin(): string {
  return self.origin;
}
