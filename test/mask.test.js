import { execFileSync } from "node:child_process";
import { inspect } from "node:util";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { MASK, Masker } from "../src/mask/masker.ts";
import { piecesOf } from "../src/mask/pieces.ts";
import { Secrets } from "../src/mask/secrets.ts";
import { encodings } from "./support/destination.js";
import { seeded, TEST_SEED } from "./support/random.js";

fc.configureGlobal({ seed: TEST_SEED, numRuns: 150 });
const secret = fc
  .string({ unit: fc.constantFrom(...Array.from('abXY09+/%"\\ &<é🔑')), minLength: 10, maxLength: 90 })
  .map((text) => `s${text}e`);

/** Masks the chunks as a stream, and checks that masking them at once gives the same. */
function masked(values, ...chunks) {
  const masker = new Masker(new Secrets(values));
  const streamed = Buffer.concat([...chunks.map((chunk) => masker.push(Buffer.from(chunk))), masker.end()]).toString();
  expect(new Secrets(values).maskBytes(Buffer.concat(chunks.map((chunk) => Buffer.from(chunk)))).toString()).toBe(
    streamed,
  );
  return streamed;
}

/** The base64 digits that depend on the value alone, when it comes after `offset` other bytes. */
function base64DigitsOf(value, offset) {
  const bytes = Buffer.concat([Buffer.alloc(offset), Buffer.from(value)]);
  return bytes.toString("base64").slice(Math.ceil((offset * 4) / 3), Math.floor((bytes.length * 4) / 3));
}

/** Fails if any `length` characters in a row of `secretText` are in the output. */
function expectNoPartOf(secretText, output, length) {
  expect(secretText.length).toBeGreaterThanOrEqual(length);
  const parts = Array.from({ length: secretText.length - length + 1 }, (_, at) => secretText.slice(at, at + length));
  expect(
    parts.filter((part) => output.includes(part)),
    output,
  ).toEqual([]);
}

