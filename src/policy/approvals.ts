import type { Call } from "../system/call.ts";
import { type Allowances, isCurrent } from "./allowances.ts";
import type { Person } from "./person.ts";
import { type Concern, questionFor, type Sight, withPass } from "./questions.ts";

const TEN_MINUTES_MS = 10 * 60_000;
/** A sign-in can take several calls, as when the first code runs out. */
const SIGN_IN_MS = 2 * 60_000;

/** An approval to see one entry, which outlasts its call. */
interface Standing {
  name: string;
  /** With none, it covers every sight. */
  sights: Sight[] | undefined;
  from: number;
  until: number;
  lastLock: string;
}

/** What the person has approved, and the asking for what they have not. */
export class Approvals {
  private standing: Standing[] = [];
  /** The asked entries whose values this process has put under each name. */
  private readonly origins = new Map<string, Set<string>>();

  constructor(
    private readonly person: Person,
    private readonly allowances: Allowances,
  ) {}

  /** Gives a test of whether an entry may be seen just now without a question. With no sight, any counts. */
  standingFor(sight?: Sight): (name: string) => "allow" | "earlier answer" | undefined {
    const [isAllowed, lastLock] = [this.allowances.matcher(), this.allowances.lastLock];
    this.standing = this.standing.filter((each) => isCurrent(each) && each.lastLock === lastLock);
    return (name) => {
      const covers = (each: Standing): boolean =>
        each.name === name && !(sight && each.sights?.includes(sight) === false);
      if (this.standing.some(covers)) return "earlier answer";
      return [name, ...(this.origins.get(name) ?? [])].every(isAllowed) ? "allow" : undefined;
    };
  }

  /** Notes that a name holds another entry's value, so that approval for the one does not pass for the other. */
  noteCopy(from: string, to: string): void {
    const all = [from, ...(this.origins.get(from) ?? []), ...(this.origins.get(to) ?? [])];
    this.origins.set(to, new Set(all.filter((name) => name !== to)));
  }

  /** Returns once the person has approved seeing these asked entries, now or earlier. Otherwise throws. */
  async toSee(names: string[], sight: Sight, call: Call): Promise<void> {
    let due = names;
    const isSettled = (): boolean => {
      const standing = this.standingFor(sight);
      call.record.approved = standing(names[0]!);
      due = names.filter((name) => !standing(name));
      if (due.length > 0) delete call.record.approved;
      return due.length === 0;
    };
    if (isSettled()) return;
    const origins = [...new Set(due.flatMap((name) => [...(this.origins.get(name) ?? [])]))];
    const [name, isOfOne] = [due[0]!, sight !== "search" && sight !== "health"];
    const question = {
      ...questionFor(call.record.client, [{ kind: "see", sight, names: due, origins: isOfOne ? origins : [] }]),
      key: isOfOne ? `see ${name}` : sight,
      offersTenMinutes: isOfOne,
      isSettled,
      otherwise: () => this.howToAllow([...due, ...origins]),
    };
    const { lastLock } = this.allowances;
    await this.person.ask(question, call, (answer) => {
      const from = Date.now();
      if (answer === "ten minutes")
        this.standing.push({ name, sights: undefined, from, until: from + TEN_MINUTES_MS, lastLock });
      else if (sight === "login")
        this.standing.push({ name, sights: ["login", "code"], from, until: from + SIGN_IN_MS, lastLock });
    });
  }

  /** Returns if the person approves this change now. Otherwise throws. */
  toChange(concerns: Concern[], call: Call): Promise<void> {
    const prompt = questionFor(call.record.client, concerns);
    const seen = concerns.every(({ kind }) => kind === "see") ? concerns.flatMap(({ names }) => names) : undefined;
    const summary = prompt.lines
      .slice(2)
      .map((line) => line.trim())
      .filter(Boolean)
      .join(" ");
    const otherwise = (): string =>
      seen
        ? this.howToAllow(seen)
        : `It would ${summary} The user can do it in a terminal, with ${withPass(call.record)}.`;
    return this.person.ask(
      { ...prompt, key: summary, offersTenMinutes: false, isSettled: () => false, otherwise },
      call,
    );
  }

  private howToAllow(names: string[]): string {
    const unattended =
      "For unattended use, they can set PASS_MCP_ALLOWED_PATHS to what you may read ('*' for all), and leave it out of PASS_MCP_ASK_PATHS.";
    return `Ask them to run \`${this.allowances.commandFor(names)}\` in a terminal, then call again. ${unattended}`;
  }
}
