import type { Call } from "../../system/call.ts";
import { type Check, type Report, reportError } from "../../system/checks.ts";
import { hasCode, problemOf } from "../../system/errors.ts";
import { statOf } from "../../system/files.ts";
import { quote } from "../../system/text.ts";
import type { Diagnosis, KeyStatus, Pinentry, StoreFacts } from "../keys.ts";
import { type KeyState, opensWithoutAsking } from "./agent.ts";
import type { Key } from "./keyring.ts";
import type { GpgParts } from "./keys.ts";

const EXPIRY_NOTICE_MS = 30 * 24 * 60 * 60 * 1000;
const NO_PINENTRY: Pinentry = { program: null, kind: "missing", usable: false };

const WHY_UNUSABLE: Record<Pinentry["kind"], string> = {
  tty: "works only in a terminal, which the server does not have",
  missing: "is missing",
  gui: "has no desktop to open on",
  unknown: "has no desktop to open on",
};

/** The date, if it is near, on which one of the chosen keys or its primary key expires. */
function nearExpiry(keys: Key[], chosenIds: string[]): string | undefined {
  const chosen = keys.filter((key) => chosenIds.includes(key.id));
  const needed = new Set(chosen.flatMap((key) => [key.fingerprint, key.primaryFingerprint]));
  for (const { fingerprint, expires } of keys) {
    const isSoon = expires !== undefined && expires.getTime() - Date.now() < EXPIRY_NOTICE_MS;
    if (isSoon && needed.has(fingerprint)) return expires.toISOString().slice(0, 10);
  }
  return undefined;
}

/** What `doctor` and `store_info` check of GnuPG. */
export class GpgDiagnosis implements Diagnosis {
  readonly program: Check = { topic: "gpg", isPrerequisite: true, run: (report) => this.checkGpg(report) };
  readonly keys: Check[] = [
    { topic: "agent", isQuick: true, run: (report) => this.checkAgent(report) },
    { topic: "keys", run: (report) => this.checkKeys(report) },
    { topic: "pinentry", run: (report) => this.checkPinentry(report) },
  ];

  private hasAgent = false;
  /** Of the user's keys for the first entry that they can read. */
  private keyStates: KeyState[] = [];

  constructor(
    private readonly parts: GpgParts,
    private readonly store: StoreFacts,
    private readonly call: Call,
  ) {}

  async status(): Promise<KeyStatus> {
    const pinentry = await this.parts.agent.pinentry().catch(() => NO_PINENTRY);
    const isUnlocked = this.keyStates.some(opensWithoutAsking);
    const needsUnlocking = !isUnlocked && !pinentry.usable && this.keyStates.includes("locked");
    return { hasAgent: this.hasAgent, isUnlocked, needsUnlocking, pinentry };
  }

  private async checkGpg(report: Report): Promise<string> {
    const { gnupgHome } = this.parts.gpg.settings;
    const version = await this.parts.keyring.gpgVersion(this.call);
    if (!statOf(gnupgHome)) {
      const fix = "Set GNUPGHOME, import your key with `gpg --import`, or make one with `gpg --full-generate-key`.";
      report(`There is no secret key, since ${quote(gnupgHome)} does not exist.`, fix, true);
    }
    return version;
  }

  private async checkAgent(report: Report): Promise<string | undefined> {
    const { agent, gpg } = this.parts;
    try {
      await agent.require(this.call);
    } catch (error) {
      if (!hasCode(error, "agent_unavailable")) throw error;
      report(error.cause, problemOf(error).fix, gpg.settings.requireAgent);
      return undefined;
    }
    this.hasAgent = true;
    const message = await this.store.firstOwnMessage();
    if (message) this.keyStates = await agent.statesFor(message, this.call);
    return "gpg-agent answers";
  }

  private async checkKeys(report: Report): Promise<string | undefined> {
    if (!this.store.exists() || !this.hasAgent) return undefined;
    const { recipientOverride, gnupgHome } = this.parts.gpg.settings;
    const listed = await this.store.recipients(report);
    let ownsRecipient = listed.length === 0;
    for (const recipient of recipientOverride.length > 0 ? recipientOverride : listed) {
      const keyIds = await this.checkRecipient(recipient, report);
      ownsRecipient ||= await this.parts.cipher.ownsAny(keyIds, this.call);
    }
    const hasSecretKey = this.store.hasEntries() ? this.keyStates.length > 0 : ownsRecipient;
    if (!hasSecretKey) {
      const cause = `There is no secret key for this store in ${quote(gnupgHome)}.`;
      report(cause, "Set GNUPGHOME, or import yours with `gpg --import`.", true);
    }
    return `${listed.length} recipient(s); your key is ${this.keyStates[0] ?? "not yet in use"}`;
  }

  /** Tries a recipient as a write would. Gives the IDs of the keys that gpg chose, or of all if it refused. */
  private async checkRecipient(recipient: string, report: Report): Promise<string[]> {
    const keys = await this.parts.keyring.publicKeys(recipient, this.call);
    try {
      const chosenIds = await this.parts.cipher.keysFor([recipient], this.call);
      const date = nearExpiry(keys, chosenIds);
      const fix = "Have its owner run `gpg --quick-set-expire`.";
      if (date) report(`The key of ${quote(recipient)} expires on ${date}.`, fix);
      return chosenIds;
    } catch (error) {
      reportError(report, error);
      return keys.map((key) => key.id);
    }
  }

  private async checkPinentry(report: Report): Promise<string | undefined> {
    if (!this.store.exists() || !this.hasAgent) return undefined;
    const { program, kind, usable } = await this.parts.agent.pinentry();
    const summary = `${program ?? "none"} (${kind})`;
    if (usable) return summary;
    const hasPassphrase = this.keyStates.some((state) => state !== "unprotected");
    const isWrongForDesktop = this.parts.gpg.programs.hasDesktop && kind === "tty";
    if (!hasPassphrase && !isWrongForDesktop) return `${summary}; not needed for a key with no passphrase`;
    const graphical = "on a desktop, set pinentry-program in gpg-agent.conf to pinentry-gnome3, -qt or -mac";
    const fix = `Run \`unix-pass-mcp unlock\` first; or, ${graphical}.`;
    report(`The pinentry ${quote(program ?? "")} ${WHY_UNUSABLE[kind]}.`, fix);
    return summary;
  }
}
