import { describe, expect, test } from "vitest";
import { guarded, SEARCH, usePinentry } from "./support/guarded-key.js";
import { PASSPHRASE } from "./support/keys.js";
import { isRunning, World } from "./support/world.js";

describe("a locked key", () => {
  test("never starts a terminal pinentry", async () => {
    const world = guarded();
    usePinentry(world, "pinentry-curses");
    const { ok, error } = await world.serve({ DISPLAY: ":77", GPG_TTY: world.write("tty", "") });
    expect(await error("agent_unavailable", "show", { name: "x" })).toContain("unlock_agent");
    expect(await ok("store_info")).toMatchObject({ unlocked: false, pinentry: { kind: "tty", usable: false } });
    expect(world.read("prompts") + world.read("tty")).toBe("");
  });

  test("lets a graphical pinentry ask, where there is a desktop", async () => {
    const world = guarded();
    usePinentry(world, "pinentry-gnome3");
    if (process.platform === "linux") await (await world.serve()).error("agent_unavailable", "show", { name: "x" });
    expect(world.read("prompts")).toBe("");
    expect((await (await world.serve({ DISPLAY: ":77" })).ok("show", { name: "x" })).value).toBe("pw");
  });

  test("has a prompt that holds up only its own call, until that is cancelled", async () => {
    const world = guarded();
    world.plant("open/a", "pw\n");
    const waits = `while read -r line; do case $line in GETPIN) echo $$ > '${world.path("pid")}';; "GETINFO pid") echo "D $$"; echo OK;; *) echo OK;; esac; done`;
    world.append("gnupg/gpg-agent.conf", `pinentry-program ${world.script("pinentry-qt", `echo OK; ${waits}`)}\n`);
    world.run("gpgconf", ["--kill", "gpg-agent"]);
    const { ok, call } = await world.serve({ DISPLAY: ":77" });
    const abort = new AbortController();
    call("show", { name: "x" }, { signal: abort.signal }).catch(() => {});
    await expect.poll(() => world.read("pid"), { timeout: 20_000 }).toMatch(/\d/);
    expect((await ok("grep", { ...SEARCH, subfolder: "open" })).count).toBe(1);
    abort.abort();
    await expect.poll(() => isRunning(Number(world.read("pid"))), { timeout: 20_000 }).toBe(false);
  });

  test("is opened by unlock_agent", async () => {
    const world = guarded();
    world.plant("a-foreign", "pw\n", { to: ["bob"] });
    const { ok, error } = await world.serve(world.dialog(undefined));
    await error("not_found", "unlock_agent", { target: "nothing" });
    await error("no_secret_key", "unlock_agent", { target: "a-foreign" });
    expect(world.read("dialog")).toBe("");
    expect(await ok("unlock_agent")).toEqual({ ok: false, reason: "cancelled" });
    world.dialog("wrong");
    expect(await ok("unlock_agent")).toEqual({ ok: false, reason: "wrong_passphrase_or_decrypt_failed" });
    world.dialog(PASSPHRASE);
    expect(await ok("unlock_agent")).toEqual({ ok: true });
    expect((await ok("store_info")).unlocked).toBe(true);
    expect(world.show("x")).toContain("pw");
  });

  test("says why it cannot ask", async () => {
    await (await new World().serve()).error("empty_store", "unlock_agent");
    const world = guarded();
    const gpgOnly = world.onlyPrograms("gpg", "gpgconf", "gpg-connect-agent");
    await (await world.serve({ DISPLAY: ":77", ...gpgOnly })).error("no_dialog", "unlock_agent");
    for (const name of ["zenity", "osascript"])
      world.script(`bin/${name}`, "echo 'cannot open display: :77' >&2; exit 1");
    for (const env of [{}, { DISPLAY: ":77" }]) await (await world.serve(env)).error("no_display", "unlock_agent");
    world.append("gnupg/gpg.conf", "no-autostart\n");
    world.run("gpgconf", ["--kill", "gpg-agent"]);
    await (await world.serve()).error("agent_unavailable", "unlock_agent");
  });

  test("is opened from a terminal", () => {
    const world = guarded();
    expect(world.cli(["unlock"], {}, "wrong\n").status).toBe(1);
    expect(world.cli(["unlock"], {}, `${PASSPHRASE}\n`).status).toBe(0);
    expect(world.show("x")).toContain("pw");
  });
});
