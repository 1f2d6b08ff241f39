import * as z from "zod";
import { log } from "./history.ts";
import { type Repository, splitNul } from "./repository.ts";

export const Status = z.object({
  clean: z.boolean(),
  branch: z.string().nullable(),
  upstream: z.string().nullable(),
  ahead: z.number(),
  behind: z.number(),
  dirty_files: z.array(z.object({ status: z.string(), path: z.string() })),
});
export type Status = z.infer<typeof Status>;

const STATUS = "status --porcelain=v2 -z --branch --ahead-behind --no-renames --untracked-files=all".split(" ");
/** How many words stand before the path in each kind of record of `--porcelain=v2`. */
const WORDS_BEFORE_PATH: Record<string, number> = { "1": 8, u: 10, "?": 1 };

export async function status(repository: Repository): Promise<Status> {
  const records = splitNul(await repository.run(STATUS)).map((record) => record.split(" "));
  const header = (key: string): string[] =>
    records.find((words) => words[0] === "#" && words[1] === key)?.slice(2) ?? [];
  const dirty: Status["dirty_files"] = [];
  for (const words of records) {
    const [kind = "", code = ""] = words;
    if (!Object.hasOwn(WORDS_BEFORE_PATH, kind)) continue;
    const path = words.slice(WORDS_BEFORE_PATH[kind]).join(" ");
    dirty.push({ status: kind === "?" ? "??" : code.replaceAll(".", " "), path });
  }
  const [upstream = null] = header("branch.upstream");
  const [counted, behind = 0] = header("branch.ab").map((count) => Math.abs(Number(count)));
  // git gives no counts while the upstream branch does not exist, and then nothing has been pushed.
  const ahead = counted ?? (upstream ? (await log(repository, [])).length : 0);
  const [branch = "(detached)"] = header("branch.head");
  return {
    clean: dirty.length + ahead + behind === 0,
    branch: branch === "(detached)" ? null : branch,
    upstream,
    ahead,
    behind,
    dirty_files: dirty,
  };
}
