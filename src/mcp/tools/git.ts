import * as z from "zod";
import { LoggedCommit, Pulled, Status, Transcript } from "../../vault/results.ts";
import { PageFacts, Paging, pageOf } from "../page.ts";
import { number, off, tool, yesNo } from "../tool.ts";

export const gitTools = [
  tool({
    name: "git_status",
    title: "Show git status",
    description: "Uncommitted files, and how far the store was ahead of or behind its remote at the last pull or push.",
    effect: "inspects",
    input: Paging.shape,
    output: { ...Status.shape, ...PageFacts.shape },
    async run(paging, vault) {
      const status = await vault.gitStatus();
      const [dirty_files, facts] = pageOf(status.dirty_files, paging);
      return { ...status, dirty_files, ...facts };
    },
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
      "Fast-forwards to the remote. With `rebase`, replays local commits on top of it, and merges two edits of an entry part by part. On a conflict nothing changes.",
    effect: "pulls",
    input: {
      rebase: off,
      prefer: z
        .enum(["local", "remote"])
        .optional()
        .describe("Whose entry is taken, whole, at a conflict; ask the user first"),
    },
    output: Pulled.shape,
    run: ({ rebase, prefer }, vault) => vault.gitPull({ rebase, prefer }),
  }),
  tool({
    name: "git_push",
    title: "Push to the remote",
    description: "Pushes the present branch to its upstream. Never forces.",
    effect: "pushes",
    input: {},
    output: { ok: yesNo, ...Transcript.shape },
    run: async (_, vault) => ({ ok: true, ...(await vault.gitPush()) }),
  }),
];
