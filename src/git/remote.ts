import * as z from "zod";
import { hasCode, PassError } from "../system/errors.ts";
import type { Outcome } from "../system/process.ts";
import { NETWORK_SECONDS } from "../system/settings.ts";
import { excerpt, withoutUrlSecrets } from "../system/text.ts";
import { clearLocks } from "./locks.ts";
import { gitError, type Repository, splitNul } from "./repository.ts";

export const Transcript = z.object({ output: z.string(), stderr: z.string() });
export type Transcript = z.infer<typeof Transcript>;

interface Upstream {
  branch: string;
  remote: string;
  remoteRef: string;
  trackingRef: string;
}

export const SLOW = { seconds: NETWORK_SECONDS };

async function upstreamOf(repository: Repository): Promise<Upstream> {
  const format = "--format=%(HEAD) %(refname:lstrip=2) %(upstream:remoteref) %(upstream) %(upstream:remotename)";
  const branches = await repository.run(["for-each-ref", format, "refs/heads"]);
  const [, branch, remoteRef, trackingRef, remote] = /^\* (\S+) (\S+) (\S+) (.+)$/m.exec(branches) ?? [];
  if (branch && remoteRef && trackingRef && remote) return { branch, remote, remoteRef, trackingRef };
  const fix = "Ask the user to run `pass git push -u REMOTE BRANCH` once.";
  throw new PassError("git_error", "The store is not on a branch that has a commit and an upstream.", fix);
}

export async function push(repository: Repository): Promise<Transcript> {
  const { branch, remote, remoteRef } = await upstreamOf(repository);
  // The refspec is spelled out because a `+` in the configured one forces, even with --no-force.
  const refspec = `refs/heads/${branch}:${remoteRef}`;
  const args = ["-c", `remote.${remote}.mirror=false`, "push", "--porcelain", "--", remote, refspec];
  const outcome = await repository.try(args, SLOW).catch((error: unknown) => {
    const cause = "The remote did not answer in time, so the push may or may not have arrived.";
    throw hasCode(error, "timeout") ? new PassError("timeout", cause, "Push again.") : error;
  });
  const output = outcome.stdout.toString();
  if (outcome.status === 0) return { output: excerpt(output), stderr: excerpt(outcome.stderr) };
  if (!/^!.*\[rejected\]/m.test(output))
    throw gitError("The remote refused the push, or could not be reached.", outcome);
  const fix = "Call git_pull with rebase=true, then push.";
  throw new PassError("diverged", "The remote has commits that the store lacks.", fix);
}

/** Gives the ref that now holds the upstream's newest commit, and git's messages. */
export async function fetchUpstream(repository: Repository): Promise<{ ref: string; stderr: string }> {
  const upstream = await upstreamOf(repository);
  const refspec = `+${upstream.remoteRef}:${upstream.trackingRef}`;
  const fetch = (): Promise<Outcome> => repository.try(["fetch", "--", upstream.remote, refspec], SLOW);
  let outcome = await fetch();
  // Only a fetch or a push locks that ref, and only for a moment, so a lock that stays was left by a kill.
  if (outcome.status !== 0 && /\.lock': File exists|cannot lock references/.test(outcome.stderr)) {
    await clearLocks(repository, [upstream.trackingRef], 0, Date.now());
    outcome = await fetch();
  }
  if (outcome.status !== 0) throw gitError("The remote could not be fetched from.", outcome);
  return { ref: upstream.trackingRef, stderr: excerpt(outcome.stderr) };
}

export async function remotes(repository: Repository): Promise<{ name: string; url: string }[]> {
  const { stdout } = await repository.try(["config", "-z", "--get-regexp", String.raw`^remote\..*\.url$`]);
  return splitNul(stdout.toString()).map((record) => {
    const [key = "", ...value] = record.split("\n");
    return { name: key.slice("remote.".length, -".url".length), url: withoutUrlSecrets(value.join("\n")) };
  });
}
