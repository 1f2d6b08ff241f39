// What the browser may fill in, and where. These give sealed values, so only `browser/` gets them, and masks them.

import { setTimeout as sleep } from "node:timers/promises";
import type { Credentials } from "../entry/credentials.ts";
import type { Site } from "../entry/login.ts";
import { bestFit, describeSite, parseAddress } from "../entry/login.ts";
import type { EntryName } from "../entry/names.ts";
import { isPlainUser } from "../policy/outline.ts";
import type { Permit } from "../policy/permits.ts";
import type { LoginTarget } from "../policy/questions.ts";
import { SUBJECTS } from "../store/history/subjects.ts";
import { newRecord, uncancellable } from "../system/call.ts";
import { hasCode, invalid, PassError } from "../system/errors.ts";
import { quote } from "../system/text.ts";
import { type Context, change } from "./context.ts";
import { checkIssuedValue } from "./issued.ts";
import { resolveEntry } from "./list.ts";
import { type Candidate, loginFor } from "./logins.ts";
import { passwordFor, type Requirements } from "./page-passwords.ts";
import { checkStillAsApproved } from "./read.ts";
import { openSlot, type Slot } from "./slots.ts";
import { undoChange } from "./undo.ts";
import { alreadyExists } from "./write.ts";

/** Where a form is, as the browser reports it. */
export interface FormLocation {
  origin: string;
  /** That of the tab's own page, which differs for a form in a frame. */
  pageOrigin: string;
  /** The addresses that the form can be sent to. */
  targets: string[];
}

/** The origins that a password may be sent to. */
export interface Destinations {
  allows(origin: string): boolean;
  /** Judges one more as a page is judged, and asks the person if it must. Throws unless it may have the password. */
  approveOrThrow(origin: string): Promise<void>;
}

export interface OpenLogin {
  name: EntryName;
  /** The one that the model may be told. */
  username: string | null;
  /** One that may be filled in but not told, such as an account number. */
  hiddenUsername?: string | undefined;
  /** Throws `not_found` if there is none. */
  currentPassword(): string;
  /** Only for an entry that has a seed. */
  code?: (() => Promise<string>) | undefined;
  /** These are masked in every page from now on. */
  passwords: string[];
  /** The seed, the recovery codes and a hidden user name. A short number among them is masked only at this site. */
  otherSecrets: string[];
  destinations: Destinations;
  /** A new password, which is in the store already. */
  renewal?: { password: string; change: string; takeBack: () => Promise<unknown> };
}

interface LoginChoice {
  name?: string | undefined;
  username?: string | undefined;
}

interface Renewal extends LoginChoice, Requirements {
  /** What the form's username field holds already. */
  typed: string | undefined;
  needsCurrent: boolean;
}

/** The entry that a fill is about. A new one has no digest. */
type FilledEntry = Pick<Candidate, "name" | "sites"> & {
  digest?: string;
  purpose: LoginTarget["purpose"];
  isWeak: boolean;
};

/** A code with less time than this may run out on its way. */
const CODE_SECONDS = 4;

function wrongSite(cause: string): PassError {
  return new PassError("wrong_site", cause, "It was not sent there. Tell the user.");
}

function addressOf(origin: string): Site {
  if (!/^https?:/.test(origin)) throw wrongSite("The page, its frame or its form has no web address.");
  return parseAddress(origin);
}

/** Judges the form's page and its targets, and has the person approve what they must. Gives the permit to fill. */
async function permitAt(
  context: Context,
  form: FormLocation,
  { name, digest, sites, purpose, isWeak }: FilledEntry,
): Promise<{ permit: Permit<"fill">; destinations: Destinations }> {
  const isOwn = (address: Site): boolean => bestFit(sites, address).fit === "own";
  const receiverAt = (origin: string): Site => {
    const address = addressOf(origin);
    if (bestFit(sites, address).fit !== "none") return address;
    throw wrongSite(`The form would send the password to ${describeSite(address)}, which the entry is not for.`);
  };
  const page = addressOf(form.pageOrigin);
  const frame = receiverAt(form.origin);
  const targets = form.targets.filter((each) => !each.startsWith("javascript:")).map(receiverAt);
  const approved = new Set([frame, ...targets].map(describeSite));

  let address = describeSite(frame);
  if (form.pageOrigin !== form.origin && !isOwn(page)) address += ` in a frame of ${describeSite(page)}`;
  const foreignTargets = new Set(targets.filter((target) => !isOwn(target)).map(describeSite));
  foreignTargets.delete(describeSite(frame));
  for (const target of foreignTargets) address += `, which sends it to ${target}`;
  const isForeign = ![page, frame, ...targets].every(isOwn);
  const permit = await context.policy.permitFill(name, digest, { address, isForeign, purpose, isWeak }, context.call);

  const destinations: Destinations = {
    allows: (origin) => isOwn(parseAddress(origin)) || approved.has(describeSite(parseAddress(origin))),
    async approveOrThrow(origin) {
      const further = describeSite(receiverAt(origin));
      await context.policy.permitFill(name, digest, { address: further, isForeign: true, purpose }, context.call);
      approved.add(further);
    },
  };
  return { permit, destinations };
}

