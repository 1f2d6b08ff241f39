import { type Call, untilCancelled } from "../system/call.ts";
import { type Answer, askToApprove, dialogProgram, type Prompt } from "../system/dialog.ts";
import { hasCode, PassError } from "../system/errors.ts";
import type { Programs } from "../system/programs.ts";

const QUIET_MS = 60_000;
const REFUSALS_IN_A_ROW = 3;

export interface Question extends Prompt {
  /** The same for two questions that ask the same. */
  key: string;
  /** What the answer "10 minutes" would allow, if it is offered. */
  forTenMinutes: string | undefined;
  /** Whether an answer to an earlier question has settled this one while it waited. */
  isSettled(): boolean;
  /** What to tell the model if nobody can be asked. */
  otherwise(): string;
}

function notApproved(cause: string): PassError {
  return new PassError(
    "not_approved",
    cause,
    "Do not ask again or look for another way. Tell the user what you need it for.",
  );
}

/** Puts questions to the person, but not many at once, and not again and again. */
export class Person {
  private readonly open = new Set<Promise<unknown>>();
  /** When each question was last refused. */
  private readonly refused = new Map<string, number>();
  private inARow = 0;

  constructor(private readonly programs: Programs) {}

  /** Calls `onApproval` before the next question is put. Throws `not_approved`, or `approval_required`. */
  async ask(question: Question, call: Call, onApproval: (answer: Answer) => void = () => {}): Promise<void> {
    while (this.mustWait()) await untilCancelled(Promise.race(this.open), call);
    if (question.isSettled()) return;
    for (const [key, at] of this.refused) if (performance.now() - at >= QUIET_MS) this.refused.delete(key);
    if (this.refused.has(question.key) || (this.refused.size > 0 && this.inARow >= REFUSALS_IN_A_ROW)) {
      throw notApproved("A question has just been refused or left unanswered, so the user was not asked again.");
    }
    const asking = this.put(question, call).then((reply) => {
      this.open.delete(asking);
      // The question was taken away from the person, who has refused nothing.
      if (call.signal.aborted) return undefined;
      if (reply?.answer === "deny") {
        this.refused.set(question.key, performance.now());
        this.inARow++;
      } else if (reply) {
        this.inARow = 0;
        call.record.approved = `${reply.by}, ${reply.answer}`;
        onApproval(reply.answer);
      }
      return reply?.answer;
    });
    this.open.add(asking);
    const answer = await asking;
    call.signal.throwIfAborted();
    if (answer === "deny") throw notApproved("The user refused, or did not answer.");
    if (answer) return;
    const cause = "This needs the user's approval, and there is no way to ask them here.";
    throw new PassError("approval_required", cause, question.otherwise());
  }

  /** Dialogs come one at a time. A host can drop a form without a word, so a few of those may be open. */
  private mustWait(): boolean {
    return (
      this.open.size > 0 && (Boolean(dialogProgram(this.programs)) || this.open.size + this.inARow >= REFUSALS_IN_A_ROW)
    );
  }

  /** Undefined if there is no way to ask. A dialog comes first, since a host may answer a form without a person. */
  private async put(question: Question, call: Call): Promise<{ by: string; answer: Answer } | undefined> {
    try {
      const { programs } = this;
      const { title, forTenMinutes } = question;
      const lines = [...question.lines, ...(forTenMinutes ? ["", `For 10 minutes, it could ${forTenMinutes}.`] : [])];
      if (dialogProgram(programs))
        return { by: "dialog", answer: await askToApprove(programs, { title, lines }, Boolean(forTenMinutes), call) };
    } catch (error) {
      if (!hasCode(error, "no_display", "no_dialog")) return { by: "dialog", answer: "deny" };
    }
    if (!call.askByForm) return undefined;
    const isApproved = await call.askByForm([question.title, "", ...question.lines].join("\n")).catch(() => false);
    return { by: "form", answer: isApproved ? "once" : "deny" };
  }
}
