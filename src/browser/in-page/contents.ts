// Reads what a page shows, and takes secrets off it.
import { allElements, buttonNamed, isVisible, type Page, setValue } from "./elements.ts";

/** A piece of text, or a picture that may be a QR code. Its index names it in later calls. */
export interface Content {
  tag: string;
  text: string;
  isPicture: boolean;
}

/** A key or a code is often shown as a row of small groups, each in an element of its own. */
export function isRow({ children }: Element): boolean {
  const isGroup = (child: Element): boolean =>
    child.matches("span, b, strong, code, kbd, samp") && /^\s*\w{1,5}\s*$|^\s*[A-Z2-7]{8}\s*$/.test(child.textContent);
  return children.length >= 2 && Array.from(children).every(isGroup);
}

export function contentOf(element: Element): Omit<Content, "tag"> | undefined {
  const { width, height } = element.getBoundingClientRect();
  if (element.matches("img, canvas, svg")) {
    const text = element.getAttribute("src") ?? (element instanceof HTMLCanvasElement ? "" : element.innerHTML);
    return width >= 50 && Math.abs(width - height) < width / 4
      ? { text: `${width} ${text.slice(-200)}`, isPicture: true }
      : undefined;
  }
  if (element.matches("input, textarea")) return { text: (element as HTMLInputElement).value, isPicture: false };
  if (element.matches("a[href^='otpauth:' i]")) return { text: element.getAttribute("href")!, isPicture: false };
  const own = Array.from(element.childNodes, (node) => (node instanceof Text ? node.data : "\n")).join("");
  return { text: isRow(element) ? element.textContent.replace(/\s+/g, "") : own, isPicture: false };
}

export function readContents(page: Page): Content[] {
  const found = allElements(page).flatMap((element) => {
    const content = contentOf(element);
    return content?.text.trim() && isVisible(element)
      ? { element, content: { ...content, tag: element.localName } }
      : [];
  });
  page.holders = found.map(({ element }) => element);
  return found.map(({ content }) => content);
}

/** False if there is no such button. */
export function hasButton(page: Page, name: string): boolean {
  return buttonNamed(page, name) !== undefined;
}

/** Later, so that a navigation does not cut the answer off. */
export function press(page: Page, name: string): void {
  const button = buttonNamed(page, name);
  setTimeout(() => button?.click());
}

/** Brings a picture into view. Gives its place there, with a margin, as parts of the window's width. */
export function reveal(page: Page, index: number): number[] | undefined {
  page.holders![index]!.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  const { x, y, width, height } = page.holders![index]!.getBoundingClientRect();
  return self === top ? [x, y, width, height].map((length) => length / innerWidth) : undefined;
}

/** Turns a part of a screenshot into one byte of brightness for each pixel, on a white margin. */
export async function toGrey(
  _: Page,
  png: string,
  place: number[] | undefined,
): Promise<{ width: number; height: number; grey: string }> {
  const picture = await createImageBitmap(new Blob([Uint8Array.from(atob(png), (char) => char.charCodeAt(0))]));
  const [x = 0, y = 0, across = picture.width, down = picture.height] =
    place?.map((part) => Math.round(part * picture.width)) ?? [];
  const width = across + 40;
  const height = down + 40;
  const canvas = new OffscreenCanvas(width, height).getContext("2d")!;
  canvas.fillStyle = "white";
  canvas.fillRect(0, 0, width, height);
  canvas.drawImage(picture, x, y, across, down, 20, 20, across, down);
  const { data } = canvas.getImageData(0, 0, width, height);
  return {
    width,
    height,
    grey: btoa(Array.from({ length: width * height }, (_, at) => String.fromCharCode(data[4 * at + 1]!)).join("")),
  };
}

/** For a picture, and for a text whose parts would each pass the masking. */
export function removeContent(page: Page, index: number): void {
  const holder = page.holders![index]!;
  if (holder.matches("img, canvas, svg")) holder.remove();
  else if (isRow(holder)) holder.replaceChildren("[saved]");
}

/** Empties a field, and gives a text or attributes their masked forms. */
export function scrubNode(
  node: Node,
  text: string | undefined,
  attributes: [string, string][],
  isFilled: boolean,
): void {
  if (text !== undefined) node.nodeValue = text;
  if (isFilled) setValue(node as HTMLInputElement, "");
  for (const [name, value] of attributes) {
    if (/^(value|src)$/.test(name)) (node as Element).removeAttribute(name);
    else (node as Element).setAttribute(name, value);
  }
}
