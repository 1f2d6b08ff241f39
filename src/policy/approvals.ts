import type { Call } from "../system/call.ts";
import { type Allowances, isCurrent } from "./allowances.ts";
import type { Person } from "./person.ts";
import { type Concern, questionFor, type Sight, withPass } from "./questions.ts";

const TEN_MINUTES_MS = 10 * 60_000;
/** A sign-in can take several calls, as when the first code runs out. */
const SIGN_IN = { ms: 2 * 60_000, sights: ["login", "password", "code"] satisfies Sight[] };

/** An approval to see one entry, which outlasts its call. */
interface Standing {
  name: string;
  /** Of the file that the person was asked about. Another value that is put under the name is not approved. */
  digest: string | null;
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

  /** Gives a test of whether `allow` covers an entry just now, and all that was copied into it. */
  allowed(): (name: string) => boolean {
    const isAllowed = this.allowances.matcher();
    return (name) => isAllowed(name) && this.originsOf([name]).every(isAllowed);
  }

  /** Whether an earlier answer covers this sight of this very file. */
  isStanding(name: string, digest: string | null | undefined, sight: Sight): boolean {
    const { lastLock } = this.allowances;
    this.standing = this.standing.filter((each) => isCurrent(each) && each.lastLock === lastLock);
    return this.standing.some(
      (each) => each.name === name && each.digest === digest && each.sights?.includes(sight) !== false,
    );
  }

  /** Lets an approval outlast an edit that this process has made. */
  noteEdit(name: string, before: string | null, after: string | null): void {
    for (const each of this.standing) if (each.name === name && each.digest === before) each.digest = after;
  }

  /** Notes that a name holds another entry's value, so that a question about the one names the other too. */
  noteCopy(from: string, to: string): void {
    this.origins.set(to, new Set([from, ...this.originsOf([from, to])].filter((name) => name !== to)));
  }

  originsOf(names: string[]): string[] {
    return [...new Set(names.flatMap((name) => [...(this.origins.get(name) ?? [])]))];
  }

  /** Returns once the person has approved seeing these asked entries, now or earlier. One entry comes with its digest. */
  async toSee(names: string[], digest: string | undefined, sight: Sight, call: Call): Promise<void> {
    const [name = ""] = names;
    let due = names;
    const isSettled = (): boolean => {
      const isAllowed = this.allowed();
      due = names.filter((each) => !isAllowed(each));
      if (due.length === 0) call.record.approved = "allow";
      else if (this.isStanding(name, digest, sight)) call.record.approved = "earlier answer";
      else return false;
      return true;
    };
    if (isSettled()) return;
    const question = {
      ...questionFor(call.record.client, [{ kind: "see", sight, names: due }], this.originsOf(due)),
      key: digest ? `see ${name}` : sight,
      offersTenMinutes: digest !== undefined,
      isSettled,
      otherwise: () => this.howToAllow(due),
    };
    const { lastLock } = this.allowances;
    await this.person.ask(question, call, (answer) => {
      if (!digest || (answer === "once" && sight !== "login")) return;
      const [from, { ms, sights }] = [
        Date.now(),
        answer === "once" ? SIGN_IN : { ms: TEN_MINUTES_MS, sights: undefined },
      ];
      this.standing.push({ name, digest, sights, from, until: from + ms, lastLock });
    });
  }

  /** Returns if the person approves this change now. Otherwise throws. */
  toChange(concerns: Concern[], call: Call): Promise<void> {
    const names = concerns.flatMap((concern) => concern.names);
    const prompt = questionFor(call.record.client, concerns, this.originsOf(names));
    const summary = prompt.lines
      .slice(2)
      .join(" ")
      .replace(/ +/g, " ")
      .replace(/[.:]?$/, ".");
    const otherwise = (): string =>
      concerns.every(({ kind }) => kind === "see")
        ? this.howToAllow(names)
        : `It would ${summary} The user can do it in a terminal, with ${withPass(call.record)}.`;
    return this.person.ask(
      { ...prompt, key: summary, offersTenMinutes: false, isSettled: () => false, otherwise },
      call,
    );
  }

  private howToAllow(names: string[]): string {
    const origins = this.originsOf(names);
    const command = this.allowances.commandFor([...new Set([...names, ...origins])]);
    return [
      `Ask them to run \`${command}\` in a terminal, then call again.`,
      ...(origins.length > 0 ? ["It also names where the value was moved or copied from."] : []),
      "For unattended use, they can set PASS_MCP_ALLOWED_PATHS to what you may read ('*' for all), and leave that out of PASS_MCP_ASK_PATHS.",
    ].join(" ");
  }
}
