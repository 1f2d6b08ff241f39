import { type Body, fieldValues, password } from "../entry/body.ts";
import { USERNAME_FIELDS } from "../entry/labels.ts";
import { leafOf } from "../entry/names.ts";
import { otpCode } from "../entry/otp.ts";
import type { Call } from "../system/call.ts";
import { hasCode, PassError } from "../system/errors.ts";
import { quoteSome } from "../system/text.ts";
import type { Context } from "./context.ts";
import { listEntries } from "./list.ts";
import { openToShow } from "./read.ts";
import type { Gives, Login, Of } from "./results.ts";
import { closestEntries, hostOf } from "./sites.ts";

type Wanted = { name: string } | { site: string };

async function entryForSite(context: Context, site: string): Promise<string> {
  const names = await closestEntries(site, await listEntries(context, ""));
  if (names.length === 1) return names[0]!;
  if (names.length > 1) {
    throw new PassError("ambiguous", `Several logins fit this site: ${quoteSome(names)}.`, "Give one as `name`.");
  }
  const fix = "Check the address: never use the login of a similar-looking site. Use find if it is filed otherwise.";
  throw new PassError("not_found", "No entry has this site's host in its path.", fix);
}

function usernameOf(name: string, body: Body): string | null {
  const written = USERNAME_FIELDS.map((key) => fieldValues(body, key)[0]).find(Boolean);
  return written ?? (hostOf(name).isLeaf ? null : leafOf(name));
}

function otpOf(body: Body, call: Call): Of<typeof Login>["otp"] {
  try {
    const { code, seconds_remaining } = otpCode(body);
    return { code, seconds_remaining };
  } catch (error) {
    if (hasCode(error, "invalid_otpauth")) call.warn(error.message);
    else if (!hasCode(error, "no_otpauth")) throw error;
    return null;
  }
}

export async function showLogin(context: Context, wanted: Wanted): Gives<typeof Login> {
  const given = "name" in wanted ? wanted.name : await entryForSite(context, wanted.site);
  const [body, name] = await openToShow(context, given, "login");
  return { name, username: usernameOf(name, body), password: password(body), otp: otpOf(body, context.call) };
}
