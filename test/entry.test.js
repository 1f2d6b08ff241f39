import { execFileSync } from "node:child_process";
import * as fc from "fast-check";
import { load } from "js-yaml";
import { Secret } from "otpauth";
import { describe, expect, test } from "vitest";
import { fieldValues, parseBody, password } from "../src/entry/body.ts";
import { applyEdit } from "../src/entry/edit.ts";
import { otpCode } from "../src/entry/otp.ts";
import { seedSpans } from "../src/entry/seed.ts";
import { parseEnvFile } from "../src/references/env-file.ts";
import { GlobList, globFor } from "../src/system/globs.ts";
import { TEST_SEED } from "./support/random.js";
import { SEED, URI } from "./support/world.js";

fc.configureGlobal({ seed: TEST_SEED, numRuns: 400 });
const body = (text) => parseBody(Buffer.from(text));
const edit = (text, change) => applyEdit(Buffer.from(text), change).toString();

describe("one-time codes", () => {
  const spaced = SEED.toLowerCase().match(/..../g).join(" ");
  test.each([
    ...[`pw\n${URI}`, URI, `pw\ntotp: ${SEED}`, `pw\nOTP: ${SEED}`, `pw\notp_secret: ${SEED}`].map((text) => [
      text,
      "081804",
    ]),
    ...[`totp: ${URI}`, `otpauth: ${URI}`, URI.replace(":", ": "), `otp: ${spaced}`, `totp: ${SEED}====`].map(
      (line) => [`pw\n${line}\r\n`, "081804"],
    ),
    ...[`totp?secret=${SEED}%3D%3D`, `totp/?secret=${spaced}`, `totp/A%20B:c#1%?secret=${SEED}&issuer=A`].map(
      (rest) => [`otpauth://${rest}`, "081804"],
    ),
    [`pw\n---\ntotp: "${SEED}"\n`, "081804"],
    [`pw\notp: ask the admin for the code\n${URI}`, "081804"],
    [`pw\nTOTP: enabled\notp_secret: ${SEED}`, "081804"],
    [`pw\notp_secret: ${SEED}\notp_digits: 7\notp_period: 10`, "2476215"],
    [`${URI}&digits=7&period=10`, "2476215"],
    [`${URI}&digits=8&algorithm=sha256`, "34756375"],
    ...["encoder=steam", "issuer=Steam", "digits=s"].map((option) => [`${URI}&${option}`, "PY4YB"]),
  ])("%j gives %s", (text, code) => expect(otpCode(body(text), 1111111109_000).code).toBe(code));

  test.each([
    [59, "94287082", "46119246", "90693936"],
    [1111111109, "07081804", "68084774", "25091201"],
    [1111111111, "14050471", "67062674", "99943326"],
    [1234567890, "89005924", "91819424", "93441116"],
    [2000000000, "69279037", "90698825", "38618901"],
    [20000000000, "65353130", "77737706", "47863826"],
  ])("RFC 6238 at %d", (time, ...codes) => {
    const actual = Object.entries({ SHA1: 20, SHA256: 32, SHA512: 64 }).map(([algorithm, size]) => {
      const secret = Secret.fromLatin1("1234567890".repeat(7).slice(0, size)).base32;
      return otpCode(body(`otpauth://totp/x?secret=${secret}&digits=8&algorithm=${algorithm}`), time * 1000).code;
    });
    expect(actual).toEqual(codes);
  });

  test.each(["TOTP: on my phone", "totp: yes", "otp: GoogleAuthenticator", "otp: 123456"])("%j is a note", (line) => {
    expect(seedSpans(body(`pw\n${line}\n`))).toEqual([]);
  });

  test("any seed agrees with oathtool", async () => {
    const inputs = [
      fc.uint8Array({ minLength: 10, maxLength: 80 }),
      fc.constantFrom("sha1", "sha256", "sha512"),
      fc.nat(),
    ];
    const agrees = fc.property(...inputs, (bytes, algorithm, time) => {
      const secret = Secret.fromHex(Buffer.from(bytes).toString("hex")).base32;
      const expected = execFileSync("oathtool", ["-b", `--totp=${algorithm}`, "-N", `@${time}`, secret])
        .toString()
        .trim();
      expect(otpCode(body(`otpauth://totp/x?secret=${secret}&algorithm=${algorithm}`), time * 1000).code).toBe(
        expected,
      );
    });
    await fc.assert(agrees, { numRuns: 60 });
  });

  test.each([
    "secret=",
    "secret=18!",
    `secret=${SEED}&period=0`,
    `secret=${SEED}&digits=99`,
    `secret=${SEED}&algorithm=md5`,
  ])("%s is refused", (query) =>
    expect(() => otpCode(body(`otpauth://totp/x?${query}`))).toThrow(
      expect.objectContaining({ code: "invalid_otpauth" }),
    ),
  );
});

