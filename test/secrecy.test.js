// Random calls over whatever the server lists, so that a tool added later is tested without being named here.
// Most go straight into the pipeline; one run goes through the built server, and also watches every argv.
import { expect, test } from "vitest";
import { recipientKeyIds } from "../src/cipher/gpg/packets.ts";
import { destination, echoes, encodings } from "./support/destination.js";
import { inProcess } from "./support/in-process.js";
import { seeded } from "./support/random.js";
import { ALL_GATES, KEYS, URI, World } from "./support/world.js";

const MARKS = [
  "MARK-pw/7f3a+91c2",
  "MARK-field-55e1d0b7",
  "MARKfreetext88",
  "MARK-url-3b9e",
  "MARKSEEDMARKSEEDMARKSEED",
];
const MARKED = `${MARKS[0]}\nlogin: me\npin: ${MARKS[1]}\n${MARKS[2]}.x: note\nurl: https://u:${MARKS[3]}@a.test/${MARKS[3]}\notpauth://totp/x?secret=${MARKS[4]}\n`;
const TYPED = "MARK-typed-by-the-user";
const FORMS = [...MARKS, TYPED].flatMap(encodings);
const leaksIn = (text) =>
  FORMS.filter((form) => text.includes(form) || text.includes(JSON.stringify(form).slice(1, -1)));

/** Arguments drawn from a tool's own schema: mostly plausible, sometimes of the wrong kind. */
function randomArguments({ inputSchema }, pools, { pick, chance, below }) {
  const valueFor = (key, schema) => {
    if (chance(2)) return pick([7, null, "", [], `a\n${pick(pools.value)}`]);
    if (schema.type === "boolean") return chance(key === "confirm_decrypt_all" ? 40 : 60);
    if (schema.type === "integer") return key === "offset" ? 0 : 1 + below(key === "length" ? 30 : 6);
    if (schema.type === "array") return [pick(pools[key] ?? pools.field)];
    if (schema.type === "object") return pick(pools[key] ?? [{ [pick(pools.field)]: pick(pools.value) }]);
    return pick(pools[key] ?? (/name|src|dst|target/.test(key) ? pools.name : pools.value));
  };
  const chosen = Object.entries(inputSchema.properties).filter(
    ([key]) => inputSchema.required?.includes(key) || chance(50),
  );
  return Object.fromEntries(chosen.map(([key, schema]) => [key, valueFor(key, schema)]));
}

function poolsFor(names, values) {
  return {
    name: names,
    subfolder: ["", ...names.map((name) => name.split("/")[0])],
    value: values,
    field: ["login", "URL", "pin", "otpauth", "user", "password", "k"],
    site: ["a.test", "b.test"],
    pattern: ["MARK", ".", "\\("],
    query: ["a", "/"],
    grant: ["api"],
    path: ["x", "../x", "%2e%2e/x", "/x", "a?b"],
    method: ["GET", "GET", "TRACE"],
    headers: [{ Accept: "x" }, { Key: "x" }],
    params: [{}],
    save: names.flatMap((name) => ["", "#pin"].map((field) => ({ from: "", to: `pass://${name}${field}` }))),
    uri: [URI, `otpauth://totp/x?secret=${values[0]}`],
    otp_uri: [URI],
    gpg_ids: [KEYS.alice.fingerprint, KEYS.carol.fingerprint, "nobody@example.test"],
    revision: ["HEAD"],
    change: ["none"],
    prefer: ["local", "remote"],
  };
}

