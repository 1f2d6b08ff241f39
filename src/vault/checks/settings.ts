import { statSync } from "node:fs";
import type { Store } from "../../store/store.ts";
import { walk } from "../../store/walk.ts";
import type { Problem } from "../../system/errors.ts";
import type { Glob, GlobList } from "../../system/globs.ts";
import { quote } from "../../system/text.ts";
import type { Context } from "../context.ts";

function permissionProblems(store: Store, allowUnsafe: boolean): Problem[] {
  const root = store.files.findRoot();
  if (root === undefined) return [];
  const mode = statSync(root).mode & 0o777;
  if ((mode & 0o077) === 0) return [];
  const access = mode & 0o022 ? "write to" : "read the names in";
  const isWorldWritable = (mode & 0o002) !== 0;
  const cause = `Other users can ${access} the store (mode ${mode.toString(8)}).`;
  return [{ cause, fix: `Run \`chmod 700 ${quote(root)}\`.`, fatal: isWorldWritable && !allowUnsafe }];
}

/** What can be told at start, with no process and no walk. With a fatal one, the server must not start. */
export function startProblems({ settings: { umask, allowUnsafe }, stores }: Context): Problem[] {
  const problems = stores.all.flatMap((store) => permissionProblems(store, allowUnsafe));
  if (umask === 0o077) return problems;
  return [{ cause: "PASSWORD_STORE_UMASK is weaker than 077.", fix: "Unset it.", fatal: !allowUnsafe }, ...problems];
}

/** The globs in the settings that match none of these entries. */
export function globProblemsAmong({ settings: { scope, seals, asks }, policy }: Context, all: string[]): Problem[] {
  const names = policy.servesPerson ? all : all.filter(policy.scope.has);
  // A model is told of no glob that may name hidden entries.
  const mayTell = (glob: Glob, list: GlobList): boolean =>
    policy.servesPerson || (!glob.excludes && (list === scope || policy.scope.has(glob.text)));
  const problemsOf = (variable: string, list: GlobList | undefined): Problem[] => {
    if (!list) return [];
    const fix = "Check its spelling. In a scope, a folder is written FOLDER/*.";
    return list.globs
      .filter((glob) => glob.text !== "*" && mayTell(glob, list) && !names.some((name) => glob.matches(name)))
      .map((glob) => ({ cause: `${quote(glob.text)} in ${variable} matches nothing.`, fix }));
  };
  return [
    ...problemsOf("PASS_MCP_ALLOWED_PATHS", scope),
    ...problemsOf("PASS_MCP_SEALED_PATHS", seals),
    // With no scope, every entry is asked anyway.
    ...problemsOf("PASS_MCP_ASK_PATHS", scope ? asks : undefined),
  ];
}

/** The globs in the settings that match no entry. */
export async function globProblems(context: Context): Promise<Problem[]> {
  const contents = await Promise.all(context.stores.all.map((store) => walk(store.files, "", context.call)));
  return globProblemsAmong(
    context,
    contents.flatMap(({ entries }) => entries),
  );
}
