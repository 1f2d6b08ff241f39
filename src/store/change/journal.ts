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
  /** The ID of the backup of the old version. */
  kept: z.string().optional(),
  movedTo: z.string().optional(),
  /** The file that a new one is a move or a copy of. */
  source: z.string().optional(),
});

/** What a change is about to do, written down first so that the next server can finish or undo it. */
export const Journal = z.object({
  version: z.literal(1),
  /** Names the change in its commit and its record. */
  id: z.string().regex(/^\w+$/).optional(),
  message: z.string(),
  steps: z.array(Step),
  /** Backups to destroy once the change has happened. */
  discard: z.array(z.string()),
});

export type Step = z.infer<typeof Step>;
export type Journal = z.infer<typeof Journal>;

export function changedMeanwhile(path: string): PassError {
  const cause = `Another program changed ${quote(path)} during this call, so nothing was changed.`;
  return new PassError("conflict", cause, "Try again.");
}
