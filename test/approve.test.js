// With no desktop and no form, the person answers in a terminal.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { BIN, KEYS, NO_SCOPE, World, WRITES } from "./support/world.js";

const entries = { "bank/x": "secret-x\n", "bank/y": "secret-y\n" };
const X = { name: "bank/x" };
const SOCKETS = ".local/state/unix-pass-mcp/asking";

/** Runs `approve` in a terminal, and types one reply at each prompt. Gives all that the terminal showed. */
async function approve(world, ...replies) {
  const command = `'${process.execPath}' '${BIN}' approve`;
  const args =
    process.platform === "darwin" ? ["-q", "/dev/null", "sh", "-c", command] : ["-qec", command, "/dev/null"];
  const terminal = spawn("script", args, { env: world.env });
  onTestFinished(() => terminal.kill());
  let shown = "";
  let typed = 0;
  terminal.stdout.on("data", (chunk) => {
    shown += chunk;
    const prompts = shown.match(/\[y\/N\] |not shown\): /g)?.length ?? 0;
    if (prompts > typed) terminal.stdin.write(`${replies[typed++] ?? "\x03"}\r`);
  });
  await once(terminal, "exit");
  return shown;
}

async function asking(env = {}, options = {}) {
  const world = new World({ entries, ...options });
  return { world, ...(await world.serve({ ...NO_SCOPE, ...WRITES, ...env })) };
}

test("a read goes through once", async () => {
  const { world, ok, error } = await asking();
  expect(await error("approval_required", "show", X)).toContain("`unix-pass-mcp approve`");
  expect(await approve(world, "y")).toMatch(/in test wants to.*SEE the password of this entry:\s+"bank\/x"/s);
  expect((await ok("show", X)).value).toBe("secret-x");
  expect(world.audit().at(-1)).toMatchObject({ action: "show", approved: "approve, once" });
  await error("approval_required", "show", X);
});

test("a sharing goes through", async () => {
  const { world, ok, error } = await asking();
  world.pass(["init", "-p", "team", KEYS.alice.fingerprint, KEYS.bob.fingerprint]);
  await error("approval_required", "cp", { src: "bank/x", dst: "team/x" });
  expect(await approve(world, "yes")).toMatch(/SHARE.*bob Example/s);
  await ok("cp", { dst: "team/x", src: "bank/x" });
  expect(world.recipientsOf("team/x")).toEqual(["alice", "bob"]);
});

test("ask_secret takes a value that is typed there, and is in no file or screen", async () => {
  const { world, ok, error } = await asking();
  await error("approval_required", "ask_secret", { name: "api/key" });
  expect(await approve(world, "CANARY-typed-8")).not.toContain("CANARY");
  const files = readdirSync(world.home, { recursive: true, withFileTypes: true }).filter((item) => item.isFile());
  expect(files.filter((file) => readFileSync(join(file.parentPath, file.name)).includes("CANARY"))).toEqual([]);
  await ok("ask_secret", { name: "api/key" });
  expect(world.show("api/key")).toBe("CANARY-typed-8\n");
});

test("a pasted secret of several lines is refused, and not cut", async () => {
  const { world, error } = await asking();
  await error("approval_required", "ask_secret", { name: "api/key" });
  expect(await approve(world, "one\rtwo")).toContain("several lines");
  await error("approval_required", "ask_secret", { name: "api/key" });
});

test("a call with two questions goes through after both answers", async () => {
  const { world, ok, error } = await asking();
  world.append("store/.gpg-id", `${KEYS.bob.fingerprint}\n`);
  const request = { ...X, field: "pin" };
  await error("approval_required", "ask_secret", request);
  expect(await approve(world, "y")).toContain("SHARE");
  await error("approval_required", "ask_secret", request);
  await approve(world, "4821");
  await ok("ask_secret", request);
  expect(world.show("bank/x")).toBe("secret-x\npin: 4821\n");
});

test.each(["n", ""])("the reply %j is a refusal", async (reply) => {
  const { world, error } = await asking();
  await error("approval_required", "show", X);
  await approve(world, reply);
  await error("not_approved", "show", X);
});

test("an answer serves no other call", async () => {
  const { world, error } = await asking();
  await error("approval_required", "show", { ...X, line: 1 });
  await approve(world, "y");
  await error("approval_required", "show", { ...X, all: true });
  await error("approval_required", "show", { name: "bank/y", line: 1 });
});

test("an answer for a login does not cover the calls after it", async () => {
  const { world, ok, error } = await asking();
  await error("approval_required", "show_login", X);
  await approve(world, "y");
  await ok("show_login", X);
  await error("approval_required", "show", X);
});

test("an answer serves no other server", async () => {
  const { world, error } = await asking();
  const other = await world.serve(NO_SCOPE);
  await error("approval_required", "show", X);
  await approve(world, "y");
  await other.error("approval_required", "show", X);
});

test("an answer serves no other file under that name", async () => {
  const { world, error } = await asking();
  await error("approval_required", "show", X);
  await approve(world, "y");
  world.plant("bank/x", "another\n");
  await error("approval_required", "show", X);
});

test("an answer ends after ten minutes", async () => {
  const world = new World({ entries });
  const clock = `const { now } = Date; Date.now = () => now() + (require("fs").existsSync("${world.path("later")}") ? 601e3 : 0);`;
  const { error } = await world.serve({ ...NO_SCOPE, NODE_OPTIONS: `--require ${world.write("clock.cjs", clock)}` });
  await error("approval_required", "show", X);
  await approve(world, "y");
  world.write("later", "");
  await error("approval_required", "show", X);
});

test("lock ends an answer", async () => {
  const { world, error } = await asking();
  await error("approval_required", "show", X);
  await approve(world, "y");
  world.cli(["lock"]);
  await error("approval_required", "show", X);
});

test("a pipe cannot answer", async () => {
  const { world, error } = await asking();
  await error("approval_required", "show", X);
  expect(world.cli(["approve"], {}, "y\n")).toMatchObject({ status: 2, stderr: expect.stringContaining("terminal") });
  expect(world.cliInTerminal("echo y | unix-pass-mcp approve").status).toBe(2);
  await error("approval_required", "show", X);
});

test("the socket is private, and that of a killed server is cleared away", async () => {
  const { world, error, pid, client } = await asking();
  await error("approval_required", "show", X);
  expect(statSync(world.path(SOCKETS)).mode & 0o777).toBe(0o700);
  await new Promise((resolve) => {
    client.onclose = resolve;
    process.kill(pid, "SIGKILL");
  });
  expect(await approve(world)).toContain("No question is waiting");
  expect(readdirSync(world.path(SOCKETS))).toEqual([]);
});

test.each([
  ["a zenity that lacks an option", "echo 'This option is not available.' >&2; exit 255"],
  ["a display that cannot be opened, as in WSL", "echo 'cannot open display' >&2; exit 1"],
])("with %s, the question waits for approve", async (_, failure) => {
  const world = new World({ entries });
  const { ok, error } = await world.serve({ ...NO_SCOPE, ...world.person("once", failure) });
  await error("approval_required", "show", X);
  await approve(world, "y");
  expect((await ok("show", X)).value).toBe("secret-x");
});
