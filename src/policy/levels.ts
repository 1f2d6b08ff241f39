import { LOOSE_USERNAME_FIELDS, USERNAME_FIELDS } from "../entry/labels.ts";
import { isWithin } from "../entry/names.ts";
import type { Part } from "../entry/parts.ts";
import { misconfigured, PassError } from "../system/errors.ts";
import type { GlobList } from "../system/globs.ts";
import { fold, quote } from "../system/text.ts";
import type { Scope } from "./scope.ts";

/**
 * A hidden entry is outside the scope. A sealed one is used but never shown, an asked one is shown when the person
 * approves, and an open one is shown.
 */
export type Level = "hidden" | "sealed" | "asked" | "open";

/** A part of an entry that a grant sends somewhere. */
export interface GrantedPart {
  grant: string;
  name: string;
  part: Part;
}

/** What identifies a login without opening it. */
const OPEN_FIELDS = ["login", "username", "user", "email", "url"];

export function sealed(name: string): PassError {
  const fix = "Use it through a grant; store_info lists them.";
  return new PassError("sealed", `${quote(name)} is sealed: it can be used but never shown.`, fix);
}

/** How much of each entry a caller may see. It goes by the name alone, and never changes while the server runs. */
export class Levels {
  private readonly granted = new Map<string, Part[]>();

  /** Throws if a grant refers to an entry outside the scope. */
  constructor(
    private readonly scope: Scope,
    private readonly lists: { seals: GlobList; asks: GlobList } | undefined,
    granted: GrantedPart[],
  ) {
    for (const { grant, name, part } of granted) {
      this.granted.getOrInsertComputed(fold(name), () => []).push(part);
      if (scope.has(name)) continue;
      const cause = `PASS_MCP_GRANTS: the grant ${quote(grant)} refers to ${quote(name)}, which is outside the scope.`;
      throw misconfigured(cause, "Add it to PASS_MCP_ALLOWED_PATHS.");
    }
  }

  of(name: string): Level {
    if (!this.scope.has(name)) return "hidden";
    if (this.isGranted(name) || this.lists?.seals.matches(name)) return "sealed";
    return this.isAsked(name) ? "asked" : "open";
  }

  /** True also for an entry that is sealed as well. */
  isAsked(name: string): boolean {
    return this.lists?.asks.matches(name) ?? false;
  }

  isGranted(name: string): boolean {
    return this.granted.has(fold(name));
  }

  /** Whether two entries could be of different levels, so that a move might hide one. */
  get mayDiffer(): boolean {
    const isPartial = (list: GlobList): boolean => list.reaches("") && !list.covers("");
    return !this.scope.covers("") || this.granted.size > 0 || Object.values(this.lists ?? {}).some(isPartial);
  }

  /** Whether an entry under this folder, now or later, could be sealed or asked. */
  guardsAnyIn(folder: string): boolean {
    const isGranted = [...this.granted.keys()].some((name) => isWithin(fold(folder), name));
    return isGranted || Object.values(this.lists ?? {}).some((list) => list.reaches(folder));
  }

  /** Whether a field identifies the entry, and no grant sends it. A plain value of it is shown at any level. */
  isOpenField(name: string, field: string): boolean {
    return OPEN_FIELDS.includes(fold(field)) && !this.sends(name, [fold(field)]);
  }

  /** Whether a grant sends a field that could be taken for the entry's user. */
  sendsUser(name: string): boolean {
    return this.sends(name, [...USERNAME_FIELDS, ...LOOSE_USERNAME_FIELDS]);
  }

  private sends(name: string, fields: string[]): boolean {
    const isSent = (part: Part): boolean =>
      part === "body" || (typeof part === "object" && fields.includes(fold(part.field)));
    return this.granted.get(fold(name))?.some(isSent) ?? false;
  }
}
