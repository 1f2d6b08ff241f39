import { realpathSync } from "node:fs";
import { basename } from "node:path";
import { unescape as percentDecode } from "node:querystring";
import pLimit from "p-limit";
import { type Call, uncancellable } from "../../system/call.ts";
import { hasCode, PassError, userMust } from "../../system/errors.ts";
import { once } from "../../system/once.ts";
import { isExecutable } from "../../system/programs.ts";
import { expandPath } from "../../system/settings.ts";
import type { Pinentry } from "../keys.ts";
import { isUnknownCommand, resolveSocket, sendCommands } from "./assuan.ts";
import type { Gpg } from "./gpg.ts";
import type { Key, Keyring } from "./keyring.ts";
import { recipientKeyIds } from "./packets.ts";

/** A `guarded` key may ask at each use, or its state is unknown: one marked `Confirm`, or behind a forwarded agent. */
export type KeyState = (typeof KEY_STATES)[number];

/** From the easiest to open to the hardest. */
const KEY_STATES = ["unprotected", "unlocked", "locked", "guarded", "on a card"] as const;

const TERMINAL_PINENTRY = /curses|tty|emacs/;
const GRAPHICAL_PINENTRY = /gnome|gtk|qt|kwallet|mac|touchid|fltk|efl|x11|rofi|menu|wayprompt/;
/** In `gpgconf --list-components`, a line is `name:description:path`. */
const PINENTRY_COMPONENT = /^pinentry:[^:]*:([^:\n]*)/m;
/** The reply to KEYATTR if `Confirm` is not set, is off, or applies only to forwarded connections. */
const CONFIRM_IS_OFF = /^(D (no|0|restricted)\s*\n)?OK/i;

export function opensWithoutAsking(state: KeyState): boolean {
  return state === "unprotected" || state === "unlocked";
}

function kindOf(pinentry: string): Pinentry["kind"] {
  if (!isExecutable(pinentry)) return "missing";
  const name = basename(realpathSync(pinentry));
  if (TERMINAL_PINENTRY.test(name)) return "tty";
  return GRAPHICAL_PINENTRY.test(name) ? "gui" : "unknown";
}

function harderToOpen(first: KeyState, second: KeyState): KeyState {
  return KEY_STATES.indexOf(first) > KEY_STATES.indexOf(second) ? first : second;
}

/** The reply is `S KEYINFO keygrip type serialno idstr cached protection ...`. */
function parseKeyInfo(reply: string): Record<"isOnCard" | "isOnDisk" | "isCached" | "isUnprotected", boolean> {
  const [_status, _keyword, _keygrip, type, _serial, _id, cached, protection] = reply.split(" ");
  return {
    isOnCard: type === "T",
    isOnDisk: type === "D",
    isCached: cached === "1",
    isUnprotected: protection === "C",
  };
}

/** What gpg-agent can do just now. */
export class Agent {
  /** The user's keys that have been listed so far, by fingerprint. */
  private readonly known = new Map<string, Key>();
  private readonly connections = pLimit(8);
  private readonly socketPath = once(() => this.gpg.tool("gpgconf", ["--list-dirs", "agent-socket"], uncancellable()));
  private readonly systemFolder = once(() => this.gpg.tool("gpgconf", ["--list-dirs", "sysconfdir"], uncancellable()));
  private readonly components = once(() => this.gpg.tool("gpgconf", ["--list-components"], uncancellable()));

  constructor(
    private readonly gpg: Gpg,
    private readonly keyring: Keyring,
  ) {}

  /** Starts the agent if it is not running. Throws `agent_unavailable` if that fails. */
  async require(call: Call): Promise<void> {
    const replies = await this.ask(["NOP"], call);
    if (replies.length > 0) return;
    const autostart = this.gpg.option("gpg.conf", "no-autostart") === undefined ? [] : ["--no-autostart"];
    try {
      const reply = await this.gpg.tool("gpg-connect-agent", [...autostart, "NOP", "/bye"], call);
      if (reply.startsWith("OK")) return;
    } catch (error) {
      if (!hasCode(error, "timeout")) throw error;
    }
    const fix = "Check GNUPGHOME, and run `gpgconf --launch gpg-agent`.";
    throw new PassError("agent_unavailable", "gpg-agent cannot be reached or started.", fix);
  }

  /** Asking renews the agent's timer as a real use does, so this is only ever done for a call, never on a schedule. */
  async keyState(fingerprint: string, call: Call): Promise<KeyState> {
    const key = await this.ownKey((each) => each.fingerprint === fingerprint, call);
    if (!key?.keygrip) return "guarded";
    const states = await Promise.all(key.keygrip.split(",").map((keygrip) => this.stateOfKeygrip(keygrip, call)));
    return states.reduce(harderToOpen);
  }

