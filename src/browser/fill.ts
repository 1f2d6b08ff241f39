import type { Secrets } from "../handoff/mask.ts";
import type { Call } from "../system/call.ts";
import { hasCode, invalid, PassError, toPassError } from "../system/errors.ts";
import { fold, quote } from "../system/text.ts";
import type { Spot } from "../vault/sign-in.ts";
import type { Reach } from "../vault/vault.ts";
import { pageIsGone } from "./devtools.ts";
import { ownOrigin } from "./in-page/elements.ts";
import { type Filling, fill, outcomeOf, prepareSubmit, wipe } from "./in-page/filling.ts";
import { type Survey, survey, type Wanted } from "./in-page/forms.ts";
import type { CodeRequest, LoginFilled, LoginRequest } from "./messages.ts";
import { scrub } from "./scrub.ts";
import type { Frame, Tab } from "./tab.ts";
import { Traffic } from "./traffic.ts";

/** What the work on one tab has at hand. */
export interface Job {
  tab: Tab;
  secrets: Secrets;
  vault: Reach<"uses">;
  call: Call;
}

type Form = Survey & Spot & { frame: Frame };

const ENTER = { key: "Enter", code: "Enter", windowsVirtualKeyCode: 13 };

async function findForm({ tab }: Job, wanted: Wanted): Promise<Form> {
  const frames = await tab.frames();
  const findings = await Promise.all(frames.map((frame) => frame.run(survey, wanted).catch(() => "")));
  const all = findings.flatMap((found, index) =>
    typeof found === "string" ? [] : { ...found, frame: frames[index]! },
  );
  // A lone field for an address may be a newsletter's, so a form with a password comes first.
  const forms = all.some(({ fields }) => fields.length > 0) ? all.filter(({ fields }) => fields.length > 0) : all;
  const form = forms.length === 1 ? forms[0] : forms.find(({ hasFocus }) => hasFocus);
  if (form) return { ...form, pageOrigin: await frames[0]!.run(ownOrigin) };
  const seen = forms.length > 1 ? `a form in ${forms.length} frames` : findings.filter(Boolean).map(String).join("; ");
  const need = wanted.passwords === 0 ? "a field for a code" : `a form with ${wanted.passwords} password field(s)`;
  const fix =
    "Open the form and click into it. A password must not be set to show, and `passwords` needs an item for each field.";
  throw new PassError("no_form", `This needs ${need}. Found: ${seen || "no such field"}.`, fix);
}

/** Fills, submits and wipes, with no call of the browser's server in between. False, with a warning, if it was not sent. */
async function enter(
  { tab, secrets, call }: Job,
  form: Form,
  given: Omit<Filling, "origin" | "targets">,
): Promise<boolean> {
  const { frame, origin, targets } = form;
  return Traffic.during(tab, secrets, async (traffic) => {
    call.signal.throwIfAborted();
    try {
      if (!(await frame.run(fill, { ...given, origin, targets }))) throw pageIsGone();
      // A row of boxes often submits by itself, and the page may be gone by now.
      const state = await frame.run(prepareSubmit).catch(() => "lost");
      for (const event of state === "focused" && !traffic.isSent
        ? [{ type: "keyDown", text: "\r" }, { type: "keyUp" }]
        : []) {
        tab.devTools.send("Input.dispatchKeyEvent", { ...ENTER, ...event }, tab.session).catch(() => {});
      }
      let outcome: string | undefined;
      await traffic.settle(
        given.values.length > 0,
        async () => (outcome = await frame.run(outcomeOf).catch(() => undefined)),
      );
      if (outcome === "stopped") {
        const cause =
          "The form would have put the password into an address, or sent it to another site, so it was stopped.";
        throw new PassError("wrong_site", cause, "Tell the user.");
      }
      const isSent = traffic.isSent || traffic.hasPosted || given.values.length === 0;
      if (traffic.hasDialog)
        call.warn("The page has opened a dialog. Handle that next: the form may be sent only then.");
      else if (outcome === "invalid") call.warn("The form was not submitted: the page finds a field missing or wrong.");
      else if (!isSent) call.warn("The page sent nothing. If it needs a button, name that as `submit`.");
      return isSent && outcome === undefined;
    } finally {
      // While a dialog is open the page runs nothing. It is scrubbed before the next call that could reach a field.
      if (!traffic.hasDialog) await frame.run(wipe).catch(() => {});
      if (!traffic.hasDialog) await scrub(tab, secrets).catch(() => {});
    }
  });
}

