import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { closeSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import type { Readable, Writable } from "node:stream";
import type { Call } from "./call.ts";
import { type ErrorCode, errno, PassError } from "./errors.ts";
import type { Environment } from "./settings.ts";
import { memoryFile, type Pipe, SOCKETS_HAVE_NO_PATH } from "./streams.ts";
import { MIB, quote } from "./text.ts";

export interface Job {
  program: string;
  args: readonly string[];
  env?: Environment;
  cwd?: string;
  /** Secrets go here, never in `args`. */
  input?: Buffer | string | undefined;
  /** An open file for stdin, in place of `input`. It is closed here. */
  inputFile?: number;
  /** For a program that may close its stdout and stderr: it also gets descriptors 4 and 5, which count as those. */
  hasOwnOutputs?: boolean;
  onStart?(pid: number): void;
  /** A second input, on descriptor 3. With `byPath`, the child can open it as /dev/fd/3. */
  sideInput?: { data: Buffer | string; byPath?: boolean };
  /** For a program that is not ours, and may open /dev/stdin or /dev/stderr. */
  byPath?: boolean;
  seconds?: number | undefined;
  /** The child is stopped once both streams together pass this many bytes. */
  maxOutput?: number;
  /** Takes the output as it comes, in place of collecting it. */
  onOutput?(stream: "stdout" | "stderr", chunk: Buffer): void;
  /** Gets its stderr so far when the child is about to be stopped. */
  onStop?(stderr: string): void;
  /** The code to fail with if the program cannot be started. */
  missing?: ErrorCode;
}

export interface Outcome {
  /** Null if a signal ended the child. */
  status: number | null;
  stdout: Buffer;
  stderr: string;
  overflowed: boolean;
}

/** Time to clean up after TERM: git removes its lock files then, and cannot after KILL. */
const TERM_GRACE_MS = 500;
/** How long to wait for pipes that a background grandchild keeps open. */
const DRAIN_MS = 200;

/** The only place that starts a process. There is never a shell. It closes `owned`, our copies of the child's files. */
export function start(
  program: string,
  args: readonly string[],
  options: Omit<SpawnOptions, "shell">,
  owned: unknown[] = [],
): ChildProcess {
  try {
    return spawn(program, args, options);
  } finally {
    for (const each of owned) if (typeof each === "number") closeSync(each);
  }
}

/** A process that has ended, but that nobody has waited for, is not running. */
export function isRunning(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "latin1"));
  } catch (error) {
    return errno(error) === "EPERM";
  }
}

export function cannotStart(program: string, error: unknown, missing: ErrorCode = "pass_error"): PassError {
  return errno(error) === "ENOENT"
    ? new PassError(missing, `${quote(program)} was not found.`, "Install it, or add its folder to PATH.")
    : new PassError("pass_error", `${quote(program)} cannot start (${errno(error)}).`, "Check that it can run.");
}

export function signalGroup(child: ChildProcess, signal: NodeJS.Signals | 0): boolean {
  try {
    return child.pid !== undefined && process.kill(-child.pid, signal);
  } catch {
    return false;
  }
}

function inputFor(data: Buffer | string | undefined, byPath = false): "ignore" | "pipe" | number {
  if (data === undefined) return "ignore";
  return byPath && SOCKETS_HAVE_NO_PATH ? memoryFile(data) : "pipe";
}

/** Runs a child in a process group of its own, with no terminal. A deadline or a cancellation ends the whole group. */
export function runJob(job: Job, pipes: Pipe[] | undefined, call: Call): Promise<Outcome> {
  const outputs = pipes?.map(({ descriptor }) => descriptor) ?? (["pipe", "pipe"] as const);
  const inputs = [
    job.inputFile ?? inputFor(job.input, job.byPath),
    inputFor(job.sideInput?.data, job.sideInput?.byPath),
  ];
  const stdio = [inputs[0], ...outputs, inputs[1], ...(job.hasOwnOutputs ? (["pipe", "pipe"] as const) : [])];
  const child = start(job.program, job.args, { env: job.env, cwd: job.cwd ?? "/", detached: true, stdio }, stdio);
  if (child.pid) job.onStart?.(child.pid);
  // A child may exit without reading; its status tells the rest.
  child.stdin?.on("error", () => {}).end(job.input);
  (child.stdio?.[3] as Writable | undefined)?.on("error", () => {}).end(job.sideInput?.data);
  const own = (child.stdio?.slice(4) ?? []) as Readable[];
  return supervise(child, [...(pipes?.map(({ reader }) => reader) ?? [child.stdout, child.stderr]), ...own], job, call);
}

function supervise(child: ChildProcess, outputs: (Readable | null)[], job: Job, { signal }: Call): Promise<Outcome> {
  return new Promise((resolve, reject) => {
    const { program, seconds, maxOutput = 64 * MIB } = job;
    const chunks = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
    let size = 0;
    let failure: unknown;
    let kill: NodeJS.Timeout | undefined;
    let drain: NodeJS.Timeout | undefined;

    const stop = (reason?: unknown): void => {
      if (kill) return;
      failure = reason;
      job.onStop?.(Buffer.concat(chunks.stderr).toString());
      signalGroup(child, "SIGTERM");
      kill = setTimeout(() => signalGroup(child, "SIGKILL"), TERM_GRACE_MS);
    };
    const abort = (): void => stop(signal.reason);
    const deadline = setTimeout(() => {
      const fix = "Try again, or raise its time limit.";
      stop(new PassError("timeout", `${basename(program)} was stopped after ${seconds} s.`, fix));
    }, seconds! * 1000);
    signal.addEventListener("abort", abort);
    if (signal.aborted) abort();

    child.on("error", (error) => {
      failure = cannotStart(program, error, job.missing);
    });
    child.on("exit", () => {
      clearTimeout(deadline);
      const closePipes = (): void => [...child.stdio, ...outputs].forEach((pipe) => pipe?.destroy());
      drain = setTimeout(() => setImmediate(closePipes), DRAIN_MS);
    });
    for (const [index, output] of outputs.entries()) {
      const stream = index % 2 === 0 ? "stdout" : "stderr";
      output?.on("error", () => {});
      output?.on("data", (chunk: Buffer) => {
        size += chunk.length;
        if (size > maxOutput) stop();
        else if (job.onOutput) job.onOutput(stream, chunk);
        else chunks[stream].push(chunk);
      });
    }
    const closings = [child, ...outputs].flatMap((each) =>
      each ? new Promise((closed) => each.on("close", closed)) : [],
    );
    void Promise.all(closings).then(() => {
      clearTimeout(deadline);
      clearTimeout(drain);
      if (kill && !signalGroup(child, 0)) clearTimeout(kill);
      signal.removeEventListener("abort", abort);
      if (failure) return reject(failure);
      const stderr = Buffer.concat(chunks.stderr).toString();
      resolve({ status: child.exitCode, stdout: Buffer.concat(chunks.stdout), stderr, overflowed: size > maxOutput });
    });
  });
}
