// Requests: a filled password goes only to its own sites, also after a redirect, and never into an address.
import type { Protocol } from "devtools-protocol";
import { Secrets } from "../../mask/secrets.ts";
import { PassError, toPassError } from "../../system/errors.ts";
import type { Destinations } from "../../vault/sign-in.ts";
import type { DevTools, EventOf } from "../devtools.ts";
import { isDistinctive } from "../secrets.ts";

type Request = Protocol.Network.Request;

export function bodyOf({ postData, postDataEntries = [] }: Request): string {
  return postData ?? Buffer.concat(postDataEntries.map(({ bytes = "" }) => Buffer.from(bytes, "base64"))).toString();
}

/** Tells whether a body or a query holds one value. */
export class Detector {
  private readonly secrets: Secrets;

  constructor(private readonly value: string) {
    this.secrets = new Secrets([value]);
  }

  isIn(text: string): boolean {
    // A common word counts only as a field's whole value, since it may also be a field's name.
    const isFormData = /^[^\s"{]*$/.test(text);
    if (isFormData && !isDistinctive(this.value))
      return new URLSearchParams(text).values().toArray().includes(this.value);
    return this.secrets.isIn(text);
  }
}

/** The guard's part in one fill. */
export interface Watch extends Disposable {
  /** Waits until every request so far has been judged. Gives the reason if one was stopped. */
  stopped(): Promise<PassError | undefined>;
}

/**
 * Judges each page load, and each redirect of a script's request, also long after the fill: a reload sends a form
 * again. Where a script itself sends the password is the site's own choice.
 */
export class RequestGuard {
  /** For each password, where each fill that used it may send it. */
  private readonly passwords = new Map<string, { detector: Detector; fills: Destinations[] }>();
  private fill: { destinations: Destinations; verdicts: Promise<PassError | undefined>[] } | undefined;
  /** The origin of each request that carried a password. */
  private readonly origins = new Map<string, string>();

  constructor(private readonly devTools: DevTools) {
    devTools.on("Fetch.requestPaused", (event, session) => {
      const verdict = this.judge(event).then(() => undefined, toPassError);
      this.fill?.verdicts.push(verdict);
      void verdict.then((refusal) => this.answer(event.requestId, session, refusal)).catch(() => {});
    });
  }

  /** It sees only the requests of pages that are loaded afterwards, so this comes before the first. */
  start(): Promise<void> {
    const kinds = ["Document", "XHR", "Fetch", "Ping"] as const;
    return this.devTools.send("Fetch.enable", { patterns: kinds.map((resourceType) => ({ resourceType })) });
  }

  watch(passwords: string[], destinations: Destinations): Watch {
    for (const password of passwords) {
      const known = this.passwords.getOrInsert(password, { detector: new Detector(password), fills: [] });
      known.fills.push(destinations);
    }
    const verdicts: Promise<PassError | undefined>[] = [];
    this.fill = { destinations, verdicts };
    return {
      stopped: async () => (await Promise.all(verdicts)).find(Boolean),
      [Symbol.dispose]: () => {
        this.fill = undefined;
      },
    };
  }

  private answer(requestId: string, session: string, refusal: PassError | undefined): Promise<void> {
    // An aborted load leaves the page as it is, with no error page that could send the form again.
    return refusal
      ? this.devTools.send("Fetch.failRequest", { requestId, errorReason: "Aborted" }, session)
      : this.devTools.send("Fetch.continueRequest", { requestId }, session);
  }

  /** Throws if the request must not go out. */
  private async judge({
    request,
    requestId,
    resourceType,
    redirectedRequestId,
  }: EventOf<"Fetch.requestPaused">): Promise<void> {
    const { origin, search } = new URL(request.url);
    const isPageLoad = resourceType === "Document";
    const body = this.passwords.size > 0 ? bodyOf(request) : "";
    for (const { detector, fills } of this.passwords.values()) {
      if (isPageLoad && detector.isIn(search)) {
        const cause = "The form would have put the password into an address, so it was stopped.";
        throw new PassError("wrong_site", cause, "Tell the user.");
      }
      if (!detector.isIn(body)) continue;
      this.origins.set(requestId, origin);
      const isScriptsChoice = !isPageLoad && (!redirectedRequestId || this.origins.get(redirectedRequestId) === origin);
      if (isScriptsChoice || fills.some((fill) => fill.allows(origin))) continue;
      // Only while the fill still runs is there a call in which the person can be asked.
      const currentFill = this.fill?.destinations;
      if (!currentFill || !fills.includes(currentFill)) {
        throw new PassError("wrong_site", "A request with a password was stopped.");
      }
      await currentFill.approveOrThrow(origin);
    }
  }
}
