import { readFileSync } from "node:fs";
import { remotes } from "../../git/remote.ts";
import { toPassError } from "../../system/errors.ts";
import type { Context } from "../context.ts";
import type { StoreInfo } from "../results.ts";
import { runChecks } from "./checks.ts";
import { StoreCheck } from "./store.ts";

const VERSION_BANNER = /=\s+v(\d+\.\d+[.\d]*)\s+=/;

/** Read from the script, because running `pass` can run extensions. */
function passVersion(script: string | undefined): string | null {
  if (script === undefined) return null;
  return VERSION_BANNER.exec(readFileSync(script, "latin1"))?.[1] ?? "unknown";
}

/** Describes the set-up, however broken it is, without decrypting anything. */
export async function describeStore(context: Context): Promise<StoreInfo> {
  const { settings, machine, call } = context;
  const store = context.stores.root;
  const storeCheck = new StoreCheck(context, store);
  const diagnosis = store.keys.diagnose(storeCheck, call);
  const quickChecks = [storeCheck, ...diagnosis.keys].filter((check) => check.isQuick);
  const verdicts = await runChecks(context, quickChecks);
  const keys = await diagnosis.status();
  if (keys.needsUnlocking)
    call.warn("The key is locked, and no pinentry can ask for its passphrase. Call unlock_agent.");

  const isRepository = storeCheck.exists() && store.repositories.holding("") !== undefined;
  let gitRemotes: StoreInfo["git_remotes"] = [];
  try {
    if (isRepository) gitRemotes = await remotes(store.repositories.at("", call));
  } catch (error) {
    call.warn(toPassError(error).message);
  }
  return {
    store_dir: settings.storeDir,
    exists: storeCheck.exists(),
    is_git_repo: isRepository,
    recipients_by_subdir: Object.fromEntries(storeCheck.recipientsByFolder),
    signing_required: settings.signingKeys.length > 0,
    signing_key_fingerprints: settings.signingKeys,
    gpg_agent_available: keys.hasAgent,
    // No child of the server is ever given a terminal.
    pinentry: { ...keys.pinentry, has_tty: false, has_display: machine.hasDesktop },
    pass_version: passVersion(machine.find("pass")),
    umask: settings.umask.toString(8).padStart(3, "0"),
    git_remotes: gitRemotes,
    gates: settings.gates,
    unlocked: keys.isUnlocked,
    warnings: verdicts.flatMap(({ problems }) => problems.map(({ cause, fix }) => `${cause} ${fix}`)),
  };
}
