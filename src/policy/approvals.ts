import type { Call } from "../system/call.ts";
import { type Allowances, isCurrent } from "./allowances.ts";
import type { Person } from "./person.ts";
import { type Concern, type Place, questionFor, SIGHTS, type Sight, withPass } from "./questions.ts";

const TEN_MINUTES_MS = 10 * 60_000;
/** A sign-in can take several calls, as when the first code runs out. */
const SIGN_IN = { ms: 2 * 60_000, sights: ["login", "password", "code"] satisfies Sight[] };

/** What a call wants of some entries: to see them, to sign in with one, or both. */
export interface AccessRequest {
  names: string[];
  /** Those of them that are asked. */
  asked: string[];
  /** Of the file, where there is only one. */
  digest: string | undefined;
  sight?: Sight;
  place?: Place | undefined;
}

/** An approval for one entry, which outlasts its call. */
interface RememberedApproval {
  name: string;
  /** Of the file that the person was asked about. Another value that is put under the name is not approved. */
  digest: string | null;
  /** Sights, and addresses to sign in at. */
  covers: string[];
  from: number;
  until: number;
  lastLock: string;
}

/** What the person has approved, and the asking for what they have not. */
export class Approvals {
  private remembered: RememberedApproval[] = [];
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

  /** Whether an earlier answer covers this sight or address for this very file. */
  isRemembered(name: string, digest: string | null | undefined, what: string): boolean {
    const { lastLock } = this.allowances;
    this.remembered = this.remembered.filter((each) => isCurrent(each) && each.lastLock === lastLock);
    return this.remembered.some((each) => each.name === name && each.digest === digest && each.covers.includes(what));
  }

  /** Lets an approval outlast an edit that this process has made. */
  noteEdit(name: string, before: string | null, after: string | null): void {
    for (const each of this.remembered) if (each.name === name && each.digest === before) each.digest = after;
  }

  /** Notes that a name holds another entry's value, so that a question about the one names the other too. */
  noteCopy(from: string, to: string): void {
    this.origins.set(to, new Set([from, ...this.originsOf([from, to])].filter((name) => name !== to)));
  }

  originsOf(names: string[]): string[] {
    return [...new Set(names.flatMap((name) => [...(this.origins.get(name) ?? [])]))];
  }

  /** Returns once the person has approved all of the request that needs it, now or earlier. */
  async toOpen(request: AccessRequest, call: Call): Promise<void> {
    const { digest, sight, place } = request;
    const [name = ""] = request.names;
    const concerns = this.concernsOf(request, call);
    if (concerns.length === 0) return;
    const names = concerns[0]!.names;
    const sees = concerns[0]!.kind === "see";
    const question = {
      ...questionFor(call.record.client, concerns, this.originsOf(names)),
      key: !sees ? `use ${name} ${place!.address}` : digest ? `see ${name}` : sight!,
      forTenMinutes: digest && (sees ? "see everything in this entry" : "sign in with it there"),
      isSettled: () => this.concernsOf(request, call).length === 0,
      otherwise: () =>
        place?.isForeign
          ? `The entry does not name ${place.address}. If that is theirs to trust, they can add it as a \`url\` field with \`pass edit\`.`
          : this.howToAllow(names),
    };
    const { lastLock } = this.allowances;
    await this.person.ask(question, call, (answer) => {
      const isOnce = answer === "once";
      const sights = !sees ? [] : !isOnce ? Object.keys(SIGHTS) : sight === "login" ? SIGN_IN.sights : [];
      const from = Date.now();
      const covers = [...sights, ...(place ? [place.address] : [])];
      if (digest)
        this.remembered.push({
          name,
          digest,
          covers,
          from,
          until: from + (isOnce ? SIGN_IN.ms : TEN_MINUTES_MS),
          lastLock,
        });
    });
  }

  /** What is still to be approved. `allow` covers an entry's own sites only. */
  private concernsOf({ names, asked, digest, sight, place }: AccessRequest, call: Call): Concern[] {
    const isAllowed = this.allowed();
    const due = asked.filter((name) => !isAllowed(name));
    const lacks = (what: string): boolean => !this.isRemembered(names[0]!, digest, what);
    const concerns: Concern[] = [];
    if (sight && due.length > 0 && lacks(sight)) concerns.push({ kind: "see", sight, names: due });
    if (place && (place.isForeign || (!sight && due.length > 0)) && lacks(place.address))
      concerns.push({ kind: "signIn", place, names });
    if (concerns.length === 0) call.record.approved = due.length > 0 || place?.isForeign ? "earlier answer" : "allow";
    return concerns;
  }

  /** Returns if the person approves this change, or use of a grant, now. Otherwise throws. */
  once(concerns: Concern[], call: Call): Promise<void> {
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
        : concerns[0]!.kind === "grant"
          ? "For unattended use, they can take `ask` out of that grant."
          : `It would ${summary} The user can do it in a terminal, with ${withPass(call.record)}.`;
    return this.person.ask(
      { ...prompt, key: summary, forTenMinutes: undefined, isSettled: () => false, otherwise },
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
