import { describe, expect, test } from "vitest";
import { destination } from "../support/destination.js";
import { form, PASSWORD, sentBy, site } from "../support/shop.js";
import { leaks } from "../support/shop-login.js";
import { World } from "../support/world.js";
import { CHOSEN_HOSTS, install, runAgent, withBrowser } from "./agent.js";

// These have no character that JSON escapes, so they look the same however deep a host nests them.
const OPEN = "open-7c1e90b2d4";
const ASKED = "asked-58f3a6c017";
const SEALED = "sealed-e24b9d71aa";
const TOKEN = "token-0d6c43f8be";
const LOGIN = "login-91ab5e3c72";
const entries = {
  "agent/wifi": `${OPEN}\n`,
  "agent/mail": `${ASKED}\n`,
  "agent/bank": `${SEALED}\n`,
  "api/token": `${TOKEN}\n`,
  "web/shop.localhost/ann": `${LOGIN}\n`,
};
const LEVELS = ["--scope", "agent/*", "--ask", "agent/mail", "--seal", "agent/bank"];

/** Makes the calls in a new home, and checks that nothing but the open value reached the model. */
async function resultsOf(host, flagsFor, calls) {
  const world = new World({ entries });
  install(world, host, flagsFor(world));
  const { results, sent } = await runAgent(world, host, calls);
  expect(leaks(sent, [ASKED, SEALED, TOKEN, LOGIN])).toEqual([]);
  return { results, sent };
}

describe.each(CHOSEN_HOSTS)("in %s, the model", (host) => {
  const call = (name, input) => resultsOf(host, () => LEVELS, [[name, input]]);

  test("lists the entries in its scope", async () => {
    const { results } = await call("list", {});
    expect(results[0]).toContain("agent/wifi");
    expect(results[0]).not.toContain("api/token");
  });

  test("reads an open entry, which the search for leaks then finds", async () => {
    const { results, sent } = await call("show", { name: "agent/wifi" });
    expect(results[0]).toContain(OPEN);
    expect(leaks(sent, [OPEN])).toContain(OPEN);
  });

  test("is refused a sealed entry, and told how to use it", async () => {
    const { results } = await call("show", { name: "agent/bank" });
    expect(results[0]).toMatch(/sealed: .*never shown. Use it through a grant/);
  });

  test("is told how the user can approve an asked entry", async () => {
    const { results } = await call("show", { name: "agent/mail" });
    expect(results[0]).toMatch(/approval_required: .*approve` in a terminal/);
  });

  test("posts JSON to a granted API, which echoes the token", async () => {
    const api = await destination(({ headers }, response) => response.end(`Made by ${headers.authorization}`));
    const grant = `[http.api]\nbase_url = "${api.url}"\nmethods = ["POST"]\nheaders = { Authorization = "pass://api/token" }\n`;
    const { results } = await resultsOf(
      host,
      (world) => ["--scope", "api/*", "--grants", world.write("grants.toml", grant)],
      [["http_request", { grant: "api", method: "POST", path: "issues", body: { title: "x" } }]],
    );
    expect(results[0]).toContain("Made by ");
    expect(api.requests).toMatchObject([{ url: "/issues", headers: { authorization: TOKEN }, body: '{"title":"x"}' }]);
  });

  test("signs in to a site, which echoes the password", async () => {
    const shop = await site((path, { user, password }) =>
      path === "/in" ? `Welcome ${user}, with ${password}` : form("/in", `<input name=user>${PASSWORD}`),
    );
    const url = shop.at("shop");
    const { results } = await resultsOf(host, (world) => ["--scope", "web/*", ...withBrowser(world)], [
      ["browser_navigate", { url }],
      ["fill_login", { site: url }],
      ["browser_snapshot", {}],
    ]);
    expect(results[2], results.join("\n")).toContain("Welcome ann, with [masked]");
    expect(sentBy(shop)).toEqual([{ user: "ann", password: LOGIN }]);
  });
});
