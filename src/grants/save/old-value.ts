// What an entry holds before a grant's own `save` replaces it.
import type { Part } from "../../entry/parts.ts";
import { mayBePassword } from "../../mask/pieces.ts";
import { hasCode, misconfigured } from "../../system/errors.ts";
import { quote } from "../../system/text.ts";
import type { Slot } from "../../vault/slots.ts";
import type { Operations } from "../../vault/vault.ts";

/** Line 1 of a key file, of JSON, of a kubeconfig or of an INI file. */
const OPENS_DOCUMENT = /^(-----BEGIN |[{[]$|apiVersion: |\[[\w .-]+\]$)/;

export const USE_BODY = "To replace the whole entry, the grant's `to` must end in ?body.";

/** Each text is empty if there is none. */
export interface OldValue {
  value: string;
  /** Is masked too. For a whole entry it is the password. For a password it is the whole entry, which may be one key. */
  related: string;
}

/** Throws if the grant would replace only the first line of a document. */
export async function readOldValue(vault: Operations<"uses">, { name, entry }: Slot, part: Part): Promise<OldValue> {
  if (entry.lineCount === 0) return { value: "", related: "" };
  const opened = await vault.openForUse([name], []);
  const read = opened.get(name);
  if (!read) throw new Error("The entry was not opened.");

  const value = read(part).trim();
  if (part === "body") {
    const password = read("password");
    return { value, related: mayBePassword(password) ? password : "" };
  }
  if (part !== "password") return { value, related: "" };
  if (entry.lineCount > 1 && OPENS_DOCUMENT.test(value)) {
    throw misconfigured(`${quote(name)} holds a document, of which the grant would replace only line 1.`, USE_BODY);
  }
  try {
    return { value, related: read("body") };
  } catch (error) {
    if (hasCode(error, "not_text")) return { value, related: "" };
    throw error;
  }
}
