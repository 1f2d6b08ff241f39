import { hasCode, invalid, PassError, toPassError } from "../system/errors.ts";
import { fold, quote } from "../system/text.ts";
import type { FormLocation, OpenLogin } from "../vault/sign-in.ts";
import { domainAt } from "./doors/addresses.ts";
import type { Frame } from "./frame.ts";
import { ownOrigin } from "./in-page/elements.ts";
import { type FormQuery, type Survey, survey } from "./in-page/forms.ts";
import type { Job } from "./job.ts";
import type { CodeFilled, CodeRequest, LoginFilled, LoginRequest } from "./messages.ts";
import { type Outcome, type Submission, submit } from "./submit.ts";

type Form = Survey & FormLocation & { frame: Frame };

const WARNINGS: Record<Exclude<Outcome, "submitted">, string> = {
  dialog: "The page has opened a dialog. Handle that next: the form may be sent only then.",
  invalid: "The form was not submitted: the page finds a field missing or wrong.",
  unsent: "The page sent nothing. If it needs a button, name that as `submit`.",
  unclear: "The page sent something, but perhaps not the form. Look at the page to find out.",
};

async function findForm({ tab }: Job, wanted: FormQuery): Promise<Form> {
  // A frame with no form gives a string that says why, which is empty if there is nothing to say.
  const findings = await Promise.all(
    (await tab.frames()).map(async (frame) => ({ frame, found: await frame.run(survey, wanted).catch(() => "") })),
  );
  const all = findings.flatMap(({ frame, found }) => (typeof found === "string" ? [] : { ...found, frame }));
  // A lone field for an address may be a newsletter's, so a form with a password comes first.
  const withPassword = all.filter(({ fields }) => fields.length > 0);
  const forms = withPassword.length > 0 ? withPassword : all;
  const form = forms.length === 1 ? forms[0] : forms.find(({ hasFocus }) => hasFocus);
  if (form) return { ...form, pageOrigin: await tab.topFrame().run(ownOrigin) };

  const reasons = findings.flatMap(({ found }) => (found && typeof found === "string" ? found : []));
  const seen = forms.length > 1 ? `a form in ${forms.length} frames` : reasons.join("; ");
  const need = wanted.passwords === 0 ? "a field for a code" : `a form with ${wanted.passwords} password field(s)`;
  const fix =
    "Open the form and click into it. A password must not be set to show, and `passwords` needs an item for each field.";
  throw new PassError("no_form", `This needs ${need}. Found: ${seen || "no such field"}.`, fix);
}

/** From now on, no secret of the entry comes out of the browser. */
function hideSecrets({ secrets }: Job, form: Form, login: OpenLogin): void {
  secrets.add(login.passwords);
  secrets.add(login.otherSecrets, domainAt(form.origin));
  for (const origin of login.code ? [form.origin, form.pageOrigin] : [])
    secrets.seedDomains.add(domainAt(origin) ?? "");
}

/** Pages put spaces and dashes into a phone number. */
function isSameUser(typed: string, username: string): boolean {
  const bare = (text: string): string => fold(text).replace(/[\s()-]/g, "");
  return bare(typed) === bare(username);
}

/** What to put into the form's username field, if anything. Throws if that is in doubt. */
function usernameToFill({ call }: Job, form: Form, { username, hiddenUsername }: OpenLogin): string | undefined {
  const isTypedIn = username !== null && form.usernameCandidates.some((value) => isSameUser(value, username));
  if (form.usernameCandidates.length > 0 && !isTypedIn) {
    const fix = username
      ? `Type ${quote(username)} into the right one, fill in any others, and call again.`
      : "Type it into the right one, fill in any others, and call again with `username`.";
    throw new PassError("no_form", `${form.usernameCandidates.length} fields could be for the username.`, fix);
  }
  if (form.username === undefined) return undefined;
  // It is not compared with what the field holds, which may be the model's guess at it.
  if (hiddenUsername) return hiddenUsername;
  if (form.username !== "") {
    if (username && !isSameUser(form.username, username))
      call.warn("The form already held another username than the entry's, and was sent with that.");
    return undefined;
  }
  if (username) return username;
  if (form.fields.length === 0)
    throw new PassError(
      "no_form",
      "The page asks only for a username, and the entry has no plain one.",
      "Give `username`.",
    );
  call.warn("The entry has no plain username. Give `username` if the site needs one.");
  return undefined;
}

