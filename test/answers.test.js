// What a model gets back from http_request and run_command.
import { createGzip } from "node:zlib";
import { describe, expect, test } from "vitest";
import { granted, shell, TOKEN } from "./support/grants.js";
import { World } from "./support/world.js";

const grant = (url) => `[http.api]\nbase_url = "${url}"\nheaders = { Key = "pass://api/token" }`;
const PNG = Buffer.from("89504e470d0a1a0a0000000d49484452fffe", "hex");

const serving = (type, bytes) => granted((_, response) => response.setHeader("content-type", type).end(bytes), grant);

async function answerTo(type, bytes) {
  const { ok } = await serving(type, bytes);
  return ok("http_request", { grant: "api" });
}

async function allPages(ok, tool, args) {
  const pages = [await ok(tool, args)];
  while (pages.at(-1).next_offset) pages.push(await ok(tool, { ...args, offset: pages.at(-1).next_offset }));
  return pages;
}
const joined = (pages, key) => pages.map((page) => page[key]).join("");
const longest = (pages) => Math.max(...pages.map((page) => JSON.stringify(page).length));

describe("a body", () => {
  test.each(["text/plain; charset=ISO-8859-1", "text/plain"])(
    "in Latin-1 is decoded and masked as %s",
    async (type) => {
      expect((await answerTo(type, Buffer.from(`café ${TOKEN}`, "latin1"))).body).toBe("café [masked]");
    },
  );

  test("is masked in a charset that spells the secret in other bytes", async () => {
    const inMacRoman = Buffer.from(`café ${TOKEN}`.replaceAll("é", "\x8e"), "latin1");
    expect((await answerTo("text/plain; charset=macintosh", inMacRoman)).body).toBe("café [masked]");
  });

  test.each(["image/png", "image/png; charset=utf-8"])("of type %s comes as base64, masked", async (type) => {
    const answer = await answerTo(type, Buffer.concat([PNG, Buffer.from(TOKEN)]));
    expect(Buffer.from(answer.body_base64, "base64")).toEqual(Buffer.concat([PNG, Buffer.from("[masked]")]));
    expect(answer.body).toBeUndefined();
  });

  test.each(["utf-16le", "utf-32", "utf-7", "ibm037"])("in %s is withheld", async (charset) => {
    const answer = await answerTo(`text/plain; charset=${charset}`, PNG);
    expect(answer).toMatchObject({ body: "", truncated: true, warnings: [expect.stringContaining("withheld")] });
    expect(answer.body_base64).toBeUndefined();
  });
});

describe("a long answer", () => {
  const line = (secret) => `"😀\u0001é" ${secret} and some more text\n`;

  test("comes whole and masked, in results of at most 25,000 characters, from one request", async () => {
    const { api, ok } = await serving("text/plain", line(TOKEN).repeat(3200));
    const pages = await allPages(ok, "http_request", { grant: "api" });
    expect(joined(pages, "body")).toBe(line("[masked]").repeat(3200));
    expect(longest(pages)).toBeLessThanOrEqual(25_000);
    expect(pages.every(({ body }) => body.isWellFormed())).toBe(true);
    expect(pages.at(-1).truncated).toBe(false);
    expect(api.requests).toHaveLength(1);
  });

  test("in base64 can be decoded page by page", async () => {
    const image = Buffer.alloc(50_000, PNG);
    const { ok } = await serving("image/png", image);
    const pages = await allPages(ok, "http_request", { grant: "api" });
    expect(Buffer.concat(pages.map((page) => Buffer.from(page.body_base64, "base64"))).equals(image)).toBe(true);
  });

  test("fits although its headers are long", async () => {
    const { ok } = await granted((_, response) => response.setHeader("long", '"'.repeat(15_000)).end("ok"), grant);
    const answer = await ok("http_request", { grant: "api" });
    expect(longest([answer])).toBeLessThanOrEqual(25_000);
    expect(answer.body).toBe("ok");
  });

  test("of a command comes whole on both streams, from one run", async () => {
    const world = new World();
    const script = "echo ran >> runs; seq 9000; seq 5000 >&2";
    const { ok } = await world.serve(world.grants(shell("count", script)));
    const pages = await allPages(ok, "run_command", { grant: "count" });
    const upTo = (length) => Array.from({ length }, (_, index) => `${index + 1}\n`).join("");
    expect(joined(pages, "stdout")).toBe(upTo(9000));
    expect(joined(pages, "stderr")).toBe(upTo(5000));
    expect(longest(pages)).toBeLessThanOrEqual(25_000);
    expect(world.read("runs")).toBe("ran\n");
  });

  test("is not given for another request, which is not sent", async () => {
    const { api, ok, error } = await serving("text/plain", "x".repeat(30_000));
    await ok("http_request", { grant: "api", path: "a" });
    await error("not_found", "http_request", { grant: "api", path: "b", offset: 100 });
    expect(api.requests).toHaveLength(1);
  });

  test("is dropped after 16 newer ones, and not asked for again", async () => {
    const { api, ok, error } = await serving("text/plain", "x".repeat(30_000));
    for (let path = 0; path <= 16; path++) await ok("http_request", { grant: "api", path: `${path}` });
    await error("not_found", "http_request", { grant: "api", path: "0", offset: 100 });
    expect(api.requests).toHaveLength(17);
  });
});

const CUT_IN_SECRET = `data: ${TOKEN}\ndata: ${TOKEN.slice(0, 12)}`;

test.each([
  ["in chunks", (response) => response.write(CUT_IN_SECRET)],
  ["with no length", ({ socket }) => socket.write(`HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n${CUT_IN_SECRET}`)],
  [
    "compressed",
    (response) => {
      const gzip = createGzip();
      gzip.pipe(response.setHeader("content-encoding", "gzip"));
      gzip.write(CUT_IN_SECRET, () => gzip.flush());
    },
  ],
])("a stream %s that reaches the deadline gives what has arrived, without half a secret", async (_, send) => {
  const { ok } = await granted(
    (_, response) => send(response),
    (url) => `${grant(url)}\ntimeout_seconds = 2`,
  );
  const answer = await ok("http_request", { grant: "api" });
  expect(answer).toMatchObject({ status: 200, body: "data: [masked]\ndata: ", timed_out: true, truncated: true });
});
