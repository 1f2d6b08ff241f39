// Runs the program. The build has compiled it for the Node that built it, which saves a quarter of each start.
// Any other Node compiles it anew.
const { createHash } = require("node:crypto");
const { existsSync, readFileSync, realpathSync } = require("node:fs");
const { createRequire } = require("node:module");
const { Script } = require("node:vm");

const filename = realpathSync(__filename).replace(/[^/]*$/, "program.cjs");
const source = readFileSync(filename);

/** V8 would run code that is out of date or damaged, so the file begins with a checksum of the text and the code. */
function compiledCode() {
  const path = `${filename}.${process.version}-${process.platform}-${process.arch}`;
  if (!existsSync(path)) return undefined;
  const saved = readFileSync(path);
  const code = saved.subarray(32);
  return createHash("sha256").update(source).update(code).digest().equals(saved.subarray(0, 32)) ? code : undefined;
}

new Script(source.toString("latin1"), { filename, cachedData: compiledCode() }).runInThisContext()(
  createRequire(filename),
);
