import { type Body, password, wholeText } from "./body.ts";
import { otpCode } from "./otp.ts";
import { namedValues } from "./seed.ts";

/** The parts of an entry that a reference can name. */
export type Part = "password" | "otp" | "body" | { field: string };

/** Empty if the entry has no such part. */
export function valueOfPart(body: Body, part: Part): string {
  if (part === "password") return password(body);
  if (part === "body") return wholeText(body);
  if (part === "otp") return otpCode(body).code;
  return namedValues(body, part.field)[0] ?? "";
}