  /** The fingerprints of the user's keys that a message names. */
  async subkeysFor(message: Buffer, call: Call): Promise<string[]> {
    const keyIds = recipientKeyIds(message);
    // This lists the keys anew if none of the known ones fits.
    await this.ownKey(({ id }) => keyIds.includes(id), call);
    return this.knownSubkeysFor(message);
  }

  /** As `subkeysFor`, among the keys that have been listed so far. */
  knownSubkeysFor(message: Buffer): string[] {
    const keyIds = recipientKeyIds(message);
    return [...this.known.values()].filter(({ id }) => keyIds.includes(id)).map(({ fingerprint }) => fingerprint);
  }

  /** Tells one run of the agent from the next. Undefined while none answers. */
  async identity(call: Call): Promise<string | undefined> {
    return (await this.ask(["GETINFO pid"], call))[0];
  }

  /** Throws unless a passphrase for this message could be given to the agent without its own prompt. */
  async checkTakesPassphrase(message: Buffer, call: Call): Promise<void> {
    const fix = userMust("run `pass show` on an entry in a terminal, and answer gpg's own prompt.");
    // A card would count the text as a try at its PIN.
    if ((await this.statesFor(message, call)).includes("on a card")) {
      throw new PassError("agent_unavailable", "The key is on a smartcard, which is missing or wants its PIN.", fix);
    }
    const [reply = "OK"] = await this.ask(["OPTION pinentry-mode=loopback"], call);
    if (reply.startsWith("OK")) return;
    throw new PassError(
      "agent_unavailable",
      "gpg-agent takes a passphrase only from its pinentry (no-allow-loopback-pinentry).",
      fix,
    );
  }

  private async ownKey(isWanted: (key: Key) => boolean, call: Call): Promise<Key | undefined> {
    const known = this.known.values().find(isWanted);
    if (known) return known;
    for (const key of await this.keyring.secretKeys(call)) this.known.set(key.fingerprint, key);
    return this.known.values().find(isWanted);
  }

  /** A reply that is missing or not understood makes the key `guarded`. */
  private async stateOfKeygrip(keygrip: string, call: Call): Promise<KeyState> {
    const commands = ["GETINFO restricted", `KEYINFO ${keygrip}`, `KEYATTR ${keygrip} Confirm:`];
    const [restricted = "OK", info = "", confirm = ""] = await this.ask(commands, call);
    const { isOnCard, isOnDisk, isCached, isUnprotected } = parseKeyInfo(info);
    const isForwarded = restricted.startsWith("OK");
    // GnuPG 2.2 has neither the command nor the attribute.
    const neverConfirms = isUnknownCommand(confirm) || CONFIRM_IS_OFF.test(confirm);
    if (isOnCard) return "on a card";
    if (isForwarded || !isOnDisk || !neverConfirms) return "guarded";
    if (isUnprotected) return "unprotected";
    return isCached ? "unlocked" : "locked";
  }

  /** The states of the user's keys that may open a message. None if the user has no such key. */
  async statesFor(message: Buffer, call: Call): Promise<KeyState[]> {
    const own = await this.keyring.ownKeysFor(message, call);
    return Promise.all(own.map((key) => this.keyState(key.fingerprint, call)));
  }

  /** An agent that is not running has none, and is not started. */
  async forgetPassphrases(call: Call): Promise<void> {
    const [reply = "OK"] = await this.ask(["RELOADAGENT"], call);
    if (reply.startsWith("OK")) return;
    const fix = "If it is forwarded, run `gpgconf --reload gpg-agent` where it runs.";
    throw new PassError("agent_unavailable", "gpg-agent would not forget its passphrases.", fix);
  }

  async pinentry(): Promise<Pinentry> {
    const program = await this.pinentryProgram();
    const kind = kindOf(program);
    const mayBeGraphical = kind === "gui" || kind === "unknown";
    return { program: program || null, kind, usable: this.gpg.programs.hasDesktop && mayBeGraphical };
  }

  /** The user's choice, or the system's, or GnuPG's default. Empty if there is none. */
  private async pinentryProgram(): Promise<string> {
    const configuredIn = (folder?: string): string | undefined =>
      this.gpg.option("gpg-agent.conf", "pinentry-program", folder);
    const configured = configuredIn() ?? configuredIn((await this.systemFolder()).trimEnd());
    if (configured) return expandPath(configured, this.gpg.settings.home);
    const [, path = ""] = PINENTRY_COMPONENT.exec(await this.components()) ?? [];
    return percentDecode(path);
  }

  async mayPrompt(): Promise<boolean> {
    return this.gpg.programs.hasDesktop && (await this.pinentry()).usable;
  }

  /** One reply for each command, or none if the agent is not there. The socket is ten times quicker than a process. */
  private async ask(commands: string[], { signal }: Call): Promise<string[]> {
    const { env, timeoutSeconds } = this.gpg.settings;
    const path = resolveSocket((await this.socketPath()).trimEnd(), env);
    const replies = await this.connections(() => sendCommands(path, commands, timeoutSeconds, signal));
    signal.throwIfAborted();
    return replies;
  }
}