test.each(["#1234", "&Xy12abc", "!abc def", "*x", "[a", "a: b", "12 #34"])(
  "below a ruler, the value %j is not swallowed",
  (value) => {
    expect(fieldValues(body(`pw\n---\npin: ${value}\nfree text\n`), "pin")).toEqual([value]);
  },
);

test("lines that end in CR alone are refused, not taken for one password", () => {
  expect(() => body(`pw\rlogin: a\r${URI}\r`)).toThrow("CR alone");
});

test("any bytes are cut into lines that join to the same bytes, with fields that do not overlap", async () => {
  const piece = fc.constantFrom(
    "a",
    "k: v",
    ": ",
    "\n",
    "\r\n",
    "---",
    "  ",
    "|",
    "- ",
    "é",
    "\ufeff",
    "GOPASS-SECRET-1.0",
    URI,
  );
  const whole = fc.property(fc.string({ unit: piece, maxLength: 20 }), (text) => {
    const { bom, lines, fields } = body(text);
    expect(Buffer.from(bom + lines.join(""), "latin1").toString()).toBe(text);
    const edges = fields.flatMap(({ start, end }) => [start, end]);
    expect([...edges, lines.length]).toEqual([...edges, lines.length].toSorted((a, b) => a - b));
  });
  await fc.assert(whole);
});

