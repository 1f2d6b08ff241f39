import { execFileSync } from "node:child_process";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { generatePassword } from "../src/entry/generate.ts";
import { parseRules } from "../src/entry/password-rules.ts";
import { parseCharacterSet } from "../src/system/charset.ts";
import { TEST_SEED } from "./support/random.js";
import { ALL_GATES, World } from "./support/world.js";

fc.configureGlobal({ seed: TEST_SEED });
const USUAL = parseCharacterSet("[:graph:]");
const generate = (rules, length, characters = USUAL) =>
  generatePassword({ characters, mayWiden: true, rules: parseRules(rules), length, usualLength: 25 });

test.each(["[:punct:][:alnum:]", "a-f0-9_-", "[:upper:]\\-\\\\\\101!", "[a-c]", "[:xdigit:][=z=]"])(
  "%s means what it does to tr",
  (set) => {
    const input = String.fromCharCode(...Array.from({ length: 95 }, (_, index) => 32 + index));
    const expected = execFileSync("tr", ["-dc", set], { input, env: { ...process.env, LC_ALL: "C" } }).toString();
    expect(parseCharacterSet(set).sort().join("")).toBe(expected);
  },
);

test("every class is there where the length allows", () => {
  for (const length of [...Array(200).fill(4), 12, 1024])
    expect(generate("", length).value).toMatch(/^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*[\W_])/);
  expect(generate("", 2).value).toHaveLength(2);
});

test("any rules that some password meets are met", async () => {
  const NAMED = { lower: /[a-z]/, upper: /[A-Z]/, digit: /\d/, special: /[\W_]/ };
  const witness = fc.string({ unit: fc.constantFrom(..."aaZ7!;,-[".split("")), minLength: 1, maxLength: 30 });
  const picks = fc.array(fc.tuple(fc.nat(), fc.boolean()), { maxLength: 6 });
  const holds = fc.property(witness, picks, fc.nat(3), fc.nat(1), (known, chosen, slack, spare) => {
    const named = (char) => Object.keys(NAMED).find((name) => NAMED[name].test(char));
    const required = chosen.map(([at, isNamed]) =>
      isNamed ? named(known[at % known.length]) : `[${known[at % known.length]}]`,
    );
    const longestRun = (text) => Math.max(...text.match(/(.)\1*/g).map(({ length }) => length));
    const limits = `minlength: ${known.length}; maxlength: ${known.length + slack}; max-consecutive: ${longestRun(known) + spare}`;
    const { value } = generate(
      `${required.map((each) => `required: ${each}; `).join("")}allowed: [${known}]; ${limits}`,
    );
    const meets = (char) => (each) => NAMED[each]?.test(char) ?? each[1] === char;
    expect(value.length).toBeGreaterThanOrEqual(known.length);
    expect(value.length).toBeLessThanOrEqual(known.length + slack);
    expect(longestRun(value)).toBeLessThanOrEqual(longestRun(known) + spare);
    for (const each of required) expect(value.split("").some((char) => meets(char)(each))).toBe(true);
    for (const char of value) expect(known.includes(char) || required.some(meets(char))).toBe(true);
  });
  await fc.assert(holds, { numRuns: 300 });
});

test.each([
  ["", /^(?=.*[ab])(?=.*1)/],
  ["required: [a]; allowed: [b1]; max-consecutive: 2", /^(?=.*a)(?=.*1)(?!.*(.)\1\1)/],
])("under %j, each fitting password is equally likely", (rules, fits) => {
  const all = Array.from({ length: 81 }, (_, number) =>
    [1, 3, 9, 27].map((unit) => "ab1"[Math.floor(number / unit) % 3]).join(""),
  );
  const counts = new Map(all.filter((each) => fits.test(each)).map((each) => [each, 0]));
  for (let draw = 0; draw < counts.size * 150; draw++) {
    const { value } = generate(rules, 4, ["a", "b", "1"]);
    counts.set(value, counts.get(value) + 1);
  }
  // Chance alone passes this bound on chi-squared less than once in a hundred million runs.
  expect([...counts.values()].reduce((sum, count) => sum + (count - 150) ** 2 / 150, 0)).toBeLessThan(
    2.6 * counts.size,
  );
});

const RULES = "maxlength: 16; required: digit; required: [-!#]]; allowed: lower, upper; max-consecutive: 2;";

test("the tool follows the rules that it is given", async () => {
  const world = new World();
  const { ok } = await world.serve(ALL_GATES);
  expect(await ok("generate", { name: "x", rules: RULES })).toMatchObject({
    length: 16,
    value: expect.stringMatching(/^[\w!#\]-]{16}$/),
  });
  expect(world.names()).toEqual(["x"]);
});

test("the tool refuses rules that cannot be met", async () => {
  const world = new World();
  const { error } = await world.serve(ALL_GATES);
  const impossible = [
    "minlength: 9; maxlength: 8",
    "maxlength: 1; required: digit; required: upper",
    "required: vowel",
    "x",
  ];
  for (const args of [
    ...impossible.map((each) => ({ rules: each })),
    { rules: RULES, length: 20 },
    { rules: RULES, no_symbols: true },
  ])
    await error("invalid_argument", "generate", { name: "y", ...args });
  expect(world.names()).toEqual([]);
});

test("the tool asks before it hides a guessable password", async () => {
  const world = new World();
  const { error } = await world.serve({ ...ALL_GATES, PASS_MCP_SEALED_PATHS: "vault" });
  await error("approval_required", "generate", { name: "vault/x", rules: "allowed: [ab]" });
  expect(world.names()).toEqual([]);
});
