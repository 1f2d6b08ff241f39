import { accessSync, constants, statSync } from "node:fs";
import { folderOf, isListed, isValidName } from "../../entry/names.ts";
import { parseRecipients } from "../../store/recipients.ts";
import { type Contents, walk } from "../../store/walk.ts";
import { type Problem, problemOf } from "../../system/errors.ts";
import { upFrom } from "../../system/files.ts";
import type { Glob, GlobList } from "../../system/globs.ts";
import { quote, quoteSome } from "../../system/text.ts";
import type { Context } from "../context.ts";
import type { Examination } from "./checks.ts";

/** What can be told at start, with no process and no walk. With a fatal one, the server must not start. */
export function startProblems({ settings: { umask, allowUnsafe }, store }: Context): Problem[] {
  const root = store.files.findRoot();
  const mode = root === undefined ? 0 : statSync(root).mode & 0o777;
  const problems: Problem[] = [];
  if (umask !== 0o077)
    problems.push({ cause: "PASSWORD_STORE_UMASK is weaker than 077.", fix: "Unset it.", fatal: !allowUnsafe });
  if (root !== undefined && mode & 0o077) {
    const cause = `Other users can ${mode & 0o022 ? "write to" : "read the names in"} the store (mode ${mode.toString(8)}).`;
    problems.push({ cause, fix: `Run \`chmod 700 ${quote(root)}\`.`, fatal: (mode & 0o002) !== 0 && !allowUnsafe });
  }
  return problems;
}

/** A glob that may name hidden entries is judged only for a person. */
function globProblemsAmong({ settings: { scope, seals, asks }, policy }: Context, all: string[]): Problem[] {
  const names = policy.servesPerson ? all : all.filter(policy.scope.has);
  const fix = "Check its spelling. In a scope, a folder is written FOLDER/*.";
  const lists = { PASS_MCP_ALLOWED_PATHS: scope, PASS_MCP_SEALED_PATHS: seals, PASS_MCP_ASK_PATHS: scope && asks };
  const mayTell = (glob: Glob, list: GlobList): boolean =>
    !glob.excludes && (list === scope || policy.scope.has(glob.text));
  return Object.entries(lists).flatMap(([variable, list]) => {
    const judged = list?.globs.filter((glob) => glob.text !== "*" && (policy.servesPerson || mayTell(glob, list)));
    const idle = judged?.filter((glob) => !names.some((name) => glob.matches(name))) ?? [];
    return idle.map(({ text }) => ({ cause: `${quote(text)} in ${variable} matches nothing.`, fix }));
  });
}

/** The globs in the settings that match no entry. */
export async function globProblems(context: Context): Promise<Problem[]> {
  return globProblemsAmong(context, (await walk(context.store.files, "", context.call)).entries);
}

function checkRecipientLists({ store, policy, settings, facts, report, call }: Examination, found: Contents): void {
  const recipients = store.recipients(call);
  const above = new Set([...new Set(facts.names.map(folderOf))].flatMap(upFrom));
  const lists = found.recipientFiles.filter((path) => store.files.isRecipientList(path));
  const listed: [string, string[]][] = [];
  for (const path of lists.filter((each) => policy.scope.covers("") || above.has(folderOf(each))).sort()) {
    try {
      listed.push([folderOf(path), recipients.listed(folderOf(path))]);
      const bytes = recipients.read(path)!;
      if (parseRecipients(bytes.subarray(bytes.lastIndexOf("\n") + 1)).length > 0) {
        report(`${quote(path)} has no final newline, so \`pass\` drops its last recipient.`, "Add one.");
      }
      recipients.checkSigningConfigured(folderOf(path));
    } catch (error) {
      report(problemOf(error).cause, problemOf(error).fix);
    }
  }
  facts.recipientsByFolder = Object.fromEntries(listed);
  const governed = new Set(lists.map(folderOf));
  const isGoverned = (name: string): boolean => upFrom(folderOf(name)).some((folder) => governed.has(folder));
  if (settings.recipientOverride.length > 0 || (facts.names.length > 0 ? facts.names : [""]).every(isGoverned)) return;
  report("The store has no .gpg-id, so entries cannot be written.", "Run `pass init YOUR-KEY`.", true);
}

/** Names nothing outside the scope. */
export async function checkStore(examination: Examination): Promise<string> {
  const { store, policy, settings, facts, report, call } = examination;
  const { scope } = policy;
  for (const { cause, fix, fatal } of startProblems(examination)) report(cause, fix, fatal);
  facts.exists = Boolean(store.files.requireRoot());
  const found = await walk(store.files, "", call);
  const entries = found.entries.filter(scope.has);
  facts.names = entries.filter(isListed);
  for (const { cause, fix } of globProblemsAmong(examination, found.entries)) report(cause, fix);
  const note = (paths: string[], cause: string, fix: string): void => {
    if (paths.length > 0) report(`${cause}: ${quoteSome(paths)}.`, fix);
  };
  const isVisible = (path: string): boolean => scope.has(store.files.nameOf(path) ?? path) || scope.covers(path);
  const invalid = entries.filter((name) => !isValidName(name));
  note(found.links.filter(isVisible), "Symbolic links are not followed", "Replace them with copies.");
  note(found.unreadable.filter(scope.covers), "These folders cannot be listed", "Check their permissions.");
  note(invalid, "These names cannot be used", "Rename them with `pass mv`.");
  const rescue = "Open each with `gpg -d`, save what you need with `pass edit`, and delete it.";
  note(store.backups.rescuedFiles(), "These files may hold a secret that did not reach the store", rescue);
  checkRecipientLists(examination, found);
  try {
    const { here, elsewhere } = store.interruptions();
    if (here) report("A change was interrupted.", "No entry is lost: the next change will finish or undo it.");
    const fix = "Make any change on that machine, or remove .unix-pass-mcp if this store is only a copy.";
    if (elsewhere) report("A change was interrupted in another copy of this store, which is synced here.", fix);
    accessSync(store.files.absolute(""), constants.W_OK);
  } catch (error) {
    report(problemOf(error).cause, problemOf(error).fix);
  }
  return `${settings.storeDir}, ${facts.names.length} entries in scope`;
}
