// Times the masker alone, as a stream, on ten kinds of real output.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { figure, median, printHeading, printRow } from "./measure.js";

const ROOT = join(import.meta.dirname, "..");
const SIZE = 8 * 2 ** 20;
const CHUNK = 2 ** 16;
const read = (path) => readFileSync(join(ROOT, path), "utf8");
const output = (program, ...args) => execFileSync(program, args, { cwd: ROOT, maxBuffer: 2 ** 28 }).toString();

function samples() {
  const json = JSON.stringify(JSON.parse(read("package-lock.json")));
  const source = read("dist/program.cjs");
  return {
    "a list of files": output("ls", "-lR", "node_modules"),
    "coloured matches of grep": output("grep", "-rn", "--color=always", "e", "src"),
    prose: read("docs/tools.md") + read("docs/store.md"),
    "source code": source,
    JSON: json,
    "JSON in JSON in JSON": JSON.stringify(JSON.stringify(json)),
    "a form's data": encodeURIComponent(json),
    HTML: source.replace(
      /[<>&"']/g,
      (char) => ({ "<": "&lt;", ">": "&gt;", "&": "&amp;" })[char] ?? `&#${char.charCodeAt(0)};`,
    ),
    "wrapped base64": Buffer.from(source).toString("base64").replace(/.{76}/g, "$&\n"),
    "a program's bytes": readFileSync(process.execPath).subarray(0, SIZE),
  };
}

export async function timeMasking() {
  const contents = 'export * from "./src/mask/secrets.ts"; export * from "./src/mask/masker.ts";';
  const [bundle] = buildSync({
    stdin: { contents, resolveDir: ROOT },
    bundle: true,
    platform: "node",
    format: "esm",
    write: false,
  }).outputFiles;
  const { Masker, Secrets } = await import(
    `data:text/javascript;base64,${Buffer.from(bundle.text).toString("base64")}`
  );
  printHeading("Masking three random passwords", "Output", "MB/s, median", "MB/s, slowest of 7");
  for (const [name, sample] of Object.entries(samples())) {
    const bytes = Buffer.alloc(SIZE, sample);
    const rates = Array.from({ length: 7 }, () => {
      const passwords = [1, 2, 3].map(() => String.fromCharCode(...randomBytes(25).map((byte) => 33 + (byte % 94))));
      const masker = new Masker(new Secrets(passwords));
      const since = performance.now();
      for (let at = 0; at < SIZE; at += CHUNK) masker.push(bytes.subarray(at, at + CHUNK));
      return SIZE / 1000 / (performance.now() - since);
    });
    printRow(name, figure(median(rates)), figure(Math.min(...rates)));
  }
}
