// Finds the pictures that could be QR codes, and gets their pixels.
import { allElements, ancestry, isVisible, type Page } from "./elements.ts";

/** A part of the window, as fractions of the window's width. */
export interface Area {
  x: number;
  y: number;
  width: number;
  height: number;
}

export function isPicture(element: Element): boolean {
  const { width, height } = element.getBoundingClientRect();
  if (Math.min(width, height) < 50 || element.matches("html, body")) return false;
  const isDrawn = element.matches("img, canvas, svg, object, embed");
  return (isDrawn || getComputedStyle(element).backgroundImage.startsWith("url(")) && isVisible(element);
}

/** Gives a text for each that tells it from others. Its index names it in later calls. */
export function listPictures(page: Page): string[] {
  page.pictures = allElements(page).filter(isPicture);
  return page.pictures.map(
    (picture) =>
      `${picture.localName} ${(picture.getAttribute("src") ?? picture.innerHTML).slice(-500)}` +
      getComputedStyle(picture).backgroundImage.slice(-500),
  );
}

/** Shows a picture whole and above all else, until `putBack`. Gives its place, which in a frame is not known. */
export function bringForward(page: Page, index: number): Area | undefined {
  const picture = page.pictures?.[index] as HTMLElement | SVGElement | undefined;
  if (!picture) return undefined;
  const { cssText } = picture.style;
  const scrolling = ancestry(picture).map((element) => ({ element, left: element.scrollLeft, top: element.scrollTop }));
  const isPopover = picture instanceof HTMLElement && !picture.popover;
  page.putBack = () => {
    if (isPopover) picture.popover = null;
    picture.style.cssText = cssText;
    for (const { element, left, top } of scrolling) element.scrollTo({ left, top, behavior: "instant" });
  };
  const size = picture.getBoundingClientRect();
  const scale = Math.min(1, innerWidth / size.width, innerHeight / size.height);
  const rules = `position: fixed; inset: 0 auto auto 0; margin: 0; border: 0; z-index: 2147483647; transition: none;
    box-sizing: border-box; width: ${size.width}px; height: ${size.height}px; max-width: none; max-height: none;
    transform: scale(${scale}); transform-origin: 0 0;`;
  picture.style.cssText = cssText + rules.replaceAll(";", " !important;");
  // No element around it can clip a popover.
  if (isPopover) {
    picture.popover = "manual";
    picture.showPopover();
  }
  if (self !== top) return undefined;
  const { x, y, width, height } = picture.getBoundingClientRect();
  return { x: x / innerWidth, y: y / innerWidth, width: width / innerWidth, height: height / innerWidth };
}

export function putBack(page: Page): void {
  page.putBack?.();
}

/** The length of the window's shorter side. */
export function windowSize(): number {
  return Math.min(innerWidth, innerHeight);
}

export function removePicture(page: Page, index: number): void {
  const picture = page.pictures?.[index] as HTMLElement | undefined;
  if (picture?.matches("img, canvas, svg, object, embed")) picture.remove();
  else picture?.style.setProperty("background-image", "none", "important");
}

/** Turns a part of a screenshot into one byte of brightness for each pixel, in base64, on a white margin. */
export async function toGreyPixels(
  _: Page,
  png: string,
  area: Area | undefined,
  makeSquare: boolean,
): Promise<{ width: number; height: number; pixels: string }> {
  const margin = 20;
  const screenshot = await createImageBitmap(new Blob([Uint8Array.from(atob(png), (char) => char.charCodeAt(0))]));
  const inPixels = (fraction: number): number => Math.round(fraction * screenshot.width);
  const across = area ? inPixels(area.width) : screenshot.width;
  const down = area ? inPixels(area.height) : screenshot.height;
  const width = 2 * margin + (makeSquare ? Math.max(across, down) : across);
  const height = makeSquare ? width : 2 * margin + down;
  const canvas = new OffscreenCanvas(width, height).getContext("2d") as OffscreenCanvasRenderingContext2D;
  canvas.fillStyle = "white";
  canvas.fillRect(0, 0, width, height);
  canvas.drawImage(
    screenshot,
    inPixels(area?.x ?? 0),
    inPixels(area?.y ?? 0),
    across,
    down,
    margin,
    margin,
    width - 2 * margin,
    height - 2 * margin,
  );
  const { data } = canvas.getImageData(0, 0, width, height);
  let green = "";
  for (let at = 1; at < data.length; at += 4) green += String.fromCharCode(data[at] ?? 0);
  return { width, height, pixels: btoa(green) };
}