/** A code for one field, or for a row of boxes. From now on it is masked. */
function codeFor({ secrets }: Job, code: string, fields: number): string[] {
  if (fields !== 1 && fields !== code.length) {
    const cause = `The page has ${fields} boxes, and the code ${code.length} characters.`;
    throw new PassError("no_form", cause, "It may want another kind of code.");
  }
  secrets.add([code]);
  return fields === 1 ? [code] : Array.from(code);
}

/** The field may be optional, so a seed that gives no code does not stop the sign-in. */
async function codeBesidePassword(job: Job, { codeFields }: Form, { code }: OpenLogin): Promise<string[]> {
  try {
    return codeFields > 0 && code ? codeFor(job, await code(), codeFields) : [];
  } catch (error) {
    if (!hasCode(error, "invalid_otpauth")) throw error;
    job.call.warn(`No one-time code was filled in. ${error.message}`);
    return [];
  }
}

/** Gives whether the form went out, and warns if it did not. */
async function submitAndWarn(job: Job, submission: Submission): Promise<boolean> {
  const outcome = await submit(job, submission);
  if (outcome !== "submitted") job.call.warn(WARNINGS[outcome]);
  return outcome === "submitted";
}

/** The new password is in the store already. It is taken back only if the site surely does not have it. */
async function submitNewPassword(
  job: Job,
  submission: Submission,
  { change, takeBack }: NonNullable<OpenLogin["renewal"]>,
): Promise<boolean> {
  const advice = `The new password is saved in the entry. If the site does not have it, undo ${change} before you try again.`;
  let outcome: Outcome;
  try {
    outcome = await submit(job, submission);
    if (outcome === "unsent" || outcome === "invalid") await takeBack();
  } catch (error) {
    throw toPassError(error).about(advice);
  }
  if (outcome === "submitted") return true;
  if (outcome === "unsent" || outcome === "invalid")
    throw new PassError(
      "no_form",
      "The site did not get the new password, so the store is as it was.",
      WARNINGS[outcome],
    );
  job.call.warn(`${WARNINGS[outcome]} ${advice}`);
  return false;
}

export async function fillLogin(job: Job, request: LoginRequest): Promise<LoginFilled> {
  const { passwords, submit: button } = request;
  const isSignIn = !passwords.includes("new");
  if (isSignIn && request.rules !== undefined) throw invalid("`rules` is for a new password.");
  const form = await findForm(job, { passwords: passwords.length, isSignIn, button });
  if (form.isIncomplete && !isSignIn)
    throw new PassError("no_form", "Another field of the form is missing or wrong.", "Fill in all the others first.");
  const kinds = passwords.slice(0, form.fields.length);
  const limits = form.fields.filter((_, index) => kinds[index] === "new");
  const login = isSignIn
    ? await job.vault.openLogin(form, request)
    : await job.vault.renewLogin(form, {
        ...request,
        typed: form.username,
        needsCurrent: kinds.includes("current"),
        limits,
      });
  const { name, renewal, destinations } = login;
  hideSecrets(job, form, login);

  const username = usernameToFill(job, form, login);
  const values = kinds.map((kind) => (kind === "new" && renewal ? renewal.password : login.currentPassword()));
  const code = await codeBesidePassword(job, form, login);
  const filling = { frame: form.frame, origin: form.origin, destinations, username, values, code };
  const submitted = renewal
    ? await submitNewPassword(job, { ...filling, kind: "new password" }, renewal)
    : await submitAndWarn(job, { ...filling, kind: values.length > 0 ? "password" : "username" });
  const filled: LoginFilled["filled"] = [...kinds];
  if (username) filled.unshift("username");
  if (code.length > 0) filled.push("code");
  return { name, username: login.username, filled, submitted, ...(renewal && { change: renewal.change }) };
}

export async function fillCode(job: Job, request: CodeRequest): Promise<CodeFilled> {
  const form = await findForm(job, { passwords: 0, isSignIn: true, button: request.submit });
  const login = await job.vault.openLogin(form, request);
  const { name, destinations } = login;
  if (!login.code)
    throw new PassError("no_otpauth", `${quote(name)} has no seed.`, "Add one with save_from_page or otp_set.");
  hideSecrets(job, form, login);
  const values = codeFor(job, await login.code(), form.fields.length);
  const filling = { frame: form.frame, origin: form.origin, destinations, username: undefined, values, code: [] };
  return { name, submitted: await submitAndWarn(job, { ...filling, kind: "code" }) };
}
