import type { KeyState } from "../../cipher/gpg/agent.ts";
import type { EntryName } from "../../entry/names.ts";
import { hasIdentity } from "../../git/commit.ts";
import { stateOf } from "../../git/state.ts";
import { status } from "../../git/status.ts";
import { type Problem, problemOf } from "../../system/errors.ts";
import { describeAccess, describeAsking } from "../access.ts";
import type { Context } from "../context.ts";
import { checkAgent, checkGpg, checkKeys, checkPinentry } from "./keys.ts";
import { checkStore } from "./store.ts";

/** What the checks have learnt so far. Later ones build on it. */
export interface Facts {
  exists: boolean;
  names: EntryName[];
  recipientsByFolder: Record<string, string[]>;
  hasAgent: boolean;
  /** Of the user's keys for the first entry that they can read. */
  keyStates: KeyState[];
}

export interface Examination extends Context {
  facts: Facts;
  /** Notes a problem. A check that throws has found one too. */
  report: (cause: string, fix: string, fatal?: boolean) => undefined;
}

export interface Check {
  topic: string;
  /** Whether it is quick enough for `store_info`. `doctor` runs them all. */
  isQuick?: boolean;
  /** Gives a summary for when all is well, or undefined if there is nothing to check. Decrypts nothing. */
  examine(examination: Examination): Promise<string | undefined> | string | undefined;
}

export interface Verdict {
  topic: string;
  summary: string | undefined;
  problems: Problem[];
}

const OLDEST_GIT = "2.28";

async function checkGit({ store, facts, report, call }: Examination): Promise<string | undefined> {
  if (!facts.exists) return undefined;
  if (store.repositories.holding("") === undefined)
    return "no repository; replaced versions are backed up in the state folder";
  const repository = store.repositories.at("", call);
  const state = await status(repository).catch((error: unknown) => problemOf(error));
  if ("cause" in state) return report(state.cause, state.fix);
  const version = /\d+\.\d+/.exec(await repository.run(["--version"]))?.[0] ?? "";
  if (version.localeCompare(OLDEST_GIT, "en", { numeric: true }) < 0)
    report(`git ${version} is too old.`, `Install git ${OLDEST_GIT} or later.`, true);
  if (!(await hasIdentity(repository))) {
    report("git has no identity to commit with.", "Set user.name and user.email with `pass git config`.");
  }
  if (state.branch === null || (await stateOf(repository))?.isPaused) {
    report("The repository is on no branch or in a merge, so changes may be refused.", "See `pass git status`.");
  }
  return `branch ${state.branch}, ${state.upstream ? `upstream ${state.upstream}` : "no upstream"}`;
}

function checkGrep({ machine, report }: Examination): undefined {
  if (!machine.find("grep")) report("grep was not found.", "Install it, for the grep tool.");
}

function checkAuditLog({ policy: { audit } }: Examination): string {
  audit.require();
  return audit.path ?? "turned off";
}

export const CHECKS: Check[] = [
  { topic: "settings", examine: async (context) => (await describeAccess(context)).join(" ") },
  { topic: "approvals", examine: describeAsking },
  { topic: "gpg", examine: checkGpg },
  { topic: "store", examine: checkStore, isQuick: true },
  { topic: "agent", examine: checkAgent, isQuick: true },
  { topic: "keys", examine: checkKeys },
  { topic: "pinentry", examine: checkPinentry },
  { topic: "git", examine: checkGit },
  { topic: "grep", examine: checkGrep },
  { topic: "audit log", examine: checkAuditLog },
];

/** Runs checks in order, however broken the set-up is. Without gpg it stops, since the rest would only repeat that. */
export async function runChecks(context: Context, checks: Check[]): Promise<[Verdict[], Facts]> {
  const facts: Facts = { exists: false, names: [], recipientsByFolder: {}, hasAgent: false, keyStates: [] };
  const verdicts: Verdict[] = [];
  const causes = new Set<string>();
  for (const check of checks) {
    const verdict: Verdict = { topic: check.topic, summary: undefined, problems: [] };
    const report = (cause: string, fix: string, fatal = false): undefined => {
      if (!causes.has(cause)) verdict.problems.push({ cause, fix, fatal });
      causes.add(cause);
    };
    try {
      verdict.summary = await check.examine({ ...context, facts, report });
    } catch (error) {
      context.call.signal.throwIfAborted();
      report(problemOf(error).cause, problemOf(error).fix, true);
    }
    verdicts.push(verdict);
    if (check.topic === "gpg" && verdict.problems.length > 0) break;
  }
  return [verdicts, facts];
}

/** Runs every check, and last that of the grants, which lie above the vault. */
export async function diagnose(
  context: Context,
  checkGrants: (report: Examination["report"]) => Promise<string>,
): Promise<Verdict[]> {
  return (await runChecks(context, [...CHECKS, { topic: "grants", examine: ({ report }) => checkGrants(report) }]))[0];
}
