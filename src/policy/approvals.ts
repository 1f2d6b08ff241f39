import type { Call } from "../system/call.ts";
import type { Answer } from "../system/dialog.ts";
import { type Allowances, isCurrent } from "./allowances.ts";
import type { Person, Question } from "./person.ts";
import {
  type ApprovalItem,
  DISCLOSURES,
  type Disclosure,
  type LoginTarget,
  questionFor,
  summaryOf,
  withPass,
} from "./questions.ts";

const TEN_MINUTES_MS = 10 * 60_000;
/** A sign-in can take several calls, as when the first code runs out. */
const SIGN_IN = { ms: 2 * 60_000, disclosures: ["login", "password", "code"] satisfies Disclosure[] };

/** What a call wants of some entries: to see them, to sign in with one, or both. */
export interface AccessRequest {
  names: string[];
  /** Those of them that need approval, unless `allow` covers them. */
  asked: string[];
  /** Of the file, where there is only one. */
  digest: string | undefined;
  disclosure?: Disclosure;
  place?: LoginTarget | undefined;
}

/** An approval for one entry, which outlasts its call. */
interface RememberedApproval {
  name: string;
  /** Of the file that the person was asked about. Another value that is put under the name is not approved. */
  digest: string | null;
  /** What may be seen (a `Disclosure`) or done (as `useAt` words it). */
  covers: string[];
  from: number;
  until: number;
  lastLock: string;
}

function useAt({ purpose, address }: LoginTarget): string {
  return `${purpose} ${address}`;
}

/** What an answer covers beyond the call that asked. */
function coveredBy(answer: Answer, items: ApprovalItem[]): string[] {
  return items.flatMap((item) => {
    if (item.kind === "signIn") return useAt(item.place);
    if (item.kind !== "see") return [];
    if (answer === "ten minutes") return Object.keys(DISCLOSURES);
    return item.disclosure === "login" ? SIGN_IN.disclosures : [];
  });
}

/** The same for every request that a refusal of this one should silence too. */
function keyOf(item: ApprovalItem, { names, digest, disclosure }: AccessRequest): string {
  if (item.kind === "signIn") return `${names[0]} ${useAt(item.place)}`;
  return digest === undefined ? `see ${disclosure}` : `see ${names[0]}`;
}

function longerApprovalOf(item: ApprovalItem): string {
  return item.kind === "see" ? "see everything in this entry" : "do that there again";
}

function howToTrust({ address }: LoginTarget): string {
  return `The entry does not name ${address}. If they trust that site, they can add it as a \`url\` field with \`pass edit\`.`;
}

/** What the person has approved, and the asking for what they have not. */
export class Approvals {
  private remembered: RememberedApproval[] = [];

  constructor(
    private readonly person: Person,
    private readonly allowances: Allowances,
  ) {}

  /** Gives a test of whether `allow` covers an entry just now. */
  allowed(): (name: string) => boolean {
    return this.allowances.matcher();
  }

  /** Whether an earlier answer covers this disclosure or use of this very file. */
  isRemembered(name: string, digest: string | null | undefined, what: string): boolean {
    const { lastLock } = this.allowances;
    this.remembered = this.remembered.filter((each) => isCurrent(each) && each.lastLock === lastLock);
    return this.remembered.some((each) => each.name === name && each.digest === digest && each.covers.includes(what));
  }

  /** Lets an approval outlast an edit that the model has made. */
  noteEdit(name: string, before: string | null, after: string | null): void {
    for (const each of this.remembered) if (each.name === name && each.digest === before) each.digest = after;
  }

  /** Returns once the person has approved all of the request that needs it, now or earlier. */
  async toOpen(request: AccessRequest, call: Call): Promise<void> {
    const { digest, place } = request;
    const [name = ""] = request.names;
    const items = this.unapprovedItems(request, call);
    const [first] = items;
    if (!first) return;
    const question: Question = {
      ...questionFor(call.record.client, items),
      key: keyOf(first, request),
      subject: JSON.stringify([items, digest]),
      // An answer is remembered for one file only, so a question about many has no "10 minutes".
      forTenMinutes: digest === undefined ? undefined : longerApprovalOf(first),
      isSettled: () => this.unapprovedItems(request, call).length === 0,
      otherwise: () => (place?.isForeign ? howToTrust(place) : this.howToAllow(first)),
    };
    const { lastLock } = this.allowances;
    await this.person.ask(question, call, (answer) => {
      const from = Date.now();
      const until = from + (answer === "once" ? SIGN_IN.ms : TEN_MINUTES_MS);
      if (digest) this.remembered.push({ name, digest, covers: coveredBy(answer, items), from, until, lastLock });
    });
  }

  /** What is still to be approved. `allow` covers an entry's own sites only. */
  private unapprovedItems({ names, asked, digest, disclosure, place }: AccessRequest, call: Call): ApprovalItem[] {
    const isAllowed = this.allowed();
    const due = asked.filter((name) => !isAllowed(name));
    const lacks = (what: string): boolean => !names.every((name) => this.isRemembered(name, digest, what));
    const items: ApprovalItem[] = [];
    if (disclosure && due.length > 0 && lacks(disclosure)) items.push({ kind: "see", disclosure, names: due });
    // Where the login is to be seen, that question stands for its use at the entry's own site too.
    const mustAskToUse = place?.isForeign || (!disclosure && due.length > 0);
    if (place && mustAskToUse && lacks(useAt(place))) items.push({ kind: "signIn", place, names });
    if (items.length === 0) {
      const neededAnswer = due.length > 0 || place?.isForeign;
      call.record.approved = neededAnswer ? "earlier answer" : "allow";
    }
    return items;
  }

  /** Returns if the person approves this change, or use of a grant, now. Otherwise throws. `subject` names the files. */
  once(items: ApprovalItem[], subject: string, call: Call): Promise<void> {
    const prompt = questionFor(call.record.client, items);
    const summary = summaryOf(items);
    const otherwise = (): string => {
      const [first, ...others] = items.filter(({ kind }) => kind !== "replace");
      if (first?.kind === "grant") return "For unattended use, they can take `ask` out of that grant.";
      if (first?.kind === "see" && others.every(({ kind }) => kind === "see")) return this.howToAllow(first);
      return `It would ${summary} They can also do it themselves, with ${withPass(call.record)}.`;
    };
    const question = { ...prompt, subject, key: summary, forTenMinutes: undefined, isSettled: () => false, otherwise };
    return this.person.ask(question, call);
  }

  private howToAllow(item: ApprovalItem): string {
    const forGood =
      item.kind === "signIn" && item.place.isWeak
        ? "they must give the entry a strong password."
        : "they can set PASS_MCP_ALLOWED_PATHS to what you may read ('*' for all), and leave that out of PASS_MCP_ASK_PATHS.";
    const command = this.allowances.commandFor(item.names);
    return `To approve more than one call, they can run \`${command}\`. For unattended use, ${forGood}`;
  }
}