describe("edits", () => {
  const set = { set: { k: "v" } };
  const other = "otpauth://totp/y?secret=JBSWY3DPEHPK3PXP";
  test.each([
    ["pw", set, "pw\nk: v\n"],
    ["", set, "\nk: v\n"],
    ["pw\r\nlogin: a\r\n", set, "pw\r\nlogin: a\r\nk: v\r\n"],
    ["\nlogin: a\n", set, "\nlogin: a\nk: v\n"],
    ["\ufeffpw\r\nK:1\r\nk: 2", { ...set, password: " new " }, "\ufeff new \r\nK: v\r\nk: 2"],
    ["pw\nk: 1\nx\nK: 2\n", { unset: ["k"] }, "pw\nx\n"],
    ["k: looks like a field\n", { unset: ["k"] }, "k: looks like a field\n"],
    [`${URI}\nlogin: a\n`, { password: "pw" }, `pw\n${URI}\nlogin: a\n`],
    [`${URI}\nlogin: a\n`, { unset: ["otpauth"] }, "\nlogin: a\n"],
    [`pw\ntotp: ${SEED}\notp: by SMS\n`, { otpUri: other }, `pw\n${other}\notp: by SMS\n`],
    [`pw\n${URI}\n${other}\ntotp: ${SEED}\n`, { otpUri: `${URI}AA` }, `pw\n${URI}AA\n${other}\n`],
    ["pw\ntotp: yubikey-5c\n", { otpUri: other }, `pw\ntotp: yubikey-5c\n${other}\n`],
    ["pw\n---\nk: old\n- recovery 1111\n", set, "pw\n---\nk: v\n- recovery 1111\n"],
    [`pw\n${URI}\n`, { set: { OTPauth: other } }, `pw\n${other}\n`],
    [`pw\n---\ntotp: ${SEED}\na:   1\n`, { otpUri: other }, `pw\n${other}\n---\na:   1\n`],
    ["pw\n---\nk: |\n  one: 1\n\n  two\nz:   [1]\n", set, "pw\n---\nk: v\nz:   [1]\n"],
    [
      "GOPASS-SECRET-1.0\nPassword: pw\n\nnotes\n",
      { ...set, password: "new" },
      "GOPASS-SECRET-1.0\nPassword: new\nk: v\n\nnotes\n",
    ],
  ])("%j with %j", (before, change, after) => expect(edit(before, change)).toBe(after));

  test("never break valid YAML", () => {
    expect(() => edit("pw\n---\n  login: a\n", set)).toThrow("YAML");
  });

  const value = fc.string({ unit: "grapheme" }).map((text) => text.trim());
  const noise = fc.uint8Array({ min: 1 }).map((bytes) =>
    Buffer.from(bytes)
      .toString("latin1")
      .replace(/[\r\n]/g, ""),
  );
  const line = fc.oneof(noise, fc.constantFrom("", "url: a", "  key: indented", "https://a.test", URI, "keys: x"));
  const lines = fc.array(
    fc.tuple(line, fc.constantFrom("\n", "\r\n")).map((parts) => parts.join("")),
    { maxLength: 6 },
  );
  const raw = (text) => Buffer.from(text).toString("latin1");

  test("change no byte outside their own line", async () => {
    const keeps = fc.property(lines, lines, value, fc.constantFrom("\n", "\r\n"), (above, below, text, end) => {
      const around = (first, own) => Buffer.from([first, ...above, own, ...below].join(""), "latin1");
      const before = around("pw\n", `Key:  old${end}`);
      expect(applyEdit(before, { set: { key: text } })).toEqual(around("pw\n", `Key: ${raw(text)}${end}`));
      expect(applyEdit(before, { unset: ["KEY"] })).toEqual(around("pw\n", ""));
      expect(applyEdit(before, { password: ` ${text}` })).toEqual(around(` ${raw(text)}\n`, `Key:  old${end}`));
      expect(applyEdit(before, { set: { fresh: text } })).toEqual(
        Buffer.concat([before, Buffer.from(`fresh: ${text}\n`)]),
      );
    });
    await fc.assert(keeps);
  });

  test("read back as given, also to a YAML parser", async () => {
    const start = fc.constantFrom(
      "",
      "pw",
      `${URI}\n`,
      "pw\r\n---\r\na: 1\r\n",
      "pw\n---\nb: |\n  x\n...\n",
      "GOPASS-SECRET-1.0\nPassword: a\n",
    );
    const readsBack = fc.property(start, fc.constantFrom("a", "b", "Prüf nr"), value, (text, key, given) => {
      const edited = edit(text, { password: "pw", set: { [key]: given }, otpUri: other });
      expect(password(body(edited))).toBe("pw");
      expect(fieldValues(body(edited), key)).toEqual([given]);
      expect(seedSpans(body(edited))).toHaveLength(1);
      if (text.includes("---")) expect(load(edited.slice(edited.indexOf("\n---")))[key]).toBe(given);
    });
    await fc.assert(readsBack);
  });
});

test("globs match as the shell's case does", async () => {
  const piece = fc.constantFrom("a", "b", "/", ".", "*", "*", "?", "[ab]", "[!a]", "[a-c]", "1", "[]a]");
  const name = fc.string({ unit: fc.constantFrom("a", "b", "/", ".", "1", "]"), maxLength: 5 });
  const pairs = await fc.sample(fc.tuple(fc.string({ unit: piece, minLength: 1, maxLength: 5 }), name), 3000);
  const script = pairs.map(([glob, text]) => `case '${text}' in ${glob}) echo true;; *) echo false;; esac`).join("\n");
  const actual = pairs.map(([glob, text]) => `${new GlobList(glob, { restricts: false }).matches(text)}`);
  expect(actual).toEqual(execFileSync("bash", { input: script }).toString().trim().split("\n"));
});

test("a list of globs is split at each comma that is not escaped", () => {
  expect(new GlobList(" a\\, b/* , c ", { restricts: false }).globs.map(({ text }) => text)).toEqual(["a, b/*", "c"]);
});

