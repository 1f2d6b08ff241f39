import { PassError } from "../system/errors.ts";
import type { GlobList } from "../system/globs.ts";

/** Names nothing: not even an echo of the caller's guess. */
export function outOfScope(what = "That name is"): PassError {
  return new PassError("path_not_allowed", `${what} not within this server's scope.`, {
    forModel: "Use list to see what is in it, or ask the user to widen PASS_MCP_ALLOWED_PATHS.",
    forPerson: "Widen PASS_MCP_ALLOWED_PATHS.",
  });
}

/** The entries that exist as far as a caller can tell. */
export class Scope {
  /** With no globs, it holds every entry. */
  constructor(private readonly globs: GlobList | undefined) {}

  readonly has = (name: string): boolean => this.globs?.matches(name) ?? true;

  /** Whether everything that could ever be under the folder is in scope. The whole store is "". */
  readonly covers = (folder: string): boolean => this.globs?.covers(folder) ?? true;

  check<Name extends string>(name: Name): Name {
    if (!this.has(name)) throw outOfScope();
    return name;
  }

  checkFolder(folder: string): string {
    if (!this.covers(folder)) throw outOfScope("All that this call could touch is");
    return folder;
  }
}
