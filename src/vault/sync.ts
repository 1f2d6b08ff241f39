import { type LoggedCommit, log } from "../git/history.ts";
import { aheadAndBehind } from "../git/pull.ts";
import { fetchUpstream, push, type Transcript } from "../git/remote.ts";
import type { Repository } from "../git/repository.ts";
import { type Status, status } from "../git/status.ts";
import type { Pulled as PullFacts, PullRequest } from "../store/change/pull.ts";
import type { Plan } from "../store/change/transaction.ts";
import { SUBJECTS } from "../store/history/subjects.ts";
import { invalid, PassError } from "../system/errors.ts";
import { quoteSome } from "../system/text.ts";
import { type Context, permitToChange } from "./context.ts";
import type { Pulled } from "./results.ts";

/** git names every entry, so it is for an unrestricted scope only. */
function storeRepository({ policy, stores, call }: Context): Repository {
  const store = stores.root;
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
  const permit = permitToChange(context, "network", "");
  const repository = storeRepository(context);
  await context.stores.root.recover(permit, context.call);
  const [pushed, state] = await Promise.all([push(repository), status(repository).catch(() => undefined)]);
  const dirty = state?.dirty_files.map(({ path }) => path) ?? [];
  if (dirty.length > 0) context.call.warn(`These are not committed, so not pushed: ${quoteSome(dirty)}.`);
  return pushed;
}

export async function gitPull(context: Context, request: Omit<PullRequest, "ref">): Promise<Pulled> {
  const { policy, stores, call } = context;
  const store = stores.root;
  const permit = permitToChange(context, "network", "");
  if (request.rebase) policy.gates.check("write");
  else if (request.prefer) throw invalid("`prefer` settles a merge, which needs rebase=true.");
  const repository = storeRepository(context);
  await store.recover(permit, call);
  const { ref, stderr } = await fetchUpstream(repository);
  const [, newCommits] = await aheadAndBehind(repository, ref);
  if (newCommits === 0) return { ok: true, output: "Already up to date.", stderr };
  const plan: Plan<PullFacts> = async (draft) => ({
    message: SUBJECTS.pull(),
    result: await draft.pull({ ...request, ref }),
  });
  const { behind, ahead, incoming, outgoing, committed: _, ...result } = await stores.change(permit, call, plan);
  const lists = [...new Set([...incoming, ...outgoing])].filter((path) => store.files.isRecipientList(path));
  const advice =
    "Entries written elsewhere meanwhile still have the old ones. Have the user check, then run reencrypt.";
  if (lists.length > 0) call.warn(`The recipients changed (${quoteSome(lists)}). ${advice}`);
  return {
    ...result,
    output: `Pulled ${behind} commit(s) and replayed ${ahead}; ${incoming.length} file(s) changed.`,
    stderr,
  };
}
