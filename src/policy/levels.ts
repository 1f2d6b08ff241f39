import { USERNAME_FIELDS } from "../entry/body.ts";
import type { Part } from "../entry/parts.ts";
import { misconfigured, PassError } from "../system/errors.ts";
import type { Glob } from "../system/globs.ts";
import { cached } from "../system/memo.ts";
import { fold, quote } from "../system/text.ts";
import type { Scope } from "./scope.ts";

/** A hidden entry is outside the scope, a sealed one is used but never shown, and an open one may be shown. */
export type Level = "hidden" | "sealed" | "open";

/** A part of an entry that a grant sends somewhere. */
export interface GrantedPart {
  grant: string;
  name: string;
  part: Part;
}

/** What identifies a login without opening it. */
const OPEN_FIELDS = [...USERNAME_FIELDS, "url"];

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
    private readonly seals: Glob[],
    granted: GrantedPart[],
  ) {
    for (const { grant, name, part } of granted) {
      cached(this.granted, fold(name), () => []).push(part);
      if (scope.has(name)) continue;
      const cause = `PASS_MCP_GRANTS: the grant ${quote(grant)} refers to ${quote(name)}, which is outside the scope.`;
      throw misconfigured(cause, "Add it to PASS_MCP_ALLOWED_PATHS.");
    }
  }

  of(name: string): Level {
    if (!this.scope.has(name)) return "hidden";
    return this.isGranted(name) || this.seals.some((glob) => glob.matches(name)) ? "sealed" : "open";
  }

  /** Whether every entry that there could be is open. */
  get areAllOpen(): boolean {
    return this.scope.covers("") && this.granted.size + this.seals.length === 0;
  }

  isGranted(name: string): boolean {
    return this.granted.has(fold(name));
  }

  /** Whether a field may be shown. Of a sealed entry, only one that identifies it and that no grant sends. */
  showsField(name: string, field: string): boolean {
    if (this.of(name) !== "sealed") return this.of(name) === "open";
    const isSent = (part: Part): boolean =>
      part === "body" || (typeof part === "object" && fold(part.field) === fold(field));
    return OPEN_FIELDS.includes(fold(field)) && !this.granted.get(fold(name))?.some(isSent);
  }
}
