// Picks the secret to save among a page's candidates, by its kind and its label. A pattern from the model could read
// one out bit by bit, so there is none.
import { secretOf, toOtpUri } from "../entry/otp.ts";
import { fold } from "../system/text.ts";
import type { Candidate } from "./candidates.ts";
import type { SaveRequest } from "./messages.ts";

const SECRET_LABEL = /secret|token|key|password|code/i;
const PUBLIC_LABEL = /\b(id|identifier|public|publishable|name|fingerprint|url|uri)$/i;

function isSeed(value: string): boolean {
  try {
    return Boolean(toOtpUri(value));
  } catch {
    return false;
  }
}

/** Every way in which the page shows its one seed. A URI says more than a key, so it comes first and decides. */
function pickSeed(candidates: Candidate[]): Candidate[] {
  const seeds = candidates.filter(({ value }) => isSeed(value));
  const uris = seeds.filter(({ value }) => /^otpauth:/i.test(value));
  const secrets = new Set((uris.length > 0 ? uris : seeds).map(({ value }) => secretOf(value)));
  return secrets.size === 1
    ? [...new Set([...uris, ...seeds])].filter(({ value }) => secrets.has(secretOf(value)))
    : [];
}

/** The only value, or the only one whose label says that it is a secret. */
function pickSingle(candidates: Candidate[]): Candidate[] {
  const possible = candidates.filter(({ label }) => !PUBLIC_LABEL.test(label));
  const likely = possible.length === 1 ? possible : possible.filter(({ label }) => SECRET_LABEL.test(label));
  return likely.length === 1 ? likely : [];
}

/** The one list of values that have the same shape, in elements of one kind, or else a single key. */
function pickRecoveryCodes(candidates: Candidate[]): Candidate[] {
  const byShape = Map.groupBy(candidates, ({ tag, value }) => `${tag} ${value.replace(/[a-z\d]/gi, "x")}`);
  const [list, ...otherLists] = byShape.values().filter(({ length }) => length >= 3);
  if (!list) return pickSingle(candidates);
  return otherLists.length === 0 ? list : [];
}

/** The candidates under labels that tell them apart. Recovery codes belong together, so they share theirs. */
export function byLabel(candidates: Candidate[], kind: SaveRequest["kind"]): Map<string, Candidate[]> {
  const groups = Map.groupBy(candidates, ({ label }) => label);
  if (kind === "recovery_codes") return groups;
  const numbered = groups
    .entries()
    .flatMap(([label, group]) =>
      group.map((each, index): [string, Candidate[]] => [group.length > 1 ? `${label} (${index + 1})` : label, [each]]),
    );
  return new Map(numbered);
}

function pickByLabel(candidates: Candidate[], kind: SaveRequest["kind"], wanted: string): Candidate[] {
  const plain = (label: string): string =>
    fold(label)
      .replace(/[\s:=.,]+/g, " ")
      .trim();
  const groups = [...byLabel(candidates, kind)];
  const exact = groups.filter(([label]) => plain(label) === plain(wanted));
  const [found, ...others] =
    exact.length > 0 ? exact : groups.filter(([label]) => plain(label).includes(plain(wanted)));
  return found && others.length === 0 ? found[1] : [];
}

/** Empty unless it is clear what to save. */
export function pick(candidates: Candidate[], { kind, label }: Pick<SaveRequest, "kind" | "label">): Candidate[] {
  if (kind === "otp") return pickSeed(label === undefined ? candidates : pickByLabel(candidates, kind, label));
  if (label !== undefined) return pickByLabel(candidates, kind, label);
  return kind === "token" ? pickSingle(candidates) : pickRecoveryCodes(candidates);
}
