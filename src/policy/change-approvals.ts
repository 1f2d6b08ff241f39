// What of a change the person must approve. Each rule is one way in which a change can give a secret away.
import { isLabel } from "../entry/labels.ts";
import type { Approvals } from "./approvals.ts";
import type { Gates } from "./gates.ts";
import { type Intent, isOfFolder } from "./intents.ts";
import type { Levels } from "./levels.ts";
import type { ApprovalItem } from "./questions.ts";

interface Circumstances {
  levels: Levels;
  /** With the destructive gate open, the model may choose the readers of open entries by itself. */
  mayShareOpenEntries: boolean;
  /** Whether `allow` covers an asked entry just now. */
  isAllowed: (name: string) => boolean;
  /** Whether the model has yet to be allowed to see this step's entry. */
  mustAskToSee: (intent: Intent) => boolean;
}

interface Rule {
  applies(intent: Intent, circumstances: Circumstances): boolean;
  /** The question about all the steps that the rule applies to. `names` are their entries, before the change. */
  item(names: string[], intents: Intent[]): ApprovalItem;
}

function sourceOf(intent: Intent): string {
  return intent.from ?? intent.name;
}

function gather(intents: Intent[], pick: (intent: Intent) => string[] | undefined): string[] {
  return [...new Set(intents.flatMap((intent) => pick(intent) ?? []))];
}

function hasAny(list: string[] | undefined): boolean {
  return list !== undefined && list.length > 0;
}

const RULES: Rule[] = [
  // An entry gets a reader.
  {
    applies(intent, { levels, mayShareOpenEntries }) {
      if (isOfFolder(intent) || !hasAny(intent.gained)) return false;
      return !mayShareOpenEntries || levels.of(sourceOf(intent)) !== "open";
    },
    item: (names, intents) => ({ kind: "share", names, keys: gather(intents, (intent) => intent.gained) }),
  },
  // A folder gets a reader, and so does all that is saved there later.
  {
    applies(intent, { levels, mayShareOpenEntries }) {
      if (!isOfFolder(intent) || !hasAny(intent.gained)) return false;
      return !mayShareOpenEntries || levels.guardsAnyIn(intent.name);
    },
    item: (names, intents) => ({ kind: "shareFolder", names, keys: gather(intents, (intent) => intent.gained) }),
  },
  // A secret that a site has issued is saved where more people can read it than in the store's root.
  {
    applies: (intent) => hasAny(intent.exposure?.keys),
    item: (names, intents) => ({ kind: "share", names, keys: gather(intents, (intent) => intent.exposure?.keys) }),
  },
  // A secret that a site has issued is saved in an entry that also serves other sites.
  {
    applies: (intent) => hasAny(intent.exposure?.sites),
    item: (names, intents) => ({ kind: "saveFor", names, sites: gather(intents, (intent) => intent.exposure?.sites) }),
  },
  // An asked entry gets another name, under which the person would not know what they are asked about.
  {
    applies: ({ from, name }, { levels }) => from !== undefined && from !== name && levels.isAsked(from),
    item: (names, intents) => ({ kind: "move", names, to: intents.map((intent) => intent.name) }),
  },
  // A password can be filled in at a further site.
  {
    applies: (intent) => hasAny(intent.sites),
    item: (names, intents) => ({ kind: "site", names, sites: gather(intents, (intent) => intent.sites) }),
  },
  // An old version comes back, which the person may since have moved out of the model's reach.
  {
    applies: ({ name, predatesOutsideChange }, { levels, isAllowed }) =>
      predatesOutsideChange === true && (levels.mayDiffer || isAllowed(name)),
    item: (names) => ({ kind: "restore", names }),
  },
  // A password that the model is not to see is made so short that it could guess it.
  {
    applies({ name, isGuessable, isShown, isFilled }, { levels }) {
      if (!isGuessable || isShown) return false;
      return isFilled === true || levels.of(name) !== "open";
    },
    item: (names) => ({ kind: "guessable", names }),
  },
  // The model gets to see a new password.
  {
    applies: (intent, { mustAskToSee }) => intent.isShown === true && mustAskToSee(intent),
    item: (names) => ({ kind: "see", disclosure: "password", names }),
  },
  // An edit names a field that is no plain label, so its result could confirm a guess at the entry's text.
  {
    applies: (intent, { mustAskToSee }) => !(intent.fields ?? []).every(isLabel) && mustAskToSee(intent),
    item: (names) => ({ kind: "see", disclosure: "labels", names }),
  },
];

function replacements(intents: Intent[]): ApprovalItem[] {
  return (["password", "entry"] as const).flatMap((what): ApprovalItem[] => {
    const names = intents.filter((intent) => intent.replaces?.what === what).map((intent) => intent.name);
    return names.length > 0 ? [{ kind: "replace", what, names }] : [];
  });
}

/** All that the person must be asked about these steps. Empty if the change may go ahead unasked. */
export function itemsToApprove(
  intents: Intent[],
  { levels, gates, approvals }: { levels: Levels; gates: Gates; approvals: Approvals },
): ApprovalItem[] {
  const isCovered = approvals.allowed();
  const isAllowed = (name: string): boolean => levels.isAsked(name) && isCovered(name);
  const circumstances: Circumstances = {
    levels,
    mayShareOpenEntries: gates.isOpen("destructive"),
    isAllowed,
    mustAskToSee: ({ name, digest }) =>
      levels.of(name) === "asked" && !isAllowed(name) && !approvals.isRemembered(name, digest, "all"),
  };
  const items: ApprovalItem[] = [];
  for (const rule of RULES) {
    const found = intents.filter((intent) => rule.applies(intent, circumstances));
    if (found.length > 0) items.push(rule.item([...new Set(found.map(sourceOf))], found));
  }
  // Replacing needs no approval by itself, but a question that is put must not leave it out.
  return items.length > 0 ? [...items, ...replacements(intents)] : [];
}
