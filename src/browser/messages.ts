// What the browser's own tools take and give.
import * as z from "zod";

const text = z.string();
const site = text.describe("The address that the tab shows");
const name = text.optional().describe("The entry; by default the one for the site");
const submit = text.optional().describe("The name of the button to press; by default Enter");

export const LoginRequest = z.object({
  site,
  name,
  passwords: z
    .array(z.enum(["current", "new"]))
    .min(1)
    .max(4)
    .default(["current"])
    .describe('One for each password field, in order: ["new","new"] signs up, ["current","new","new"] rotates'),
  username: text.optional().describe("For a sign-up, or to choose among a site's accounts"),
  rules: text.max(2000).optional().describe("For a new password, as the `rules` of generate"),
  submit,
});
export const LoginFilled = z.object({
  name: text,
  username: text.nullable(),
  filled: z.array(z.enum(["username", "current", "new", "code"])),
  submitted: z.boolean(),
  change: text.optional(),
});
export const CodeFilled = z.object({ name: text, submitted: z.boolean() });
export const CodeRequest = z.object({ site, name, submit });
export const SaveRequest = z.object({
  site,
  name: text.describe("The site's entry, or for a token a new one"),
  kind: z.enum(["otp", "recovery_codes", "token"]),
  click: text.optional().describe("The name of the button that makes it appear. Do not press that yourself"),
  label: text.optional().describe("If several values appear: the name of the one to save, or the text before it"),
});
export const Saved = z.object({ name: text, count: z.number(), change: text });

export type LoginRequest = z.infer<typeof LoginRequest>;
export type LoginFilled = z.infer<typeof LoginFilled>;
export type CodeRequest = z.infer<typeof CodeRequest>;
export type SaveRequest = z.infer<typeof SaveRequest>;
export type Saved = z.infer<typeof Saved>;
export type CodeFilled = z.infer<typeof CodeFilled>;
