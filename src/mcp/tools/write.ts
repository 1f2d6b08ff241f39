import * as z from "zod";
import { invalid } from "../../system/errors.ts";
import { Edited, Generated, Written } from "../../vault/results.ts";
import { entryName, fieldName, number, off, passwordLength, passwordRules, text, texts, tool, yesNo } from "../tool.ts";

const force = off.describe("Replace all of an existing entry, fields and seed too");
const otpUri = text.describe("otpauth://totp/ URI, or the key as the site displays it");
const fields = z.record(text, text).optional().describe("Field names and their values");
const extras = { fields, otp_uri: otpUri.optional() };
const simulate = off.describe("Give the body before and after, and write nothing");
const fieldEdit = { ...Edited.shape, field: text };

export const writeTools = [
  tool({
    name: "insert",
    title: "Save a password",
    description:
      "Saves a new entry with a password that you already have. For a new password use generate, for one that the user knows ask_secret, and to change an entry edit.",
    effect: "changes",
    input: { name: entryName, password: text, ...extras, force },
    output: Written.shape,
    run: ({ name, password, fields: set, otp_uri, force }, vault) =>
      vault.createEntry({ name, text: "", extras: { password, set, otpUri: otp_uri }, force }),
  }),
  tool({
    name: "insert_multiline",
    title: "Save a whole entry",
    description:
      "For a key file or a note; for a login, use insert. Saves a body exactly, with a final newline. Line 1 is the password, and later `key: value` lines are fields.",
    effect: "changes",
    input: { name: entryName, body: text, force },
    output: { ...Written.shape, bytes: number },
    async run({ name, body, force }, vault) {
      const whole = body.endsWith("\n") ? body : `${body}\n`;
      return { ...(await vault.createEntry({ name, text: whole, force })), bytes: Buffer.byteLength(whole) };
    },
  }),
  tool({
    name: "generate",
    title: "Generate a password",
    description:
      "Makes a random password and saves it, with fields and an OTP seed. To rotate, pass in_place, which keeps the rest of the entry; undo brings the old one back.",
    effect: "changes",
    input: {
      name: entryName,
      length: passwordLength.optional(),
      no_symbols: off,
      rules: passwordRules,
      in_place: off,
      force,
      reveal: yesNo.default(true).describe("False keeps the password out of the result"),
      ...extras,
    },
    output: { ...Generated.shape, no_symbols: yesNo, in_place: yesNo },
    async run({ length, rules, no_symbols, in_place, fields: set, otp_uri, ...args }, vault) {
      if (in_place && args.force) throw invalid("Give `in_place` or `force`, not both.");
      const request = {
        ...args,
        length,
        rules: rules === undefined ? [] : [rules],
        noSymbols: no_symbols,
        inPlace: in_place,
        extras: { set, otpUri: otp_uri },
      };
      return { ...(await vault.generateEntry(request)), no_symbols, in_place };
    },
  }),
  tool({
    name: "edit",
    title: "Edit an entry",
    description: "Changes the password, fields and OTP seed of an entry in one commit. All else stays byte for byte.",
    effect: "changes",
    input: {
      name: entryName,
      password: text.optional(),
      set: fields,
      unset: texts.optional(),
      otp_uri: extras.otp_uri,
    },
    output: Written.shape,
    async run({ password, set = {}, unset = [], otp_uri, ...args }, vault) {
      if ((password ?? otp_uri) === undefined && Object.keys(set).length + unset.length === 0) {
        throw invalid("Give at least one of `password`, `set`, `unset` and `otp_uri`.");
      }
      return (await vault.editEntry(args.name, { password, set, unset, otpUri: otp_uri })).result;
    },
  }),
  tool({
    name: "set_field",
    title: "Set a field",
    description:
      "Changes the first `field: value` line of that name, or adds one. For several, or the password, use edit. A value may have several lines.",
    effect: "changes",
    input: { name: entryName, field: fieldName, value: text, simulate },
    output: { ...fieldEdit, fields_count: number },
    async run({ name, field, value, simulate }, vault) {
      const edit = simulate ? vault.previewEdit : vault.editEntry;
      const { result, fieldCount } = await edit(name, { set: { [field]: value } });
      return { ...result, field, fields_count: fieldCount };
    },
  }),
  tool({
    name: "unset_field",
    title: "Remove a field",
    description: "Removes every line of that name. The field `otpauth` is the OTP seed.",
    effect: "changes",
    input: { name: entryName, field: fieldName, simulate },
    output: { ...fieldEdit, removed: yesNo },
    async run({ name, field, simulate }, vault) {
      const { result, isWritten } = await (simulate ? vault.previewEdit : vault.editEntry)(name, { unset: [field] });
      return { ...result, field, removed: isWritten };
    },
  }),
  tool({
    name: "otp_set",
    title: "Save an OTP seed",
    description: "Checks a TOTP URI or key and saves it in an existing entry, in place of its old seed.",
    effect: "changes",
    input: { name: entryName, uri: otpUri },
    output: { ...Written.shape, replaced: yesNo },
    async run(args, vault) {
      const { result, hadSeed } = await vault.editEntry(args.name, { otpUri: args.uri });
      return { ...result, replaced: hadSeed };
    },
  }),
];
