import { problemOf } from "./errors.ts";

/** Notes a problem. With a fatal one, nothing can work. */
export type Report = (cause: string, fix: string, fatal?: boolean) => void;

export function reportError(report: Report, error: unknown): void {
  const { cause, fix } = problemOf(error);
  report(cause, fix);
}

/** One topic of `doctor`. */
export interface Check {
  topic: string;
  /** Whether it is quick enough for `store_info`. `doctor` runs them all. */
  isQuick?: boolean;
  /** Whether a problem here makes the later checks pointless. */
  isPrerequisite?: boolean;
  /** Gives a summary for when all is well, or undefined if there is nothing to check. Throwing is a fatal problem. */
  run(report: Report): Promise<string | undefined> | string | undefined;
}
