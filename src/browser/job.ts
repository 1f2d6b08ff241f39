import { domainOf, parseAddress } from "../entry/sites.ts";
import type { Call } from "../system/call.ts";
import { PassError } from "../system/errors.ts";
import type { Operations } from "../vault/vault.ts";
import type { Chromium } from "./chromium.ts";
import type { BrowserSecrets } from "./secrets.ts";
import type { Tab } from "./tab.ts";

/** What filling or saving in one tab has at hand. */
export interface Job {
  chromium: Chromium;
  tab: Tab;
  secrets: BrowserSecrets;
  vault: Operations<"uses">;
  call: Call;
}

/** 0 for another domain. It rises with the same domain, host, port and whole address. */
function closeness(address: string, site: string): number {
  if (!/^https?:/.test(address)) return 0;
  const open = parseAddress(address);
  const wanted = parseAddress(site);
  if (domainOf(open.host) !== domainOf(wanted.host)) return 0;
  if (open.host !== wanted.host) return 1;
  if (open.port !== wanted.port) return 2;
  return address === site ? 4 : 3;
}

/** The one tab that `site` fits best. Throws `no_page` or `ambiguous`. */
export function findTab(browsers: Set<Chromium>, site: string): { chromium: Chromium; id: string; address: string } {
  parseAddress(site);
  const tabs = [...browsers].flatMap((chromium) =>
    [...chromium.tabs].map(([id, address]) => ({ chromium, id, address })),
  );
  const best = Math.max(1, ...tabs.map(({ address }) => closeness(address, site)));
  const [tab, ...others] = tabs.filter(({ address }) => closeness(address, site) === best);
  if (!tab) {
    const fix = "Open it with the browser's tools, and give the address that the tab shows.";
    throw new PassError("no_page", "No tab is at that site.", fix);
  }
  if (others.length === 0) return tab;
  throw new PassError(
    "ambiguous",
    "Several tabs are at that site.",
    "Give the whole address of one, or close the others.",
  );
}