test.each([
  ["*,!bank/*", false, "web bank bankers/x", "bank/x BANK/x"],
  ["!bank,web/*", false, "web/a", "bank bank/x Web/a other"],
  ["! bank/", false, "bank web/a", "bank/x/y"],
  ["\\!x", false, "!x", "x y"],
  ["vault", true, "vault vault/a/b VAULT/a", "vaults/a a/vault"],
  ["vault/,!vault/public", true, "vault/a vault/PUBLIC", "vault vault/public vault/public/x"],
  ["*/keys", true, "a/keys a/b/keys/ssh", "keys a/keys2"],
])("the list %j (restricts: %s) matches %j and not %j", (text, restricts, matched, others) => {
  const list = new GlobList(text, { restricts });
  expect(
    `${matched} ${others}`
      .split(" ")
      .filter((name) => list.matches(name))
      .join(" "),
  ).toBe(matched);
});

test("what a list says of a folder holds for every name under it", async () => {
  const word = fc.string({ unit: fc.constantFrom("a", "A", "b"), minLength: 1, maxLength: 2 });
  const path = fc.array(word, { minLength: 1, maxLength: 2 }).map((parts) => parts.join("/"));
  const glob = fc.string({ unit: fc.constantFrom("a", "b", "/", "*", "*", "?", "[ab]"), minLength: 1, maxLength: 4 });
  const list = fc.array(
    fc.tuple(fc.constantFrom("", "", "!"), glob).map((parts) => parts.join("")),
    { minLength: 1, maxLength: 3 },
  );
  const holds = fc.property(
    list,
    fc.boolean(),
    fc.oneof(path, fc.constant("")),
    path,
    (texts, restricts, folder, rest) => {
      const globs = new GlobList(texts.join(), { restricts });
      const matches = globs.matches(folder ? `${folder}/${rest}` : rest);
      expect(globs.covers(folder) && !matches).toBe(false);
      expect(!globs.reaches(folder) && matches).toBe(false);
    },
  );
  await fc.assert(holds, { numRuns: 5000 });
});

test("the glob for a name matches it alone", async () => {
  const name = fc.string({ unit: fc.constantFrom(..."a*?[]!,\\ /-é".split("")), minLength: 1, maxLength: 4 });
  const exact = fc.property(name, name, (one, other) => {
    const list = new GlobList(globFor(one), { restricts: false });
    expect(list.matches(one)).toBe(true);
    expect(list.matches(other)).toEqual(one === other);
  });
  await fc.assert(exact, { numRuns: 3000 });
});

test("an env file reads the same however it is saved", async () => {
  const variables = fc.dictionary(
    fc.stringMatching(/^[A-Z]{1,6}$/),
    fc.stringMatching(/^pass:\/\/[a-z/]{1,8}(#[a-z]+|\?otp)?$/),
  );
  const style = [
    fc.constantFrom("", "\ufeff"),
    fc.constantFrom("", "export ", "  "),
    fc.constantFrom("=", " = "),
    fc.constantFrom("", '"', "'"),
  ];
  const reads = fc.property(
    variables,
    ...style,
    fc.constantFrom("\n", " \r\n", " # note\n\n# more\n"),
    (wanted, bom, lead, is, mark, end) => {
      const text =
        bom +
        Object.entries(wanted)
          .map(([name, value]) => lead + name + is + mark + value + mark)
          .join(end);
      expect(parseEnvFile(Buffer.from(text))).toEqual({ ...wanted });
    },
  );
  await fc.assert(reads);
});

test("an env file may have unusual lines", () => {
  const odd = 'a-b=1\n9.x=2\njunk line\nTICK=`a "b"`\nWIN="C:\\\\dir"\nMANY="one\ntwo\\n"\nEMPTY=\nOPEN="x\n';
  expect(parseEnvFile(Buffer.from(`${odd}COLON: v\n`))).toEqual({
    "a-b": "1",
    "9.x": "2",
    TICK: 'a "b"',
    WIN: "C:\\\\dir",
    MANY: "one\ntwo\n",
    EMPTY: "",
    OPEN: '"x',
    COLON: "v",
  });
});
