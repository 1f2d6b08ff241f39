// Where in an entry a new secret goes, given the reference that names the place.
import type { Edit } from "../../entry/edit.ts";
import type { Part } from "../../entry/parts.ts";
import type { Reference } from "../../references/references.ts";
import type { Slot, SlotRequest } from "../../vault/slots.ts";
import type { Operations } from "../../vault/vault.ts";

/** Where an entry keeps a part. Its one-time codes come from a field. */
export function storedAs(part: Part): Exclude<Part, "otp"> {
  return part === "otp" ? { field: "otpauth" } : part;
}

/** Undefined for the password and for the whole entry. */
export function fieldOf(part: Part): string | undefined {
  const stored = storedAs(part);
  return typeof stored === "object" ? stored.field : undefined;
}

/** Only the grants file may have a value replaced. The model can only add one. */
function modeFor(part: Part, source: SlotRequest["source"]): SlotRequest["mode"] {
  if (source === "grant") return "replace";
  return part === "body" ? "create" : "add";
}

/** Throws if a value could not be saved at the reference. */
export function openSlotFor(
  vault: Operations<"uses">,
  { name, part }: Reference,
  source: SlotRequest["source"],
): Promise<Slot> {
  return vault.openSlot({
    name,
    field: fieldOf(part),
    mode: modeFor(part, source),
    source,
    isBody: part === "body",
    fix: "`save` replaces no value: choose another name or field.",
  });
}

/** The edit that stores a value. One of several lines, such as a key file, becomes the whole of a new entry. */
export function editFor(part: Part, value: string, { entry }: Slot): Edit | { text: string } {
  if (typeof part === "object") return { set: { [part.field]: value } };
  if (part === "otp") return { otpUri: value };
  const isWholeEntry = part === "body" || (value.includes("\n") && entry.lineCount === 0);
  return isWholeEntry ? { text: `${value}\n` } : { password: value };
}
