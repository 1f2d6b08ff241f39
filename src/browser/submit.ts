// Fills a form, submits it, tells whether it went out, and wipes it.
import { setTimeout as sleep } from "node:timers/promises";
import type { Destinations } from "../vault/sign-in.ts";
import { pageIsGone } from "./devtools.ts";
import { Detector } from "./doors/requests.ts";
import type { Frame } from "./frame.ts";
import { type Filling, fill, prepareSubmit, stateOfForm, wipe } from "./in-page/filling.ts";
import type { Job } from "./job.ts";
import { type SentRequest, Traffic } from "./traffic.ts";

const ENTER = { key: "Enter", code: "Enter", windowsVirtualKeyCode: 13 };
const POLL_MS = 15;
/** Pages enable their button only once they have taken the values in. */
const TAKE_IN_MS = 30;
/** A page may read its fields late, as after a check of its own. */
const LATE_READ_MS = 3000;
const GIVE_UP_MS = 10_000;

export interface Submission extends Filling {
  frame: Frame;
  kind: "username" | "password" | "new password" | "code";
  destinations: Destinations;
}

/**
 * `submitted`: the form itself went out. `unclear`: something else did, which may or may not have been the form.
 * `unsent`: nothing left the tab. `invalid`: the browser refused to submit it. `dialog`: the page waits at one.
 */
export type Outcome = "submitted" | "unclear" | "unsent" | "invalid" | "dialog";

/** Tells the form's own request from others, such as those of a strength meter. */
class Evidence {
  private readonly detectors: Detector[];
  /** How many requests there were before the form was submitted. */
  private earlier = Number.POSITIVE_INFINITY;
  /** What the page has done with the fields. */
  state: ReturnType<typeof stateOfForm> = "filled";

  constructor(
    private readonly traffic: Traffic,
    private readonly submission: Submission,
  ) {
    const { kind, values, username = "" } = submission;
    const entered = { username: [username], code: [values.join("")], password: values, "new password": values };
    this.detectors = [...new Set(entered[kind])].map((value) => new Detector(value));
  }

  noteSubmitting(): void {
    this.earlier = this.traffic.requests.length;
  }

  get outcome(): Outcome {
    const { requests, dialog } = this.traffic;
    const later = requests.slice(this.earlier);
    if (this.hasLoadedPage() || this.hasSentByScript(later)) return "submitted";
    if (dialog !== undefined) return "dialog";
    // A page that has taken the values may still send them.
    if (later.length > 0 || this.state === "taken" || requests.some((request) => this.carries(request, "some")))
      return "unclear";
    return this.state === "invalid" ? "invalid" : "unsent";
  }

  private hasLoadedPage(): boolean {
    const { kind, frame } = this.submission;
    // A step with no password may go by GET.
    const needsPost = kind === "password" || kind === "new password";
    const isOfForm = (load: SentRequest): boolean => load.frameId === frame.id && (load.isPost || !needsPost);
    return this.traffic.requests.some(
      (each) => each.kind === "page load" && (isOfForm(each) || this.carries(each, "some")),
    );
  }

  private hasSentByScript(later: SentRequest[]): boolean {
    const { kind } = this.submission;
    // The page may have hashed the password, so any post counts once it has let go of the form.
    if (this.state === "taken" && (kind === "username" || later.some(({ isPost }) => isPost))) return true;
    // A request with only the new password may be a strength meter's, so it proves nothing.
    const hasOnlyNewPassword = kind === "new password" && new Set(this.submission.values).size === 1;
    if (hasOnlyNewPassword) return false;
    // A row of boxes often sends its code by itself.
    return (kind === "code" ? this.traffic.requests : later).some((request) => this.carries(request, "every"));
  }

  private carries({ data }: SentRequest, howMany: "some" | "every"): boolean {
    return this.detectors[howMany]((detector) => data.some((text) => detector.isIn(text)));
  }
}

async function pressSubmit({ tab }: Job, frame: Frame): Promise<void> {
  if ((await frame.run(prepareSubmit).catch(() => "lost")) !== "focused") return;
  // The answer would not come while the page shows a dialog, so it is not waited for.
  for (const event of [{ type: "keyDown", text: "\r" }, { type: "keyUp" }] as const) {
    tab.devTools.send("Input.dispatchKeyEvent", { ...ENTER, ...event }, tab.session).catch(() => {});
  }
}

/** A strength meter may keep the button disabled until it has its answer. */
async function waitForStrengthMeter(traffic: Traffic): Promise<void> {
  const deadline = performance.now() + LATE_READ_MS;
  while (traffic.isBusy && performance.now() < deadline) await sleep(POLL_MS);
}

/** Waits until the form has gone out and had its answer, or the page has had time enough to send it. */
async function settle(traffic: Traffic, evidence: Evidence, { frame, kind }: Submission): Promise<void> {
  const since = performance.now();
  let isAsking = false;
  while (traffic.dialog === undefined && evidence.outcome !== "invalid") {
    const waited = performance.now() - since;
    if (waited > GIVE_UP_MS) return;
    // A new password is taken back if nothing is sent, so that gets the longest wait.
    const mustBeSure = kind === "new password" && evidence.outcome === "unsent";
    const quietSinceSubmitMs = Math.min(waited, traffic.quietMs);
    const isOver = evidence.outcome === "submitted" || (!mustBeSure && quietSinceSubmitMs > LATE_READ_MS);
    if (isOver && !traffic.isBusy) return;
    // A page does not answer while it loads the next one, so this is not waited for either.
    if (!isAsking) {
      isAsking = true;
      void frame
        .run(stateOfForm)
        .catch(() => "taken" as const)
        .then((state) => {
          evidence.state = state;
          isAsking = false;
        });
    }
    await sleep(POLL_MS);
  }
}

/** No call of the browser's server runs in between. Throws if a request with the password had to be stopped. */
export async function submit(job: Job, submission: Submission): Promise<Outcome> {
  const { chromium, tab, call } = job;
  const { frame, kind, destinations, ...filling } = submission;
  const hasPasswords = kind === "password" || kind === "new password";
  using guard = chromium.requests.watch(hasPasswords ? filling.values : [], destinations);
  using traffic = await Traffic.watch(tab);
  const evidence = new Evidence(traffic, submission);
  call.signal.throwIfAborted();
  try {
    if (!(await frame.run(fill, filling))) throw pageIsGone();
    await sleep(TAKE_IN_MS);
    if (kind === "new password") await waitForStrengthMeter(traffic);
    evidence.noteSubmitting();
    if (evidence.outcome !== "submitted") await pressSubmit(job, frame);
    await settle(traffic, evidence, submission);
    const refusal = await guard.stopped();
    if (refusal) throw refusal;
    return evidence.outcome;
  } finally {
    // A page that waits at a dialog is scrubbed before the next call that could reach a field.
    if (traffic.dialog === undefined) {
      await frame.run(wipe).catch(() => {});
      await chromium.scrub(tab.id).catch(() => {});
    }
  }
}
