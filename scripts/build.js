// Bundles the server and every library that it uses into dist/.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const outfile = JSON.parse(readFileSync("package.json", "utf8")).bin["unix-pass-mcp"];

/** The SDK loads Ajv only to check answers to elicitation, and this server checks its one boolean itself. */
const withoutAjv = {
  name: "without-ajv",
  setup(bundler) {
    bundler.onResolve({ filter: /^@modelcontextprotocol\/(client|server)\/_shims$/ }, ({ path }) => ({
      path,
      namespace: "shim",
    }));
    bundler.onLoad({ filter: /./, namespace: "shim" }, () => ({
      contents:
        "export const process = globalThis.process, CORS_IS_POSSIBLE = false; export class DefaultJsonSchemaValidator {}",
    }));
  },
};

// Both sh and JavaScript. Without the "--", Node would take `run --env-file` for itself and obey its NODE_OPTIONS. And
// only sh can still tell whether `run` was started by nohup.
const BANNER = `#!/bin/sh
":" //; [ "$1" = run ] && { sh -c 'kill -HUP $$'; } 2>/dev/null && export UNIX_PASS_MCP_NOHUP=1; exec node -- "$0" "$@"`;

/** Large libraries that few calls need. Each is a file of its own, so that a start does not have to read it. */
const LATE = {
  "@zxcvbn-ts/core": "zxcvbn",
  "@zxcvbn-ts/language-common": "words",
  tldts: "tldts",
  "smol-toml": "toml",
  "toml-eslint-parser": "toml-tree",
  "qr/decode.js": "qr",
};
const lateLibraries = {
  name: "late-libraries",
  setup(bundler) {
    bundler.onResolve({ filter: /^[@a-z]/ }, ({ path, kind }) =>
      LATE[path] && kind !== "entry-point" ? { path: `./${LATE[path]}.cjs`, external: true } : undefined,
    );
  },
};

rmSync("dist", { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: {
    program: "src/cli/main.ts",
    ...Object.fromEntries(Object.entries(LATE).map(([from, to]) => [to, from])),
  },
  outdir: "dist",
  outExtension: { ".js": ".cjs" },
  supported: { "dynamic-import": false },
  bundle: true,
  platform: "node",
  target: "node26",
  // As CommonJS, Node's own modules load when they are first used, and its module loader not at all.
  format: "cjs",
  mainFields: ["module", "main"],
  legalComments: "none",
  // Or a linked node_modules would put its own path into the bundle.
  preserveSymlinks: true,
  plugins: [withoutAjv, lateLibraries],
  metafile: true,
  logLevel: "warning",
});
writeFileSync(outfile, `${BANNER}\n${readFileSync("scripts/launcher.cjs", "utf8")}`, { mode: 0o755 });

const mit = (credit) => `${credit}\n\n${/Permission is hereby.*/s.exec(readFileSync("LICENSE", "utf8"))[0].trim()}`;

/** What a package's own files leave out: its licence, or that of code and data inside it. */
const ALSO_OWED = {
  "@modelcontextprotocol/server": mit("Includes content-type.\nCopyright (c) 2015 Douglas Christopher Wilson"),
  "@zxcvbn-ts/core": mit("Copyright (c) 2012-2016 Dan Wheeler and Dropbox, Inc.\nCopyright (c) 2021 @zxcvbn-ts"),
  "@zxcvbn-ts/language-common": "The package's code is under the licence given for @zxcvbn-ts/core.",
  otpauth: mit("Its base32 code follows base32-encode and base32-decode.\nCopyright (c) 2016-2021 Linus Unnebäck"),
  tldts: [
    "Includes the Public Suffix List in compiled form. The list is subject to the Mozilla Public License, v. 2.0",
    "(https://mozilla.org/MPL/2.0/). Its source is at https://publicsuffix.org/list/.",
  ].join("\n"),
};

function notice(folder) {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice|third.party)/i.test(file));
  const texts = files.map((file) => readFileSync(`${folder}/${file}`, "utf8").trim()).concat(ALSO_OWED[name] ?? []);
  if (texts.length === 0) throw new Error(`${name} ships no licence. Add it to ALSO_OWED in scripts/build.js.`);
  return [`== ${name} ${version} (${license}) ==`, ...texts].join("\n\n");
}

const bundled = Object.values(metafile.outputs)
  .flatMap(({ inputs }) => Object.entries(inputs))
  .flatMap(([path, { bytesInOutput }]) =>
    bytesInOutput > 0 ? (/^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []) : [],
  );
const notices = [...new Set(bundled)].sort().map(notice);
writeFileSync("dist/THIRD-PARTY-NOTICES.txt", `The bundle includes these libraries.\n\n${notices.join("\n\n")}\n`);
