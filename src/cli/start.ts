import type { App } from "../app.ts";
import { misconfigured, type Problem } from "../system/errors.ts";

/** Throws if the store is unsafe to work with. Gives the lesser problems. */
export function checkSafeToStart({ vault }: App): Problem[] {
  const problems = vault.operations("inspects").startProblems();
  const fatal = problems.find((problem) => problem.fatal);
  if (fatal) throw misconfigured(fatal.cause, `${fatal.fix} Or set PASS_MCP_ALLOW_UNSAFE=1.`);
  return problems;
}
