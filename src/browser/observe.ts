// Watches what a page shows after a button is pressed.

import { setTimeout as sleep } from "node:timers/promises";
import { PassError } from "../system/errors.ts";
import { isText } from "../system/text.ts";
import { type Candidate, candidatesIn } from "./candidates.ts";
import { domainAt } from "./doors/addresses.ts";
import type { HeldDownloads } from "./doors/downloads.ts";
import type { Frame } from "./frame.ts";
import { type Content, hasButton, press, readContents } from "./in-page/contents.ts";
import { ownOrigin } from "./in-page/elements.ts";
import { listPictures, removePicture } from "./in-page/pictures.ts";
import type { Job } from "./job.ts";
import type { SaveRequest } from "./messages.ts";
import { readQrCode } from "./qr-codes.ts";
import { pick } from "./recognise.ts";
import { Tab } from "./tab.ts";
import { Traffic } from "./traffic.ts";

const POLL_MS = 80;
/** How long a page must stay as it is: with a value on it, with a request still open, and with no value. */
const STILL_MS = { found: 200, busy: 2000, nothing: 12_000 };
const LONGEST_WAIT_MS = 30_000;
const MAX_PICTURES = 10;
/** Pages also show the IDs of accounts and keys like this, often before the key. */
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** What a page showed before its button was pressed. None of it is the new secret. */
export interface Baseline {
  text: string;
  pictures: Set<string>;
}

/** What the page shows of one site. Another domain's frame could plant a value, so none counts. */
export class Observer implements Disposable {
  /** Whether the page waits at a dialog, and so can be neither read nor changed. */
  isAtDialog = false;
  /** The job's tab, and those that have opened since. */
  readonly tabs: Map<string, Tab>;
  private readonly formerTabs: Set<string>;
  private readonly attachments = new DisposableStack();
  baseline: Baseline = { text: "", pictures: new Set() };
  private qrCodes: { frame: Frame; index: number }[] = [];

  constructor(
    private readonly job: Job,
    private readonly origin: string,
    private readonly request: SaveRequest,
    private readonly downloads: HeldDownloads,
  ) {
    this.tabs = new Map([[job.tab.id, job.tab]]);
    this.formerTabs = new Set(job.chromium.tabs.keys());
  }

  [Symbol.dispose](): void {
    this.attachments.dispose();
  }

  /** Every candidate that was not there before the button was pressed. */
  async look(): Promise<Candidate[]> {
    const contents: Content[] = [];
    this.qrCodes = [];
    for (const { tab, frame } of await this.frames()) {
      contents.push(...(await frame.run(readContents)), ...(await this.readPictures(tab, frame)));
    }
    for (const file of this.downloads.files().filter(isText)) {
      contents.push({ text: file.toString(), tag: "download", name: "downloaded key file", isForCopying: true });
    }
    return this.newAmong(contents);
  }

  async pressAndLook(button: string): Promise<Candidate[]> {
    let holder: Frame | undefined;
    for (const { frame } of await this.frames()) {
      if (!holder && (await frame.run(hasButton, button))) holder = frame;
      for (const { text } of await frame.run(readContents)) this.baseline.text += `${text}\n`;
      for (const picture of await frame.run(listPictures)) this.baseline.pictures.add(picture);
    }
    if (!holder)
      throw new PassError("no_form", "The page has no button of that name.", "Give its name as the page shows it.");
    using traffic = await Traffic.watch(this.job.tab);
    await holder.run(press, button);
    return await this.waitForCandidates(traffic);
  }

  /** Goes on where an earlier call pressed the button and got nothing, as when the page first asked "Are you sure?". */
  async resume(baseline: Baseline): Promise<Candidate[]> {
    this.baseline = baseline;
    using traffic = await Traffic.watch(this.job.tab);
    return await this.waitForCandidates(traffic);
  }

  private async waitForCandidates(traffic: Traffic): Promise<Candidate[]> {
    // A list may come in pieces, and an ID before its key. So it counts once the page has been still for a moment.
    const since = performance.now();
    let changedAt = since;
    let candidates: Candidate[] = [];
    while (performance.now() - since < LONGEST_WAIT_MS) {
      await sleep(POLL_MS);
      if (traffic.dialog !== undefined) {
        this.isAtDialog = true;
        return [
          ...candidates,
          ...this.newAmong([{ text: traffic.dialog, tag: "dialog", name: "", isForCopying: false }]),
        ];
      }
      const former = JSON.stringify(candidates);
      candidates = await this.look().catch(() => candidates);
      if (JSON.stringify(candidates) !== former) changedAt = performance.now();
      if (performance.now() - changedAt > this.stillnessNeeded(candidates, traffic)) break;
    }
    return candidates;
  }

  /** Takes the QR codes that the last look has read off the page. */
  async removeQrCodes(): Promise<void> {
    for (const { frame, index } of this.qrCodes) await frame.run(removePicture, index).catch(() => {});
  }

  private stillnessNeeded(candidates: Candidate[], traffic: Traffic): number {
    const isBusy = traffic.isBusy || this.downloads.isBusy();
    const isFound = pick(candidates, this.request).some(({ value }) => !UUID.test(value));
    if (isFound) return isBusy ? STILL_MS.busy : STILL_MS.found;
    if (isBusy) return LONGEST_WAIT_MS;
    return candidates.some(({ value }) => !UUID.test(value)) ? STILL_MS.busy : STILL_MS.nothing;
  }

  private newAmong(contents: Content[]): Candidate[] {
    // A value that is masked is some other entry's.
    return candidatesIn(
      contents,
      (value) => !this.baseline.text.includes(value) && !this.job.secrets.at(domainAt(this.origin)).all.isIn(value),
    );
  }

  private async readPictures(tab: Tab, frame: Frame): Promise<Content[]> {
    if (this.request.kind !== "otp" && this.request.click === undefined) return [];
    // A canvas can be drawn on anew, and stay the same element.
    const isNew = (picture: string): boolean => !this.baseline.pictures.has(picture) || picture.startsWith("canvas ");
    const indexes = (await frame.run(listPictures)).flatMap((picture, index) => (isNew(picture) ? index : []));
    const contents: Content[] = [];
    for (const index of indexes.slice(-MAX_PICTURES)) {
      const text = await readQrCode(tab, frame, index);
      if (text === "") continue;
      contents.push({ text, tag: "picture", name: "QR code", isForCopying: true });
      this.qrCodes.push({ frame, index });
    }
    return contents;
  }

  private async frames(): Promise<{ tab: Tab; frame: Frame }[]> {
    const { chromium } = this.job;
    for (const id of new Set(chromium.tabs.keys()).difference(this.formerTabs).difference(this.tabs)) {
      this.tabs.set(id, this.attachments.use(await Tab.attach(chromium.devTools, id)));
    }
    const own: { tab: Tab; frame: Frame }[] = [];
    for (const tab of this.tabs.values().filter(({ id }) => chromium.tabs.has(id))) {
      for (const frame of await tab.frames()) {
        if (domainAt(await frame.run(ownOrigin).catch(() => "")) === domainAt(this.origin)) own.push({ tab, frame });
      }
    }
    return own;
  }
}
