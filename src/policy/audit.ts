import * as fs from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { CallRecord } from "../system/call.ts";
import { errno, PassError, toPassError } from "../system/errors.ts";
import { namesIn, statOf, unlessMissing } from "../system/files.ts";
import { MIB } from "../system/text.ts";

const ROTATE_AT = 5 * MIB;
const ROTATED_KEPT = 5;
/** The time in milliseconds, and a process ID. */
const ROTATED_SUFFIX = /^\d{13}-\d+$/;
const { O_APPEND, O_CREAT, O_NONBLOCK, O_RDWR } = fs.constants;

/** The keys of a result that are copied into the log. None of them can hold a value. */
export const OUTCOME_KEYS = [
  "ok",
  "count",
  "total",
  "checked",
  "reencrypted",
  "committed",
  "simulated",
  "status",
  "exit_code",
  "reason",
  "revision",
  "undone",
] as const;

/** How a call ended, and the names on disk that it came to be about. */
export type Outcome = Partial<
  Record<(typeof OUTCOME_KEYS)[number] | "name" | "dst", string | number | boolean | null | undefined>
>;

/** Written before a secret leaves or the store changes. `changed` lists the entries that are about to. */
type StartLine = CallRecord & { ok: null; changed?: string[] | undefined };
/** Written when a call has its result. */
type EndLine = Omit<CallRecord, "name" | "dst"> & Outcome;
/** Written when a call has failed, with the error's code. */
type FailureLine = CallRecord & { ok: false; error: string };

/** A line as it is read back. Those of format 1 have no `id`. */
export type LoggedLine = Partial<CallRecord> & {
  v: number;
  ts: string;
  store?: string;
  action: string;
  ok: boolean | null;
  changed?: string[];
  error?: string;
};

/** A link is followed, so that the file itself is kept private and rotated. */
function followed(log: string): string {
  return statOf(log)?.isSymbolicLink() ? resolve(dirname(log), fs.readlinkSync(log)) : log;
}

/** Oldest first. */
function rotatedLogs(log: string): string[] {
  const prefix = `${basename(log)}.`;
  return namesIn(dirname(log))
    .filter((name) => name.startsWith(prefix) && ROTATED_SUFFIX.test(name.slice(prefix.length)))
    .sort()
    .map((name) => join(dirname(log), name));
}

/** Each rotation has a name of its own, so two servers that rotate at once overwrite nothing. */
function rotate(log: string): void {
  unlessMissing(() => fs.renameSync(log, `${log}.${Date.now()}-${process.pid}`));
  for (const old of rotatedLogs(log).slice(0, -ROTATED_KEPT)) fs.rmSync(old, { force: true });
}

/** A full disk can cut a line short, which must not spoil the next. */
function endsInTornLine(descriptor: number): boolean {
  const { size } = fs.fstatSync(descriptor);
  const last = Buffer.alloc(1);
  return size > 0 && fs.readSync(descriptor, last, 0, 1, size - 1) === 1 && last.toString() !== "\n";
}

/** One write to a file opened for appending, so the lines of several servers never mix. */
function append(log: string, text: string): void {
  const before = statOf(log);
  if (!before) fs.mkdirSync(dirname(log), { recursive: true, mode: 0o700 });
  else if (before.isFile() && before.size >= ROTATE_AT) rotate(log);
  const descriptor = fs.openSync(log, O_RDWR | O_APPEND | O_CREAT | O_NONBLOCK, 0o600);
  try {
    if (before?.isFile() && before.mode & 0o077) fs.fchmodSync(descriptor, 0o600);
    if (text) fs.writeFileSync(descriptor, endsInTornLine(descriptor) ? `\n${text}` : text);
  } finally {
    fs.closeSync(descriptor);
  }
}

export class AuditLog {
  /** With no path, the log is turned off. */
  constructor(
    readonly path: string | undefined,
    private readonly store: string,
  ) {}

  /** Throws `audit_unavailable` unless the log can be opened. */
  require(): void {
    this.write();
  }

  /** Notes that a secret is about to leave, or the store to change. If this throws, that must not happen. */
  begin(record: CallRecord, changed?: string[]): void {
    this.write({ ...record, changed, ok: null });
  }

  /** Notes that a call has worked. If this throws, no secret may be returned. */
  end(record: CallRecord, outcome: Outcome): void {
    this.write({ ...record, ok: true, ...outcome });
  }

  /** Notes that a call has failed. It lists no `names`: nothing was shown, and `begin` has logged what was used. */
  endInFailure(record: CallRecord, error: string): void {
    try {
      this.write({ ...record, names: undefined, ok: false, error });
    } catch {
      // The caller is about to report the first failure, which matters more.
    }
  }

  /** Runs `work`, and logs how it ended before its result can be used. */
  async around<T>(record: CallRecord, work: () => Promise<T>): Promise<T> {
    try {
      const result = await work();
      this.end(record, {});
      return result;
    } catch (error) {
      this.endInFailure(record, toPassError(error).code);
      throw error;
    }
  }

  /** With no line, it only opens the file. */
  private write(line?: StartLine | EndLine | FailureLine): void {
    const stamped = { v: 2, ts: new Date().toISOString(), ...line, store: this.store };
    const text = line ? `${JSON.stringify(stamped)}\n` : "";
    try {
      if (this.path !== undefined) append(followed(this.path), text);
    } catch (error) {
      const fix = "Make PASS_MCP_AUDIT_LOG a writable file, or set it empty to turn the log off.";
      throw new PassError("audit_unavailable", `The audit log cannot be written (${errno(error)}).`, fix);
    }
  }

  /** The files that hold the log, oldest first. */
  files(): string[] {
    if (this.path !== undefined) return [...rotatedLogs(followed(this.path)), this.path];
    throw new PassError("audit_unavailable", "The audit log is turned off.", "Unset PASS_MCP_AUDIT_LOG.");
  }
}
