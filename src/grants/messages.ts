// The arguments and the results of the tools that use grants.
import * as z from "zod";
import { PassError } from "../system/errors.ts";

const text = z.string();
const byName = z.record(text, text);

/** How a reference in a base URL's path is shown. */
export const SECRET_IN_URL = "%7Bsecret%7D";
/** Empty, or starting with a slash. */
const JSON_POINTER = /^(\/.*)?$/;
export const pointer = text.regex(JSON_POINTER, 'must be a JSON pointer such as "/key", or ""');

const grant = text.describe("A grant's name, from store_info");
const save = z
  .strictObject({
    from: pointer.describe('A JSON pointer into the answer, or "" for all of it'),
    to: text.describe("pass://NAME or pass://NAME#FIELD, which must have no value yet"),
  })
  .optional()
  .describe("Stores a secret that the answer holds, without showing it. Needs the write gate");

export const HttpRequest = z.object({
  grant,
  path: text.default("").describe("Relative to the grant's base URL, with any query"),
  method: text.optional().describe("By default GET"),
  headers: byName.optional(),
  body: text.optional(),
  save,
});
export const CommandRequest = z.object({
  grant,
  params: byName.default({}).describe("Values for the grant's parameters"),
  save,
});
export const HttpResponse = z.object({
  status: z.number(),
  headers: byName,
  body: text,
  truncated: z.boolean(),
  change: text.optional(),
});
/** `exit_code` is null if a signal or the time limit ended the command. */
export const CommandResult = z.object({
  exit_code: z.number().nullable(),
  stdout: text,
  stderr: text,
  truncated: z.boolean(),
  timed_out: z.boolean().optional(),
  change: text.optional(),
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
  /** The entry that the grant saves its answer to. */
  saves: text.optional(),
});

export type HttpRequest = z.infer<typeof HttpRequest>;
export type CommandRequest = z.infer<typeof CommandRequest>;
export type HttpResponse = z.infer<typeof HttpResponse>;
export type CommandResult = z.infer<typeof CommandResult>;
export type GrantSummary = z.infer<typeof GrantSummary>;

export function notGranted(cause: string): PassError {
  return new PassError("not_granted", cause, "store_info lists what is granted; only the user can change that.");
}
