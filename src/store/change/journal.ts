import * as z from "zod";
import { PassError } from "../../system/errors.ts";
import { quote } from "../../system/text.ts";

const Step = z.object({
  path: z.string(),
  /** SHA-256 of the file before and after; null where there is none. */
  before: z.string().nullable(),
  after: z.string().nullable(),
  /** Its files in the work folder are `ID.old` and `ID.new`. */
  id: z.uuid(),
  /** Where the old file can be had: as a backup's ID, as a blob in git, or for a list of recipients in base64. */
  kept: z.string().optional(),
  blob: z.string().optional(),
  text: z.string().optional(),
  /** SHA-256 of the list of recipients that applied to the old file. */
  list: z.string().nullable().optional(),
  movedTo: z.string().optional(),
  /** The file that a new one is a move or a copy of. */
  source: z.string().optional(),
  /** Whether it only changes who can read: a re-encryption, or a new list of recipients. */
  rekeys: z.boolean().optional(),
});

/**
 * What a change is about to do, written down first so that the next server can finish or undo it. Afterwards it is the
 * change's record. Version 1 has no `id`, `undoes` or `pull`.
 */
export const Journal = z.object({
  version: z.literal([1, 2]),
  id: z.string().regex(/^\w+$/).optional(),
  message: z.string(),
  steps: z.array(Step),
  /** The ID of the change that this one takes back. */
  undoes: z.string().optional(),
  /** For a pull, the commits between which the branch moves. */
  pull: z.object({ head: z.hex(), target: z.hex() }).optional(),
});

export type Step = z.infer<typeof Step>;
export type Journal = z.infer<typeof Journal>;

export function changedMeanwhile(path: string): PassError {
  const cause = `Another program changed ${quote(path)} during this call, so nothing was changed.`;
  return new PassError("conflict", cause, "Try again.");
}
