import { groupBy } from "../system/memo.ts";
import { fold } from "../system/text.ts";
import { type Body, parseBody, passwordLine, type Span, withoutEnd } from "./body.ts";
import { seedSpans } from "./seed.ts";

export type Side = "local" | "remote";

export interface MergeRules {
  /** Whose value wins where both changed one part. */
  prefer: Side | undefined;
  /** Whether even the same change on both sides is a conflict. Otherwise a merge could confirm a guess. */
  isStrict: boolean;
}

/** Whole lines that belong to one part: the password, the seed, the notes, or the fields of one name. */
interface Piece {
  part: string;
  lines: string[];
}

const NOTES = "notes";

function piecesOf(body: Body): Piece[] {
  const owners = new Map<number, Span & { part: string }>();
  const own = ({ start, end }: Span, part: string): unknown => owners.set(start, { start, end, part });
  for (const field of body.fields) own(field, `field ${fold(field.key)}`);
  for (const span of seedSpans(body)) own(span, "seed");
  const first = passwordLine(body);
  if (first !== undefined) own(owners.get(first) ?? { start: first, end: first + 1 }, "password");
  const pieces: Piece[] = [];
  for (let at = 0; at < body.lines.length; ) {
    const { part, end } = owners.get(at) ?? { part: NOTES, end: at + 1 };
    pieces.push({ part, lines: body.lines.slice(at, end).map(withoutEnd) });
    at = end;
  }
  return pieces;
}

/** Each part's text, whatever its line ends. An empty password is none. */
function partsOf(pieces: Piece[]): Map<string, string> {
  const groups = [...groupBy(pieces, ({ part }) => part)];
  const texts = groups.map(([part, own]): [string, string] => [part, own.flatMap(({ lines }) => lines).join("\n")]);
  return new Map(texts.filter(([, text]) => text !== ""));
}

/** Puts the donor's pieces of one part in place of the host's, or else where they stand in the donor. */
function transplant(host: Piece[], donor: Piece[], part: string): Piece[] {
  const isOfPart = (piece: Piece): boolean => piece.part === part;
  const neighbours = donor.slice(0, Math.max(0, donor.findIndex(isOfPart))).reverse();
  const isLike = (a: Piece, b: Piece): boolean => a.part === b.part && (a.part !== NOTES || a.lines[0] === b.lines[0]);
  const anchor = neighbours.find((piece) => host.some((other) => isLike(piece, other)));
  const own = host.findIndex(isOfPart);
  const at =
    own >= 0
      ? own
      : anchor
        ? host.findLastIndex((piece) => isLike(piece, anchor)) + 1
        : part === "password"
          ? 0
          : host.length;
  return [...host.slice(0, at), ...donor.filter(isOfPart), ...host.slice(at).filter((piece) => !isOfPart(piece))];
}

/** Whose value of one thing to take. Undefined is a conflict. */
export function chooseSide<Value>(base: Value, local: Value, remote: Value, rules: MergeRules): Side | undefined {
  if (remote === base) return "local";
  if (local === base) return "remote";
  return local === remote && !rules.isStrict ? "local" : rules.prefer;
}

function mergeParts(bodies: Record<"base" | Side, Body>, rules: MergeRules): Buffer | undefined {
  const pieces = { local: piecesOf(bodies.local), remote: piecesOf(bodies.remote) };
  const base = partsOf(piecesOf(bodies.base));
  const texts = { local: partsOf(pieces.local), remote: partsOf(pieces.remote) };
  const chosen = new Map<string, Side>();
  for (const part of new Set([NOTES, ...base.keys(), ...texts.local.keys(), ...texts.remote.keys()])) {
    const side = chooseSide(base.get(part), texts.local.get(part), texts.remote.get(part), rules);
    if (!side) return undefined;
    chosen.set(part, side);
  }
  // Notes can stand between the other parts, so the side whose notes are taken gives the layout.
  const layout = chosen.get(NOTES)!;
  let merged = pieces[layout];
  for (const [part, side] of chosen) if (side !== layout) merged = transplant(merged, pieces[side], part);
  const end = bodies[layout].lines[0]?.endsWith("\r\n") ? "\r\n" : "\n";
  const bytes = Buffer.from(
    bodies[layout].bom + merged.flatMap(({ lines }) => lines.map((line) => line + end)).join(""),
    "latin1",
  );
  // Lines can mean something else in new company, as when a field becomes line 1.
  const result = partsOf(piecesOf(parseBody(bytes)));
  return [...chosen].every(([part, side]) => result.get(part) === texts[side].get(part)) ? bytes : undefined;
}

/**
 * Merges two edits of one entry part by part. What is no text, or does not fit together, is one part. Undefined if both
 * changed one part, and no side is preferred.
 */
export function mergeEntries(plaintexts: Record<"base" | Side, Buffer>, rules: MergeRules): Buffer | undefined {
  const { base, local, remote } = plaintexts;
  const whole = (prefer?: Side): Buffer | undefined => {
    const side = chooseSide(base.toString("latin1"), local.toString("latin1"), remote.toString("latin1"), {
      ...rules,
      prefer,
    });
    return side && plaintexts[side];
  };
  let bodies: Record<"base" | Side, Body>;
  try {
    bodies = { base: parseBody(base), local: parseBody(local), remote: parseBody(remote) };
  } catch {
    return whole(rules.prefer);
  }
  return whole() ?? mergeParts(bodies, rules) ?? whole(rules.prefer);
}
