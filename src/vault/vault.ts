import type { AuditLog } from "../policy/audit.ts";
import type { Gates } from "../policy/gates.ts";
import { type Call, uncancellable } from "../system/call.ts";
import { allow, describeAccess, describeAsking, describeLevels, listAllowed, listQuestions, lock } from "./access.ts";
import { askSecret } from "./ask.ts";
import { diagnose } from "./checks/checks.ts";
import { describeStore } from "./checks/info.ts";
import { globProblems, startProblems } from "./checks/settings.ts";
import type { Context } from "./context.ts";
import { checkHealth } from "./health.ts";
import { findEntries, hasEntry, listEntries, resolveEntry } from "./list.ts";
import { showLogin } from "./logins.ts";
import { removeEntries, transferEntries } from "./move.ts";
import { approveGrant, openForUse, outlineEntry, showEntry, showField, showOtp, showOtpUri } from "./read.ts";
import { reencryptFolder, setRecipients } from "./rekey.ts";
import { entryHistory, restoreEntry } from "./restore.ts";
import { searchEntries } from "./search.ts";
import { openLogin, openPageSlot, renewLogin } from "./sign-in.ts";
import { openSlot } from "./slots.ts";
import { gitLog, gitPull, gitPush, gitStatus } from "./sync.ts";
import { undoChange } from "./undo.ts";
import { unlockKey, unlockKeyByDialog } from "./unlock.ts";
import { createEntry, editEntry, generateEntry, previewEdit } from "./write.ts";

const SET_UP = { describeStore, startProblems, describeLevels };

/** All that can be done with a store, by its effect. A tool gets only the group for the effect that it declares. */
const OPERATIONS = {
  /** These give no value of any entry. */
  inspects: {
    listEntries,
    findEntries,
    hasEntry,
    outlineEntry,
    entryHistory,
    checkHealth,
    gitStatus,
    gitLog,
    ...SET_UP,
  },
  shows: { showEntry, showField, showLogin, showOtp, showOtpUri, searchEntries },
  unlocks: { unlockKey, unlockKeyByDialog },
  changes: { createEntry, generateEntry, editEntry, previewEdit, askSecret, transferEntries, restoreEntry, undoChange },
  destroys: { removeEntries, setRecipients, reencryptFolder },
  pulls: { gitPull },
  pushes: { gitPush },
  /** For commands only: no tool can have this effect. */
  administers: { allow, listAllowed, listQuestions, lock, diagnose, globProblems, describeAccess, describeAsking },
  /** Gives sealed values, so no tool gets it: only what masks them does. */
  uses: { approveGrant, openForUse, openSlot, openLogin, renewLogin, openPageSlot },
};

/** An operation with its first parameter, the context, already given. */
type Bound<Run> = Run extends (context: Context, ...rest: infer Rest) => infer Result
  ? (...rest: Rest) => Result
  : never;

export type Parts = Omit<Context, "call">;
export type Effect = keyof typeof OPERATIONS;
export type Operations<E extends Effect> = {
  [Name in keyof (typeof OPERATIONS)[E]]: Bound<(typeof OPERATIONS)[E][Name]>;
};

/** The store under its policy. Tools, grants and commands work with this, and with nothing below it. */
export class Vault {
  readonly gates: Gates;
  readonly audit: AuditLog;
  readonly servesWholeStore: boolean;
  readonly sealsEverything: boolean;
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.gates = parts.policy.gates;
    this.servesWholeStore = parts.policy.scope.covers("");
    this.sealsEverything = parts.settings.seals.covers("");
    this.audit = parts.policy.audit;
  }

  /** Runs `work` while no other call, of any server, renews this entry's key in the same way. */
  inTurn<T>(renewal: "refresh" | "rotate", name: string, call: Call, work: () => Promise<T>): Promise<T> {
    const entry = resolveEntry({ ...this.#parts, call }, name);
    return this.#parts.stores.holding(entry).inTurn(`${renewal} ${entry}`, call, work);
  }

  /** The operations that have this effect, for one call. */
  operations<E extends Effect>(effect: E, call: Call = uncancellable()): Operations<E> {
    const context = { ...this.#parts, call };
    const bound = Object.entries(OPERATIONS[effect]).map(([name, run]) => [name, run.bind(undefined, context)]);
    return Object.fromEntries(bound);
  }
}
