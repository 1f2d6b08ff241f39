// Counts and numbers all the passwords that meet some rules, so that one random number picks one. Drawing until a
// password fits would be as fair, but under tight rules would never end.
//
// A password is built from runs. A run is one character, repeated up to `maxRun` times, and the next run has another
// character. With no such limit, every run has the length 1, and a character may follow itself.
import { tooLarge } from "../system/errors.ts";
import { MAX_PASSWORD_LENGTH } from "../system/settings.ts";

/** Sets of characters that a password must have one of, each given by its index in `required`. */
type Requirements = ReadonlySet<number>;

/** Characters that meet the same requirements, and so can be counted together. */
interface Group {
  characters: string[];
  meets: Requirements;
}

/** The ways to finish a password. */
interface Endings {
  total: bigint;
  /** How many of them start with any one character of a group. */
  perCharacter: Map<Group, bigint>;
}

interface Run {
  character: string;
  length: number;
  group: Group;
}

const MAX_STEPS = 1_000_000;

function keyOf(requirements: Requirements): string {
  return [...requirements].join();
}

export class PasswordSpace {
  private readonly groups: Group[];
  private readonly requirements: Requirements;
  private readonly limitsRuns: boolean;
  private readonly knownEndings = new Map<string, Endings>();
  private steps = 0;

  constructor(
    alphabet: string[],
    required: string[][],
    private readonly maxRun: number,
  ) {
    const groups = new Map<string, Group>();
    for (const character of alphabet) {
      const meets = new Set(required.keys().filter((index) => required[index]?.includes(character)));
      groups.getOrInsert(keyOf(meets), { characters: [], meets }).characters.push(character);
    }
    this.groups = [...groups.values()];
    this.requirements = new Set(required.keys());
    this.limitsRuns = maxRun < MAX_PASSWORD_LENGTH;
  }

  /** How many passwords have this length. Throws `too_large` if counting them would take too long. */
  count(length: number): bigint {
    return this.countEndings(length, this.requirements, undefined);
  }

  /** The password with this index, which must be below `count(length)`. */
  at(index: bigint, length: number): string {
    let password = "";
    let toSkip = index;
    let remaining = length;
    let unmet = this.requirements;
    let previous: string | undefined;
    while (remaining > 0) {
      const { run, skipped } = this.runAt(toSkip, remaining, unmet, previous);
      password += run.character.repeat(run.length);
      toSkip -= skipped;
      remaining -= run.length;
      unmet = unmet.difference(run.group.meets);
      previous = run.character;
    }
    return password;
  }

  /** The run that the ending with this index starts with, and how many endings start with an earlier run. */
  private runAt(
    index: bigint,
    remaining: number,
    unmet: Requirements,
    previous: string | undefined,
  ): { run: Run; skipped: bigint } {
    let skipped = 0n;
    for (const group of this.groups) {
      const stillUnmet = unmet.difference(group.meets);
      for (const character of group.characters) {
        if (this.limitsRuns && character === previous) continue;
        for (let length = 1; length <= this.longestRun(remaining); length++) {
          const count = this.countEndings(remaining - length, stillUnmet, group);
          if (index < skipped + count) return { run: { character, length, group }, skipped };
          skipped += count;
        }
      }
    }
    throw new RangeError("no password has this index");
  }

  private longestRun(remaining: number): number {
    return this.limitsRuns ? Math.min(remaining, this.maxRun) : 1;
  }

  /** The ways to add `remaining` characters that meet all of `unmet`, after a run from the group `previous`. */
  private countEndings(remaining: number, unmet: Requirements, previous: Group | undefined): bigint {
    if (remaining === 0) return unmet.size === 0 ? 1n : 0n;
    const key = `${remaining} ${keyOf(unmet)}`;
    const { total, perCharacter } = this.knownEndings.getOrInsertComputed(key, () => this.endings(remaining, unmet));
    if (!this.limitsRuns || !previous) return total;
    // Leave out those that start with the previous run's character.
    return total - (perCharacter.get(previous) ?? 0n);
  }

  private endings(remaining: number, unmet: Requirements): Endings {
    const longestRun = this.longestRun(remaining);
    this.steps += longestRun * this.groups.length;
    if (this.steps > MAX_STEPS) throw tooLarge("The rules are too intricate for that length.", "Give fewer rules.");
    const perCharacter = new Map<Group, bigint>();
    let total = 0n;
    for (const group of this.groups) {
      const stillUnmet = unmet.difference(group.meets);
      let count = 0n;
      for (let length = 1; length <= longestRun; length++) {
        count += this.countEndings(remaining - length, stillUnmet, group);
      }
      perCharacter.set(group, count);
      total += count * BigInt(group.characters.length);
    }
    return { total, perCharacter };
  }
}
