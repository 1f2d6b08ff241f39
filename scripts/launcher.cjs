// Runs the program. The build has compiled it for the Node that built it, which saves a quarter of each start.
// Any other Node compiles it anew.
const { existsSync, readFileSync } = require("node:fs");
const { Script } = require("node:vm");

const filename = `${__dirname}/program.cjs`;
const compiled = `${filename}.${process.version}-${process.platform}-${process.arch}`;
const cachedData = existsSync(compiled) ? readFileSync(compiled) : undefined;
new Script(readFileSync(filename, "latin1"), { filename, cachedData }).runInThisContext()(require);
