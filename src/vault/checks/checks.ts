import type { Check, Report } from "../../system/checks.ts";
import { type Problem, problemOf } from "../../system/errors.ts";
import { describeAsking } from "../access.ts";
import type { Context } from "../context.ts";
import { checkGit } from "./git.ts";
import { StoreCheck } from "./store.ts";

export interface Verdict {
  topic: string;
  summary: string | undefined;
  problems: Problem[];
}

/** Runs checks in order, however broken the set-up is. A problem is reported under the first topic that finds it. */
export async function runChecks({ call }: Context, checks: Check[]): Promise<Verdict[]> {
  const verdicts: Verdict[] = [];
  const causes = new Set<string>();
  for (const check of checks) {
    const verdict: Verdict = { topic: check.topic, summary: undefined, problems: [] };
    const report: Report = (cause, fix, fatal = false) => {
      if (!causes.has(cause)) verdict.problems.push({ cause, fix, fatal });
      causes.add(cause);
    };
    try {
      verdict.summary = await check.run(report);
    } catch (error) {
      call.signal.throwIfAborted();
      const { cause, fix } = problemOf(error);
      report(cause, fix, true);
    }
    verdicts.push(verdict);
    if (check.isPrerequisite && verdict.problems.length > 0) break;
  }
  return verdicts;
}

function checkGrep({ machine }: Context, report: Report): undefined {
  if (!machine.find("grep")) report("grep was not found.", "Install it, for the grep tool.");
}

function checkAuditLog({ policy: { audit } }: Context): string {
  audit.require();
  return audit.path ?? "turned off";
}

/** What only a server's own app can tell, since a person's has no seals and no grants. */
interface ServerChecks {
  describeAccess: Check["run"];
  checkGrants: Check["run"];
}

export function diagnose(context: Context, { describeAccess, checkGrants }: ServerChecks): Promise<Verdict[]> {
  const checksOfStores = context.stores.all.flatMap((store): Check[] => {
    const storeCheck = new StoreCheck(context, store);
    const cipher = store.keys.diagnose(storeCheck, context.call);
    const git: Check = { topic: "git", run: (report) => checkGit(store, context.call, report) };
    return [cipher.program, storeCheck, ...cipher.keys, git];
  });
  return runChecks(context, [
    { topic: "settings", run: describeAccess },
    { topic: "approvals", run: () => describeAsking(context) },
    ...checksOfStores,
    { topic: "grep", run: (report) => checkGrep(context, report) },
    { topic: "audit log", run: () => checkAuditLog(context) },
    { topic: "grants", run: checkGrants },
  ]);
}
