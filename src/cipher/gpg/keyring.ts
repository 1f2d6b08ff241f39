import type { Call, CallRecord } from "../../system/call.ts";
import { PassError } from "../../system/errors.ts";
import type { Gpg } from "./gpg.ts";
import { HIDDEN, recipientKeyIds } from "./packets.ts";

/** A primary key or a subkey. */
export interface Key {
  id: string;
  fingerprint: string;
  primaryFingerprint: string;
  /** A Kyber key has two, with a comma between. */
  keygrip: string;
  /** The first user ID. Only a primary key has one. */
  userId?: string;
  /** gpg's letter: `e` expired, `r` revoked, and so on. */
  validity: string;
  expires: Date | undefined;
  /** `e` encrypts and `s` signs. */
  uses: string;
}

/** The fields that we use of one line of `--with-colons`. GnuPG's doc/DETAILS numbers them from 1. */
type ListingLine = Record<"type" | "validity" | "id" | "expiry" | "value" | "uses" | "token", string>;

const BEFORE_GNUPG_2_2 = / (1\.\d+|2\.[01])\.\d+/;

function parseLine(line: string): ListingLine {
  const fields = line.split(":");
  const field = (number: number): string => fields[number - 1] ?? "";
  return {
    type: field(1),
    validity: field(2),
    id: field(5),
    expiry: field(7),
    value: field(10),
    uses: field(12),
    token: field(15),
  };
}

/** A key's line is followed by lines with its fingerprint, its keygrip and its user IDs. */
function parseListing(listing: string): Key[] {
  const keys: Key[] = [];
  let key: Key | undefined;
  let primary: Key | undefined;
  for (const line of listing.split("\n")) {
    const { type, validity, id, expiry, value, uses, token } = parseLine(line);
    switch (type) {
      case "pub":
      case "sec":
      case "sub":
      case "ssb": {
        const expires = expiry ? new Date(Number(expiry) * 1000) : undefined;
        key = { id, validity, expires, uses, fingerprint: "", primaryFingerprint: "", keygrip: "" };
        if (type === "pub" || type === "sec") primary = key;
        // "#" marks a secret key that is kept offline.
        if (token !== "#") keys.push(key);
        break;
      }
      case "fpr":
        if (!key) break;
        key.fingerprint = value;
        key.primaryFingerprint = primary?.fingerprint ?? value;
        break;
      case "grp":
        if (key) key.keygrip = value;
        break;
      case "uid":
        if (primary) primary.userId ??= value.replaceAll("\\x3a", ":");
        break;
    }
  }
  return keys;
}

/** The keys that gpg knows. */
export class Keyring {
  private readonly secretKeysByCall = new WeakMap<CallRecord, Promise<Key[]>>();

  constructor(private readonly gpg: Gpg) {}

  /** The first line of `gpg --version`. Throws if that version is too old. */
  async gpgVersion(call: Call): Promise<string> {
    const [banner = ""] = (await this.gpg.tool("gpg", ["--version"], call)).split("\n");
    if (!BEFORE_GNUPG_2_2.test(banner)) return banner;
    throw new PassError("gpg_missing", `${banner} is too old.`, "Install GnuPG 2.2 or later.");
  }

  publicKeys(recipient: string, call: Call): Promise<Key[]> {
    return this.list(["--list-keys", "--", recipient], call);
  }

  /** Whose each key is: the user ID and the fingerprint of its primary key, or its own ID if gpg does not know it. */
  async ownersOf(keyIds: string[], call: Call): Promise<string[]> {
    const keys = keyIds.length > 0 ? await this.list(["--list-keys", "--", ...keyIds], call) : [];
    return keyIds.map((id) => {
      const { primaryFingerprint } = keys.find((key) => key.id === id) ?? {};
      const primary = keys.find((key) => key.fingerprint === primaryFingerprint);
      return primary ? `${primary.userId ?? "key"} (${primary.fingerprint})` : id;
    });
  }

  /** gpg is asked once for each call. */
  secretKeys(call: Call): Promise<Key[]> {
    return this.secretKeysByCall.getOrInsertComputed(call.record, () => this.list(["--list-secret-keys"], call));
  }

  /** For after the agent has died, when the listing may lack keys. */
  forget(call: Call): void {
    this.secretKeysByCall.delete(call.record);
  }

  /** The user's secret keys that may open a message encrypted to `keyIds`. */
  async ownKeysAmong(keyIds: string[], call: Call): Promise<Key[]> {
    const hidden = keyIds.includes(HIDDEN);
    return (await this.secretKeys(call)).filter((key) => keyIds.includes(key.id) || (hidden && key.uses.includes("e")));
  }

  ownKeysFor(message: Buffer, call: Call): Promise<Key[]> {
    return this.ownKeysAmong(recipientKeyIds(message), call);
  }

  private async list(args: string[], call: Call): Promise<Key[]> {
    const { stdout } = await this.gpg.run(["--with-colons", "--with-keygrip", ...args], call);
    return parseListing(stdout.toString());
  }
}
