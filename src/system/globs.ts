import { fold } from "./text.ts";

export interface Glob {
  /** As it was written. */
  readonly text: string;
  readonly excludes: boolean;
  matches(name: string): boolean;
  /** Whether it matches every name with this prefix, which is a folder and its slash, or empty. */
  matchesAllFrom(prefix: string): boolean;
  /** False only if it matches no name with this prefix. */
  mayMatchFrom(prefix: string): boolean;
}

/** A set in brackets, or any one character. */
const TOKEN = /\[!?\]?[^\]]*\]|./gsu;
const SPECIAL_IN_SET = /[\\^[\]]/g;
const WILDCARD = /[*?[]/;
const UNESCAPED_COMMA = /(?<!\\),/;
/** Wildcards and backslashes, a leading `!`, and the white space at either end that a list would trim. */
const NEEDS_ESCAPE = /[*?[\\]|^[\s!]|\s$/g;

/** The regular expression for any token but `*`. */
function tokenPattern(token: string): string {
  if (token === "?") return ".";
  const isSet = token.startsWith("[") && !["[", "[]", "[!]"].includes(token);
  if (!isSet) return RegExp.escape(token);
  const isNegated = token.startsWith("[!");
  const members = token.slice(isNegated ? 2 : 1, -1).replace(SPECIAL_IN_SET, "\\$&");
  return isNegated ? `[^${members}]` : `[${members}]`;
}

/** The regular expressions for the pieces of a glob between its stars. */
function piecesOf(glob: string): string[] {
  const pieces: string[] = [];
  let piece = "";
  for (const [token] of glob.normalize("NFC").matchAll(TOKEN)) {
    if (token === "*") {
      pieces.push(piece);
      piece = "";
    } else {
      piece += tokenPattern(token);
    }
  }
  return [...pieces, piece];
}

function patternOf(glob: string): string {
  const pieces = piecesOf(glob);
  const parts = pieces.map((piece, index) => {
    if (index === 0) return piece;
    if (index === pieces.length - 1) return `.*${piece}`;
    // A lookahead and a backreference make an atomic group: the piece takes its earliest match and never gives it
    // back, so many stars cannot make matching slow.
    return `(?=(.*?${piece}))(?:\\${index})`;
  });
  return parts.join("");
}

/** What every name that a glob matches starts with, once a slash is added to that name. */
function literalPrefix(glob: string): string {
  const wildcardAt = glob.search(WILDCARD);
  if (wildcardAt >= 0) return glob.slice(0, wildcardAt);
  return glob.endsWith("/") ? glob : `${glob}/`;
}

function compile(text: string, listRestricts: boolean): Glob {
  const excludes = text.startsWith("!");
  const written = excludes ? text.slice(1).trim() : text;
  const glob = written.startsWith("\\!") ? written.slice(1) : written;
  if (glob === "") throw new SyntaxError("empty exclusion");

  const coversFolders = excludes || listRestricts;
  let source = patternOf(glob);
  if (coversFolders) source += glob.endsWith("/") ? ".*" : "(?:/.*)?";
  // A glob that keeps entries from the agent matches in any case. One that gives them must be exact.
  const withholds = listRestricts ? !excludes : excludes;
  const pattern = new RegExp(`^${source}$`, withholds ? "isu" : "su");
  const matches = (name: string): boolean => pattern.test(name.normalize("NFC"));
  const literal = fold(literalPrefix(glob));

  return {
    text,
    excludes,
    matches,
    matchesAllFrom(prefix) {
      if (glob.endsWith("*")) return matches(prefix);
      if (!coversFolders) return false;
      if (glob.endsWith("/")) return matches(prefix);
      return prefix !== "" && matches(prefix.slice(0, -1));
    },
    mayMatchFrom: (prefix) => literal.startsWith(fold(prefix)) || fold(prefix).startsWith(literal),
  };
}

/** The glob that matches this name and no other. */
export function globFor(name: string): string {
  const escaped = name.replace(NEEDS_ESCAPE, (char) => (char === "!" ? "\\!" : `[${char}]`));
  return escaped.replaceAll(",", "\\,");
}

function prefixOf(folder: string): string {
  return folder === "" ? "" : `${folder}/`;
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
    const written = text.split(UNESCAPED_COMMA).map((glob) => glob.trim().replaceAll("\\,", ","));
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
    const prefix = prefixOf(folder);
    return (
      this.included.some((glob) => glob.matchesAllFrom(prefix)) &&
      !this.excluded.some((glob) => glob.mayMatchFrom(prefix))
    );
  }

  /** False only if it could match nothing under a folder. */
  reaches(folder: string): boolean {
    const prefix = prefixOf(folder);
    return (
      this.included.some((glob) => glob.mayMatchFrom(prefix)) &&
      !this.excluded.some((glob) => glob.matchesAllFrom(prefix))
    );
  }
}
