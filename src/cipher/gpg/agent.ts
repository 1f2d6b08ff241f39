import { readFileSync, realpathSync } from "node:fs";
import { connect } from "node:net";
import { basename } from "node:path";
import { unescape as percentDecode } from "node:querystring";
import pLimit from "p-limit";
import { type Call, uncancellable } from "../../system/call.ts";
import { hasCode, PassError, userMust } from "../../system/errors.ts";
import { statOf } from "../../system/files.ts";
import { once } from "../../system/once.ts";
import { isExecutable } from "../../system/programs.ts";
import { type Environment, expandPath } from "../../system/settings.ts";
import type { Gpg } from "./gpg.ts";
import type { Key, Keyring } from "./keyring.ts";
import { recipientKeyIds } from "./packets.ts";

/** Like those on a card, `guarded` keys may ask at each use, or will not say: `Confirm` keys and forwarded agents. */
export type KeyState = (typeof KEY_STATES)[number];

/** From the easiest to open to the hardest. */
const KEY_STATES = ["unprotected", "unlocked", "locked", "guarded", "on a card"] as const;

export const PINENTRY_KINDS = ["tty", "gui", "unknown", "missing"] as const;

export interface Pinentry {
  program: string | null;
  kind: (typeof PINENTRY_KINDS)[number];
  /** Whether it can ask without drawing over the host's terminal. */
  usable: boolean;
}

const UNKNOWN_COMMAND = 275;

export function opensWithoutAsking(state: KeyState): boolean {
  return state === "unprotected" || state === "unlocked";
}

function kindOf(pinentry: string): Pinentry["kind"] {
  if (!isExecutable(pinentry)) return "missing";
  const name = basename(realpathSync(pinentry));
  if (/curses|tty|emacs/.test(name)) return "tty";
  return /gnome|gtk|qt|kwallet|mac|touchid|fltk|efl|x11|rofi|menu|wayprompt/.test(name) ? "gui" : "unknown";
}

/** On a disk that cannot hold a socket, a plain file says where it really is. */
function redirected(socket: string, env: Environment): string {
  const target = statOf(socket)?.isFile() && /^%Assuan%\nsocket=(.*)/.exec(readFileSync(socket, "utf8"))?.[1];
  return target ? target.replace(/\$\{(\w+)\}/g, (_, name: string) => env[name] ?? "") : socket;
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
    if ((await this.ask(["NOP"], call)).length > 0) return;
    const autostart = this.gpg.option("gpg.conf", "no-autostart") === undefined ? [] : ["--no-autostart"];
    try {
      if ((await this.gpg.tool("gpg-connect-agent", [...autostart, "NOP", "/bye"], call)).startsWith("OK")) return;
    } catch (error) {
      if (!hasCode(error, "timeout")) throw error;
    }
    const fix = "Check GNUPGHOME, and run `gpgconf --launch gpg-agent`.";
    throw new PassError("agent_unavailable", "gpg-agent cannot be reached or started.", fix);
  }

  /** Asking renews the agent's timer as a real use does, so this is only ever done for a call, never on a schedule. */
  async keyState(fingerprint: string, call: Call): Promise<KeyState> {
    const { keygrip } = (await this.ownKey((key) => key.fingerprint === fingerprint, call)) ?? {};
    if (!keygrip) return "guarded";
    const states = await Promise.all(keygrip.split(",").map((part) => this.stateOfPart(part, call)));
    return KEY_STATES.findLast((state) => states.includes(state))!;
  }

  /** The fingerprints of the user's keys that a message names. */
  async subkeysFor(message: Buffer, call: Call): Promise<string[]> {
    const keyIds = recipientKeyIds(message);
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
    const find = (): Key | undefined => [...this.known.values()].find(isWanted);
    if (!find()) for (const key of await this.keyring.secretKeys(call)) this.known.set(key.fingerprint, key);
    return find();
  }

  private async stateOfPart(keygrip: string, call: Call): Promise<KeyState> {
    const commands = ["GETINFO restricted", `KEYINFO ${keygrip}`, `KEYATTR ${keygrip} Confirm:`];
    const [restricted = "OK", info = "", confirm = ""] = await this.ask(commands, call);
    const [, , , place, , , cached, protection] = info.split(" ");
    // GnuPG 2.2 has neither the command nor the attribute.
    const unknownCommand = (Number(/^ERR (\d+)/.exec(confirm)?.[1]) & 0xffff) === UNKNOWN_COMMAND;
    const neverConfirms = unknownCommand || /^(D (no|0|restricted)\s*\n)?OK/i.test(confirm);
    if (place === "T") return "on a card";
    if (restricted.startsWith("OK") || place !== "D" || !neverConfirms) return "guarded";
    if (protection === "C") return "unprotected";
    return cached === "1" ? "unlocked" : "locked";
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
    const configuredIn = (folder?: string): string | undefined =>
      this.gpg.option("gpg-agent.conf", "pinentry-program", folder);
    const configured = configuredIn() ?? configuredIn((await this.systemFolder()).trimEnd());
    const program = configured
      ? expandPath(configured, this.gpg.settings.home)
      : percentDecode(/^pinentry:[^:]*:([^:\n]*)/m.exec(await this.components())?.[1] ?? "");
    const kind = kindOf(program);
    return { program: program || null, kind, usable: this.gpg.programs.hasDesktop && /gui|unknown/.test(kind) };
  }

  async mayPrompt(): Promise<boolean> {
    return this.gpg.programs.hasDesktop && (await this.pinentry()).usable;
  }

  /** One reply for each command, or none if the agent is not there. The socket is ten times quicker than a process. */
  private async ask(commands: string[], { signal }: Call): Promise<string[]> {
    const path = redirected((await this.socketPath()).trimEnd(), this.gpg.settings.env);
    const converse = (): Promise<string> =>
      new Promise((resolve) => {
        const heard: Buffer[] = [];
        const socket = connect({ path, timeout: this.gpg.settings.timeoutSeconds * 1000 });
        const hangUp = (): void => void socket.destroy();
        signal.addEventListener("abort", hangUp);
        socket.on("timeout", hangUp).on("error", hangUp);
        socket.on("data", (chunk: Buffer) => heard.push(chunk));
        socket.on("close", () => {
          signal.removeEventListener("abort", hangUp);
          resolve(heard.join(""));
        });
        socket.write([...commands, "BYE\n"].join("\n"));
      });
    const transcript = await this.connections(converse);
    signal.throwIfAborted();
    const [_greeting, ...replies] = transcript.split(/(?<=^(?:OK|ERR).*\n)/m);
    return replies.slice(0, -1);
  }
}
