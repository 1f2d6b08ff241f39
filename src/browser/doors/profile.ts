// The profile: Chromium keeps no password, no form history, no open tabs and no cache, and has no port that would let others in.
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { statOf, unlessMissing } from "../../system/files.ts";
import { PrivateFolder } from "../../system/private-folder.ts";

/** `--incognito` would put the first tab into a context whose downloads we cannot take, and later tabs into another. */
const DROPPED_FLAGS = [
  "remote-debugging-port",
  "remote-debugging-address",
  "incognito",
  "user-data-dir",
  "enable-features",
];
const NO_DISK_CACHE = ["--disk-cache-dir=/dev/null", "--disk-cache-size=1"];
/** An address that scrolls to a text could test guesses at a page before it is scrubbed. */
const NO_TEXT_FRAGMENTS = "--disable-scroll-to-text-fragment";
/** A kept profile may hold passwords already. With this, Chromium fills none in by itself. */
const NO_FILLING_ON_LOAD = "fill-on-account-select";

/** Where Chromium saves its open tabs, with the body of each form that led to one. */
const SESSION_FOLDERS = ["Sessions", "Sessions_Encrypted"];

function parseFlag(flag: string): { name: string; value: string } {
  const [, name = "", value = ""] = /^--?([^=]+)=?(.*)$/s.exec(flag) ?? [];
  return { name, value };
}

function turnOffRemembering(profile: string): void {
  const file = join(profile, "Preferences");
  const preferences = JSON.parse(unlessMissing(() => readFileSync(file, "utf8")) || "{}");
  preferences.credentials_enable_service = false;
  preferences.credentials_enable_autosignin = false;
  preferences.autofill = { ...preferences.autofill, profile_enabled: false, credit_card_enabled: false };
  mkdirSync(profile, { recursive: true, mode: 0o700 });
  writeFileSync(file, JSON.stringify(preferences), { mode: 0o600 });
}

/** No setting turns that off, so a plain file takes each folder's place. A kept profile gets its own back afterwards. */
function blockSessionFiles(profile: string, cleanUp: DisposableStack): void {
  for (const name of SESSION_FOLDERS) {
    const path = join(profile, name);
    const aside = `${path}.aside`;
    if (statOf(path)?.isDirectory()) renameSync(path, aside);
    writeFileSync(path, "");
    cleanUp.defer(() => {
      if (!statOf(aside) || !statOf(path)?.isFile()) return;
      rmSync(path);
      renameSync(aside, path);
    });
  }
}

/** Whether the browser's server has made this folder for one run. */
function isThrowaway(folder: string): boolean {
  return resolve(dirname(folder)) === resolve(tmpdir()) && /^(playwright|puppeteer)/.test(basename(folder));
}

/** Gives the flags to start Chromium with. A throwaway profile is moved into memory, and goes with `cleanUp`. */
export function prepareProfile(given: string[], cleanUp: DisposableStack): string[] {
  const valueOf = (wanted: string): string | undefined =>
    given.map(parseFlag).findLast(({ name }) => name === wanted)?.value;
  const chosen = valueOf("user-data-dir");
  const folder = chosen && !isThrowaway(chosen) ? chosen : cleanUp.use(PrivateFolder.inMemory()).path;
  const profile = join(folder, valueOf("profile-directory") ?? "Default");
  turnOffRemembering(profile);
  blockSessionFiles(profile, cleanUp);
  const features = [valueOf("enable-features"), NO_FILLING_ON_LOAD].filter(Boolean).join();
  const kept = given.filter((flag) => !DROPPED_FLAGS.includes(parseFlag(flag).name));
  return [`--user-data-dir=${folder}`, `--enable-features=${features}`, ...kept, ...NO_DISK_CACHE, NO_TEXT_FRAGMENTS];
}
