// Reads QR codes from screenshots, which show a picture of any kind and from any origin.
import type { Frame } from "./frame.ts";
import { type Area, bringForward, putBack, toGreyPixels } from "./in-page/pictures.ts";
import type { Tab } from "./tab.ts";

/** The text of the QR code in a part of the tab's window, or in all of it. Empty if there is none. */
export async function readQrCodeAt(tab: Tab, area?: Area): Promise<string> {
  const { decodeQR } = await import("qr/decode.js");
  const { data: png } = await tab.devTools.send("Page.captureScreenshot", { optimizeForSpeed: true }, tab.session);
  // A page may have stretched a square code.
  for (const makeSquare of area && area.width !== area.height ? [false, true] : [false]) {
    const { width, height, pixels } = await tab.topFrame().run(toGreyPixels, png, area, makeSquare);
    const grey = Buffer.from(pixels, "base64");
    const rgb = new Uint8Array(grey.length * 3).map((_, at) => grey[Math.floor(at / 3)] ?? 0);
    try {
      return decodeQR({ width, height, data: rgb }, { timeLimit: 500 });
    } catch {
      // It throws where there is no code.
    }
  }
  return "";
}

/** As `readQrCodeAt`, for a picture that `listPictures` has found. */
export async function readQrCode(tab: Tab, frame: Frame, picture: number): Promise<string> {
  const area = await frame.run(bringForward, picture);
  try {
    return await readQrCodeAt(tab, area);
  } finally {
    await frame.run(putBack);
  }
}