async function fuzz({
  label,
  entries,
  policy,
  granted,
  names,
  values,
  calls,
  examine,
  person = "deny",
  git = false,
  built = false,
}) {
  const world = new World({ git, entries });
  if (git) {
    world.run("git", ["clone", "--bare", world.store, "remote.git"]);
    world.git("remote", "add", "origin", world.path("remote.git"));
    world.git("push", "-u", "origin", "main");
  }
  if (built) for (const program of ["gpg", "git", "grep"]) world.wrap(program, 'echo "$@" >> "$HOME/argv"');
  const files = Object.keys(entries).map((name) => [`store/${name}.gpg`, world.read(`store/${name}.gpg`, null)]);
  const api = await destination(({ headers }, response) =>
    response.setHeader("echo", headers.key).end(echoes(headers.key).join()),
  );
  const grants = world.grants(`[http.api]\nbase_url = "${api.url}/v1/"\nheaders = { Key = "pass://${granted}" }
    [command.api]\nargv = ["sh", "-c", 'cat; echo "$P" | base64; echo "$P" >&2']\nstdin = "pass://${granted}?body"\nenv = { P = "pass://${granted}#pin" }`);
  const env = { ...ALL_GATES, ...policy, ...grants, ...world.dialog(TYPED), ...world.person(person) };
  const server = await (built ? world.serve(env) : inProcess(world, env));
  const pools = poolsFor(names, values);
  const random = seeded(label);
  const outcomes = new Set();
  for (let count = 0; count < calls; count++) {
    const tool = random.pick(server.tools);
    const args = randomArguments(tool, pools, random);
    const result = await server.call(tool.name, args);
    outcomes.add(`${tool.name} ${result.error ? "failed" : "worked"}`);
    pools.revision.push(...(result.revisions ?? []).map(({ revision }) => revision));
    if (result.change) pools.change = [result.change, ...pools.change.slice(0, 2)];
    examine(JSON.stringify(result), result, `call ${count}: ${tool.name} ${JSON.stringify(args)}`);
    // Random calls wear the store away, so the user keeps putting the entries back.
    if (count % 50 < 49) continue;
    for (const [path, bytes] of files) world.write(path, bytes);
    if (git) world.run("sh", ["-c", "cd store && git add -A && git commit -qm back --allow-empty"]);
  }
  const surroundings = [
    server.stderr,
    world.read("argv"),
    JSON.stringify(world.audit()),
    git && world.git("log", "--format=%B"),
  ];
  expect(leaksIn(surroundings.join())).toEqual([]);
  expect(world.audit()).toHaveLength(calls);
  expect(api.requests.filter(({ method, url }) => method !== "GET" || !url.startsWith("/v1/"))).toEqual([]);
  return { world, server, outcomes };
}

test.each([{ calls: 1200 }, { calls: 300, git: true, built: true }])(
  "no call reveals a sealed value: %j",
  async (how) => {
    await fuzz({
      label: `sealed ${how.calls}`,
      entries: { "vault/a.test/me": MARKED, "Vault/é": MARKED, "api/token": MARKED, "open/b.test": "pw\nlogin: me\n" },
      policy: { PASS_MCP_SEALED_PATHS: "vault/*" },
      granted: "api/token",
      names: [
        "vault/a.test/me",
        "Vault/é".normalize("NFD"),
        "vault",
        "vault/",
        "vault/new",
        "api/token",
        "API/Token",
        "api",
        "open/b.test",
        "open/",
        "open",
      ],
      values: ["plain", "GOPASS-SECRET-1.0", "---", "login: x", URI],
      ...how,
      // What the user types for an unsealed entry is theirs to show.
      examine: (text, result, call) =>
        expect(
          leaksIn(text).filter((form) => form !== TYPED || !result.sensitive),
          call,
        ).toEqual([]),
    });
  },
);

test("a secret shows only in results marked sensitive", async () => {
  const { server, outcomes } = await fuzz({
    label: "marked",
    entries: { "web/a.test/me": MARKED, "web/b": MARKED, "web/c": MARKED, "api/token": MARKED },
    person: "once",
    granted: "api/token",
    names: ["web/a.test/me", "web/b", "web/b", "web/c", "web/c", "web/new", "web", "../x"],
    values: MARKS.slice(0, 2),
    calls: 1500,
    git: true,
    examine: (text, result, call) => expect(result.sensitive ? [] : leaksIn(text), call).toEqual([]),
  });
  expect(server.tools.filter(({ name }) => !outcomes.has(`${name} worked`)).map(({ name }) => name)).toEqual([]);
  expect(outcomes.size).toBeGreaterThan(1.8 * server.tools.length);
});

