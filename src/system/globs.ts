import { fold } from "./text.ts";

export interface Glob {
  /** As it was written. */
  readonly text: string;
  readonly excludes: boolean;
  matches(name: string): boolean;
  /** Whether it matches every name that starts so: with a folder and its slash, or with nothing. */
  matchesAllFrom(start: string): boolean;
  /** False only if it matches no name that starts so. */
  mayMatchFrom(start: string): boolean;
}

const TOKEN = /\[!?\]?[^\]]*\]|[^]/gu;

function tokenPattern(token: string): string {
  if (token === "?") return ".";
  const set = /^\[(!?)(.+)\]$/su.exec(token);
  if (!set || token === "[!]") return token.replace(/[\\^$.+()[\]{}|]/g, "\\$&");
  return `[${set[1] ? "^" : ""}${set[2]!.replace(/[\\^[\]]/g, "\\$&")}]`;
}

function patternOf(glob: string): string {
  const runs = [""];
  for (const [token] of glob.normalize("NFC").matchAll(TOKEN)) {
    if (token === "*") runs.push("");
    else runs[runs.length - 1] += tokenPattern(token);
  }
  // Each inner run takes its earliest match and never gives it back, so many stars cannot make matching slow.
  const parts = runs.map((run, index) => {
    if (index === 0) return run;
    return index === runs.length - 1 ? `.*${run}` : `(?=(.*?${run}))(?:\\${index})`;
  });
  return parts.join("");
}

function compile(text: string, listRestricts: boolean): Glob {
  const excludes = text.startsWith("!");
  const glob = (excludes ? text.slice(1).trim() : text).replace(/^\\!/, "!");
  if (glob === "") throw new SyntaxError("empty exclusion");
  const namesFolders = excludes || listRestricts;
  const below = !namesFolders ? "" : glob.endsWith("/") ? ".*" : "(?:/.*)?";
  // A glob that keeps entries from the agent matches in any case. One that gives them must be exact.
  const pattern = new RegExp(`^${patternOf(glob)}${below}$`, excludes === listRestricts ? "su" : "isu");
  const matches = (name: string): boolean => pattern.test(name.normalize("NFC"));
  const fixed = fold(/[*?[]/.test(glob) ? glob.replace(/[*?[].*/s, "") : glob.replace(/\/?$/, "/"));
  return {
    text,
    excludes,
    matches,
    matchesAllFrom: (start) =>
      /[*/]$/.test(glob)
        ? (namesFolders || glob.endsWith("*")) && matches(start)
        : namesFolders && start !== "" && matches(start.slice(0, -1)),
    mayMatchFrom: (start) => fixed.startsWith(fold(start)) || fold(start).startsWith(fixed),
  };
}

/** The glob that matches this name and no other. */
export function globFor(name: string): string {
  return name.replace(/[*?[\\]|^[\s!]|\s$/g, (char) => (char === "!" ? "\\!" : `[${char}]`)).replaceAll(",", "\\,");
}

/** Comma-separated fnmatch globs in which `*` crosses `/`, and `!` excludes wherever it stands. */
export class GlobList {
  readonly globs: Glob[];
  private readonly included: Glob[];
  private readonly excluded: Glob[];

  /**
   * An empty text matches nothing. In a list that `restricts`, and in any exclusion, a folder's name covers all under
   * it. Throws if a glob is malformed.
   */
  constructor(
    readonly text: string,
    { restricts }: { restricts: boolean },
  ) {
    const written = text.split(/(?<!\\),/).map((glob) => glob.trim().replaceAll("\\,", ","));
    this.globs = written.filter(Boolean).map((glob) => compile(glob, restricts));
    if (text !== "" && this.globs.length === 0) throw new SyntaxError("no glob");
    this.excluded = this.globs.filter((glob) => glob.excludes);
    this.included = this.globs.filter((glob) => !glob.excludes);
    if (this.included.length === 0 && this.excluded.length > 0) this.included = [compile("*", restricts)];
  }

  matches(name: string): boolean {
    return this.included.some((glob) => glob.matches(name)) && !this.excluded.some((glob) => glob.matches(name));
  }

  /** Whether it matches all that could ever be under a folder. The whole store is "". */
  covers(folder: string): boolean {
    const start = folder && `${folder}/`;
    return (
      this.included.some((glob) => glob.matchesAllFrom(start)) &&
      !this.excluded.some((glob) => glob.mayMatchFrom(start))
    );
  }

  /** False only if it could match nothing under a folder. */
  reaches(folder: string): boolean {
    const start = folder && `${folder}/`;
    return (
      this.included.some((glob) => glob.mayMatchFrom(start)) &&
      !this.excluded.some((glob) => glob.matchesAllFrom(start))
    );
  }
}
