// Commands: all that the browser's server may tell Chromium to do. A command that is not listed here is refused.
import type { Method, ParamsOf } from "../devtools.ts";
import { isWebAddress, ONLY_WEB_ADDRESSES } from "./addresses.ts";
import { isPasteButton, isPasteKey, letsScriptsPaste } from "./clipboard.ts";
import type { BrowserFiles } from "./files.ts";

/** A command that is ignored is answered with success, since an error would leave the server with keys held down. */
export type Verdict = "allow" | "ignore" | { refusal: string };

/** These read or touch what is in a page, and wait until it has been scrubbed, once in each call. */
export const NEEDS_SCRUBBED_PAGE = new Set<string>([
  "Accessibility.queryAXTree",
  "DOM.describeNode",
  "DOM.getContentQuads",
  "Input.dispatchDragEvent",
  "Input.dispatchKeyEvent",
  "Input.dispatchMouseEvent",
  "Input.insertText",
  "Runtime.callFunctionOn",
  "Runtime.evaluate",
] satisfies Method[]);

/** These give all of a page, in a form that masking cannot read, so it is scrubbed anew for each. */
export const COPIES_PAGE = new Set<string>([
  "Accessibility.getFullAXTree",
  "Page.captureScreenshot",
] satisfies Method[]);

/** These show nothing but text, which is masked, and bring nothing in. */
const HARMLESS = new Set<string>([
  "Audits.enable",
  "Browser.close",
  "Browser.getVersion",
  "Browser.getWindowBounds",
  "Browser.getWindowForTarget",
  "Browser.setContentsSize",
  "Browser.setWindowBounds",
  "DOM.getBoxModel",
  "DOM.getFrameOwner",
  "DOM.resolveNode",
  "DOM.scrollIntoViewIfNeeded",
  "Emulation.clearDeviceMetricsOverride",
  "Emulation.setDefaultBackgroundColorOverride",
  "Emulation.setDeviceMetricsOverride",
  "Emulation.setEmulatedMedia",
  "Emulation.setFocusEmulationEnabled",
  "Emulation.setGeolocationOverride",
  "Emulation.setLocaleOverride",
  "Emulation.setTimezoneOverride",
  "Emulation.setTouchEmulationEnabled",
  "Emulation.setUserAgentOverride",
  "Fetch.continueRequest",
  "Fetch.continueWithAuth",
  "Fetch.disable",
  "Fetch.enable",
  "Fetch.failRequest",
  "Input.setInterceptDrags",
  "Inspector.enable",
  "Log.enable",
  "Network.enable",
  "Network.emulateNetworkConditionsByRule",
  "Network.setCacheDisabled",
  "Network.setExtraHTTPHeaders",
  "Network.setUserAgentOverride",
  "Page.addScriptToEvaluateOnNewDocument",
  "Page.bringToFront",
  "Page.close",
  "Page.createIsolatedWorld",
  "Page.enable",
  "Page.getFrameTree",
  "Page.getLayoutMetrics",
  "Page.getNavigationHistory",
  "Page.handleJavaScriptDialog",
  "Page.navigateToHistoryEntry",
  "Page.reload",
  "Page.removeScriptToEvaluateOnNewDocument",
  "Page.setFontFamilies",
  "Page.setInterceptFileChooserDialog",
  "Page.setLifecycleEventsEnabled",
  "Page.stopLoading",
  "Performance.enable",
  "Runtime.addBinding",
  "Runtime.enable",
  "Runtime.getProperties",
  "Runtime.releaseObject",
  "Runtime.removeBinding",
  "Runtime.runIfWaitingForDebugger",
  "Security.setIgnoreCertificateErrors",
  "Storage.setCookies",
  "Target.activateTarget",
  "Target.attachToTarget",
  "Target.closeTarget",
  "Target.createBrowserContext",
  "Target.detachFromTarget",
  "Target.disposeBrowserContext",
  "Target.getBrowserContexts",
  "Target.getTargetInfo",
  "Target.getTargets",
  "Target.setAutoAttach",
  "Target.setDiscoverTargets",
] satisfies Method[]);

function judgeAddress({ url }: { url: string }): Verdict {
  return isWebAddress(url) ? "allow" : { refusal: ONLY_WEB_ADDRESSES };
}

function judgeUploads(paths: string[], files: BrowserFiles): Verdict {
  return paths.every((path) => files.isStagedUpload(path)) ? "allow" : { refusal: "That file cannot be uploaded." };
}

/** The commands whose verdict depends on their parameters. */
const RULES: { [M in Method]?: (params: ParamsOf<M>, files: BrowserFiles) => Verdict } = {
  "Page.navigate": judgeAddress,
  "Target.createTarget": judgeAddress,
  "DOM.setFileInputFiles": (params, files) => judgeUploads(params.files, files),
  "Input.dispatchDragEvent": ({ data }, files) => judgeUploads(data.files ?? [], files),
  "Input.dispatchKeyEvent": (event) => (isPasteKey(event) ? "ignore" : "allow"),
  "Input.dispatchMouseEvent": (event) => (isPasteButton(event) ? "ignore" : "allow"),
  "Browser.grantPermissions": (grant) => (letsScriptsPaste(grant) ? "ignore" : "allow"),
  // Downloads are ours to place.
  "Browser.setDownloadBehavior": () => "ignore",
};

export function judgeCommand(method: string, params: object, files: BrowserFiles): Verdict {
  const rule =
    Object.hasOwn(RULES, method) && (RULES[method as Method] as (params: object, files: BrowserFiles) => Verdict);
  if (rule) return rule(params, files);
  const isListed = HARMLESS.has(method) || NEEDS_SCRUBBED_PAGE.has(method) || COPIES_PAGE.has(method);
  return isListed ? "allow" : { refusal: `unix-pass-mcp does not pass ${method} on to the browser.` };
}
