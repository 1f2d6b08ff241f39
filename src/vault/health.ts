import { createHmac, randomBytes } from "node:crypto";
import { type Body, lossyText, password } from "../entry/body.ts";
import { folderOf } from "../entry/names.ts";
import { otpUri } from "../entry/otp.ts";
import { seedSpans } from "../entry/seed.ts";

import type { Ciphertext } from "../store/ciphertext.ts";
import { lastChanged } from "../store/history/last-changed.ts";
import { historiesOf } from "../store/history/old-versions.ts";
import type { Recipients } from "../store/recipients.ts";
import type { Store } from "../store/store.ts";
import { hasCode, toPassError } from "../system/errors.ts";
import { quoteSome, sha256 } from "../system/text.ts";
import type { Context } from "./context.ts";
import { Exposure } from "./exposure.ts";
import { listEntries } from "./list.ts";
import { type Opened, openMany } from "./open-many.ts";
import type { Health } from "./results.ts";

type Finding = Health["findings"][number];

/** A line that only opens a key, a document or a list is the same in many entries, and is not their password. */
const OPENING_LINE = /^(-----BEGIN .*|[{[]|---)\s*$/;
const NAME_OF_CARD_OR_PIN = /(?<![a-z])(pins?|puk|cvv|cvc|cards?|sim|passcode)(?![a-z])/i;
const SHORT_PIN = /^\d{3,4}$/;
const CARD_NUMBER = /^[2-6]\d{3}([ -]?\d){9,15}$/;
const GROUPED_DIGITS = /^[\d -]+$/;
const DIGITS = /^\d+$/;

function seedProblem(body: Body): string | undefined {
  try {
    if (seedSpans(body).length > 0) otpUri(body);
    return undefined;
  } catch (error) {
    return toPassError(error).message;
  }
}

function judgedPassword(body: Body): string {
  const first = password(body, lossyText);
  return OPENING_LINE.test(first) ? "" : first;
}

/** A card's number is not ours to choose, and a PIN cannot be made strong. */
function isCardOrPin(name: string, secret: string): boolean {
  if (SHORT_PIN.test(secret) || CARD_NUMBER.test(secret)) return true;
  return NAME_OF_CARD_OR_PIN.test(name) && GROUPED_DIGITS.test(secret);
}

function reuseFindings(names: string[]): Finding[] {
  if (names.length < 2) return [];
  return names.map((name) => {
    const others = names.slice(0, 4).filter((other) => other !== name);
    const more = names.length > 4 ? ` and ${names.length - 4} more` : "";
    return { name, kind: "reused", detail: `Same password as ${quoteSome(others.slice(0, 3))}${more}.` };
  });
}

/** Gathers the findings on a store's entries, one entry at a time. */
class HealthCheck {
  readonly recipientsUnknown: Health["recipients_unknown"] = [];
  private readonly findings: Finding[] = [];
  /** Passwords are compared by a keyed hash, so that they need not all be in memory at once. */
  private readonly hashKey = randomBytes(32);
  private readonly namesByPasswordHash = new Map<string, string[]>();
  private readonly twoYearsAgo = new Date().setFullYear(new Date().getFullYear() - 2);

  constructor(
    private readonly context: Context,
    private readonly store: Store,
    private readonly recipients: Recipients,
    private readonly exposure: Exposure,
    private readonly changedAt: (file: Ciphertext) => number,
  ) {}

  async take({ name, isOld, file, body, failure }: Opened): Promise<void> {
    const secret = body ? judgedPassword(body) : "";
    const hash = createHmac("sha256", this.hashKey).update(secret).digest("base64");
    if (file && secret !== "") await this.exposure.note(hash, file.bytes, isOld ? undefined : name);
    if (isOld) return;

    // A picture or a key file is whole, though it has no password to judge.
    if (failure && failure.code !== "not_text") this.note(name, "unreadable", `${failure.code}: ${failure.message}`);
    if (!file) return;
    this.checkAge(file);
    const { keyIds, hidesSome } = this.store.readersOf(file.bytes);
    if (keyIds.length > 0 || hidesSome) await this.checkRecipients(file);
    else if (!body && !failure) this.note(name, "unreadable", "gpg_error: The file is damaged or not encrypted.");

    const problem = body && seedProblem(body);
    if (problem) this.note(name, "bad_otp", problem);
    if (secret === "") return;
    await this.checkStrength(file, secret);
    this.namesByPasswordHash.getOrInsertComputed(hash, () => []).push(name);
  }

  /** All findings, with those that compare one entry with another. */
  conclude(): Finding[] {
    for (const [hash, names] of this.namesByPasswordHash) {
      const readers = this.exposure.formerReaders(hash);
      if (readers.length === 0) continue;
      const detail = `${readers.join(", ")} can still read a version that has this password. Rotate it.`;
      for (const name of names) this.note(name, "exposed", detail);
    }
    return [...this.findings, ...this.namesByPasswordHash.values().flatMap(reuseFindings)];
  }

  private note(name: string, kind: Finding["kind"], detail: string): void {
    this.findings.push({ name, kind, detail });
  }

  private checkAge(file: Ciphertext): void {
    const changed = this.changedAt(file);
    if (changed >= this.twoYearsAgo) return;
    this.note(file.name, "old", `Not changed since ${new Date(changed).toISOString().slice(0, 10)}.`);
  }

  private async checkStrength({ name, bytes }: Ciphertext, secret: string): Promise<void> {
    if (isCardOrPin(name, secret) || !(await this.context.strength.isWeak(secret, sha256(bytes)))) return;
    const advice = DIGITS.test(secret)
      ? "It has only digits. Rotate it, unless the site allows nothing else."
      : "Rotate it.";
    this.note(name, "weak", `Easy to guess. ${advice}`);
  }

  private async checkRecipients({ name, bytes }: Ciphertext): Promise<void> {
    try {
      const drift = await this.recipients.drift(bytes, folderOf(name));
      if (!drift) {
        this.recipientsUnknown.push({ name, detail: "unknown: its recipients are hidden." });
        return;
      }
      const differences: string[] = [];
      if (drift.extra.length > 0) differences.push(`also encrypted to ${drift.extra.join(", ")}`);
      if (drift.missing.length > 0) differences.push(`not encrypted to ${drift.missing.join(", ")}`);
      if (differences.length === 0) return;
      const detail = `Against its ${this.store.files.recipientsFile}, it is ${differences.join(" and ")}. Run reencrypt.`;
      this.note(name, "recipient_drift", detail);
    } catch (error) {
      if (!hasCode(error, "bad_recipient", "store_misconfigured", "symlink_refused")) throw error;
      this.recipientsUnknown.push({ name, detail: `unknown: ${error.message}` });
    }
  }
}

/** Gives the findings in the order of their entries. It judges no sealed value, since a finding tells something of it. */
export async function checkHealth(context: Context, subfolder: string): Promise<Health> {
  const store = context.stores.holding(subfolder);
  const names = await listEntries(context, subfolder);
  const histories = await historiesOf(store, names, context.call);
  const recipients = store.recipients(context.call);
  const exposure = new Exposure(context, store, recipients);
  const check = new HealthCheck(context, store, recipients, exposure, lastChanged(store.files, histories));

  const oldVersions = await exposure.suspects(names, histories);
  await openMany(context, [...names, ...oldVersions], "health", (opened) => check.take(opened));
  const findingsByName = Map.groupBy(check.conclude(), (finding) => finding.name);
  const findings = names.flatMap((name) => findingsByName.get(name) ?? []);
  const sealed = names.filter((name) => context.policy.levels.of(name) === "sealed").length;
  if (sealed > 0) {
    const advice = "The user can check them with `unix-pass-mcp check`.";
    context.call.warn(`The passwords and seeds of ${sealed} sealed entries were not checked. ${advice}`);
  }
  return { checked: names.length, sealed, findings, recipients_unknown: check.recipientsUnknown };
}
