import { Browser } from "../browser/browser.ts";
import { planLaunch } from "../browser/servers.ts";
import { serveStore } from "./serve.ts";

export function main(_: object, command: string[]): Promise<number> {
  const { env } = process;
  return serveStore(env, ({ programs, vault }) => new Browser(planLaunch(command, programs, env), vault, env));
}
