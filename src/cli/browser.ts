import { Browser } from "../browser/browser.ts";
import { planLaunch } from "../browser/launch.ts";
import { serveStore } from "./serve.ts";

export function main(_: object, command: string[]): Promise<number> {
  const { env } = process;
  return serveStore(
    env,
    ({ programs, vault, settings }) => new Browser(planLaunch(command, programs, env), vault, settings),
  );
}
