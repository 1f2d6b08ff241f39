// Downloads: each lands in a private folder, and reaches the agent's only if it can hold no secret of ours.
import { createReadStream, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { MASK, Masker } from "../../mask/masker.ts";
import type { Secrets } from "../../mask/secrets.ts";
import { toPassError } from "../../system/errors.ts";
import type { DevTools, EventOf } from "../devtools.ts";
import type { BrowserSecrets } from "../secrets.ts";
import { domainAt } from "./addresses.ts";
import type { BrowserFiles } from "./files.ts";

const WAIT_MS = 5000;

interface Download extends EventOf<"Browser.downloadWillBegin"> {
  /** Of its address, and of every tab that was open, since a site may serve its files from elsewhere. */
  domains: Set<string | undefined>;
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
      this.running.set(event.guid, { ...event, domains: new Set([event.url, ...openAddresses()].map(domainAt)) });
    });
    devTools.on("Browser.downloadProgress", ({ guid, state }) => {
      const download = this.running.get(guid);
      if (download && state !== "inProgress") this.judging = this.judging.then(() => this.finish(download, state));
    });
  }

  /** Sends a context's downloads to us. `context` is empty for the browser's default one. */
  async capture(devTools: DevTools, context: { browserContextId?: string }): Promise<void> {
    const behavior = { behavior: "allowAndName", downloadPath: this.folder, eventsEnabled: true } as const;
    await devTools.send("Browser.setDownloadBehavior", { ...behavior, ...context });
  }

  /** Judges no download until the result is disposed of. */
  hold(): Disposable {
    const released = Promise.withResolvers<void>();
    this.judging = this.judging.then(() => released.promise);
    return { [Symbol.dispose]: released.resolve };
  }

  /** What has become of downloads since the last time. It gives those that still run a few seconds. */
  async takeReports(): Promise<DownloadReport[]> {
    for (const since = performance.now(); this.running.size > 0 && performance.now() - since < WAIT_MS; )
      await sleep(20);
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
