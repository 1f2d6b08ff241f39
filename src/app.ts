import type { Browser } from "./browser/browser.ts";
import { buildGpg } from "./cipher/gpg/build.ts";
import { Strength } from "./entry/strength.ts";
import { Grants } from "./grants/grants.ts";
import { readGrantsFile, referencesOf } from "./grants/grants-file.ts";
import type { GrantsFile } from "./grants/schema.ts";
import { Policy, type Principal } from "./policy/policy.ts";
import { Store } from "./store/store.ts";
import { Stores } from "./store/stores.ts";
import { machineOf } from "./system/machine.ts";
import { Programs } from "./system/programs.ts";
import { type Environment, readSettings, type Settings } from "./system/settings.ts";
import { type Parts, Vault } from "./vault/vault.ts";

export interface App {
  settings: Settings;
  programs: Programs;
  vault: Vault;
  grants: Grants;
  /** Only for the `browser` command. */
  browser?: Browser | undefined;
}

/** All below the vault. It starts no process and writes no file. Seals and grants are for a model only. */
export async function buildParts(
  env: Environment,
  serves: Principal["kind"],
): Promise<Parts & { file: GrantsFile; programs: Programs }> {
  const settings = readSettings(env);
  const programs = new Programs(settings);

  const file = await readGrantsFile(serves === "model" ? settings.grantsFile : undefined, settings.home);
  const granted = [...Object.entries(file.http), ...Object.entries(file.command)].flatMap(([grant, definition]) =>
    [...referencesOf(definition), ...(definition.save ? [definition.save.to] : [])].map((reference) => ({
      grant,
      ...reference,
    })),
  );
  const http = Object.keys(file.http).length > 0;
  const command = Object.keys(file.command).length > 0;
  const policy = new Policy(settings, programs, { kind: serves, granted, http, command });

  const stores = new Stores(new Store(settings, buildGpg(settings, programs), programs));
  return { settings, machine: machineOf(programs), policy, stores, strength: new Strength(), file, programs };
}

/** The one place where settings are read and objects are put together. Throws if a setting is malformed. */
export async function buildApp(env: Environment, serves: Principal["kind"]): Promise<App> {
  const { file, programs, ...parts } = await buildParts(env, serves);
  const { settings } = parts;
  const vault = new Vault(parts);
  return { settings, programs, vault, grants: new Grants(file, vault, programs) };
}
