import type { Programs } from "../../system/programs.ts";
import type { Settings } from "../../system/settings.ts";
import type { Cipher } from "../cipher.ts";
import type { Keys } from "../keys.ts";
import { Agent } from "./agent.ts";
import { Cache } from "./cache.ts";
import { GpgCipher } from "./cipher.ts";
import { Decrypter } from "./decrypt.ts";
import { Gpg } from "./gpg.ts";
import { KeyFiles } from "./key-files.ts";
import { KeyStates } from "./key-states.ts";
import { Keyring } from "./keyring.ts";
import { GpgKeys } from "./keys.ts";

/** Puts GnuPG's parts together. Nothing outside this folder knows more of them than these two interfaces. */
export function buildGpg(settings: Settings, programs: Programs): { cipher: Cipher; keys: Keys } {
  const gpg = new Gpg(settings, programs);
  const keyring = new Keyring(gpg);
  const agent = new Agent(gpg, keyring);
  const states = new KeyStates(agent);
  const cache = new Cache(states);
  const cipher = new GpgCipher(gpg, keyring, agent, new Decrypter(gpg, agent, keyring, states, cache));
  const keyFiles = new KeyFiles(settings.cacheDir, cipher, agent, cache);
  return { cipher, keys: new GpgKeys({ gpg, keyring, agent, cipher, keyFiles }) };
}
