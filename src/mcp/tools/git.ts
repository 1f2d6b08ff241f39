import * as z from "zod";
import { LoggedCommit, Status, Transcript } from "../../vault/results.ts";
import { number, off, tool, yesNo } from "../tool.ts";

const transcript = { ok: yesNo, ...Transcript.shape };

export const gitTools = [
  tool({
    name: "git_status",
    title: "Show git status",
    description: "Uncommitted files, and how far the store was ahead of or behind its remote at the last pull or push.",
    effect: "inspects",
    input: {},
    output: Status.shape,
    run: (_, vault) => vault.gitStatus(),
  }),
  tool({
    name: "git_log",
    title: "Show recent commits",
    description: "The store's latest commits, newest first.",
    effect: "inspects",
    input: { limit: z.int().min(1).max(200).default(20) },
    output: { commits: z.array(LoggedCommit), count: number },
    async run({ limit }, vault) {
      const commits = await vault.gitLog(limit);
      return { commits, count: commits.length };
    },
  }),
  tool({
    name: "git_pull",
    title: "Pull from the remote",
    description:
      "Fast-forwards to the remote. With `rebase`, replays local commits on top of it; on a conflict nothing changes.",
    effect: "pulls",
    input: { rebase: off },
    output: transcript,
    run: async ({ rebase }, vault) => ({ ok: true, ...(await vault.gitPull(rebase)) }),
  }),
  tool({
    name: "git_push",
    title: "Push to the remote",
    description: "Pushes the present branch to its upstream. Never forces.",
    effect: "pushes",
    input: {},
    output: transcript,
    run: async (_, vault) => ({ ok: true, ...(await vault.gitPush()) }),
  }),
];
