// Passes on the output of the program of `run`, with its secrets masked.

import type { Readable, Writable } from "node:stream";
import { type Label, MASK, Masker } from "../../mask/masker.ts";
import type { Secrets } from "../../mask/secrets.ts";
import type { Pipe } from "../../system/streams.ts";
import { printable } from "../../system/text.ts";
import type { Child } from "./signals.ts";

/** A label that says once for each variable that it was masked, so that nobody takes changed output for the real one. */
function announcingLabel(variables: Map<string, string>): Label {
  const announced = new Set<string>();
  return (secret) => {
    const names = [...variables].filter(([, value]) => value.includes(secret)).map(([name]) => name);
    const what = names.length > 0 ? `the value of ${printable(names.join(", "))}` : "a secret";
    if (!announced.has(what)) {
      announced.add(what);
      console.error(
        `unix-pass-mcp: ${what} is replaced by ${MASK} in the output. For the exact output, use --no-mask.`,
      );
    }
    return MASK;
  };
}

function relay(from: Readable, to: Writable, masker: Masker, wasKilled: Promise<boolean>): void {
  const flush = async (): Promise<void> => {
    // If a signal cut the output off, what the masker holds back may be half a secret.
    if (!(await wasKilled)) to.write(masker.end());
  };
  from.on("data", (chunk: Buffer) => {
    const hasRoom = to.write(masker.push(chunk));
    if (!hasRoom) from.pause();
  });
  from.on("end", () => void flush());
  to.on("drain", () => from.resume());
  to.on("error", () => from.destroy());
}

/** Reads from `pipes`, or else from the child's own streams. `variables` are named in the notice that a value was masked. */
export function relayMasked(
  child: Child,
  pipes: Pipe[] | undefined,
  secrets: Secrets,
  variables: Map<string, string>,
): void {
  const [stdout, stderr] = pipes ? pipes.map(({ reader }) => reader) : [child.stdout, child.stderr];
  const wasKilled = new Promise<boolean>((resolve) => child.on("exit", (status) => resolve(status === null)));
  const label = announcingLabel(variables);
  if (stdout) relay(stdout, process.stdout, new Masker(secrets, label), wasKilled);
  if (stderr) relay(stderr, process.stderr, new Masker(secrets, label), wasKilled);
}
