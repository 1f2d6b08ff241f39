import { STOP_SIGNALS } from "../system/call.ts";
import { heeded } from "./inherit.ts";

const OTHERS = ["SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM"];

/** Passes signals on to the program of `run`. It listens from before that starts, so that none falls in between. */
export class Signals {
  child: { kill: (signal: NodeJS.Signals) => unknown } | undefined;
  /** Whether one came before there was a program to give it to. */
  isInterrupted = false;

  private readonly forward = (signal: NodeJS.Signals): void => {
    if (!this.child) this.isInterrupted = true;
    // A terminal has already sent these to the child.
    else if (!(process.stdin.isTTY && ["SIGINT", "SIGQUIT"].includes(signal))) this.child.kill(signal);
  };

  constructor() {
    for (const signal of heeded(STOP_SIGNALS)) process.on(signal, this.forward);
  }

  /** For just before the program starts. */
  takeAll(): void {
    for (const signal of OTHERS) process.on(signal, this.forward);
  }

  release(): void {
    for (const signal of [...STOP_SIGNALS, ...OTHERS]) process.off(signal, this.forward);
  }
}
