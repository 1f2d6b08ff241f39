import { createHmac, randomBytes } from "node:crypto";
import { type Body, lossyText, password } from "../entry/body.ts";
import { folderOf } from "../entry/names.ts";
import { otpUri } from "../entry/otp.ts";
import { seedSpans } from "../entry/seed.ts";

import type { Ciphertext } from "../store/ciphertext.ts";
import { lastChanged } from "../store/history/last-changed.ts";
import { historiesOf } from "../store/history/old-versions.ts";
import type { Recipients } from "../store/recipients.ts";
import { hasCode, toPassError } from "../system/errors.ts";
import { quoteSome, sha256 } from "../system/text.ts";
import type { Context } from "./context.ts";
import { Exposure } from "./exposure.ts";
import { listEntries } from "./list.ts";
import { openMany } from "./open-many.ts";
import type { Health } from "./results.ts";

type Report = Health;
type Finding = Report["findings"][number];

async function checkRecipients(recipients: Recipients, { name, bytes }: Ciphertext, report: Report): Promise<void> {
  try {
    const drift = await recipients.drift(bytes, folderOf(name));
    if (!drift) return void report.recipients_unknown.push({ name, detail: "unknown: its recipients are hidden." });
    const ways = Object.entries({ also: drift.extra, not: drift.missing }).filter(([, ids]) => ids.length > 0);
    const how = ways.map(([word, ids]) => `${word} encrypted to ${ids.join(", ")}`).join(" and ");
    if (how)
      report.findings.push({
        name,
        kind: "recipient_drift",
        detail: `Against its .gpg-id, it is ${how}. Run reencrypt.`,
      });
  } catch (error) {
    if (!hasCode(error, "bad_recipient", "store_misconfigured", "symlink_refused")) throw error;
    report.recipients_unknown.push({ name, detail: `unknown: ${error.message}` });
  }
}

function seedProblem(body: Body): string | undefined {
  try {
    if (seedSpans(body).length > 0) otpUri(body);
    return undefined;
  } catch (error) {
    return toPassError(error).message;
  }
}

/** A line that only opens a key, a document or a list is the same in many entries, and is not their password. */
function judgedPassword(body: Body): string {
  const first = password(body, lossyText);
  return /^(-----BEGIN .*|[{[]|---)\s*$/.test(first) ? "" : first;
}

/** A card's number is not ours to choose, and a PIN cannot be made strong. */
function isCardOrPin(name: string, secret: string): boolean {
  const isNamedSo = /(?<![a-z])(pins?|puk|cvv|cvc|cards?|sim|passcode)(?![a-z])/i.test(name);
  return /^\d{3,4}$|^[2-6]\d{3}([ -]?\d){9,15}$/.test(secret) || (isNamedSo && /^[\d -]+$/.test(secret));
}

function reuseFindings(names: string[]): Finding[] {
  if (names.length < 2) return [];
  return names.map((name) => {
    const others = names.slice(0, 4).filter((other) => other !== name);
    const more = names.length > 4 ? ` and ${names.length - 4} more` : "";
    return { name, kind: "reused", detail: `Same password as ${quoteSome(others.slice(0, 3))}${more}.` };
  });
}

/** Judges the values of no sealed entry, since a finding tells something of the value. */
export async function checkHealth(context: Context, subfolder: string): Promise<Report> {
  const names = await listEntries(context, subfolder);
  const histories = await historiesOf(context.store, names, context.call);
  const changedAt = lastChanged(context.store.files, histories);
  const twoYearsAgo = new Date().setFullYear(new Date().getFullYear() - 2);
  const recipients = context.store.recipients(context.call);
  const report: Report = { checked: names.length, findings: [], recipients_unknown: [] };
  // Passwords are compared by a keyed hash, so that they need not all be in memory at once.
  const salt = randomBytes(32);
  const sharing = new Map<string, string[]>();

  const hashOf = (secret: string): string => createHmac("sha256", salt).update(secret).digest("base64");
  const exposure = new Exposure(context, recipients);
  const wanted = [...names, ...(await exposure.suspects(names, histories))];

  await openMany(context, wanted, "health", async ({ name, isOld, file, body, failure }) => {
    const secret = body ? judgedPassword(body) : "";
    const secretHash = hashOf(secret);
    if (secret !== "") await exposure.note(secretHash, file!.bytes, isOld ? undefined : name);
    if (isOld) return;
    const note = (kind: Finding["kind"], detail: string): void => void report.findings.push({ name, kind, detail });
    // A picture or a key file is whole, though it has no password to judge.
    if (failure && failure.code !== "not_text") note("unreadable", `${failure.code}: ${failure.message}`);
    if (!file) return;
    const changed = changedAt(file);
    if (changed < twoYearsAgo) note("old", `Not changed since ${new Date(changed).toISOString().slice(0, 10)}.`);
    const { keyIds, hidesSome } = context.store.readersOf(file.bytes);
    if (keyIds.length > 0 || hidesSome) await checkRecipients(recipients, file, report);
    else if (!body && !failure) note("unreadable", "gpg_error: The file is damaged or not encrypted.");
    if (!body) return;
    const problem = seedProblem(body);
    if (problem) note("bad_otp", problem);
    if (secret === "") return;
    const advice = /^\d+$/.test(secret) ? "If more than digits are allowed, rotate it." : "Rotate it.";
    if (!isCardOrPin(name, secret) && (await context.strength.isWeak(secret, sha256(file.bytes))))
      note("weak", `Easy to guess. ${advice}`);
    sharing.getOrInsertComputed(secretHash, () => []).push(name);
  });
  for (const [hash, sharers] of sharing) {
    const readers = exposure.formerReaders(hash).join(", ");
    const detail = `${readers} can still read a version that has this password. Rotate it.`;
    if (readers) report.findings.push(...sharers.map((name) => ({ name, kind: "exposed" as const, detail })));
  }
  const order = new Map<string, number>(names.map((name, index) => [name, index]));
  const findings = [...report.findings, ...[...sharing.values()].flatMap(reuseFindings)];
  return { ...report, findings: findings.sort((a, b) => order.get(a.name)! - order.get(b.name)!) };
}
