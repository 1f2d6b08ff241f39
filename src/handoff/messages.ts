// What goes to a grant and comes back from it.
import * as z from "zod";
import { PassError } from "../system/errors.ts";

const text = z.string();
const byName = z.record(text, text);

export const HttpRequest = z.object({
  path: text.describe("Relative to the grant's base URL, with any query"),
  method: text.default("GET"),
  headers: byName.optional(),
  body: text.optional(),
});
export const HttpResponse = z.object({ status: z.number(), headers: byName, body: text, truncated: z.boolean() });
/** `exit_code` is null if a signal ended the command. */
export const CommandResult = z.object({
  exit_code: z.number().nullable(),
  stdout: text,
  stderr: text,
  truncated: z.boolean(),
});
export const GrantSummary = z.object({
  name: text,
  kind: z.enum(["http", "command"]),
  description: text,
  destination: text,
  methods: z.array(text).optional(),
  allow_headers: z.array(text).optional(),
  argv: z.array(text).optional(),
  params: byName.optional(),
});

export type HttpRequest = z.infer<typeof HttpRequest>;
export type HttpResponse = z.infer<typeof HttpResponse>;
export type CommandResult = z.infer<typeof CommandResult>;
export type GrantSummary = z.infer<typeof GrantSummary>;

export function notGranted(cause: string): PassError {
  return new PassError("not_granted", cause, "store_info lists what is granted; only the user can change that.");
}
