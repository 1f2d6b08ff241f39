import { type LoggedCommit, log } from "../git/history.ts";
import { fetchUpstream, push, type Transcript } from "../git/remote.ts";
import type { Repository } from "../git/repository.ts";
import { type Status, status } from "../git/status.ts";
import { PassError } from "../system/errors.ts";
import { quoteSome } from "../system/text.ts";
import type { Context } from "./context.ts";

/** git names every entry, so it is for an unrestricted scope only. */
function storeRepository({ policy, store, call }: Context): Repository {
  policy.scope.checkFolder("");
  store.files.requireRoot();
  if (store.repositories.holding("") !== undefined) return store.repositories.at("", call);
  const fix = "The user can make it one with `pass git init`.";
  throw new PassError("not_a_git_repo", "The store is not a git repository.", fix);
}

export function gitStatus(context: Context): Promise<Status> {
  return status(storeRepository(context));
}

export function gitLog(context: Context, limit: number): Promise<LoggedCommit[]> {
  return log(storeRepository(context), [`--max-count=${limit}`]);
}

export async function gitPush(context: Context): Promise<Transcript> {
  const permit = context.policy.permitChange("network", context.call);
  const repository = storeRepository(context);
  // An interrupted change may still owe its commit.
  await context.store.recover(permit, context.call);
  const [pushed, state] = await Promise.all([push(repository), status(repository).catch(() => undefined)]);
  const dirty = state?.dirty_files.map(({ path }) => path) ?? [];
  if (dirty.length > 0) context.call.warn(`These are not committed, so not pushed: ${quoteSome(dirty)}.`);
  return pushed;
}

export async function gitPull(context: Context, rebase: boolean): Promise<Transcript> {
  const permit = context.policy.permitChange("network", context.call);
  if (rebase) context.policy.gates.check("write");
  const { ref, stderr } = await fetchUpstream(storeRepository(context));
  const pull = await context.store.pull(permit, ref, rebase, context.call);
  if (!pull) return { output: "Already up to date.", stderr };
  const { behind, ahead, incoming, replayed } = pull;
  const lists = [...incoming, ...replayed].filter((path) => context.store.files.isRecipientList(path));
  const advice =
    "Entries written elsewhere meanwhile still have the old ones. Have the user check, then run reencrypt.";
  if (lists.length > 0) context.call.warn(`The recipients changed (${quoteSome(lists)}). ${advice}`);
  return { output: `Pulled ${behind} commit(s) and replayed ${ahead}; ${incoming.length} file(s) changed.`, stderr };
}
