// The arguments and the results of the tools that use grants.
import * as z from "zod";
import { PassError } from "../system/errors.ts";

const text = z.string();
const byName = z.record(text, text);
const scalarsByName = z.record(text, z.union([text, z.number(), z.boolean()], "expected text, a number or a boolean"));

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

const offset = z
  .int()
  .min(0)
  .default(0)
  .describe(
    "To read on, repeat the call with its `next_offset` here: nothing is sent or run again. 0 makes a new call",
  );
const body = z
  .union([text, z.record(text, z.unknown()), z.array(z.unknown())], "expected text, an object or a list")
  .optional()
  .describe("An object or a list is sent as JSON");
/** `truncated` without `next_offset` means that the rest was not kept, or never came. */
const ending = {
  truncated: z.boolean(),
  next_offset: z.number().optional(),
  timed_out: z.boolean().optional(),
  change: text.optional(),
};

export const HttpRequest = z.object({
  grant,
  path: text.default("").describe("Relative to the grant's base URL, with any query"),
  method: text.optional().describe("By default GET"),
  headers: scalarsByName.optional(),
  body,
  save,
  offset,
});
export const CommandRequest = z.object({
  grant,
  params: scalarsByName.default({}).describe("Values for the grant's parameters"),
  save,
  offset,
});
/** It has either `body` or `body_base64`. */
export const HttpResponse = z.object({
  status: z.number(),
  headers: byName,
  body: text.optional(),
  body_base64: text.optional(),
  ...ending,
});
/** `exit_code` is null if a signal or the time limit ended the command. */
export const CommandResult = z.object({
  exit_code: z.number().nullable(),
  stdout: text,
  stderr: text,
  ...ending,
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

/** Headers or parameters, with each number and boolean written out. */
export function asTexts(values: z.infer<typeof scalarsByName>): Record<string, string> {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, String(value)]));
}

/** `cause` says what is allowed. It never repeats what the model gave, which may be a secret in the wrong place. */
export function notGranted(cause: string): PassError {
  return new PassError("not_granted", cause, "Only the user can grant more.");
}
