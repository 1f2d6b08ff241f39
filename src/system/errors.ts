/** Every failure that a caller can see, and what it means. The tool reference is generated from this. */
export const ERROR_CODES = {
  invalid_pass_name: "The name cannot be that of an entry.",
  invalid_argument: "An argument is unknown, missing or malformed.",
  invalid_otpauth: "The seed is malformed, or is for HOTP.",
  too_large: "An entry, body, pattern or result is past its limit.",
  path_not_allowed: "The call reaches outside the scope.",
  symlink_refused: "The name leads through a symbolic link.",
  sealed: "The call would reveal a sealed value, or change an entry that a grant uses.",
  approval_required: "The user must approve, and there is no dialog or form to ask them with.",
  not_approved: "The user refused or did not answer, now or in the last minute.",
  not_granted: "No grant allows this destination, path, method, header or parameter.",
  writes_disabled: "The write gate is closed.",
  destructive_disabled: "The destructive gate is closed.",
  network_disabled: "The network gate is closed.",
  confirmation_required: "The call decrypts many entries and needs `confirm_decrypt_all`.",
  not_found: "No such entry, folder, field, login, revision or change.",
  wrong_site: "The entry is not for that site, or the page would send it elsewhere.",
  no_page: "No tab is at that site, or the page changed during the call.",
  no_form: "The page has no fitting fields, button or value.",
  ambiguous: "Several entries fit equally well.",
  already_exists: "The call would replace something.",
  conflict:
    "A file changed during the call or since the change to undo; a pull collides with local changes; or git is paused or on no branch.",
  not_text: "The value is not UTF-8 text.",
  no_otpauth: "The entry has no seed.",
  would_lock_out: "None of the user's secret keys could read the result.",
  bad_recipient: "A recipient's key is missing, expired, revoked or untrusted.",
  agent_unavailable: "There is no gpg-agent, or the key is locked and nothing can prompt.",
  no_secret_key: "The entry is encrypted to someone else.",
  gpg_error: "The file is damaged or not encrypted, or gpg failed.",
  gpg_missing: "GnuPG is not installed, or not on `PATH`.",
  not_a_git_repo: "The store is not a git repository.",
  git_error: "git failed; the message says how.",
  diverged: "Both the store and its remote have new commits.",
  no_dialog: "No dialog program is installed.",
  no_display: "There is no desktop to show a dialog on.",
  empty_store: "There is no entry to unlock the key with.",
  timeout: "A process, a destination or a whole search ran out of time.",
  audit_unavailable: "The audit log cannot be written.",
  store_misconfigured: "The store, a `.gpg-id` or a setting is missing or wrong.",
  pass_error: "Anything else, such as a full disk or a refused connection.",
  cancelled: "Only in the audit log: the caller gave up.",
} as const;

export type ErrorCode = keyof typeof ERROR_CODES;

/** What to do next. A model has tools and a person has commands, so the two may need different words. */
export type Fix = string | { forModel: string; forPerson: string };

/** A fix that only the user can carry out. `action` starts with a verb in lower case. */
export function userMust(action: string): Fix {
  return { forModel: `Ask the user to ${action}`, forPerson: action.charAt(0).toUpperCase() + action.slice(1) };
}

/** A failure that is safe to show: neither its cause nor its fix holds a secret. `message` is both, for a model. */
export class PassError extends Error {
  constructor(
    readonly code: ErrorCode,
    override readonly cause: string,
    readonly fix: Fix = "",
  ) {
    super(`${cause} ${typeof fix === "string" ? fix : fix.forModel}`.trimEnd());
  }

  /** The same failure, with words before its cause that say what it is about. */
  about(subject: string): PassError {
    return new PassError(this.code, `${subject} ${this.cause}`, this.fix);
  }
}

export const invalid = (cause: string, fix?: Fix): PassError => new PassError("invalid_argument", cause, fix);
export const tooLarge = (cause: string, fix: Fix): PassError => new PassError("too_large", cause, fix);
export const misconfigured = (cause: string, fix: Fix): PassError => new PassError("store_misconfigured", cause, fix);

/** Something wrong with the set-up, in words for a person. `fatal` means that the server cannot work with it. */
export interface Problem {
  cause: string;
  fix: string;
  fatal?: boolean;
}

export function problemOf(error: unknown, fatal = false): Problem {
  const { cause, fix } = toPassError(error);
  return { cause, fix: typeof fix === "string" ? fix : fix.forPerson, fatal };
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is PassError {
  return error instanceof PassError && codes.includes(error.code);
}

const ERRNO_NAME = /^[A-Z][A-Z\d_]+$/;

/** The system's name for a failure, such as ENOENT. */
export function errno(error: unknown): string | undefined {
  if (!(error instanceof Error) || !("code" in error)) return undefined;
  return typeof error.code === "string" && ERRNO_NAME.test(error.code) ? error.code : undefined;
}

/** Foreign messages can hold paths and values, so only their errno is kept. */
export function toPassError(error: unknown): PassError {
  if (error instanceof PassError) return error;
  const cause = errno(error);
  switch (cause) {
    case "ENOSPC":
    case "EDQUOT":
      return new PassError("pass_error", "The disk is full.", "Free some space and try again.");
    case "EACCES":
    case "EPERM":
      return misconfigured(`Access to a file was denied (${cause}).`, "Check its permissions.");
    case "EROFS":
      return misconfigured("The disk is read-only.", "Mount it so that it can be written.");
    case "EXDEV":
      return misconfigured("That folder is on another disk than the store.", "Use `pass`.");
    case "ENAMETOOLONG":
      return new PassError("invalid_pass_name", "A part of the name is too long for this disk.", "Shorten it.");
    default:
      return new PassError("pass_error", `Unexpected failure (${cause ?? "internal"}).`, "Run `unix-pass-mcp doctor`.");
  }
}
