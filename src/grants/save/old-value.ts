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

export interface Former {
  /** Empty if there is none. */
  value: string;
  /** For a whole entry, its password. For a password, the whole entry, which may be a value that was saved in its place. */
  also: string;
}

export async function readFormer(vault: Operations<"uses">, { name, entry }: Slot, part: Part): Promise<Former> {
  if (entry.lineCount === 0) return { value: "", also: "" };
  const opened = (await vault.openForUse([name], [])).get(name)!;
  const value = opened(part).trim();
  if (part === "body") return { value, also: mayBePassword(opened("password")) ? opened("password") : "" };
  if (part !== "password") return { value, also: "" };
  if (entry.lineCount > 1 && OPENS_DOCUMENT.test(value))
    throw misconfigured(`${quote(name)} holds a document, of which the grant would replace only line 1.`, USE_BODY);
  try {
    return { value, also: opened("body") };
  } catch (error) {
    if (hasCode(error, "not_text")) return { value, also: "" };
    throw error;
  }
}
