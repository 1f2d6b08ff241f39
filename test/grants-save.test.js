// How a secret that a destination issues gets into the entry that the model names.
import { describe, expect, test } from "vitest";
import { entries, granted, ISSUED, issuing, rescued, shell } from "./support/grants.js";
import { ALL_GATES, WRITES } from "./support/world.js";

describe("save", () => {
  test("stores an issued value unseen, under a new name only", async () => {
    const { world, api, ok, error } = await issuing();
    const saving = (to, from = "/data/0/key") => ({ grant: "api", save: { from, to } });
    const result = await ok("http_request", saving("pass://new"));
    expect(JSON.parse(result.body).data).toEqual([{ key: "[saved]" }]);
    expect(result.headers.location).toBe("/keys/[saved]");
    expect(world.show("new")).toBe(`${ISSUED}\n`);
    await error("already_exists", "http_request", saving("pass://new"));
    await error("sealed", "http_request", saving("pass://api/token#other"));
    expect(api.requests).toHaveLength(1);
    expect(await ok("http_request", { ...saving("pass://failed"), path: "fail" })).not.toHaveProperty("change");
    for (const from of ["/echo", "/wrapped", ""])
      expect(await error("invalid_argument", "http_request", saving("pass://stolen", from))).toContain("masked");
    expect(rescued(world, await error("invalid_argument", "http_request", saving("pass://lost", "/typo")))).toContain(
      ISSUED,
    );
    expect((await ok("run_command", { grant: "key", save: { from: "", to: "pass://file" } })).stdout).toBe("[saved]");
    expect(world.show("file")).toBe("one line\nanother line\n");
    await ok("undo", { change: result.change });
    expect(world.names()).toEqual([...Object.keys(entries), "file"]);
  });

  test("takes no part of a granted value, by a character, a number or an object", async () => {
    const { world, error } = await granted(
      ({ headers }, response) => response.end(JSON.stringify({ echo: headers.key, letters: "p a s r e f" })),
      (url) => `[http.api]\nbase_url = "${url}"\nheaders = { Key = "pass://api/token#refresh" }
        ${shell("cat", 'cat "$F"', 'files = { f = "pass://app/nested?body" }\nenv = { F = "{{f}}" }')}`,
      ALL_GATES,
    );
    world.plant("app/nested", '{"bank":{"pin":482193,"pw":"hunter2"}}\n');
    const messages = new Set();
    for (const [tool, grant, from] of [
      ["http_request", "api", "/echo/0"],
      ["http_request", "api", "/echo/length"],
      ...["/bank", "/bank/pin", "/bank/pw", "/none"].map((each) => ["run_command", "cat", each]),
    ]) {
      const message = await error("invalid_argument", tool, { grant, save: { from, to: "pass://stolen" } });
      messages.add(message.replace(/gpg -d \S+/, ""));
    }
    expect(messages.size).toBe(1);
    expect(world.names()).toEqual(expect.not.arrayContaining(["stolen"]));
  });

  test("keeps a key that came in a header or on stderr, or that stands in the answer twice", async () => {
    const { world, error } = await granted(
      (_, response) => response.setHeader("set-cookie", "id=issued-in-a-cookie").end('{"key":"one","key":"two"}'),
      (url) => `[http.api]\nbase_url = "${url}"\n${shell("aside", "echo issued-on-stderr >&2; echo made")}`,
      ALL_GATES,
    );
    const save = { from: "/key", to: "pass://new" };
    expect(rescued(world, await error("invalid_argument", "http_request", { grant: "api", save }))).toMatch(
      /issued-in-a-cookie.*one.*two/s,
    );
    expect(rescued(world, await error("invalid_argument", "run_command", { grant: "aside", save }))).toBe(
      "issued-on-stderr\nmade\n",
    );
  });

  const loginInHeader = (url) => `[http.api]\nbase_url = "${url}"\nheaders = { User = "pass://api/token#login" }`;

  test("saves a long number exactly, from beside a masked value", async () => {
    const { world, ok } = await granted(
      (_, response) => response.end('{"app":{"id": 12345678901234567890},"id":98765432109876543210}'),
      loginInHeader,
      WRITES,
    );
    const { body } = await ok("http_request", { grant: "api", save: { from: "/app", to: "pass://ok" } });
    expect(body).toBe('{"app":"[saved]","id":98765432109876543210}');
    expect(world.show("ok")).toBe('{"id":12345678901234567890}\n');
  });

  test("keeps unseen a failure that holds the key", async () => {
    const { world, ok } = await granted(
      (_, response) => response.writeHead(500).end('{"app":"issued-key-00001"}\n{"error":'),
      loginInHeader,
      WRITES,
    );
    const failed = await ok("http_request", { grant: "api", save: { from: "/app", to: "pass://cut" } });
    expect(failed.body).toBe("");
    expect(rescued(world, failed.warnings.join())).toContain("issued-key-00001");
  });

  test("hides on stderr the value of a variable that it saves", async () => {
    const script = "echo TOKEN=issued-key-00002; echo made issued-key-00002 >&2";
    const { ok } = await granted(null, () => shell("c", script), WRITES);
    const { stderr } = await ok("run_command", { grant: "c", save: { from: "", to: "pass://env" } });
    expect(stderr).toBe("made [saved]\n");
  });

  test("a failure that echoes a granted document is shown alike, wherever the pointer leads", async () => {
    const { world, ok } = await granted(
      ({ headers }, response) => response.writeHead(500).end(headers.key),
      (url) => `[http.api]\nbase_url = "${url}"\nheaders = { Key = "pass://app/nested" }`,
      WRITES,
    );
    world.plant("app/nested", '{"bank":{"pin":482193}}\n');
    for (const from of ["/bank", "/bank/pin", "/none"])
      expect((await ok("http_request", { grant: "api", save: { from, to: "pass://new" } })).body).toBe("[masked]");
  });

  test("stderr is kept unseen when the command is stopped before it prints the key", async () => {
    const slow = shell("slow", "echo issued-key-00001 >&2; sleep 9", "timeout_seconds = 1");
    const { world, ok } = await granted(
      () => {},
      () => slow,
      WRITES,
    );
    const { stderr, warnings } = await ok("run_command", { grant: "slow", save: { from: "", to: "pass://new" } });
    expect(stderr).toBe("");
    expect(rescued(world, warnings.join())).toBe("issued-key-00001\n");
  });

  test("keeps unseen a key that comes with a redirect or a failure", async () => {
    const failing = shell("fail", "echo issued-key-00009; echo got issued-key-00009 >&2; exit 1");
    const { world, ok } = await granted(
      (_, response) => response.writeHead(303).end('{"key":"issued-key-00003"}'),
      (url) => `[http.api]\nbase_url = "${url}"\n${failing}`,
      WRITES,
    );
    const save = { from: "", to: "pass://new" };
    for (const result of [
      await ok("http_request", { grant: "api", path: "moved", save }),
      await ok("run_command", { grant: "fail", save }),
    ]) {
      expect(JSON.stringify(result)).not.toContain("issued-key");
      expect(rescued(world, result.warnings.join())).toContain("issued-key");
    }
  });

  test("a key that the store refuses is kept, and no second one is asked for", async () => {
    const { world, api, error } = await issuing("", true, () => world.git("checkout", "--detach"));
    const request = { grant: "api", save: { from: "/data/0/key", to: "pass://new" } };
    expect(rescued(world, await error("conflict", "http_request", request))).toMatch(
      new RegExp(`^${ISSUED}\n\nThe whole answer:\n201\n.*"wrapped"`, "s"),
    );
    await error("conflict", "http_request", request);
    expect(api.requests).toHaveLength(1);
  });
});
