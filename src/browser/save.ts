import type { Edit } from "../entry/edit.ts";
import { spellingsOfSeed } from "../entry/otp.ts";
import { piecesOf } from "../mask/pieces.ts";
import { PassError } from "../system/errors.ts";
import { isText, quoteSome } from "../system/text.ts";
import type { Slot } from "../vault/slots.ts";
import type { Candidate } from "./candidates.ts";
import { domainAt } from "./doors/addresses.ts";
import type { Downloads } from "./doors/downloads.ts";
import { ownOrigin } from "./in-page/elements.ts";
import type { Job } from "./job.ts";
import type { Saved, SaveRequest } from "./messages.ts";
import { type Baseline, Observer } from "./observe.ts";
import { byLabel, pick } from "./recognise.ts";

interface Findings {
  candidates: Candidate[];
  /** What the caller must be told, whether or not anything is saved. */
  notes?: string[];
}

function describe(candidates: Candidate[]): string {
  return candidates.map(({ label, value }) => `${label}: ${value}`).join("\n");
}

function valueToSave(kind: SaveRequest["kind"], chosen: Candidate[], others: Candidate[]): Edit | { text: string } {
  const values = chosen.map(({ value }) => value);
  const [first = ""] = values;
  if (kind === "otp") return { otpUri: first };
  if (kind === "recovery_codes") return { set: { recovery_codes: values.join("\n") } };
  if (first.includes("\n")) return { text: `${first}\n` };
  return { password: first, set: others.length > 0 ? { also_shown: describe(others) } : {} };
}

/** Saves what a page shows. All that could be a secret is hidden first, and only then is one chosen. */
export class PageSaver {
  /** For each origin, what was hidden and not saved. It is also kept encrypted, in case no later call chooses. */
  private readonly unsaved = new Map<string, Findings & { discard(): void }>();

  /** For each origin at which a button was pressed and nothing has appeared yet, what the page showed before. */
  private readonly awaited = new Map<string, Baseline>();

  constructor(private readonly downloads: Downloads) {}

  async save(job: Job, request: SaveRequest): Promise<Saved> {
    const { kind, click, label } = request;
    const origin = await job.tab.topFrame().run(ownOrigin);
    const slot = await job.vault.openPageSlot(origin, request.name, kind);
    const earlier = click === undefined && label !== undefined ? this.unsaved.get(origin) : undefined;
    const { candidates, notes = [] } = earlier ?? (await this.findAndHide(job, origin, request, slot));
    const chosen = pick(candidates, request);
    if (chosen.length === 0) {
      const error = await this.notSaved(request, candidates, earlier ? undefined : { slot, origin });
      throw notes.length > 0 ? error.about(notes.join(" ")) : error;
    }
    for (const note of notes) job.call.warn(note);

    const others = candidates.filter((candidate) => !chosen.includes(candidate));
    const value = valueToSave(kind, chosen, others);
    const { name, change } = await slot.fill(value);
    this.unsaved.delete(origin);
    const labels = quoteSome([...byLabel(others, kind).keys()]);
    if ("set" in value && value.set?.also_shown) {
      job.call.warn(`Other values appeared too. They are hidden, and in the field also_shown: ${labels}.`);
    } else if (others.length > 0) {
      const advice = await this.keep(others, slot, origin);
      job.call.warn(`Other values are hidden, and not saved. A call with \`label\` saves one: ${labels}. ${advice}`);
    }
    earlier?.discard();
    return { name, count: kind === "otp" ? 1 : chosen.length, change };
  }

  private async observe(observer: Observer, origin: string, click: string | undefined): Promise<Candidate[]> {
    const baseline = this.awaited.get(origin);
    this.awaited.delete(origin);
    if (click === undefined) return baseline ? observer.resume(baseline) : observer.look();
    const candidates = await observer.pressAndLook(click);
    if (candidates.length === 0) this.awaited.set(origin, observer.baseline);
    return candidates;
  }

  private async findAndHide(job: Job, origin: string, request: SaveRequest, slot: Slot): Promise<Findings> {
    const { chromium, secrets } = job;
    using _logs = chromium.messages.holdLogs();
    using downloads = this.downloads.hold();
    using observer = new Observer(job, origin, request, downloads);
    const candidates = await this.observe(observer, origin, request.click);
    const keptFiles = await Promise.all(
      downloads
        .files()
        .filter((file) => !isText(file))
        .map(slot.rescue),
    );
    const notes = keptFiles.map(
      ({ advice }) => `The page gave a file that is not text. It is kept encrypted. ${advice}`,
    );
    const domain = domainAt(origin) ?? "";
    if (candidates.length > 0 || request.click !== undefined) secrets.savedDomains.add(domain);
    const seeds = candidates.flatMap((candidate) => pick([candidate], { kind: "otp" }));
    if (seeds.length > 0) secrets.seedDomains.add(domain);
    const values = candidates.flatMap(({ value }) => [value, ...piecesOf(value)]);
    secrets.add([...values, ...seeds.flatMap(({ value }) => spellingsOfSeed(value))], domain);
    if (observer.isAtDialog) return { candidates, notes };
    await observer.removeQrCodes();
    // If this fails, the next call that reaches into the tab scrubs it first.
    for (const id of observer.tabs.keys()) await chromium.scrub(id).catch(() => {});
    return { candidates, notes };
  }

  /** Says how the user can get them. */
  private async keep(candidates: Candidate[], slot: Slot, origin: string): Promise<string> {
    const { advice, discard } = await slot.rescue(`${describe(candidates)}\n`);
    this.unsaved.set(origin, { candidates, discard });
    return advice;
  }

  /** With `toKeep`, the candidates are new, and are kept for a later call. */
  private async notSaved(
    { kind, click }: SaveRequest,
    candidates: Candidate[],
    toKeep?: { slot: Slot; origin: string },
  ): Promise<PassError> {
    if (candidates.length === 0) {
      const cause = click === undefined ? "The page shows nothing new" : "The button was pressed, but nothing appeared";
      const fix =
        "Handle any dialog, and call again with no `click` before you look at the page: a secret that comes late is not hidden.";
      return new PassError("no_form", `${cause} that could be a secret.`, fix);
    }
    const advice = toKeep ? await this.keep(candidates, toKeep.slot, toKeep.origin) : "";
    const labels = quoteSome([...byLabel(candidates, kind).keys()]);
    const cause = `Nothing was saved, since no value is clearly of the kind ${kind}. What appeared is hidden, and kept.`;
    return new PassError(
      "ambiguous",
      cause,
      `Call again with no \`click\`, and one of these as \`label\`: ${labels}. ${advice}`,
    );
  }
}