async function findLogin(context: Context, form: FormLocation, { name, username }: LoginChoice): Promise<Candidate> {
  const address = addressOf(form.origin);
  try {
    return await loginFor(context, address, name, username);
  } catch (error) {
    if (name !== undefined || form.pageOrigin === form.origin || !hasCode(error, "not_found")) throw error;
    // An entry is usually filed under the page's site, and names that of its sign-in frame in a field.
    const ofPage = await loginFor(context, addressOf(form.pageOrigin), name, username);
    return loginFor(context, address, ofPage.name);
  }
}

async function codeWithTimeLeft({ code }: Credentials): Promise<string> {
  const { seconds_remaining } = code();
  if (seconds_remaining < CODE_SECONDS) await sleep(seconds_remaining * 1000);
  return code().code;
}

async function open(
  context: Context,
  form: FormLocation,
  wanted: LoginChoice,
  purpose: LoginTarget["purpose"],
): Promise<OpenLogin & { digest: string }> {
  const login = await findLogin(context, form, wanted);
  const { name, digest, outline, usernameField } = login;
  const isWeak = await outline.hasGuessablePassword(context.strength, digest);
  const { permit, destinations } = await permitAt(context, form, { ...login, purpose, isWeak });
  checkStillAsApproved(context, name, digest);
  const credentials = outline.openWith(permit);
  const username = wanted.username ?? login.username;
  const untold = username === null && usernameField !== undefined ? credentials.field(usernameField) : null;
  const hiddenUsername = isPlainUser(untold) ? untold : undefined;
  return {
    name,
    digest,
    username,
    hiddenUsername,
    destinations,
    passwords: [credentials.password()],
    otherSecrets: [...credentials.seedsAndCodes(), hiddenUsername ?? ""],
    code: outline.seed === "none" ? undefined : () => codeWithTimeLeft(credentials),
    currentPassword() {
      if (credentials.password() !== "") return credentials.password();
      throw new PassError("not_found", `${quote(name)} has no password.`, "Have the user set it, with ask_secret.");
    },
  };
}

export function openLogin(context: Context, form: FormLocation, wanted: LoginChoice): Promise<OpenLogin> {
  return open(context, form, wanted, "signIn");
}

function withNewPassword(context: Context, login: OpenLogin, password: string, change: string): OpenLogin {
  // It is a change of its own, so it has its own lines in the audit log.
  const record = { ...newRecord(context.call.record.client, "undo"), name: login.name };
  const undo = (): Promise<unknown> =>
    undoChange({ ...context, call: uncancellable({ ...context.call, record }) }, change);
  const takeBack = (): Promise<unknown> => context.policy.audit.around(record, undo);
  return { ...login, passwords: [...login.passwords, password], renewal: { password, change, takeBack } };
}

async function signUp(context: Context, form: FormLocation, request: Renewal): Promise<OpenLogin> {
  const address = addressOf(form.origin);
  const username = request.username ?? request.typed;
  if (!username) throw invalid("A new account needs `username`.", "For one that is in the store, give its `name`.");
  const name = resolveEntry(context, request.name ?? `web/${address.host}/${username.replaceAll("/", "%2F")}`);
  const checkIsFree = (): void => {
    if (context.stores.hasEntry(name)) throw alreadyExists(name, "To give it a new password, pass it as `name`.");
  };
  checkIsFree();
  const { value, isGuessable } = passwordFor(context, request);
  context.call.record.name = name;
  const { destinations } = await permitAt(context, form, { name, sites: [address], purpose: "signUp", isWeak: false });
  const made = await change(context, "write", name, async (draft) => {
    checkIsFree();
    const edit = { password: value, set: { url: form.origin, login: username } };
    await checkIssuedValue(context, draft, draft.write(name, "", edit, { isGuessable, isFilled: true }), form.origin);
    return { message: SUBJECTS.generate(name), result: {} };
  });
  const login = { name, username, destinations, passwords: [], otherSecrets: [], currentPassword: () => value };
  return withNewPassword(context, login, value, made.change);
}

/** Saves a new password, in a new entry or in place of an old one. The site can have it only after that. */
export async function renewLogin(context: Context, form: FormLocation, request: Renewal): Promise<OpenLogin> {
  const isKnown = request.name !== undefined && context.stores.hasEntry(resolveEntry(context, request.name));
  if (!isKnown && !request.needsCurrent) return signUp(context, form, request);
  const { value, isGuessable } = passwordFor(context, request);
  const login = await open(context, form, request, "rotate");
  // This throws if the entry has no password, before the store is changed.
  if (request.needsCurrent) login.currentPassword();
  const made = await change(context, "write", login.name, async (draft) => {
    draft.requireDigest(login.name, login.digest);
    await draft.edit(login.name, { password: value }, { isGuessable, isFilled: true });
    return { message: SUBJECTS.rotate(login.name), result: {} };
  });
  return withNewPassword(context, login, value, made.change);
}

/** A seed or codes go into the site's own entry, and a token into a new one. */
export async function openPageSlot(
  context: Context,
  origin: string,
  name: string,
  kind: "otp" | "recovery_codes" | "token",
): Promise<Slot> {
  const address = addressOf(origin);
  const source = { issuer: origin };
  if (kind === "token") return openSlot(context, { name, source, mode: "create", fix: "Choose a new name." });
  const { digest } = await loginFor(context, address, name);
  const field = kind === "otp" ? "otpauth" : kind;
  const fix = `It has ${field} already, which unset_field would remove.`;
  return openSlot(context, { name, source, field, digest, mode: "add", fix });
}
