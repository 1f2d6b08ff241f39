import type { Key } from "../../cipher/gpg/keyring.ts";
import { hasCode, problemOf } from "../../system/errors.ts";
import { statOf } from "../../system/files.ts";
import { quote } from "../../system/text.ts";
import { firstOwnEntry } from "../unlock.ts";
import type { Examination } from "./checks.ts";

const EXPIRY_NOTICE_MS = 30 * 24 * 60 * 60 * 1000;

export async function checkGpg({ keyring, settings: { gnupgHome }, report, call }: Examination): Promise<string> {
  const version = await keyring.gpgVersion(call);
  const fix = "Set GNUPGHOME, import your key with `gpg --import`, or make one with `gpg --full-generate-key`.";
  if (!statOf(gnupgHome)) report(`There is no secret key, since ${quote(gnupgHome)} does not exist.`, fix, true);
  return version;
}

export async function checkAgent(examination: Examination): Promise<string | undefined> {
  const { agent, settings, facts, report, call } = examination;
  try {
    await agent.require(call);
  } catch (error) {
    if (!hasCode(error, "agent_unavailable")) throw error;
    return report(error.cause, problemOf(error).fix, settings.requireAgent);
  }
  facts.hasAgent = true;
  const sample = await firstOwnEntry(examination, facts.names);
  if (sample) facts.keyStates = await agent.statesFor(sample.bytes, call);
  return "gpg-agent answers";
}

/** The first date within the notice on which one of the chosen keys, or its primary key, expires. */
function nearExpiry(keys: Key[], chosenIds: string[]): string | undefined {
  const chosen = keys.filter(({ id }) => chosenIds.includes(id));
  const needed = keys.filter((key) =>
    chosen.some((each) => each === key || each.primaryFingerprint === key.fingerprint),
  );
  const soon = needed.find(({ expires }) => expires && expires.getTime() - Date.now() < EXPIRY_NOTICE_MS);
  return soon?.expires?.toISOString().slice(0, 10);
}

/** Tries each recipient as a write would. */
export async function checkKeys(examination: Examination): Promise<string | undefined> {
  const { store, keyring, settings, facts, report, call } = examination;
  if (!facts.exists || !facts.hasAgent) return undefined;
  const failed = (error: unknown): undefined => report(problemOf(error).cause, problemOf(error).fix);
  const recipients = store.recipients(call);
  for (const folder of Object.keys(facts.recipientsByFolder)) await recipients.of(folder).catch(failed);
  const listed = new Set(Object.values(facts.recipientsByFolder).flat());
  let ownsOne = listed.size === 0;
  for (const id of settings.recipientOverride.length > 0 ? settings.recipientOverride : listed) {
    const keys = await keyring.publicKeys(id, call);
    const chosen = await recipients.keysFor([id]).catch(failed);
    const expires = nearExpiry(keys, chosen ?? []);
    if (expires)
      report(`The key of ${quote(id)} expires on ${expires}.`, "Have its owner run `gpg --quick-set-expire`.");
    ownsOne ||= (await keyring.ownKeysAmong(chosen ?? keys.map((key) => key.id), call)).length > 0;
  }
  if (facts.names.length > 0 ? facts.keyStates.length === 0 : !ownsOne) {
    const cause = `There is no secret key for this store in ${quote(settings.gnupgHome)}.`;
    report(cause, "Set GNUPGHOME, or import yours with `gpg --import`.", true);
  }
  return `${listed.size} recipient(s); your key is ${facts.keyStates[0] ?? "not yet in use"}`;
}

export async function checkPinentry({ agent, machine, facts, report }: Examination): Promise<string | undefined> {
  if (!facts.exists || !facts.hasAgent) return undefined;
  const { program, kind, usable } = await agent.pinentry();
  const summary = `${program ?? "none"} (${kind})`;
  if (usable) return summary;
  const isNeeded = facts.keyStates.some((state) => state !== "unprotected") || (machine.hasDesktop && kind === "tty");
  if (!isNeeded) return `${summary}; not needed for a key with no passphrase`;
  const causes = { tty: "works only in a terminal, which the server does not have", missing: "is missing" };
  const cause = kind === "tty" || kind === "missing" ? causes[kind] : "has no desktop to open on";
  const graphical = "on a desktop, set pinentry-program in gpg-agent.conf to pinentry-gnome3, -qt or -mac";
  report(`The pinentry ${quote(program ?? "")} ${cause}.`, `Run \`unix-pass-mcp unlock\` first; or, ${graphical}.`);
  return summary;
}
