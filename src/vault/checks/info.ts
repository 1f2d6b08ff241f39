import { readFileSync } from "node:fs";
import { opensWithoutAsking, type Pinentry } from "../../cipher/gpg/agent.ts";
import { remotes } from "../../git/remote.ts";
import { toPassError } from "../../system/errors.ts";
import type { Context } from "../context.ts";
import type { StoreInfo } from "../results.ts";
import { CHECKS, runChecks } from "./checks.ts";

const QUICK_CHECKS = CHECKS.filter(({ isQuick }) => isQuick);
const NO_PINENTRY: Pinentry = { program: null, kind: "missing", usable: false };

/** Read from the script, because running `pass` can run extensions. */
function passVersion(script: string | undefined): string | null {
  if (script === undefined) return null;
  return /=\s+v(\d+\.\d+[.\d]*)\s+=/.exec(readFileSync(script, "latin1"))?.[1] ?? "unknown";
}

/** Describes the set-up, however broken it is, without decrypting anything. */
export async function describeStore(context: Context): Promise<StoreInfo> {
  const { settings, machine, store, agent } = context;
  const warn = (error: unknown): void => context.call.warn(toPassError(error).message);
  const isRepository = store.files.findRoot() !== undefined && store.repositories.holding("") !== undefined;
  const [[verdicts, facts], pinentry, gitRemotes] = await Promise.all([
    runChecks(context, QUICK_CHECKS),
    agent.pinentry().catch(() => NO_PINENTRY),
    isRepository ? remotes(store.repositories.at("", context.call)).catch(warn) : [],
  ]);
  const unlocked = facts.keyStates.some(opensWithoutAsking);
  if (!unlocked && !pinentry.usable && facts.keyStates.includes("locked")) {
    context.call.warn("The key is locked, and no pinentry can ask for its passphrase. Call unlock_agent.");
  }
  return {
    store_dir: settings.storeDir,
    exists: facts.exists,
    is_git_repo: isRepository,
    recipients_by_subdir: facts.recipientsByFolder,
    signing_required: settings.signingKeys.length > 0,
    signing_key_fingerprints: settings.signingKeys,
    gpg_agent_available: facts.hasAgent,
    // No child of the server is ever given a terminal.
    pinentry: { ...pinentry, has_tty: false, has_display: machine.hasDesktop },
    pass_version: passVersion(machine.find("pass")),
    umask: settings.umask.toString(8).padStart(3, "0"),
    git_remotes: gitRemotes ?? [],
    gates: settings.gates,
    unlocked,
    warnings: verdicts.flatMap(({ problems }) => problems.map(({ cause, fix }) => `${cause} ${fix}`)),
  };
}