/** Pages put spaces and dashes into a phone number. */
function isSameUser(typed: string, username: string): boolean {
  const bare = (text: string): string => fold(text).replace(/[\s()-]/g, "");
  return bare(typed) === bare(username);
}

/** Where several fields could take the username, the caller must have put it into one. */
function checkClear({ unclear }: Form, username: string | null): void {
  if (unclear.length === 0 || (username && unclear.some((value) => isSameUser(value, username)))) return;
  const fix = `Type ${username ? quote(username) : "it"} into the right one, fill in any others, and call again${username ? "" : " with `username`"}.`;
  throw new PassError("no_form", `${unclear.length} fields could be for the username.`, fix);
}

/** A code for one field, or for a row of boxes. From now on it is masked. */
function spread({ secrets }: Job, code: string, fields: number): string[] {
  if (fields !== 1 && fields !== code.length)
    throw new PassError(
      "no_form",
      `The page has ${fields} boxes, and the code ${code.length} characters.`,
      "It may want another kind of code.",
    );
  secrets.add(code);
  return fields === 1 ? [code] : Array.from(code);
}

/** The field may be optional, so a seed that gives no code does not stop the sign-in. */
async function codeBeside(job: Job, { codeFields }: Form, nextCode: () => Promise<string>): Promise<string[]> {
  try {
    return spread(job, await nextCode(), codeFields);
  } catch (error) {
    if (!hasCode(error, "invalid_otpauth")) throw error;
    job.call.warn(`No one-time code was filled in. ${error.message}`);
    return [];
  }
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
  const {
    current,
    fresh,
    code: nextCode,
    ...login
  } = isSignIn
    ? await job.vault.openLogin(form, request)
    : await job.vault.renewLogin(form, {
        ...request,
        typed: form.username,
        needsCurrent: kinds.includes("current"),
        limits,
      });
  checkClear(form, login.username);

  const values = kinds.map((kind) => (kind === "new" ? fresh! : current()));
  const code = form.codeFields > 0 && nextCode ? await codeBeside(job, form, nextCode) : [];
  for (const value of values) job.secrets.add(value);
  const username = form.username === "" ? (login.username ?? undefined) : undefined;
  if (values.length === 0 && !username && !form.username) {
    throw new PassError(
      "no_form",
      "The page asks only for a username, and the entry has no plain one.",
      "Give `username`.",
    );
  }
  if (form.username === "" && !username)
    job.call.warn("The entry has no plain username. Give `username` if the site needs one.");
  if (form.username && login.username && !isSameUser(form.username, login.username))
    job.call.warn("The form already held another username than the entry's, and was sent with that.");
  const advice = `A new password is saved in the entry. Unless the site has it, undo ${login.change} before you try again.`;
  const isSent = await enter(job, form, { username, code, values, arePasswords: values.length > 0 }).catch(
    (error: unknown) => {
      throw login.change ? toPassError(error).about(advice) : error;
    },
  );
  if (login.change && !isSent) job.call.warn(advice);
  return {
    ...login,
    filled: [...(username ? ["username" as const] : []), ...kinds, ...(code.length > 0 ? ["code" as const] : [])],
  };
}

export async function fillCode(job: Job, request: CodeRequest): Promise<{ name: string }> {
  const form = await findForm(job, { passwords: 0, isSignIn: true, button: request.submit });
  const { name, code } = await job.vault.openCode(form, request);
  const values = spread(job, code, form.fields.length);
  await enter(job, form, { username: undefined, code: [], values, arePasswords: false });
  return { name };
}
