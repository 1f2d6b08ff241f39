import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { parseCharacterSet } from "./charset.ts";
import { misconfigured } from "./errors.ts";
import { GlobList } from "./globs.ts";

export const MAX_PASSWORD_LENGTH = 1024;
export const NETWORK_SECONDS = 60;
export const PERSON_SECONDS = 120;
const KEY_CACHES = ["memory", "disk", "off"] as const;
const FINGERPRINT = /^([\dA-F]{40}|[\dA-F]{64})$/;

/** Node's timers overflow after 24 days and then fire at once. */
export const MAX_SECONDS = 2_000_000;

export type Environment = Record<string, string | undefined>;

export interface Settings {
  /** Where the settings came from. Child processes inherit a few of these variables. */
  env: Environment;
  home: string;
  storeDir: string;
  gnupgHome: string;
  stateDir: string;
  cacheDir: string;
  auditLog: string | undefined;
  grantsFile: string | undefined;
  /** The one folder that the browser takes files from and gives files to. */
  browserFiles: string;
  gates: { write: boolean; destructive: boolean; network: boolean };
  /** Undefined if none is set. Then every entry is in scope, and asked. */
  scope: GlobList | undefined;
  seals: GlobList;
  asks: GlobList;
  timeoutSeconds: number;
  searchSeconds: number;
  requireAgent: boolean;
  allowUnsafe: boolean;
  keyCache: (typeof KEY_CACHES)[number];
  umask: number;
  recipientOverride: string[];
  signingKeys: string[];
  generatedLength: number;
  characters: string[];
  charactersNoSymbols: string[];
}

export function expandPath(path: string, home: string): string {
  return resolve(path.replace(/^~(?=\/|$)/, () => home));
}

function words(text = ""): string[] {
  return text.split(/\s+/).filter(Boolean);
}

function parseFlag(text: string): boolean | undefined {
  if (["1", "true", "yes", "on"].includes(text.toLowerCase())) return true;
  if (["0", "false", "no", "off"].includes(text.toLowerCase())) return false;
  return undefined;
}

function parseSeconds(text: string): number | undefined {
  const seconds = Number(text);
  return Number.isFinite(seconds) && seconds > 0 ? Math.min(seconds, MAX_SECONDS) : undefined;
}

function parseKeyCache(text: string): Settings["keyCache"] | undefined {
  return KEY_CACHES.find((mode) => mode === text.toLowerCase());
}

/** A mask may take nothing from the owner, so it has at most two octal digits after its zeros. */
function parseUmask(text: string): number | undefined {
  return /^0*[0-7]{1,2}$/.test(text) ? Number.parseInt(text, 8) : undefined;
}

function parseFingerprints(text: string): string[] | undefined {
  const keys = words(text.toUpperCase());
  return keys.every((key) => FINGERPRINT.test(key)) ? keys : undefined;
}

function parsePasswordLength(text: string): number | undefined {
  const length = Number(text);
  return /^\d+$/.test(text) && length >= 1 && length <= MAX_PASSWORD_LENGTH ? length : undefined;
}

/** Throws `store_misconfigured`, naming the variable, if one is malformed. */
export function readSettings(env: Environment): Settings {
  // `parse` refuses a value by throwing or by returning undefined.
  const read = <T>(variable: string, fallback: string, expected: string, parse: (text: string) => T | undefined): T => {
    try {
      const value = parse(env[variable] || fallback);
      if (value !== undefined) return value;
    } catch {
      // Reported below.
    }
    throw misconfigured(`${variable} is malformed.`, `Set it to ${expected}, or unset it.`);
  };
  const flag = (variable: string, fallback = "off"): boolean =>
    read(variable, fallback, "1, true, yes or on, or to 0, false, no or off", parseFlag);
  const seconds = (variable: string, fallback: string): number =>
    read(variable, fallback, "a positive number of seconds", parseSeconds);
  const globs = (variable: string, restricts: boolean): GlobList =>
    read(
      variable,
      "",
      "globs with commas between them, such as web/*,api/*",
      (text) => new GlobList(text, { restricts }),
    );
  const characterSet = (variable: string, fallback: string): string[] =>
    read(variable, fallback, "a set in tr syntax, such as [:alnum:]_-", parseCharacterSet);
  const home = env.HOME || homedir();
  const path = (variable: string, fallback: string): string => expandPath(env[variable] || fallback, home);

  const stateDir = join(path("XDG_STATE_HOME", "~/.local/state"), "unix-pass-mcp");
  const write = flag("PASS_MCP_ALLOW_WRITES");
  const scope = globs("PASS_MCP_ALLOWED_PATHS", false);
  const asks = globs("PASS_MCP_ASK_PATHS", true);
  return {
    env,
    home,
    storeDir: path("PASSWORD_STORE_DIR", "~/.password-store"),
    gnupgHome: path("GNUPGHOME", "~/.gnupg"),
    stateDir,
    cacheDir: join(path("XDG_CACHE_HOME", "~/.cache"), "unix-pass-mcp"),
    auditLog: env.PASS_MCP_AUDIT_LOG === "" ? undefined : path("PASS_MCP_AUDIT_LOG", join(stateDir, "audit.log")),
    grantsFile: env.PASS_MCP_GRANTS ? path("PASS_MCP_GRANTS", "") : undefined,
    browserFiles: path("PASS_MCP_BROWSER_FILES", "~/Downloads/unix-pass-mcp"),
    gates: { write, destructive: flag("PASS_MCP_ALLOW_DESTRUCTIVE") && write, network: flag("PASS_MCP_ALLOW_NETWORK") },
    scope: scope.text ? scope : undefined,
    asks: scope.text ? asks : new GlobList("*", { restricts: true }),
    seals: globs("PASS_MCP_SEALED_PATHS", true),
    timeoutSeconds: seconds("PASS_MCP_TIMEOUT_SECONDS", "15"),
    searchSeconds: seconds("PASS_MCP_GREP_TIMEOUT_SECONDS", "120"),
    requireAgent: flag("PASS_MCP_REQUIRE_AGENT", "on"),
    allowUnsafe: flag("PASS_MCP_ALLOW_UNSAFE"),
    keyCache: read("PASS_MCP_KEY_CACHE", "memory", "memory, disk or off", parseKeyCache),
    umask: read("PASSWORD_STORE_UMASK", "077", "an octal mask such as 077", parseUmask),
    recipientOverride: words(env.PASSWORD_STORE_KEY),
    signingKeys: read(
      "PASSWORD_STORE_SIGNING_KEY",
      "",
      "full fingerprints with spaces between them",
      parseFingerprints,
    ),
    generatedLength: read(
      "PASSWORD_STORE_GENERATED_LENGTH",
      "25",
      "a whole number from 1 to 1024",
      parsePasswordLength,
    ),
    characters: characterSet("PASSWORD_STORE_CHARACTER_SET", "[:punct:][:alnum:]"),
    charactersNoSymbols: characterSet("PASSWORD_STORE_CHARACTER_SET_NO_SYMBOLS", "[:alnum:]"),
  };
}
