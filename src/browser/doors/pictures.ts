// Pictures: no screenshot shows the QR code of a known seed.
import { PassError } from "../../system/errors.ts";
import { listPictures, removePicture, windowSize } from "../in-page/pictures.ts";
import { readQrCode, readQrCodeAt } from "../qr-codes.ts";
import type { BrowserSecrets } from "../secrets.ts";
import type { Tab } from "../tab.ts";
import { domainAt } from "./addresses.ts";

const SMALLEST_WINDOW = 300;

/**
 * At a seed's own site each picture is read, so that not even half a code can be scrolled into view. Anywhere else
 * only the window is. Throws if that still shows a secret.
 */
export async function scrubPictures(tab: Tab, address: string, secrets: BrowserSecrets): Promise<void> {
  if (secrets.seedDomains.size === 0) return;
  const domain = domainAt(address);
  const isSeedsSite = domain === undefined || secrets.seedDomains.has(domain);
  if (isSeedsSite && (await tab.topFrame().run(windowSize)) < SMALLEST_WINDOW)
    throw new PassError("sealed", "The window is too small to be checked for QR codes.", "Make it larger.");
  for (const frame of isSeedsSite ? await tab.frames() : []) {
    for (const picture of (await frame.run(listPictures)).keys()) {
      if (secrets.everywhere.isIn(await readQrCode(tab, frame, picture))) await frame.run(removePicture, picture);
    }
  }
  if (secrets.everywhere.isIn(await readQrCodeAt(tab)))
    throw new PassError("sealed", "The page shows a secret as a QR code.", "Take a snapshot instead of a screenshot.");
}
