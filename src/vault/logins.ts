import { type Body, password } from "../entry/body.ts";
import type { Login as Facts, Site, SiteMatch } from "../entry/login.ts";
import { bestFit, candidatesFor, describeSite, loginOf, parseAddress } from "../entry/login.ts";
import type { EntryName } from "../entry/names.ts";
import { otpCode } from "../entry/otp.ts";
import type { Outline } from "../policy/outline.ts";
import type { Call } from "../system/call.ts";
import { hasCode, invalid, PassError, toPassError } from "../system/errors.ts";
import { quote, quoteSome, sha256 } from "../system/text.ts";
import type { Context } from "./context.ts";
import { listEntries, resolveEntry } from "./list.ts";
import { checkStillAsApproved, openToShow, warnIfUnclear } from "./read.ts";
import type { Login } from "./results.ts";

const MAX_CANDIDATES = 20;

/** An entry that has been opened, and how well it fits an address. */
export interface Candidate extends Facts {
  name: EntryName;
  digest: string;
  outline: Outline;
  fit: SiteMatch;
  closeness: number;
}

async function examine({ stores, policy, call }: Context, name: EntryName, address: Site): Promise<Candidate> {
  const permit = policy.permitInspect(name);
  const file = stores.entry(name);
  const outline = await stores.open(permit, file, call);
  const login = outline.login();
  return { ...login, ...bestFit(login.sites, address), name, digest: sha256(file.bytes), outline };
}

/** Throws `ambiguous` if one of these has a name that may or may not stand for the address. */
function checkClear(candidates: Candidate[], address: Site): void {
  const found = candidates.find(({ unclear }) => bestFit(unclear, address).fit !== "none");
  if (!found) return;
  const cause = `${quote(found.name)} may be for this site, but has no url field that says so.`;
  throw new PassError("ambiguous", cause, "Ask the user, and add a `url` field.");
}

function severalFit(names: string[]): PassError {
  return new PassError("ambiguous", `Several logins may fit this site: ${quoteSome(names)}.`, "Give one as `name`.");
}

async function searchFor(context: Context, address: Site, username: string | undefined): Promise<Candidate> {
  const opened: Candidate[] = [];
  const failures: PassError[] = [];
  const isWanted = (each: Candidate): boolean =>
    username === undefined || each.username === null || each.username === username;
  for (const names of candidatesFor(address, await listEntries(context, ""))) {
    if (opened.some((each) => each.fit === "own" && isWanted(each))) break;
    if (names.length > MAX_CANDIDATES) throw severalFit(names);
    for (const name of names as EntryName[]) {
      try {
        opened.push(await examine(context, name, address));
      } catch (error) {
        if (!hasCode(error, "no_secret_key", "gpg_error", "too_large")) throw error;
        failures.push(toPassError(error).about(`${quote(name)} may be for this site, and could not be read.`));
      }
    }
  }
  const best = Math.max(1, ...opened.filter(isWanted).map(({ closeness }) => closeness));
  const closest = opened.filter((each) => isWanted(each) && each.closeness === best);
  if (closest.length > 1) throw severalFit(closest.map(({ name }) => name));
  if (closest[0]) {
    for (const { message } of failures) context.call.warn(message);
    return closest[0];
  }
  checkClear(opened, address);
  const mayFitOverHttps = address.isHttp && opened.length > 0;
  const cause = `No entry is for this site${mayFitOverHttps ? " over plain http" : ""}.`;
  const fix = "Check the address: never use the login of a similar-looking site. Use find if it is filed otherwise.";
  throw failures[0] ?? new PassError("not_found", cause, fix);
}

/** The entry for an address: the one that is named, or else the closest. It is the same whatever is cached. */
export async function loginFor(context: Context, address: Site, given?: string, username?: string): Promise<Candidate> {
  const found = await (given === undefined
    ? searchFor(context, address, username)
    : examine(context, resolveEntry(context, given), address));
  context.call.record.name = found.name;
  if (found.fit !== "none") return found;
  checkClear([found], address);
  const fix = "Check the address. If it is right, the user can add it to the entry as a `url` field.";
  throw new PassError("wrong_site", `${quote(found.name)} is not for this site.`, fix);
}

function otpOf(body: Body, call: Call): Login["otp"] {
  try {
    const { code, seconds_remaining } = otpCode(body);
    return { code, seconds_remaining };
  } catch (error) {
    if (hasCode(error, "invalid_otpauth")) call.warn(error.message);
    else if (!hasCode(error, "no_otpauth")) throw error;
    return null;
  }
}

async function openFor(context: Context, site: string, given: string | undefined): Promise<[Body, EntryName]> {
  const address = parseAddress(site);
  const { name, digest, outline, fit } = await loginFor(context, address, given);
  const place = { address: describeSite(address), isForeign: fit !== "own", purpose: "signIn" as const };
  const permit = await context.policy.permitShow([name], "login", context.call, digest, place);
  checkStillAsApproved(context, name, digest);
  return [outline.openWith(permit), name];
}

function openLoginToShow(context: Context, site?: string, given?: string): Promise<[Body, EntryName]> {
  if (site !== undefined) return openFor(context, site, given);
  if (given !== undefined) return openToShow(context, given, "login");
  throw invalid("Give `site` or `name`.");
}

export async function showLogin(context: Context, site: string | undefined, given?: string): Promise<Login> {
  const [body, name] = await openLoginToShow(context, site, given);
  const { username } = loginOf(name, body);
  warnIfUnclear(body, context.call);
  return { name, username, password: password(body), otp: otpOf(body, context.call) };
}
