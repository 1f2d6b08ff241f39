import { randomUUID } from "node:crypto";
import type { Call, CallRecord } from "../../system/call.ts";
import type { Prompt } from "../../system/dialog.ts";
import { once } from "../../system/once.ts";
import type { Settings } from "../../system/settings.ts";
import { sha256 } from "../../system/text.ts";
import { type Allowances, isCurrent } from "../allowances.ts";
import { type ListedQuestion, serveQuestions, type TerminalAnswer } from "./socket.ts";

const KEPT_MS = 10 * 60_000;
/** More could bury the one that the person is looking for. */
const MAX_WAITING = 20;

export interface KeptPrompt extends Prompt {
  /** All that the question is about and its words do not say, such as the digests of the files. */
  subject: string;
  wantsValue?: boolean;
}

interface Waiting {
  question: ListedQuestion;
  /** Tells this question, of this call, about these files, from every other. */
  key: string;
  lastLock: string;
  answer?: TerminalAnswer;
}

function keyOf({ title, lines, subject }: KeptPrompt, call: Call): string {
  return sha256(JSON.stringify([call.fingerprint, title, lines, subject]));
}

/**
 * The questions that nobody could be asked, kept in memory for `approve`. An answer serves the next call that has the
 * same tool and arguments and puts the same question about the same files, and is then used up.
 */
export class WaitingQuestions {
  private readonly byKey = new Map<string, Waiting>();
  /** The answers that each running call has used up. */
  private readonly taken = new WeakMap<CallRecord, Waiting[]>();
  private readonly listen = once(() =>
    serveQuestions(this.settings.stateDir, { list: () => this.unanswered(), answer: (answer) => this.accept(answer) }),
  );

  constructor(
    private readonly settings: Settings,
    private readonly allowances: Allowances,
  ) {}

  /** Uses up the person's answer to this question, if there is one. */
  takeAnswer(prompt: KeptPrompt, call: Call): TerminalAnswer | undefined {
    const key = keyOf(prompt, call);
    const taken = this.taken.getOrInsert(call.record, []);
    const waiting = this.current().get(key);
    if (waiting?.answer) {
      this.byKey.delete(key);
      taken.push(waiting);
    }
    return taken.find((each) => each.key === key)?.answer;
  }

  /** Gives the command that answers the question, or undefined if `approve` could not reach this server. */
  async keep(prompt: KeptPrompt, call: Call): Promise<string | undefined> {
    try {
      await this.listen();
    } catch {
      return undefined;
    }
    // A call that needs a second answer has not gone through, so its first one still stands.
    for (const waiting of this.taken.get(call.record) ?? []) this.byKey.set(waiting.key, waiting);
    this.taken.delete(call.record);

    const key = keyOf(prompt, call);
    if (!this.current().has(key)) this.add(key, prompt);
    return this.allowances.commandLine(["approve"]);
  }

  private add(key: string, { title, lines, wantsValue = false }: KeptPrompt): void {
    const unanswered = [...this.byKey.values()].filter((waiting) => !waiting.answer);
    const [oldest] = unanswered;
    if (oldest && unanswered.length >= MAX_WAITING) this.byKey.delete(oldest.key);
    const question = { id: randomUUID(), title, lines, wantsValue, store: this.settings.storeDir, askedAt: Date.now() };
    this.byKey.set(key, { question, key, lastLock: this.allowances.lastLock });
    // So that a typed secret does not stay in memory.
    setTimeout(() => this.current(), KEPT_MS).unref();
  }

  /** Drops what has run out, and all that was asked before a `lock`. */
  private current(): Map<string, Waiting> {
    for (const { key, question, lastLock } of this.byKey.values()) {
      const isInTime = isCurrent({ from: question.askedAt, until: question.askedAt + KEPT_MS });
      if (!isInTime || lastLock !== this.allowances.lastLock) this.byKey.delete(key);
    }
    return this.byKey;
  }

  private unanswered(): ListedQuestion[] {
    return [...this.current().values()].filter(({ answer }) => !answer).map(({ question }) => question);
  }

  private accept(answer: TerminalAnswer): boolean {
    const waiting = this.current()
      .values()
      .find(({ question }) => question.id === answer.id);
    if (!waiting || waiting.answer) return false;
    waiting.answer = answer;
    return true;
  }
}
