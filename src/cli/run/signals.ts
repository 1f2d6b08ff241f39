import { STOP_SIGNALS } from "../../system/call.ts";
import type { start } from "../../system/process.ts";
import { notIgnored } from "../nohup.ts";

export type Child = ReturnType<typeof start>;

const OTHER_SIGNALS = ["SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM"];
/** A terminal sends these to the child as well as to us. */
const KEYBOARD_SIGNALS = ["SIGINT", "SIGQUIT"];

/** Passes signals on to the program of `run`. It listens from before that starts, so that none is missed. */
export class SignalForwarder {
  /** Whether a signal came before there was a program to give it to. */
  wasInterrupted = false;
  private child: Child | undefined;

  private readonly forward = (signal: NodeJS.Signals): void => {
    if (!this.child) {
      this.wasInterrupted = true;
      return;
    }
    const childHasIt = process.stdin.isTTY && KEYBOARD_SIGNALS.includes(signal);
    if (!childHasIt) this.child.kill(signal);
  };

  constructor() {
    for (const signal of notIgnored(STOP_SIGNALS)) process.on(signal, this.forward);
  }

  /** Listens for the remaining signals, and only then starts the child. */
  forwardTo(startChild: () => Child): Child {
    for (const signal of OTHER_SIGNALS) process.on(signal, this.forward);
    this.child = startChild();
    return this.child;
  }

  stop(): void {
    for (const signal of [...STOP_SIGNALS, ...OTHER_SIGNALS]) process.off(signal, this.forward);
  }
}
