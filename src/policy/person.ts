import { type Call, untilCancelled } from "../system/call.ts";
import { type Answer, askHidden, askToApprove, dialogProgram } from "../system/dialog.ts";
import { hasCode, PassError } from "../system/errors.ts";
import type { Programs } from "../system/programs.ts";
import { formMessages } from "./form-messages.ts";
import type { KeptPrompt, WaitingQuestions } from "./waiting/waiting.ts";

const QUIET_MS = 60_000;
const REFUSALS_IN_A_ROW = 3;

export interface Question extends KeptPrompt {
  /** The same for two questions that ask the same. */
  key: string;
  /** The question on one line, for a host's form. */
  oneLine: string;
  /** What the answer "10 minutes" would allow, if it is offered. */
  forTenMinutes: string | undefined;
  /** Whether an answer to an earlier question has settled this one while it waited. */
  isSettled(): boolean;
  /** What else the person could do, if they cannot be asked. */
  otherwise(): string;
}

interface Reply {
  by: "dialog" | "form";
  answer: Answer;
}

function notApproved(cause: string): PassError {
  const fix = "Do not ask again or look for another way. Tell the user what you need it for.";
  return new PassError("not_approved", cause, fix);
}

/** The keys of the questions to which something has happened in the last minute. */
class RecentKeys {
  private readonly times = new Map<string, number>();

  add(key: string): void {
    this.times.set(key, performance.now());
  }

  current(): Set<string> {
    for (const [key, at] of this.times) if (performance.now() - at >= QUIET_MS) this.times.delete(key);
    return new Set(this.times.keys());
  }
}

/** Puts questions to the person, but not many at once, and not again and again. */
export class Person {
  private readonly open = new Set<Promise<unknown>>();
  private readonly refused = new RecentKeys();
  private readonly dismissed = new RecentKeys();
  private refusalsInARow = 0;

  constructor(
    private readonly programs: Programs,
    private readonly waiting: WaitingQuestions,
  ) {}

  /**
   * Returns once the person has approved, and otherwise throws `not_approved` or `approval_required`. After a dialog or
   * a form it calls `remember` before the next question is put. An answer from `approve` serves this one call only.
   */
  async ask(question: Question, call: Call, remember: (answer: Answer) => void = () => {}): Promise<void> {
    const fromTerminal = this.waiting.takeAnswer(question, call);
    if (fromTerminal) {
      this.count(question, fromTerminal.isApproved);
      if (!fromTerminal.isApproved) throw notApproved("The user refused.");
      call.record.approved = "approve, once";
      return;
    }

    while (this.mustWait()) await untilCancelled(Promise.race(this.open), call);
    if (question.isSettled()) return;
    const refused = this.refused.current();
    if (refused.has(question.key) || (refused.size > 0 && this.refusalsInARow >= REFUSALS_IN_A_ROW)) {
      throw notApproved("A question has just been refused or left unanswered, so the user was not asked again.");
    }
    const asking = this.put(question, call).then((reply) => {
      this.open.delete(asking);
      // A cancelled call takes its question away from the person, who has refused nothing.
      if (!reply || call.signal.aborted) return undefined;
      this.count(question, reply.answer !== "deny");
      if (reply.answer !== "deny") {
        call.record.approved = `${reply.by}, ${reply.answer}`;
        remember(reply.answer);
      }
      return reply.answer;
    });
    this.open.add(asking);
    const answer = await asking;
    call.signal.throwIfAborted();
    if (answer === "deny") throw notApproved("The user refused, or did not answer.");
    if (answer === undefined) throw await this.approvalRequired(question, call, question.otherwise());
  }

  /** Has the person type a secret. Undefined if they cancel. Throws `approval_required` if there is no dialog. */
  async askForValue(prompt: KeptPrompt, call: Call): Promise<string | undefined> {
    const fromTerminal = this.waiting.takeAnswer(prompt, call);
    if (fromTerminal) return fromTerminal.isApproved ? fromTerminal.value : undefined;
    try {
      return await askHidden(this.programs, { ...prompt, inTerminal: "pass edit" }, call);
    } catch (error) {
      if (!hasCode(error, "no_display", "no_dialog")) throw error;
      throw await this.approvalRequired(
        { ...prompt, wantsValue: true },
        call,
        "They can also save it with `pass edit`.",
      );
    }
  }

  private async approvalRequired(prompt: KeptPrompt, call: Call, otherwise: string): Promise<PassError> {
    const cause = "This needs the user, and there is no way to ask them here.";
    const command = await this.waiting.keep(prompt, call);
    if (command === undefined) return new PassError("approval_required", cause, otherwise);
    const fix = `Ask them to run \`${command}\` in a terminal of their own, and then make the same call again.`;
    return new PassError("approval_required", cause, `${fix} ${otherwise}`);
  }

  private count({ key }: Question, isApproved: boolean): void {
    this.refusalsInARow = isApproved ? 0 : this.refusalsInARow + 1;
    if (!isApproved) this.refused.add(key);
  }

  /** Dialogs come one at a time. A host can drop a form without a word, so a few of those may be open. */
  private mustWait(): boolean {
    if (this.open.size === 0) return false;
    if (dialogProgram(this.programs)) return true;
    return this.open.size + Math.max(this.refusalsInARow, this.dismissed.current().size) >= REFUSALS_IN_A_ROW;
  }

  /** Undefined if there is no way to ask. A dialog comes first, since a host may answer a form without a person. */
  private async put(question: Question, call: Call): Promise<Reply | undefined> {
    return (await this.putInDialog(question, call)) ?? (await this.putInForm(question, call));
  }

  private async putInDialog({ title, lines, forTenMinutes }: Question, call: Call): Promise<Reply | undefined> {
    if (!dialogProgram(this.programs)) return undefined;
    const offer = forTenMinutes ? ["", `For 10 minutes, it could ${forTenMinutes}.`] : [];
    try {
      const answer = await askToApprove(this.programs, { title, lines: [...lines, ...offer] }, offer.length > 0, call);
      return { by: "dialog", answer };
    } catch (error) {
      return hasCode(error, "no_display", "no_dialog") ? undefined : { by: "dialog", answer: "deny" };
    }
  }

  /** A host with no person in front of it dismisses every form. That is no refusal. */
  private async putInForm({ key, oneLine }: Question, call: Call): Promise<Reply | undefined> {
    const dismissed = this.dismissed.current();
    if (!call.askByForm || dismissed.has(key) || dismissed.size >= REFUSALS_IN_A_ROW) return undefined;
    for (const message of formMessages(oneLine)) {
      const outcome = await call.askByForm(message).catch(() => "dismissed");
      if (outcome === "refused") return { by: "form", answer: "deny" };
      if (outcome !== "approved") {
        if (!call.signal.aborted) this.dismissed.add(key);
        return undefined;
      }
    }
    return { by: "form", answer: "once" };
  }
}
