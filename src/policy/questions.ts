// The words that a person reads before approving. A caller chooses among them, and writes none.
import type { CallRecord } from "../system/call.ts";
import { nameLines, type Prompt } from "../system/dialog.ts";
import { printable, quote, shellWord } from "../system/text.ts";

/** What of an entry the model would see. */
export const DISCLOSURES = {
  password: "SEE the password of",
  login: "SEE the password and one-time codes of",
  code: "SEE a one-time code of",
  seed: "SEE the seed that makes every one-time code of",
  field: "SEE a field of",
  labels: "SEE the field names of",
  all: "SEE everything in",
  search: "SEE matching lines, passwords included, of",
  health: "LEARN which passwords are weak or reused, of",
};

export type Disclosure = keyof typeof DISCLOSURES;

/** Where a login is to be used, and for what. */
export interface LoginTarget {
  address: string;
  /** Whether the entry does not name the address. */
  isForeign: boolean;
  purpose: keyof typeof PURPOSES;
  /** Whether the password could be guessed, which masking lets the model try. */
  isWeak?: boolean;
}

const PURPOSES = {
  signIn: "SIGN IN with",
  signUp: "SIGN UP, with a new password in",
  rotate: "REPLACE the password of",
};

/** One thing that needs approval. */
export type ApprovalItem = { names: string[] } & (
  | { kind: "see"; disclosure: Disclosure }
  | { kind: "share"; keys: string[] }
  | { kind: "shareFolder"; keys: string[] }
  | { kind: "move"; to: string[] }
  | { kind: "replace"; what: "password" | "entry" }
  | { kind: "saveFor"; sites: string[] }
  | { kind: "signIn"; place: LoginTarget }
  | { kind: "site"; sites: string[] }
  | { kind: "grant"; grant: string; to: string[] }
  | { kind: "guessable" }
  | { kind: "restore" }
);

const NAMES_SHOWN = 4;
const TO_THE_MODEL = "What it sees goes to its AI provider, and stays in the chat.";
const BY_COMPARING = "It sees no password, but learns if one is the same as one that it knows.";

/** Our own words, or a name, which is always shown in quotes. */
type Phrase = string | { name: string };

function quoted(name: string): Phrase {
  return { name };
}

function listed(names: string[]): Phrase[] {
  const more = names.length > NAMES_SHOWN ? [`      and ${names.length - NAMES_SHOWN} more`] : [];
  return [...names.slice(0, NAMES_SHOWN).map(quoted), ...more];
}

function entries(action: string, names: string[]): Phrase[] {
  return [`${action} ${names.length === 1 ? "this entry" : `${names.length} entries`}:`, ...listed(names)];
}

function phrasesFor(item: ApprovalItem): Phrase[] {
  const { names } = item;
  switch (item.kind) {
    case "see":
      return [
        ...entries(DISCLOSURES[item.disclosure], names),
        item.disclosure === "health" ? BY_COMPARING : TO_THE_MODEL,
      ];
    case "share":
      return [...entries("SHARE", names), "with a key that cannot read it now, for good:", ...listed(item.keys)];
    case "shareFolder":
      return [
        "SHARE all that is saved from now on in",
        ...listed(names.map((name) => `${name}/`)),
        "with",
        ...listed(item.keys),
      ];
    case "move":
      return [
        ...entries("MOVE or COPY", names),
        "to",
        ...listed(item.to),
        "From then on, what you allow for the new name holds for its secrets.",
      ];
    case "replace":
      return entries(item.what === "password" ? "REPLACE the password of" : "REPLACE all of", names);
    case "saveFor":
      return [...entries("SAVE a new secret in", names), "It could then also be sent to:", ...listed(item.sites)];
    case "signIn": {
      const { address, isForeign, purpose, isWeak } = item.place;
      const lines = [...entries(PURPOSES[purpose], names), "at", quoted(address)];
      if (isForeign) lines.push("The entry does not name this address. It may be someone else's.");
      if (isWeak)
        lines.push("Its password is weak or a PIN. Once it is used, the assistant could find it by trying guesses.");
      return lines;
    }
    case "site":
      return [...entries("ADD A SITE to", names), "The password could then be sent to:", ...item.sites.map(quoted)];
    case "grant":
      return [
        "USE the grant",
        quoted(item.grant),
        ...(names.length > 0 ? entries("which sends", names) : []),
        "to",
        ...listed(item.to),
      ];
    case "guessable":
      return entries("SET a password short enough for it to guess, in", names);
    case "restore":
      return [
        ...entries("RESTORE an old version of", names),
        "It has since been moved, or changed by other means.",
        "If you hid it, this would bring it back within reach.",
      ];
  }
}

function phrasesForAll(items: ApprovalItem[]): Phrase[] {
  return items.flatMap((item, index) => (index === 0 ? phrasesFor(item) : ["", "and to", ...phrasesFor(item)]));
}

/** The items on one line, which ends in a full stop. */
export function summaryOf(items: ApprovalItem[]): string {
  const words = phrasesForAll(items).map((phrase) => (typeof phrase === "string" ? phrase.trim() : quote(phrase.name)));
  const line = words.filter((word) => word !== "").join(" ");
  return line.endsWith(".") ? line : `${line}.`;
}

/** One question for all the items of a call: for a dialog, and on one line with what matters first. */
export function questionFor(client: string, items: ApprovalItem[]): Prompt & { oneLine: string } {
  // The client names itself, so its name gets no room for a sentence or a tag.
  const who = printable(client.replace(/[<>&]/g, "").slice(0, 40));
  const lines = phrasesForAll(items).flatMap((phrase) =>
    typeof phrase === "string" ? phrase : nameLines(phrase.name),
  );
  return {
    title: "Allow this in your password store?",
    lines: [`The AI assistant in ${who} wants to`, "", ...lines],
    oneLine: `The AI wants to ${summaryOf(items)}`,
  };
}

/** How the person can make a call's change with `pass`. */
export function withPass({ action, name, dst }: CallRecord): string {
  const entry = shellWord(name ?? "");
  const target = shellWord(String(dst));
  if (action === "mv" || action === "cp") return `\`pass ${action} -- ${entry} ${target}\``;
  if (action === "init" || action === "reencrypt") return `\`pass init${name ? ` -p ${entry}` : ""} KEY...\``;
  if (action === "git_pull") return "`pass git pull --rebase`";
  if (action === "restore" || action === "undo") return "`pass git log` and `pass git checkout`, if the store has git";
  return `\`pass ${action === "generate" ? "generate -i" : "edit"} -- ${entry}\``;
}
