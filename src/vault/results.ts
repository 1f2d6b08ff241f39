// The shapes of what the vault gives. Tools publish these schemas, and the types are inferred from them.
import * as z from "zod";
import { PINENTRY_KINDS } from "../cipher/keys.ts";
import { OtpCode } from "../entry/otp.ts";
import { Transcript } from "../git/remote.ts";

export { LoggedCommit } from "../git/history.ts";
export { Status } from "../git/status.ts";
export { type LoggedLine, OUTCOME_KEYS, type Outcome } from "../policy/audit.ts";
export type { Gate } from "../policy/gates.ts";
export type { OpenQuestion } from "../policy/waiting/socket.ts";
export type { Verdict } from "./checks/checks.ts";
export { OtpCode, Transcript };

const text = z.string();
const yesNo = z.boolean();
const number = z.number();
const texts = z.array(text);

export const Changed = z.object({ ok: yesNo, committed: yesNo, change: text, added_recipients: texts.optional() });
/** For a call that may end with nothing to change. */
const MayChange = Changed.partial({ change: true });
export const Written = z.object({ name: text, ...Changed.shape });
export const Generated = Written.extend({ value: text.optional(), length: number });
export const Asked = MayChange.extend({ name: text.optional(), reason: z.literal("cancelled").optional() });
export const Removed = Written.extend({ count: number });
export const Restored = Written.extend({ revision: text });
export const Transferred = Changed.extend({ src: text, dst: text, count: number });
export const Rekeyed = Changed.extend({ subfolder: text, gpg_ids: texts, reencrypted: number });
export const Undone = Changed.extend({ undone: text, count: number });
export const Pulled = MayChange.omit({ committed: true }).extend({ ...Transcript.shape, merged: texts.optional() });
const preview = z.object({ simulated: yesNo, before: text, after: text, changed: yesNo }).partial();
export const Edited = z.object({ name: text, ...MayChange.shape, ...preview.shape });

export const Shown = z.object({ name: text, value: text, line: number.nullable() });
export const OtpUri = z.object({ name: text, uri: text });
export const Login = z.object({
  name: text,
  username: text.nullable(),
  password: text,
  otp: OtpCode.pick({ code: true, seconds_remaining: true }).nullable(),
});
export const Outline = z.object({
  name: text,
  field_names: texts,
  other_fields: number,
  password_present: yesNo,
  raw_lines: number,
  otp_present: yesNo,
});
export const History = z.object({
  name: text,
  revisions: z.array(z.object({ revision: text, date: text, subject: text, name: text.optional() })),
});
export const Unlocked = z.object({
  ok: yesNo,
  reason: z.enum(["cancelled", "wrong_passphrase_or_decrypt_failed"]).optional(),
});

export const Found = z.object({
  matches: z.array(z.object({ name: text, line: text, line_number: number })),
  unreadable: z.array(z.object({ name: text, code: text })),
  total: number,
  /** How many entries were left out because they are sealed. */
  skipped: number,
});

const kind = z.enum(["weak", "reused", "exposed", "old", "recipient_drift", "unreadable", "bad_otp"]);
export const Health = z.object({
  checked: number,
  /** How many of those are sealed, so that only their age and their recipients were checked. */
  sealed: number,
  findings: z.array(z.object({ name: text, kind, detail: text })),
  /** Entries of which it cannot be told whether they have drifted. */
  recipients_unknown: z.array(z.object({ name: text, detail: text })),
});

export const StoreInfo = z.object({
  store_dir: text,
  exists: yesNo,
  is_git_repo: yesNo,
  recipients_by_subdir: z.record(text, texts),
  signing_required: yesNo,
  signing_key_fingerprints: texts,
  gpg_agent_available: yesNo,
  pinentry: z.object({
    program: text.nullable(),
    kind: z.enum(PINENTRY_KINDS),
    has_tty: yesNo,
    has_display: yesNo,
    usable: yesNo,
  }),
  pass_version: text.nullable(),
  umask: text,
  git_remotes: z.array(z.object({ name: text, url: text })),
  gates: z.object({ write: yesNo, destructive: yesNo, network: yesNo }),
  unlocked: yesNo,
  warnings: texts,
});

export type Changed = z.infer<typeof Changed>;
export type Written = z.infer<typeof Written>;
export type Generated = z.infer<typeof Generated>;
export type Asked = z.infer<typeof Asked>;
export type Removed = z.infer<typeof Removed>;
export type Restored = z.infer<typeof Restored>;
export type Transferred = z.infer<typeof Transferred>;
export type Rekeyed = z.infer<typeof Rekeyed>;
export type Undone = z.infer<typeof Undone>;
export type Pulled = z.infer<typeof Pulled>;
export type Edited = z.infer<typeof Edited>;
export type Shown = z.infer<typeof Shown>;
export type OtpUri = z.infer<typeof OtpUri>;
export type Login = z.infer<typeof Login>;
export type Outline = z.infer<typeof Outline>;
export type History = z.infer<typeof History>;
export type Unlocked = z.infer<typeof Unlocked>;
export type Found = z.infer<typeof Found>;
export type Health = z.infer<typeof Health>;
export type StoreInfo = z.infer<typeof StoreInfo>;
