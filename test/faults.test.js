// Interrupts each kind of change. FAULTS=all tries every fault at every step; otherwise a seeded few.
import { cpSync, existsSync, readdirSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { inProcess } from "./support/in-process.js";
import { seeded } from "./support/random.js";
import { ALL_GATES, BIN, isRunning, KEYS, World } from "./support/world.js";

const EXHAUSTIVE = process.env.FAULTS === "all";
const [alice, bob] = [KEYS.alice.fingerprint, KEYS.bob.fingerprint];
const CHANGES = [
  ["insert", { name: "new/deep/x", password: "pw" }],
  ["insert_multiline", { name: "top", body: "replaced\n", force: true }],
  ["generate", { name: "top", in_place: true }],
  ["edit", { name: "top", password: "new", set: { k: "v" } }],
  ["ask_secret", { name: "top", field: "pin" }],
  ["restore", { name: "top" }],
  ["mv", { src: "web", dst: "team", force: true }],
  ["cp", { src: "team", dst: "crew" }],
  ["rm", { name: "team", recursive: true }],
  ["init", { gpg_ids: [alice], subfolder: "team" }],
  ["reencrypt", {}],
  ["undo", {}],
];
const PULLS = [false, true].map((rebase) => ({ tool: "git_pull", args: { rebase }, git: true }));
const APPLIES = {
  kill: () => true,
  cancel: () => true,
  stop: () => true,
  killall: (step) => step === "spawn git",
  full: (step) => /write|copy|mkdir|rename/.test(step),
  child: (step) => step.startsWith("spawn"),
  hang: (step) => step.startsWith("spawn g"),
};

/** Leaves commits on a remote that the store lacks. With `rebase`, the store's edit of `top` meets the phone's. */
async function diverge(world, rebase) {
  const phone = world.addPhone(rebase ? "HEAD~" : "HEAD");
  phone.pass(["insert", "-m", "-f", "top"], `${rebase ? "first" : "third"}\nk: v\n`);
  phone.pass(["insert", "-m", "new/deep/x"], "x\n");
  phone.pass(["rm", "-r", "-f", "team"]);
  phone.pass(["git", "push"]);
}

async function prepare(git, tool, args) {
  const world = new World({ entries: { top: "first\n", "web/a": "a\n", "team/a": "team a\n" } });
  world.pass(["init", "-p", "team", alice, bob]);
  world.plant("web/b", "drifted\n", { to: ["alice", "bob"] });
  if (git) world.pass(["git", "init"]);
  Object.assign(world.env, ALL_GATES, world.dialog("typed"), { PASSWORD_STORE_CHARACTER_SET: "g" });
  const { ok } = await inProcess(world);
  await ok("cp", { src: "web", dst: "pile" });
  await ok("edit", { name: "top", password: "second" });
  if (tool === "undo") args.change = (await ok("mv", { src: "web", dst: "team", force: true })).change;
  if (tool === "git_pull") await diverge(world, args.rebase);
  for (const part of ["store", ".local"]) cpSync(world.path(part), world.path(`saved/${part}`), { recursive: true });
  reset(world);
  return world;
}

function reset(world) {
  for (const part of ["store", ".local"]) {
    rmSync(world.path(part), { recursive: true, maxRetries: 5 });
    cpSync(world.path(`saved/${part}`), world.path(part), { recursive: true });
  }
}

/** Opens every entry with `pass`. Any other file or empty folder shows too. */
function contents(world, known) {
  const files = Object.entries(world.files()).filter(([path]) => !path.startsWith("probe"));
  return Object.fromEntries(
    files.map(([path, bytes]) => {
      const name = path.slice(0, -4);
      if (path.endsWith(".gpg") && !known.has(bytes))
        known.set(bytes, `${world.show(name)} for ${world.recipientsOf(name).join()}`);
      return [path, known.get(bytes) ?? bytes];
    }),
  );
}

function serveWith(world, fault) {
  const env = { FAULT: fault, PASS_MCP_TIMEOUT_SECONDS: fault.startsWith("hang") ? "1" : "15" };
  return world.serve(env, { args: ["--require", join(import.meta.dirname, "support/fault.cjs"), BIN] });
}

/** Another server takes the lock from one that has stopped, which wakes while that one's copy is half done. */
async function overtake(world, stalled, call) {
  const other = await serveWith(world, `wake ${stalled.pid}`);
  let isOver = false;
  void call.then(() => (isOver = true));
  await expect.poll(() => isOver || stalled.stderr.includes("stopping"), { interval: 5, timeout: 20_000 }).toBe(true);
  // As after six seconds with no heartbeat.
  const tickets = world.path("store/.unix-pass-mcp/.git");
  const past = new Date(Date.now() - 7000);
  for (const ticket of existsSync(tickets) ? readdirSync(tickets) : []) utimesSync(join(tickets, ticket), past, past);
  await other.ok("cp", { src: "pile", dst: "probes" }).finally(() => process.kill(stalled.pid, "SIGCONT"));
  await call;
  await other.client.close();
  expect(world.show("probes/a")).toBe("a\n");
  expect(world.show("probes/b")).toBe("drifted\n");
}

async function interrupt(world, fault, tool, args) {
  const server = await serveWith(world, fault);
  const lines = world.audit().length;
  const call = server.call(tool, args).catch(() => undefined);
  if (fault.startsWith("stop")) await overtake(world, server, call);
  // A cancelled call gets no answer, but its line in the audit log says what happened.
  if (fault.startsWith("cancel"))
    await expect.poll(() => world.audit().length, { interval: 10, timeout: 30_000 }).toBe(lines + 1);
  const answer = fault.startsWith("cancel") ? world.audit().at(-1) : await call;
  await server.client.close();
  await expect.poll(() => isRunning(server.pid), { interval: 5 }).toBe(false);
  return { answer, stderr: server.stderr };
}

const cases = CHANGES.flatMap(([tool, args]) => [true, false].map((git) => ({ tool, args: { ...args }, git })));

test.for([...cases, ...PULLS])(
  "%$ an interrupted $tool is made whole or not at all, with git: $git",
  { timeout: 1_800_000 },
  async ({ tool, args, git }) => {
    const world = await prepare(git, tool, args);
    const known = new Map();
    const before = contents(world, known);
    const { stderr } = await interrupt(world, "count", tool, args);
    const after = contents(world, known);
    expect(after).not.toEqual(before);
    const steps = [...stderr.matchAll(/^step (.*)$/gm)].map(([, step]) => step);
    const all = Object.entries(APPLIES).map(([fault, applies]) =>
      steps.flatMap((step, at) => (applies(step) ? `${fault} ${at}` : [])),
    );
    const { pick } = seeded(`${tool} ${git}`);
    const renames = steps.flatMap((step, at) => (step.endsWith("in store") ? at + 1 : []));
    const faults = EXHAUSTIVE
      ? all.flat()
      : [
          `${pick(["kill", "stop"])} ${pick(renames)}`,
          ...(tool === "git_pull" ? all[3].slice(-3) : []),
          all[1].find((fault) => steps[fault.split(" ")[1]].startsWith("spawn")) ?? pick(all[1]),
          pick(all.flat()),
        ];
    const next = await inProcess(world);

    for (const fault of faults) {
      reset(world);
      const { answer } = await interrupt(world, fault, tool, args);
      const interrupted = contents(world, known);
      for (const [path, value] of Object.entries(interrupted)) {
        if (/^(?!\.unix-pass-mcp).*\.gpg(-id)?$/.test(path))
          expect([before[path], after[path]], `${fault}: ${path}`).toContain(value);
      }
      // On a full disk git's index cannot be put back, so the journal stays. The entries are back all the same.
      const staysOver = /next change will undo it/.test(answer?.error?.message);
      for (const path of staysOver ? Object.keys(interrupted) : [])
        if (path.startsWith(".unix-pass-mcp")) delete interrupted[path];
      if (answer) expect(interrupted, `${fault}: ${JSON.stringify(answer)}`).toEqual(answer.error ? before : after);
      if (git) expect(world.git("ls-files", "--others"), fault).not.toContain("unix-pass-mcp");

      await next.ok("insert", { name: "probe", password: "pw" });
      const settled = contents(world, known);
      expect([before, after], fault).toContainEqual(settled);
      // A commit that failed was reported as such, and is the user's to make.
      if (git && answer?.committed !== false) expect(world.git("status", "--porcelain", "--ignored"), fault).toBe("");
      if (git && answer?.committed === false) expect(world.git("status", "--porcelain"), fault).not.toBe("");
      expect(existsSync(world.path("store/.git/index.lock")), fault).toBe(false);
      if (tool === "git_pull") {
        await next.ok(tool, { rebase: true });
        expect(contents(world, known), fault).toEqual(after);
        expect(world.git("status", "--porcelain"), fault).toBe("");
      } else if (settled["top.gpg"] !== before["top.gpg"] && tool !== "reencrypt") {
        // What the change replaced must be within reach of restore.
        await next.ok("restore", { name: "top" });
        expect(world.show("top"), fault).toBe("second\n");
      }
    }
    if (EXHAUSTIVE) console.log(`${faults.length} interruptions`);
  },
);

test("recovery spares a file that was changed since the interruption", async () => {
  const world = await prepare(true);
  const rekey = ["init", { gpg_ids: [KEYS.carol.fingerprint] }];
  const steps = (await interrupt(world, "count", ...rekey)).stderr.match(/^step .*$/gm);
  reset(world);
  await interrupt(world, `kill ${steps.lastIndexOf("step renameSync in store")}`, ...rekey);
  expect(world.recipientsOf("top")).toEqual(["carol"]);
  const { ok } = await world.serve();
  expect((await ok("store_info")).warnings.join()).toContain("interrupted");
  expect(world.cli(["doctor"]).stdout).toMatch(/interrupted.*\n.*Fix:/);
  world.pass(["insert", "-m", "-f", "top"], "by pass\n");
  expect((await ok("insert", { name: "probe", password: "pw" })).warnings.join()).toContain("undone");
  expect(world.show("top")).toBe("by pass\n");
  expect(world.recipientsOf("web/a")).toEqual(["alice"]);
  expect(world.git("status", "--porcelain")).toBe("");
});

test("recovery spares the only copy when the user has finished a move by hand", async () => {
  const world = await prepare(false);
  const move = ["mv", { src: "team", dst: "crew" }];
  const steps = (await interrupt(world, "count", ...move)).stderr.match(/^step .*$/gm);
  reset(world);
  await interrupt(world, `kill ${steps.indexOf("step renameSync in store") + 1}`, ...move);
  rmSync(world.path("store/team/a.gpg"));
  await (await world.serve()).ok("insert", { name: "probe", password: "pw" });
  expect(world.show("crew/a")).toBe("team a\n");
});

test("a server that lost the lock while it stalled changes nothing", async () => {
  const world = new World({ entries: { x: "pw\n" } });
  world.wrap("gpg", 'mkdir "$HOME/once" 2>/dev/null && kill -STOP $PPID');
  const [stalled, other] = await Promise.all(
    [1, 2].map(() => world.serve({ ...ALL_GATES, PASS_MCP_TIMEOUT_SECONDS: "100" })),
  );
  const late = stalled.call("insert", { name: "late", password: "pw" });
  await expect.poll(() => existsSync(world.path("once")), { timeout: 20_000 }).toBe(true);
  await other.ok("edit", { name: "x", password: "new" }).finally(() => process.kill(stalled.pid, "SIGCONT"));
  expect((await late).error.code).toBe("conflict");
  expect(Object.keys(world.files())).toEqual([".gpg-id", "x.gpg"]);
});
