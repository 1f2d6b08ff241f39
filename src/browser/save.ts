import { setTimeout as sleep } from "node:timers/promises";
import type { Edit } from "../entry/edit.ts";
import { secretOf } from "../entry/otp.ts";
import { PassError } from "../system/errors.ts";
import type { Job } from "./fill.ts";
import { type Content, hasButton, press, readContents, removeContent, reveal, toGrey } from "./in-page/contents.ts";
import { ownOrigin } from "./in-page/elements.ts";
import type { Saved, SaveRequest } from "./messages.ts";
import { isUuid, RECOGNISERS } from "./recognise.ts";
import { scrub } from "./scrub.ts";
import type { Frame } from "./tab.ts";
import { Traffic } from "./traffic.ts";

type Placed = Content & { frame: Frame; index: number };

/** How long to wait for a value: with no request open, and at most. */
const APPEAR_MS = { idle: 5000, busy: 30_000 };
const MAX_PICTURES = 5;

/** Only frames of the page's own origin count, since another's could plant a value. */
async function framesAt({ tab }: Job, origin: string): Promise<Frame[]> {
  const frames = await tab.frames();
  const origins = await Promise.all(frames.map((frame) => frame.run(ownOrigin).catch(() => "")));
  return frames.filter((_, index) => origins[index] === origin);
}

async function contentsAt(job: Job, origin: string): Promise<Placed[]> {
  const read = async (frame: Frame): Promise<Placed[]> =>
    (await frame.run(readContents)).map((content, index) => ({ ...content, frame, index }));
  return (await Promise.all((await framesAt(job, origin)).map(read))).flat();
}

/** From a screenshot, which shows a picture of any kind and from any origin. Empty if it is no QR code. */
async function readQrCode({ tab }: Job, { frame, index }: Placed): Promise<string> {
  const place = await frame.run(reveal, index);
  const { data } = await tab.devTools.send<{ data: string }>("Page.captureScreenshot", {}, tab.session);
  const [{ grey, ...size }, { decodeQR }] = await Promise.all([frame.run(toGrey, data, place), import("qr/decode.js")]);
  const pixels = Buffer.from(grey, "base64");
  try {
    return decodeQR(
      { ...size, data: Uint8Array.from({ length: pixels.length * 3 }, (_, at) => pixels[Math.floor(at / 3)]!) },
      { timeLimit: 500 },
    );
  } catch {
    return "";
  }
}

/** The values of that kind which the page shows, and where. One that is masked is some other entry's. */
async function look(
  job: Job,
  origin: string,
  kind: SaveRequest["kind"],
  isNew: (value: string) => boolean,
): Promise<[string[], Placed[]]> {
  const all = await contentsAt(job, origin);
  const contents = all.filter(({ isPicture }) => !isPicture);
  for (const picture of kind === "otp" ? all.filter(({ isPicture }) => isPicture).slice(-MAX_PICTURES) : []) {
    contents.push({ ...picture, text: await readQrCode(job, picture) });
  }
  const values = RECOGNISERS[kind](contents.filter(({ text }) => isNew(text))).filter(
    (value) => isNew(value) && job.secrets.mask(value) === value,
  );
  return [values, contents.filter(({ text }) => values.some((value) => text.includes(value)))];
}

/** Presses the button, and looks until something new has appeared. */
async function pressAndLook(
  job: Job,
  origin: string,
  { kind }: SaveRequest,
  click: string,
): Promise<[string[], Placed[]]> {
  const frames = await framesAt(job, origin);
  const holders = await Promise.all(frames.map((frame) => frame.run(hasButton, click)));
  if (!holders.includes(true))
    throw new PassError("no_form", "The page has no button of that name.", "Give its name as the page shows it.");
  const before = (await contentsAt(job, origin)).map(({ text }) => text).join("\n");
  const find = (): ReturnType<typeof look> =>
    look(job, origin, kind, (text) => !before.includes(text)).catch(() => [[], []]);
  return Traffic.during(job.tab, job.secrets, async (traffic) => {
    await frames[holders.indexOf(true)]!.run(press, click);
    // A list may come in pieces, and an ID before its key. So it counts once the page has been still for a moment.
    let found: Awaited<ReturnType<typeof look>> = [[], []];
    const since = performance.now();
    for (let changedAt = since; await sleep(80, true); ) {
      if (traffic.hasDialog) break;
      const former = found[0].join();
      const now = performance.now();
      found = await find();
      if (found[0].join() !== former) changedAt = now;
      const needed = found[0].every(isUuid) ? APPEAR_MS.idle : traffic.isBusy ? 2000 : 200;
      if ((now - changedAt > needed && !(traffic.isBusy && found[0].every(isUuid))) || now - since > APPEAR_MS.busy)
        break;
    }
    return found;
  });
}

/** The ways in which pages space a key. */
function spellingsOf(key: string): string[] {
  const grouped = [3, 4, 5, 6, 8].map((size) => key.match(new RegExp(`.{1,${size}}`, "g"))!);
  return [key, ...grouped.flatMap((groups) => [groups.join(" "), groups.join("-")])].flatMap((each) => [
    each,
    each.toLowerCase(),
  ]);
}

function editFor(kind: SaveRequest["kind"], [first, ...others]: string[]): Edit {
  if (kind === "otp") return { otpUri: first };
  if (kind === "recovery_codes") return { set: { recovery_codes: [first, ...others].join("\n") } };
  return { password: first, set: others.length > 0 ? { also_shown: others.join("\n") } : {} };
}

export async function saveFromPage(job: Job, request: SaveRequest): Promise<Saved> {
  const { tab, secrets, call } = job;
  const { kind, click } = request;
  const origin = await (await tab.frames())[0]!.run(ownOrigin);
  const slot = await job.vault.openPageSlot(origin, request.name, kind);
  return tab.devTools.holdingConsole(async () => {
    const [values, places] = await (click === undefined
      ? look(job, origin, kind, () => true)
      : pressAndLook(job, origin, request, click));
    if (values.length === 0) {
      const cause = `${click === undefined ? "The page shows nothing" : "The button was pressed, but nothing new appeared"} that is clearly of the kind ${kind}.`;
      throw new PassError(
        "no_form",
        cause,
        "If a dialog is open, handle it and call again with no `click`. A snapshot would show you any secret that is there.",
      );
    }
    // It is taken off the page only once it is safe in the store.
    const { name, change } = await slot.fill(editFor(kind, values));
    for (const value of values) secrets.add(value);
    if (kind === "otp") for (const key of spellingsOf(secretOf(values[0]!))) secrets.add(key);
    for (const { frame, index } of places) await frame.run(removeContent, index).catch(() => {});
    await scrub(tab, secrets).catch(() => {});
    if (kind === "token" && values.length > 1)
      call.warn("Several values appeared. The likeliest is the password, and the others are in the field also_shown.");
    return { name, count: kind === "otp" ? 1 : values.length, change };
  });
}
