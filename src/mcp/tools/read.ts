import * as z from "zod";
import { invalid } from "../../system/errors.ts";
import { Login, OtpCode, OtpUri, Outline, Shown, Unlocked } from "../../vault/results.ts";
import { entryName, fieldName, off, text, texts, tool, yesNo } from "../tool.ts";

export const readTools = [
  tool({
    name: "show_login",
    title: "Get a login",
    description:
      "Username, password and one-time code in one call. Give `site`, which matches an entry's url field or the host in its name, and never a look-alike; or `name`; or both.",
    effect: "shows",
    input: { site: text.optional().describe("URL or host of the page that asks"), name: entryName.optional() },
    output: Login.shape,
    async run({ site, name }, vault) {
      if ((site ?? name) === undefined) throw invalid("Give `site`, `name` or both.");
      return vault.showLogin(site, name);
    },
  }),
  tool({
    name: "show",
    title: "Show a password",
    description:
      "To sign in, use show_login instead. An entry's password; or one `line` as it stands; or with `all` the whole body, such as a key or notes.",
    effect: "shows",
    input: { name: entryName, line: z.int().min(1).optional(), all: off },
    output: Shown.shape,
    async run({ name, line, all }, vault) {
      if (all && line !== undefined) throw invalid("Give `line` or `all`, not both.");
      return vault.showEntry(name, all ? "all" : (line ?? "password"));
    },
  }),
  tool({
    name: "show_field",
    title: "Show a field",
    description: "The value of a `key: value` line, or null. `values` holds all of that name.",
    effect: "shows",
    input: { name: entryName, field: fieldName },
    output: { field: text, value: text.nullable(), present: yesNo, values: texts },
    async run({ name, field }, vault) {
      const values = await vault.showField(name, field);
      return { field, value: values[0] ?? null, present: values.length > 0, values };
    },
  }),
  tool({
    name: "show_metadata",
    title: "Outline an entry",
    description: "An entry's field names, and whether it has a password and an OTP seed. Gives no value.",
    effect: "inspects",
    input: { name: entryName },
    output: Outline.shape,
    run: ({ name }, vault) => vault.outlineEntry(name),
  }),
  tool({
    name: "otp",
    title: "Get a one-time code",
    description: "The present TOTP or Steam code. With few seconds remaining, wait and ask again.",
    effect: "shows",
    input: { name: entryName },
    output: OtpCode.shape,
    run: ({ name }, vault) => vault.showOtp(name),
  }),
  tool({
    name: "otp_uri",
    title: "Show an OTP seed",
    description: "The otpauth:// URI, which makes every future code. Only for moving a seed; to sign in, use otp.",
    effect: "shows",
    input: { name: entryName },
    output: OtpUri.shape,
    run: ({ name }, vault) => vault.showOtpUri(name),
  }),
  tool({
    name: "unlock_agent",
    title: "Unlock the key",
    description:
      "Asks the user for their GPG passphrase in a desktop dialog that you never see. Call it after agent_unavailable.",
    effect: "unlocks",
    input: { target: text.optional().describe("The entry whose key to unlock") },
    output: Unlocked.shape,
    run: ({ target }, vault) => vault.unlockKeyByDialog(target),
  }),
];
