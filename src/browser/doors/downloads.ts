// Downloads: each lands in a private folder, and reaches the agent's only if it can hold no secret of ours.
import { createReadStream, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { MASK, Masker } from "../../mask/masker.ts";
import type { Secrets } from "../../mask/secrets.ts";
import { toPassError } from "../../system/errors.ts";
import { MIB } from "../../system/text.ts";
import type { DevTools, EventOf } from "../devtools.ts";
import type { BrowserSecrets } from "../secrets.ts";
import { domainAt } from "./addresses.ts";
import type { BrowserFiles } from "./files.ts";

const WAIT_MS = 5000;
const LARGEST_KEY_FILE = MIB;

interface Download extends EventOf<"Browser.downloadWillBegin"> {
  /** Of its address, and of every tab that was open, since a site may serve its files from elsewhere. */
  domains: Set<string | undefined>;
  isComplete: boolean;
}

/** The downloads that begin while a secret is being saved, any of which may be that secret. */
export interface HeldDownloads extends Disposable {
  isBusy(): boolean;
  /** The bytes of each that is complete, and not too large to be a key. */
  files(): Buffer[];
}

/** How a download ended. */
export interface DownloadReport {
  text: string;
  /** Only if it has reached the agent's folder. */
  file?: string;
}

export class Downloads {
  private readonly running = new Map<string, Download>();
  private readonly reports: DownloadReport[] = [];
  /** While a secret is being saved, it is not yet known, so no download can be judged. */
  private judging: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly folder: string,
    private readonly files: BrowserFiles,
    private readonly secrets: BrowserSecrets,
  ) {}

  watch(devTools: DevTools, openAddresses: () => string[]): void {
    devTools.on("Browser.downloadWillBegin", (event) => {
      const domains = new Set([event.url, ...openAddresses()].map(domainAt));
      this.running.set(event.guid, { ...event, domains, isComplete: false });
    });
    devTools.on("Browser.downloadProgress", ({ guid, state }) => {
      const download = this.running.get(guid);
      if (!download || state === "inProgress") return;
      download.isComplete = state === "completed";
      this.judging = this.judging.then(() => this.finish(download, state));
    });
  }

  /** Sends a context's downloads to us. `context` is empty for the browser's default one. */
  async capture(devTools: DevTools, context: { browserContextId?: string }): Promise<void> {
    const behavior = { behavior: "allowAndName", downloadPath: this.folder, eventsEnabled: true } as const;
    await devTools.send("Browser.setDownloadBehavior", { ...behavior, ...context });
  }

  /** Judges no download until the result is disposed of. */
  hold(): HeldDownloads {
    const released = Promise.withResolvers<void>();
    this.judging = this.judging.then(() => released.promise);
    const earlier = new Set(this.running.keys());
    const held = (): Download[] => [...this.running.values()].filter(({ guid }) => !earlier.has(guid));
    return {
      isBusy: () => held().some(({ isComplete }) => !isComplete),
      files: () =>
        held()
          .filter(({ isComplete }) => isComplete)
          .map(({ guid }) => join(this.folder, guid))
          .filter((path) => statSync(path).size <= LARGEST_KEY_FILE)
          .map((path) => readFileSync(path)),
      [Symbol.dispose]: released.resolve,
    };
  }

  /** What has become of downloads since the last time. It gives those that still run a few seconds. */
  async takeReports(): Promise<DownloadReport[]> {
    const deadline = performance.now() + WAIT_MS;
    while (this.running.size > 0 && performance.now() < deadline) await sleep(20);
    const unfinished =
      this.running.size > 0 ? [{ text: "A download is still running. A later result says how it ended." }] : [];
    return [...this.reports.splice(0), ...unfinished];
  }

  private async finish(download: Download, state: "completed" | "canceled"): Promise<void> {
    const path = join(this.folder, download.guid);
    try {
      this.reports.push(state === "completed" ? await this.release(download, path) : { text: "A download failed." });
    } catch (error) {
      this.reports.push({ text: `A download failed. ${toPassError(error).cause}` });
    } finally {
      this.running.delete(download.guid);
      rmSync(path, { force: true });
    }
  }

  private async release({ domains, suggestedFilename }: Download, path: string): Promise<DownloadReport> {
    // A PDF or an archive would hide the secret from the masker.
    if (!domains.isDisjointFrom(this.secrets.savedDomains))
      return { text: "A download was discarded, because a site is open from which a secret was saved." };
    for (const secrets of new Set(domains.values().map((domain) => this.secrets.at(domain).all))) {
      if (secrets.isIn(suggestedFilename) || (await holdsSecret(path, secrets)))
        return { text: "A download was discarded, because it holds a secret." };
    }
    const file = await this.files.deliver(path, this.files.freeName(suggestedFilename));
    return { text: `Downloaded to ${file}`, file };
  }
}

async function holdsSecret(path: string, secrets: Secrets): Promise<boolean> {
  if (secrets.isEmpty) return false;
  let isFound = false;
  const masker = new Masker(secrets, () => {
    isFound = true;
    return MASK;
  });
  for await (const chunk of createReadStream(path)) masker.push(chunk);
  masker.end();
  return isFound;
}
