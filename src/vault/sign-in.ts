// What the browser may fill in, and where. These give sealed values, so only `browser/` gets them, and masks them.
import { setTimeout as sleep } from "node:timers/promises";
import type { Site } from "../entry/login.ts";
import { type EntryName } from "../entry/names.ts";
import { parseRules } from "../entry/password-rules.ts";
import type { Views } from "../policy/permits.ts";
import type { Place } from "../policy/questions.ts";
import { SUBJECTS } from "../store/history/subjects.ts";
import { hasCode, invalid, PassError } from "../system/errors.ts";
import { matchesWhole } from "../system/patterns.ts";
import { quote } from "../system/text.ts";
import { type Context, change } from "./context.ts";
import { resolveEntry } from "./list.ts";
import { type Candidate, loginFor } from "./logins.ts";
import { openSlot, type Slot } from "./slots.ts";
import { alreadyExists, newPassword } from "./write.ts";

/** Where a form is, as the browser reports it. */
export interface Spot {
  origin: string;
  /** That of the tab's own page, which differs for a form in a frame. */
  pageOrigin: string;
  /** The addresses that the form can be sent to. */
  targets: string[];
}

interface Wanted {
  name?: string | undefined;
  username?: string | undefined;
}

interface Renewal extends Wanted {
  /** What the form's username field holds already. */
  typed: string | undefined;
  needsCurrent: boolean;
  rules?: string | undefined;
  /** Of each field for the new password. A length of -1 is none. */
  limits: { minLength: number; maxLength: number; rules: string; pattern: string }[];
}

interface Opened {
  name: EntryName;
  username: string | null;
  current: () => string;
  /** Only for an entry that has a seed. */
  code?: (() => Promise<string>) | undefined;
  fresh?: string;
  change?: string;
}

/** A code with less time than this may run out on its way. */
const CODE_SECONDS = 4;

function wrongSite(cause: string): PassError {
  return new PassError("wrong_site", cause, "Nothing was filled in. Tell the user.");
}

async function addressOf(origin: string): Promise<Site> {
  if (!/^https?:/.test(origin)) throw wrongSite("The page or its frame has no web origin.");
  return (await import("../entry/login.ts")).parseAddress(origin);
}

/** Throws if the form would send the password to a domain that these sites do not name, or in clear. */
async function placeOf({ origin, pageOrigin, targets }: Spot, sites: Site[]): Promise<Place> {
  const { bestFit, describeSite, domainOf, fitOf } = await import("../entry/login.ts");
  for (const target of targets.filter((each) => !each.startsWith("javascript:"))) {
    const address = await addressOf(target);
    const isNamed = (site: Site): boolean =>
      fitOf({ ...site, host: domainOf(site.host), port: undefined }, address) !== "none";
    if (!sites.some(isNamed)) throw wrongSite(`The form would send the password to ${describeSite(address)}.`);
  }
  const addresses = await Promise.all([...new Set([origin, pageOrigin])].map(addressOf));
  const isOwn = (address: Site): boolean => bestFit(sites, address).fit === "own";
  const shown = addresses.filter((address, index) => index === 0 || !isOwn(address));
  return { address: shown.map(describeSite).join(" in a frame of "), isForeign: !addresses.every(isOwn) };
}

async function open(context: Context, spot: Spot, { name, username }: Wanted): Promise<[Candidate, Views["fill"]]> {
  const address = await addressOf(spot.origin);
  // An entry is usually filed under the page's site, and names that of its sign-in frame in a field.
  const login = await loginFor(context, address, name, username).catch(async (error: unknown) => {
    if (name !== undefined || spot.pageOrigin === spot.origin || !hasCode(error, "not_found")) throw error;
    return loginFor(context, address, (await loginFor(context, await addressOf(spot.pageOrigin), name, username)).name);
  });
  const permit = await context.policy.permitFill(
    login.name,
    login.digest,
    await placeOf(spot, login.sites),
    context.call,
  );
  return [login, login.outline.openWith(permit)];
}

async function codeWithTimeLeft({ code }: Views["fill"]): Promise<string> {
  const { seconds_remaining } = code();
  if (seconds_remaining < CODE_SECONDS) await sleep(seconds_remaining * 1000);
  return code().code;
}

