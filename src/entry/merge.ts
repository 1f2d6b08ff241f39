import { hasCode } from "../system/errors.ts";
import { fold } from "../system/text.ts";
import { type Body, lineEnd, parseBody, passwordLine } from "./body.ts";
import { withoutEnd } from "./raw.ts";
import { seedSpans } from "./seed.ts";

export type Side = "local" | "remote";

export interface MergeRules {
  /** Whose entry is taken, whole, where the two cannot be merged. */
  prefer: Side | undefined;
  /** Whether even the same change on both sides is a conflict. Otherwise a merge could confirm a guess. */
  isStrict: boolean;
}

/** Whole lines that belong to one part of an entry: the password, the seed, one field, or the notes. */
interface Section {
  part: string;
  /** The same for this section in every version of the entry. */
  id: string;
  lines: string[];
}

const NOTES = "notes";

/** Each line of the notes is a section of its own, since notes can stand between the other parts. */
function sectionsOf(body: Body): Section[] {
  const owners = new Map<number, { end: number; part: string }>();
  for (const { key, start, end } of body.fields) owners.set(start, { end, part: `field ${fold(key)}` });
  for (const { start, end } of seedSpans(body)) owners.set(start, { end, part: "seed" });
  const first = passwordLine(body);
  if (first !== undefined) owners.set(first, { end: owners.get(first)?.end ?? first + 1, part: "password" });

  const sections: Section[] = [];
  const timesSeen = new Map<string, number>();
  let start = 0;
  while (start < body.lines.length) {
    const { part, end } = owners.get(start) ?? { part: NOTES, end: start + 1 };
    const lines = body.lines.slice(start, end).map(withoutEnd);
    if (part === NOTES) {
      const note = lines.join();
      const occurrence = (timesSeen.get(note) ?? 0) + 1;
      timesSeen.set(note, occurrence);
      sections.push({ part, lines, id: `${NOTES} ${occurrence} ${note}` });
    } else {
      sections.push({ part, lines, id: part });
    }
    start = end;
  }
  return sections;
}

/** Fields of one name, such as two pairs of question and answer, can be told apart only by their place. */
function repeatsAField(sections: Section[]): boolean {
  return new Set(sections.map(({ id }) => id)).size < sections.length;
}

/** Each part's text, whatever its line ends. An empty password is none. */
function textsByPart(sections: Section[]): Map<string, string> {
  const texts = new Map<string, string>();
  for (const [part, own] of Map.groupBy(sections, (section) => section.part)) {
    const text = own.flatMap(({ lines }) => lines).join("\n");
    if (text !== "") texts.set(part, text);
  }
  return texts;
}

/** One list that keeps the order of both. Undefined if the two disagree about the order of what they share. */
function interleave(first: string[], second: string[]): string[] | undefined {
  const shared = new Set(first).intersection(new Set(second));
  const pending = second.toReversed();
  const merged: string[] = [];
  for (const id of first) {
    if (shared.has(id)) {
      // What only `second` has before this shared item goes first.
      for (let next = pending.pop(); next !== id; next = pending.pop()) {
        if (next === undefined || shared.has(next)) return undefined;
        merged.push(next);
      }
    }
    merged.push(id);
  }
  return [...merged, ...pending.toReversed()];
}

/** Whose value of one thing to take. Undefined is a conflict. */
function chooseSide<Value>(base: Value, local: Value, remote: Value, isStrict: boolean): Side | undefined {
  if (remote === base) return "local";
  if (local === base) return "remote";
  return local === remote && !isStrict ? "local" : undefined;
}

/** Undefined is a conflict. */
function mergeParts(bodies: Record<"base" | Side, Body>, isStrict: boolean): Buffer | undefined {
  const sections = {
    base: sectionsOf(bodies.base),
    local: sectionsOf(bodies.local),
    remote: sectionsOf(bodies.remote),
  };
  if (Object.values(sections).some(repeatsAField)) return undefined;
  const base = textsByPart(sections.base);
  const texts = { local: textsByPart(sections.local), remote: textsByPart(sections.remote) };

  const winners = new Map<string, Side>();
  for (const { part } of Object.values(sections).flat()) {
    const side = chooseSide(base.get(part), texts.local.get(part), texts.remote.get(part), isStrict);
    if (!side) return undefined;
    winners.set(part, side);
  }
  const wonBy = (side: Side): Section[] => sections[side].filter(({ part }) => winners.get(part) === side);
  const kept = new Map([...wonBy("local"), ...wonBy("remote")].map(({ id, lines }) => [id, lines]));
  const orderIn = (side: Side): string[] => sections[side].map(({ id }) => id).filter((id) => kept.has(id));
  const order = interleave(orderIn("local"), orderIn("remote"));
  if (!order) return undefined;

  const lines = order.flatMap((id) => kept.get(id) ?? []);
  const ending = lineEnd(bodies.local);
  const merged = Buffer.from(bodies.local.bom + lines.map((line) => line + ending).join(""), "latin1");
  // Lines can mean something else beside other lines, as when a field becomes line 1.
  const result = textsByPart(sectionsOf(parseBody(merged)));
  const readsBack = winners.entries().every(([part, side]) => result.get(part) === texts[side].get(part));
  return readsBack ? merged : undefined;
}

/** Merges two edits of one entry part by part. Where they conflict it gives the preferred side's entry, or undefined. */
export function mergeEntries(
  versions: Record<"base" | Side, Buffer>,
  { prefer, isStrict }: MergeRules,
): Buffer | undefined {
  const { base, local, remote } = versions;
  const onlyChanged = chooseSide(
    base.toString("latin1"),
    local.toString("latin1"),
    remote.toString("latin1"),
    isStrict,
  );
  if (onlyChanged) return versions[onlyChanged];
  try {
    const merged = mergeParts({ base: parseBody(base), local: parseBody(local), remote: parseBody(remote) }, isStrict);
    if (merged) return merged;
  } catch (error) {
    if (!hasCode(error, "not_text")) throw error;
  }
  return prefer ? versions[prefer] : undefined;
}
