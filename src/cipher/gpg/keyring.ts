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

function parseListing(listing: string): Key[] {
  const keys: Key[] = [];
  let key: Key | undefined;
  let primary: Key | undefined;
  for (const line of listing.split("\n")) {
    const [record = "", validity = "", , , id = "", , expiry, , , value = "", , uses = "", , , token] = line.split(":");
    if (["pub", "sub", "sec", "ssb"].includes(record)) {
      const expires = expiry ? new Date(Number(expiry) * 1000) : undefined;
      key = { id, validity, expires, uses, fingerprint: "", primaryFingerprint: "", keygrip: "" };
      if (record === "pub" || record === "sec") primary = key;
      // "#" marks a secret key that is kept offline.
      if (token !== "#") keys.push(key);
    } else if (key && record === "fpr") {
      key.fingerprint = value;
      key.primaryFingerprint = primary?.fingerprint ?? value;
    } else if (primary && record === "uid") primary.userId ??= value.replace(/\\x3a/g, ":");
    else if (key && record === "grp") key.keygrip = value;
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
    if (!/ (1\.\d+|2\.[01])\.\d+/.test(banner)) return banner;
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
    return parseListing((await this.gpg.run(["--with-colons", "--with-keygrip", ...args], call)).stdout.toString());
  }
}