function opened({ name, username, outline }: Candidate, view: Views["fill"], wanted: Wanted): Opened {
  const { password } = view;
  const current = (): string => {
    if (password() !== "") return password();
    throw new PassError("not_found", `${quote(name)} has no password.`, "Have the user set it, with ask_secret.");
  };
  return {
    name,
    username: wanted.username ?? username,
    current,
    code: outline.seed === "present" ? () => codeWithTimeLeft(view) : undefined,
  };
}

export async function openLogin(context: Context, spot: Spot, wanted: Wanted): Promise<Opened> {
  return opened(...(await open(context, spot, wanted)), wanted);
}

export async function openCode(context: Context, spot: Spot, wanted: Wanted): Promise<{ name: string; code: string }> {
  const [{ name }, view] = await open(context, spot, wanted);
  return { name, code: await codeWithTimeLeft(view) };
}

/** Rules that a page has written wrongly are passed over, as a browser does. */
function isWellFormed(rules: string): boolean {
  try {
    return Boolean(parseRules(rules));
  } catch {
    return false;
  }
}

function passwordFor(context: Context, { rules: given = "", limits }: Renewal): ReturnType<typeof newPassword> {
  const lengths = limits.flatMap(({ minLength, maxLength }) => [`minlength: ${minLength}`, `maxlength: ${maxLength}`]);
  const rules = [given, ...[...lengths, ...limits.map((field) => field.rules)].filter(isWellFormed)].filter(Boolean);
  // A pattern can only be tried. Most that a password misses forbid some symbols.
  for (let attempt = 0; attempt < 40; attempt++) {
    const made = newPassword(context, { rules, noSymbols: attempt >= 30 });
    if (limits.every(({ pattern }) => !pattern || matchesWhole(pattern, made.value) !== false)) return made;
  }
  const patterns = [...new Set(limits.map(({ pattern }) => quote(pattern.slice(0, 200))))].join(" and ");
  throw invalid(`The field takes only passwords that match ${patterns}.`, "Say that in `rules`.");
}

async function signUp(context: Context, spot: Spot, request: Renewal): Promise<Opened> {
  const address = await addressOf(spot.origin);
  const username = request.username ?? request.typed;
  if (!username) throw invalid("A new account needs `username`.", "For one that is in the store, give its `name`.");
  const name = resolveEntry(context, request.name ?? `web/${address.host}/${username.replaceAll("/", "%2F")}`);
  const checkIsFree = (): void => {
    if (context.store.files.hasEntry(name)) throw alreadyExists(name, "To give it a new password, pass it as `name`.");
  };
  checkIsFree();
  const { value, isGuessable } = passwordFor(context, request);
  context.call.record.name = name;
  await context.policy.permitFill(name, undefined, await placeOf(spot, [address]), context.call);
  const made = await change(context, "write", async (draft) => {
    checkIsFree();
    draft.write(
      name,
      "",
      { password: value, set: { url: spot.origin, login: username } },
      { isGuessable, isFilled: true },
    );
    return { message: SUBJECTS.generate(name), result: {} };
  });
  return { name, username, current: () => value, fresh: value, change: made.change };
}

/** Saves a new password, in a new entry or in place of an old one. The site can have it only after that. */
export async function renewLogin(context: Context, spot: Spot, request: Renewal): Promise<Opened> {
  const isKnown = request.name !== undefined && context.store.files.hasEntry(resolveEntry(context, request.name));
  if (!isKnown && !request.needsCurrent) return signUp(context, spot, request);
  const { value, isGuessable } = passwordFor(context, request);
  const [login, view] = await open(context, spot, request);
  const old = opened(login, view, request);
  if (request.needsCurrent) old.current();
  const made = await change(context, "write", async (draft) => {
    draft.requireDigest(login.name, login.digest);
    await draft.edit(login.name, { password: value }, { isGuessable, isFilled: true });
    return { message: SUBJECTS.rotate(login.name), result: {} };
  });
  return { ...old, fresh: value, change: made.change };
}

/** A seed or codes go into the site's own entry, and a token into a new one. */
export async function openPageSlot(
  context: Context,
  origin: string,
  name: string,
  kind: "otp" | "recovery_codes" | "token",
): Promise<Slot> {
  const address = await addressOf(origin);
  if (kind === "token") return openSlot(context, { name, mode: "create", fix: "Choose a new name." });
  const { digest } = await loginFor(context, address, name);
  const field = kind === "otp" ? "otpauth" : kind;
  return openSlot(context, {
    name,
    field,
    digest,
    mode: "add",
    fix: `It has ${field} already, which unset_field would remove.`,
  });
}
