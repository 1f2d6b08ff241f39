import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { addAbortListener, type EventEmitter } from "node:events";
import { closeSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { Readable, Writable } from "node:stream";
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

type TimedJob = Job & { seconds: number };

/** The streams that count as a child's stdout, and those that count as its stderr. */
type Outputs = Record<"stdout" | "stderr", Readable[]>;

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
    if (process.platform !== "linux") return true;
    const isZombie = readFileSync(`/proc/${pid}/stat`, "latin1").includes(") Z ");
    return !isZombie;
  } catch (error) {
    return errno(error) === "EPERM";
  }
}

export function cannotStart(program: string, error: unknown, missing: ErrorCode = "pass_error"): PassError {
  if (errno(error) === "ENOENT") {
    return new PassError(missing, `${quote(program)} was not found.`, "Install it, or add its folder to PATH.");
  }
  return new PassError("pass_error", `${quote(program)} cannot start (${errno(error)}).`, "Check that it can run.");
}

/** Signals a child's whole process group. Returns false if none of it is left. */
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

function writeInput(stream: unknown, data: Buffer | string | undefined): void {
  if (!(stream instanceof Writable)) return;
  // A child may exit without reading; its status tells the rest.
  stream.on("error", () => {});
  stream.end(data);
}

/**
 * Runs a child in a process group of its own, with no terminal. A deadline or a cancellation ends the whole group.
 * `pipes` are for its stdout and stderr, in place of Node's own.
 */
export function runJob(job: TimedJob, pipes: Pipe[] | undefined, call: Call): Promise<Outcome> {
  const [stdoutPipe, stderrPipe] = pipes ?? [];
  const stdio: ("ignore" | "pipe" | number)[] = [
    job.inputFile ?? inputFor(job.input, job.byPath),
    stdoutPipe?.descriptor ?? "pipe",
    stderrPipe?.descriptor ?? "pipe",
    inputFor(job.sideInput?.data, job.sideInput?.byPath),
  ];
  if (job.hasOwnOutputs) stdio.push("pipe", "pipe");
  const child = start(job.program, job.args, { env: job.env, cwd: job.cwd ?? "/", detached: true, stdio }, stdio);
  if (child.pid) job.onStart?.(child.pid);

  // A child that could not start for lack of descriptors has no streams.
  const streams: unknown[] = child.stdio ?? [];
  const [stdin, stdout, stderr, sideInput, ownStdout, ownStderr] = streams;
  writeInput(stdin, job.input);
  writeInput(sideInput, job.sideInput?.data);
  const outputs = {
    stdout: [stdoutPipe?.reader ?? stdout, ownStdout].filter((stream) => stream instanceof Readable),
    stderr: [stderrPipe?.reader ?? stderr, ownStderr].filter((stream) => stream instanceof Readable),
  };
  return supervise(child, outputs, job, call);
}

/** Unlike `events.once`, this does not reject on an error. */
function closed(emitter: EventEmitter): Promise<void> {
  return new Promise((resolve) => emitter.on("close", resolve));
}

/** Collects a child's output until it has ended and all its streams have closed. */
async function supervise(child: ChildProcess, outputs: Outputs, job: TimedJob, { signal }: Call): Promise<Outcome> {
  const { program, seconds, maxOutput = 64 * MIB } = job;
  const readers = [...outputs.stdout, ...outputs.stderr];
  const chunks: Record<keyof Outputs, Buffer[]> = { stdout: [], stderr: [] };
  let size = 0;
  let failure: unknown;
  let killTimer: NodeJS.Timeout | undefined;
  let drainTimer: NodeJS.Timeout | undefined;

  const stop = (reason?: unknown): void => {
    if (killTimer) return;
    failure = reason;
    job.onStop?.(Buffer.concat(chunks.stderr).toString());
    signalGroup(child, "SIGTERM");
    killTimer = setTimeout(() => signalGroup(child, "SIGKILL"), TERM_GRACE_MS);
  };
  const collect = (stream: keyof Outputs, chunk: Buffer): void => {
    size += chunk.length;
    if (size > maxOutput) stop();
    else if (job.onOutput) job.onOutput(stream, chunk);
    else chunks[stream].push(chunk);
  };
  const closePipes = (): void => {
    for (const pipe of [...child.stdio, ...readers]) pipe?.destroy();
  };

  using _cancellation = addAbortListener(signal, () => stop(signal.reason));
  const deadline = setTimeout(() => {
    const fix = "Try again, or raise its time limit.";
    stop(new PassError("timeout", `${basename(program)} was stopped after ${seconds} s.`, fix));
  }, seconds * 1000);
  child.on("error", (error) => {
    failure = cannotStart(program, error, job.missing);
  });
  child.on("exit", () => {
    clearTimeout(deadline);
    // setImmediate lets output that is already waiting be read first.
    drainTimer = setTimeout(() => setImmediate(closePipes), DRAIN_MS);
  });
  for (const reader of readers) reader.on("error", () => {});
  for (const reader of outputs.stdout) reader.on("data", (chunk: Buffer) => collect("stdout", chunk));
  for (const reader of outputs.stderr) reader.on("data", (chunk: Buffer) => collect("stderr", chunk));

  await Promise.all([child, ...readers].map(closed));
  clearTimeout(deadline);
  clearTimeout(drainTimer);
  // If others of its group outlived TERM, they still get their KILL.
  if (killTimer && !signalGroup(child, 0)) clearTimeout(killTimer);
  if (failure) throw failure;
  return {
    status: child.exitCode,
    stdout: Buffer.concat(chunks.stdout),
    stderr: Buffer.concat(chunks.stderr).toString(),
    overflowed: size > maxOutput,
  };
}
