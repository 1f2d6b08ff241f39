import { once } from "../system/once.ts";

/** Estimating is slow on long input, and a password whose front is strong is strong. */
const JUDGED_LENGTH = 32;
/** On zxcvbn's scale of 0 to 4, anything less falls to 100 million guesses. */
const STRONG_ENOUGH = 3;
const MAX_VERDICTS = 100_000;

/** Judges passwords. It loads the estimator and its dictionaries, which nothing else needs, when first used. */
export class Strength {
  /** By the hash of the entry's file. A hash of the password would let whoever reads our memory try guesses. */
  private readonly verdicts = new Map<string, boolean>();
  private readonly estimator = once(async () => {
    const [{ ZxcvbnFactory }, { adjacencyGraphs, dictionary }] = await Promise.all([
      import("@zxcvbn-ts/core"),
      import("@zxcvbn-ts/language-common"),
    ]);
    return new ZxcvbnFactory({ dictionary, graphs: adjacencyGraphs, l33tMaxSubstitutions: 8 });
  });

  async isWeak(password: string, fileHash: string): Promise<boolean> {
    const estimator = await this.estimator();
    if (this.verdicts.size > MAX_VERDICTS) this.verdicts.clear();
    return this.verdicts.getOrInsertComputed(
      fileHash,
      () => estimator.check(password.slice(0, JUDGED_LENGTH)).score < STRONG_ENOUGH,
    );
  }
}
