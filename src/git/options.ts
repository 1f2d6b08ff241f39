import { linesOf, type Repository } from "./repository.ts";

/** What the user's git config asks of a commit or a pull. */
export interface Options {
  signs: boolean;
  isSparse: boolean;
  verifiesSignatures: boolean;
  /** It has effect on macOS only. */
  precomposesUnicode: boolean;
}

const KEYS = String.raw`^(pass\.signcommits|commit\.gpgsign|merge\.verifysignatures|core\.(sparsecheckout|precomposeunicode))$`;

export async function optionsOf(repository: Repository): Promise<Options> {
  const pairs = linesOf(await repository.try(["config", "--get-regexp", KEYS])).map((line) => line.split(" "));
  // An option with no value is true, and the last one counts.
  const values = new Map(pairs.map(([key = "", value = "1"]) => [key, value]));
  const isOn = (key: string): boolean => !/^(false|no|off|0*)$/i.test(values.get(key) ?? "");
  return {
    signs: isOn("pass.signcommits") || isOn("commit.gpgsign"),
    isSparse: isOn("core.sparsecheckout"),
    verifiesSignatures: isOn("merge.verifysignatures"),
    precomposesUnicode: isOn("core.precomposeunicode"),
  };
}