test("a value is caught in every encoding, split at any boundary", async () => {
  const caught = fc.property(secret, fc.nat(2), (value, shift) => {
    const base64 = Buffer.from(`${"x".repeat(shift)}${value}!!`).toString("base64");
    const inPython = JSON.stringify(value).replace(
      /[^ -~]/g,
      (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
    const forms = [
      value,
      Buffer.from(value).toString("hex"),
      new URLSearchParams({ v: value }).toString().slice(2),
      inPython.slice(1, -1),
      JSON.stringify(JSON.stringify(value)).slice(3, -3),
    ];
    const edged = [
      base64,
      base64.replace(/.{76}/g, "$&\n"),
      Buffer.from(base64, "base64").toString("base64url"),
      encodeURIComponent(base64),
      base64.replace(/.{60}/g, "$&\\n"),
    ];
    for (const form of [...forms, ...edged]) {
      const text = Buffer.from(`~ ${form} ~`);
      const whole = masked([value], text);
      if (forms.includes(form)) expect(whole).toBe(`~ ${MASK} ~`);
      else expect(whole).toMatch(/^~ \S{0,6}\[masked\][\S\n]{0,16} ~$/);
      expectNoPartOf(base64DigitsOf(value, shift), whole, 6);
      expect(masked([value], ...Array.from(text, (byte) => [byte]))).toBe(whole);
      const cut = (value.length * 7 + shift) % text.length;
      expect(masked([value], text.subarray(0, cut), text.subarray(cut))).toBe(whole);
    }
  });
  await fc.assert(caught);
});

test("a value is caught with any of its letters escaped once or twice", async () => {
  const hex = (code) => code.toString(16).padStart(2, "0");
  const escapes = [
    (code) => `%${hex(code).toUpperCase()}`,
    (code) => `\\x${hex(code)}`,
    (code) => `\\u00${hex(code)}`,
    (code) => `\\U000000${hex(code)}`,
    (code) => `\\${code.toString(8).padStart(3, "0")}`,
    (code) => `&#${code};`,
    (code) => `&#x${hex(code)};`,
  ];
  const outers = [
    String,
    encodeURIComponent,
    JSON.stringify,
    ...["&amp;", "&#38;", "\\u0026"].map((it) => (text) => text.replaceAll("&", it)),
    ...["&bsol;", "&#x005c;", "\\134"].map((it) => (text) => text.replaceAll("\\", it)),
  ];
  const value = fc.string({ unit: fc.constantFrom(...Array.from("ajzAJZ059-!/")), minLength: 8, maxLength: 12 });
  const picks = [value, fc.nat(4095), fc.constantFrom(...escapes), fc.constantFrom(...outers), fc.nat(60)];
  const caught = fc.property(...picks, (text, which, write, outer, cut) => {
    const written = outer(text.replace(/./g, (char, at) => ((which >> at) & 1 ? write(char.charCodeAt(0)) : char)));
    expect(masked([text], written.slice(0, cut), written.slice(cut)), written).toMatch(/^"?\[masked\]"?$/);
  });
  await fc.assert(caught, { numRuns: 1000 });
});

test("a value is caught after any run of the quotes that it starts with", () => {
  for (let length = 0; length < 500; length += 7) {
    for (const quote of ["\\", "'"])
      expect(masked([`${quote}'secret`], quote.repeat(length), `${quote}'secret`)).toMatch(/^[\\']*\[masked\]$/);
  }
});

test("a value is caught whose quotes have grown long by three layers of quoting", () => {
  const quoted = (text) => `'${text.replaceAll("'", `'"'"'`)}'`;
  for (const value of ["a''Zk39fjLq0x", "\\''Zk39fjLq0x", `"'''Zk39fjLq0x`])
    expect(masked([value], quoted(quoted(quoted(value))))).not.toContain("Zk39");
});

test("every split of one value in two is caught", () => {
  for (const form of encodings('to"ken/é+0123456789').filter((_, index) => index === 0 || index > 3)) {
    const text = Buffer.from(`<${form}>`);
    for (let cut = 0; cut <= text.length; cut++) {
      expect(masked(['to"ken/é+0123456789'], text.subarray(0, cut), text.subarray(cut))).toBe(`<${MASK}>`);
    }
  }
});

test("output is held back only while it can be the start of a value", async () => {
  const value = "secret-0123456789";
  const harmless = fc.string({ unit: fc.constantFrom(...Array.from("secrt-07 \n{}")), maxLength: 12 });
  const prompt = fc.property(harmless, fc.nat(value.length - 1), (text, length) => {
    const masker = new Masker(new Secrets([value]));
    expect(masker.push(Buffer.from(`${text}\n${value.slice(0, length)}`)).toString()).toBe(`${text}\n`);
    expect(masker.push(Buffer.from("!")).toString()).toBe(`${value.slice(0, length)}!`);
  });
  await fc.assert(prompt);
});

test("values that overlap are masked whole", () => {
  expect(masked(["abcdef", "defghi", "abc"], "<abcd", "efghi>")).toBe(`<${MASK}>`);
});

test("a value is masked without the spaces around it", () => {
  expect(masked([" padded "], "[padded]")).toBe(`[${MASK}]`);
});

test("bytes that hold no value pass unchanged", () => {
  const bytes = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
  expect(new Masker(new Secrets(["a-long-value"])).push(bytes)).toEqual(bytes);
});

test("no usual printer, nor two in a row, leaves a generated password readable", () => {
  const { below } = seeded("printers");
  const passwords = Array.from({ length: 1000 }, () =>
    String.fromCharCode(...Array.from({ length: 12 + below(14) }, () => 33 + below(94))),
  );
  const each =
    (program, ...args) =>
    (lines) =>
      execFileSync(program, args, {
        input: `${lines.join("\n")}\n`,
        env: { PATH: process.env.PATH },
        maxBuffer: 2 ** 26,
      })
        .toString()
        .split("\n")
        .slice(0, -1);
  const shell = (name, body) =>
    each(name, ...(name === "bash" ? ["--norc"] : []), "-c", `while IFS= read -r V; do ${body}; done 2>&1`);
  const python = (expression) =>
    each(
      "python3",
      "-c",
      `import sys, html, json, shlex, urllib.parse\nfor v in sys.stdin.read().splitlines(): print(${expression})`,
    );
  const printers = [
    ...[
      "printf '%q\\n' \"$V\"",
      "declare -p V",
      '{ set -x; : "$V"; { set +x; } 2>/dev/null; }',
      "printf '%q\\n' \"$V\"$'\\t'",
    ].map((body) => shell("bash", body)),
    (lines) => shell("sh", "export V; export -p")(lines).filter((line) => line.startsWith("export V=")),
    ...["repr(v)", "repr(v.encode())", "shlex.quote(v)", "html.escape(v)", "urllib.parse.quote_plus(v)"].map(python),
    ...["@json", "@sh", "@html", "@uri", "[.] | @csv"].map((filter) => each("jq", "-Rr", filter)),
    (lines) => lines.map((line) => inspect(line)),
    (lines) =>
      lines.map((line) => line.replace(/[\W_]/g, (char) => `&#${String(char.charCodeAt(0)).padStart(3, "0")};`)),
    (lines) =>
      lines.map((line) => line.replace(/[\W_]/g, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, "0")}`)),
  ];
  const once = printers.map((print) => print(passwords));
  // Each password goes through every printer, and then through one more.
  const twice = printers.map((print, outer) =>
    print(passwords.map((_, index) => once[(index + outer) % once.length][index])),
  );
  for (const [index, password] of passwords.entries()) {
    const secrets = new Secrets([password]);
    // Every printer leaves letters and digits as they are. Shorter runs also occur in what a printer adds.
    const parts = [password, ...(password.match(/[a-z\d]{5,}/gi) ?? [])];
    for (const lines of [...once, ...twice]) {
      const output = secrets.mask(lines[index]);
      if (!output.includes(MASK)) expect.fail(`${password} is not masked in ${output}`);
      if (parts.some((part) => output.includes(part))) expect.fail(`${password} can be read in ${output}`);
    }
  }
});

test.each([
  ["left'Right+9xyz", "left&#039;Right&#43;9xyz"],
  ["left'Right+9xyz", "left&apos;Right&plus;9xyz"],
  ["left'Right+9xyz", "left%2527Right%252B9xyz"],
  ["left'Right+9xyz", "left'Ri\x1b[01;31m\x1b[Kgh\x1b[m\x1b[Kt+9xyz"],
  ["left'Right+9xyz", "l\x1b[38;2;255;128;128;48;2;0;0;0me\x1b(B\x1b[mft'Right+9xyz"],
  ["Qx%41mP9qLx2Vw", "Q\x1b[m\x1b[Kx%41mP9qLx2Vw"],
  ["🔑key-9xyz", "%5Cu%7B1f511%7Dkey-9xyz"],
  ["!§€Kq7xw9", "%21%A7%u20ACKq7xw9"],
  ["key-9xyz", "\\u{6b}\\u{65}y-9xyz"],
  ["key🔑-9xyz", "key%uD83D%uDD11-9xyz"],
  ["пароль", "%D0%BF%D0%B0%D1%80%D0%BE%D0%BB%D1%8C"],
  ["two words-9", "two%2Bwords-9"],
  ["pässwörd-9", "p\\303\\244ssw&#xF6;rd-9"],
  ["pässwörd-9", Buffer.from("pässwörd-9", "utf16le").subarray(0, -1)],
])("%j is masked in %j", (value, output) => expect(masked([value], output)).toBe(MASK));

test("values that begin alike are each masked whole", () => {
  const values = Array.from({ length: 500 }, (_, id) => `https://a.test/é/${id}`);
  expect(masked(values, JSON.stringify(values).replaceAll("/", "\\/"), " https://a.test/é/x")).toBe(
    `${JSON.stringify(values.map(() => MASK))} https://a.test/é/x`,
  );
});

test("a value that begins a longer one takes no quote with it", () => {
  expect(masked(["hunter22", "hunter22\nlogin: a"], '{"a":"hunter22","b":1}')).toBe(`{"a":"${MASK}","b":1}`);
});

test("a short or a public value is left alone inside another word", () => {
  const secrets = new Secrets(["app"]);
  secrets.add("postgres", "public");
  expect(secrets.mask("happy postgresql app=postgres a%3Dapp")).toBe(`happy postgresql ${MASK}=${MASK} a%3D${MASK}`);
});

test.each(["", "x", "xx"])("a PIN is masked in base64 after %j", (before) => {
  const output = masked(["4821"], btoa(`${before}4821`));
  expect(output).toContain(MASK);
  expectNoPartOf(base64DigitsOf("4821", before.length), output, 2);
});

test("hex is masked in the short lines that od makes", () => {
  const value = "old-Secret-4f9a77";
  expect(masked([value], Buffer.from(value).toString("hex").replace(/.{32}/, "$&\n"))).toBe(MASK);
});

test("wrapped base64 is masked wherever its line ends, also when that is escaped twice", () => {
  const value = "Tr0ub4dor-horse-91";
  const printers = [
    (text) => encodeURIComponent(JSON.stringify(text)),
    (text) => encodeURIComponent(encodeURIComponent(text)),
    (text) => text.replaceAll("\n", "&#xD;\n"),
    (text) => text.replaceAll("\n", "&NewLine;"),
  ];
  for (let length = 0; length < 57; length++) {
    const wrapped = btoa("\xff".repeat(length) + value).replace(/.{76}/g, "$&\n");
    for (const print of printers) {
      const output = masked([value], print(wrapped));
      expect(output).toContain(MASK);
      expectNoPartOf(base64DigitsOf(value, length), output, 4);
    }
  }
});

// Read again from each of its bytes, such a run would take hours.
test("a long run of backslashes is passed on, whatever stands before it", () => {
  for (const before of ["", "m", "6d", `${"x".repeat(40)}m`, "%6d", "m&#97"]) {
    const text = before + "\\".repeat(1e6);
    expect(new Secrets(["mango-9xQ"]).mask(text) === text).toBe(true);
  }
});

test("a short value is masked after the longest colour code", () => {
  const colour = `\x1b[${"1;".repeat(31)}31m`;
  expect(masked(["4821"], `${colour}4821`)).toBe(colour + MASK);
});

test.each([
  ["DB=postgres://a:p%40ss-word@h/x\n", "p@ss-word"],
  ["users:\n  token: kube-token # prod\n", "kube-token"],
  ['{"id":12345678901234567890}', "12345678901234567890"],
  ["machine a.test password netrc-secret login me\n", "netrc-secret"],
])("of %j, %j is masked by itself", (body, piece) => expect(piecesOf(body)).toContain(piece));

test("a value may have very many pieces", () => expect(piecesOf("0123456789\n".repeat(1e5))).toContain("0123456789"));