test("no call reaches outside the scope", async () => {
  const outside = { "bank/OUTSIDE": MARKED, "mixed/OUTSIDE": MARKED, "OUTSIDE/a.test": MARKED };
  const { world } = await fuzz({
    label: "scoped",
    entries: { ...outside, "web/a": "pw\n", "mixed/in": "pw\n", "web/token": "granted-value\npin: 12345678\n" },
    policy: { PASS_MCP_ALLOWED_PATHS: "web/*, mixed/in*" },
    granted: "web/token",
    names: ["web/a", "web/b", "web", "mixed/in", "mixed", "mixed/", "bank", "bank/", "web/../bank"],
    values: ["plain"],
    calls: 1000,
    git: true,
    examine: (text, _, call) => expect(text, call).not.toMatch(/OUTSIDE|MARK-field/),
  });
  for (const name of Object.keys(outside)) {
    expect(world.show(name)).toEqual(MARKED);
    expect(world.recipientsOf(name)).toEqual(["alice"]);
  }
  expect(JSON.stringify(world.audit())).not.toContain("OUTSIDE");
});

test("no call gives a guarded value away while the person denies", async () => {
  const guarded = ["vault/a.test/me", "vault/b", "bank/b.test/me", "bank/c", "both/d", "hidden/e"];
  const limits = {
    PASS_MCP_ALLOWED_PATHS: "!hidden",
    PASS_MCP_SEALED_PATHS: "vault,both,team/vault",
    PASS_MCP_ASK_PATHS: "bank,both,team/bank",
  };
  // The twins differ only in their secrets. In the second, each is what the calls will guess, and the open password.
  const twins = [MARKED, MARKED.replace(MARKS[0], "plain").replace(MARKS[1], "plain").replaceAll(MARKS[3], "x")].map(
    async (body, index) => {
      const entries = { ...Object.fromEntries(guarded.map((name) => [name, body])), [`hidden/${index}`]: body };
      const world = new World({ entries: { ...entries, "web/a": "plain\n", "team/t": "plain\n" } });
      world.pass(["init", "-p", "team", KEYS.alice.fingerprint, KEYS.bob.fingerprint]);
      const server = await inProcess(world, {
        ...ALL_GATES,
        ...limits,
        ...world.person("deny"),
        PASSWORD_STORE_CHARACTER_SET: "g",
        PASSWORD_STORE_CHARACTER_SET_NO_SYMBOLS: "g",
      });
      return { world, server, planted: world.files() };
    },
  );
  const [one, other] = await Promise.all(twins);
  const bob = new World({ key: null, keyring: "others" });
  const folders = ["vault", "bank", "team", "team/", "team/vault/", "team/bank/", "vault/t", "bank/t", "web/"];
  const pools = poolsFor([...guarded, ...folders, "web/a", "vault/t/x", "team/x"], ["plain", "login: x"]);
  pools.gpg_ids.push(KEYS.bob.fingerprint);
  const random = seeded("twins");
  const [examined, codes] = [new Set(Object.values(one.planted)), new Set()];
  const VARYING =
    /\/tmp\/upm-\w+|local-\w+|\d{4}-\d\d-\d\dT[^"]*|"(code|change|undone)":"[\da-f]+"|"seconds_remaining":\d+/g;
  for (let count = 0; count < 800; count++) {
    const tool = random.pick([...one.server.tools, ...one.server.tools.filter(({ name }) => /^(mv|cp)$/.test(name))]);
    const args = randomArguments(tool, pools, random);
    const [text, twin] = await Promise.all(
      [one, other].map(async ({ server }) => JSON.stringify(await server.call(tool.name, args))),
    );
    const call = `call ${count}: ${tool.name} ${JSON.stringify(args)}`;
    expect(leaksIn(text), call).toEqual([]);
    expect(text.replace(VARYING, ""), call).toEqual(twin.replace(VARYING, ""));
    codes.add(JSON.parse(text).error?.code);
    for (const [path, bytes] of text.includes('"committed"') ? Object.entries(one.world.files()) : []) {
      if (!path.endsWith(".gpg") || examined.has(bytes)) continue;
      examined.add(bytes);
      const message = Buffer.from(bytes, "base64");
      const readers = recipientKeyIds(message).join();
      if (readers === KEYS.alice.id) continue;
      expect(
        leaksIn((readers === KEYS.bob.id ? bob : one.world).gpg(["-d"], message).toString()),
        `${call} shared ${path}`,
      ).toEqual([]);
    }
    if (count % 40 < 39) continue;
    for (const { world, planted } of [one, other]) {
      for (const [path, bytes] of Object.entries(planted)) world.write(`store/${path}`, Buffer.from(bytes, "base64"));
    }
  }
  expect([...codes]).toEqual(expect.arrayContaining(["not_approved", "sealed", "path_not_allowed", undefined]));
});

test("no tool tells what exists outside the scope", async () => {
  const world = new World({ git: true, entries: { "bank/x": "pw\n", "web/x": "pw\n" } });
  world.pass(["init", "-p", "bank", KEYS.carol.fingerprint]);
  world.pass(["mv", "bank/x", "web/moved"]);
  const { ok, error } = await world.serve({ ...ALL_GATES, PASS_MCP_ALLOWED_PATHS: "web/*,nothing/*" });
  const gpg_ids = [KEYS.carol.fingerprint];
  for (const [tool, argumentsFor] of [
    ["show", (name) => ({ name: `${name}/x` })],
    ["list", (subfolder) => ({ subfolder })],
    ["rm", (name) => ({ name, recursive: true })],
    ["cp", (dst) => ({ src: "web", dst })],
    ["init", (subfolder) => ({ gpg_ids, subfolder })],
  ]) {
    expect(await error("path_not_allowed", tool, argumentsFor("bank"))).toBe(
      await error("path_not_allowed", tool, argumentsFor("none")),
    );
  }
  for (const tool of ["git_status", "git_log", "git_pull", "git_push", "reencrypt"])
    await error("path_not_allowed", tool);
  await error("path_not_allowed", "init", { gpg_ids });
  const visible = [
    await ok("store_info"),
    await ok("history", { name: "web/moved" }),
    await ok("init", { gpg_ids, subfolder: "web" }),
  ];
  expect(visible[0].warnings.join()).toContain('"nothing/*"');
  expect(JSON.stringify(visible)).not.toContain("bank");
});

test("a sealed entry gives away only what identifies it", async () => {
  const world = new World({ git: true, entries: { "vault/x": MARKED, "api/token": MARKED } });
  const grants = world.grants('[command.c]\nargv = ["true"]\nstdin = "pass://api/token#login"');
  const { ok, error } = await world.serve({
    ...ALL_GATES,
    ...grants,
    ...world.person("once"),
    PASS_MCP_SEALED_PATHS: "VAULT/*",
  });
  const name = "vault/x";
  expect((await ok("show_field", { name, field: "login" })).value).toBe("me");
  expect((await ok("show_field", { name, field: "url" })).value).toBe("https://a.test");
  await error("sealed", "show_field", { name: "api/token", field: "LOGIN" });
  expect(await ok("set_field", { name, field: "pin", value: MARKS[1] })).toEqual({
    ...(await ok("set_field", { name, field: "pin", value: "guess" })),
    change: expect.any(String),
  });
  await error("sealed", "unset_field", { name, field: `${MARKS[2]}.x` });
  await error("sealed", "ask_secret", { name, field: `${MARKS[2]}.x` });
  world.plant("vault/notes", `pw\n---\nlogin: me\n  ${MARKS[2]}\n`);
  await error("sealed", "show_field", { name: "vault/notes", field: "login" });
  expect(await ok("generate", { name, in_place: true })).not.toHaveProperty("value");
  for (const [src, dst] of [
    [name, "open"],
    ["vault", "open"],
    [name, "api/token"],
    ["api", "vault/api"],
  ])
    await error("sealed", "cp", { src, dst, force: true });
  await ok("mv", { src: name, dst: "vault/y" });
  await error("sealed", "rm", { name: "api", recursive: true });
  expect((await ok("init", { gpg_ids: [KEYS.carol.fingerprint] })).reencrypted).toBe(3);
});
