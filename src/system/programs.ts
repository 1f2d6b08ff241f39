import { accessSync, constants, statSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import pLimit from "p-limit";
import { type Call, inQueue, uncancellable } from "./call.ts";
import { type Job, type Outcome, runJob } from "./process.ts";
import type { Environment, Settings } from "./settings.ts";
import { memoryPath, openPipe, type Pipe, SOCKETS_HAVE_NO_PATH } from "./streams.ts";

export const DESKTOP_VARIABLES = [
  "DISPLAY",
  "WAYLAND_DISPLAY",
  "XAUTHORITY",
  "XDG_RUNTIME_DIR",
  "DBUS_SESSION_BUS_ADDRESS",
  "PINENTRY_USER_DATA",
];

/** How git reaches and trusts a remote. */
export const REMOTE_VARIABLES = ["SSH_AUTH_SOCK", "GIT_SSH", "GIT_SSH_COMMAND", "GIT_SSL_CAINFO", "SSL_CERT_FILE"];

/** Where macOS package managers put gpg. Hosts started from the Dock do not have these on their PATH. */
const USUAL_PLACES = ["/opt/homebrew/bin", "/usr/local/bin", "/usr/local/MacGPG2/bin", "/opt/local/bin"];

/** Each needs a few descriptors, of which macOS gives a process 256. */
const MAX_CHILDREN = 24;

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Finds and runs the programs of this machine, with as little of our environment as they need. */
export class Programs {
  readonly hasDesktop: boolean;
  readonly timeoutSeconds: number;
  private readonly folders: string[];
  private readonly children = pLimit(MAX_CHILDREN);

  constructor(private readonly settings: Settings) {
    const { PATH, DISPLAY, WAYLAND_DISPLAY, SSH_CONNECTION } = settings.env;
    // Over SSH, a Mac's dialog would open on a screen that the person is not looking at.
    const isAtMac = process.platform === "darwin" && !SSH_CONNECTION;
    this.hasDesktop = Boolean(DISPLAY || WAYLAND_DISPLAY) || isAtMac;
    this.timeoutSeconds = settings.timeoutSeconds;
    // A relative folder would run programs out of the store, which is git's working folder.
    const onPath = (PATH || "/usr/bin:/bin").split(":").filter(isAbsolute);
    this.folders = [...new Set([...onPath, ...USUAL_PLACES])];
  }

  find(name: string): string | undefined {
    return this.folders.map((folder) => join(folder, name)).find(isExecutable);
  }

  /** What every child gets, plus the named variables of our own. The locale is fixed: English messages, UTF-8 text. */
  environment(inherited: readonly string[] = []): Environment {
    const { env, home, gnupgHome } = this.settings;
    return {
      ...Object.fromEntries(["USER", "LOGNAME", "TMPDIR", "TZ", ...inherited].map((name) => [name, env[name]])),
      PATH: this.folders.join(":"),
      HOME: home,
      GNUPGHOME: env.GNUPGHOME ? gnupgHome : undefined,
      LANG: process.platform === "darwin" ? "en_US.UTF-8" : "C.UTF-8",
    };
  }

  /**
   * Throws if the program cannot start, runs out of time or is cancelled. Any exit status is an outcome. The time limit
   * starts when the program does, not while it waits for its turn.
   */
  run(job: Job, call: Call): Promise<Outcome> {
    return inQueue(this.children, call, () => this.runNow(job, call));
  }

  /** Real pipes for a child's stdout and stderr, where Node's own would not do. */
  async outputPipes(): Promise<Pipe[] | undefined> {
    if (!SOCKETS_HAVE_NO_PATH || !this.find("mkfifo")) return undefined;
    const paths = [memoryPath(), memoryPath()];
    const { status } = await this.runNow({ program: "mkfifo", args: ["-m", "600", ...paths] }, uncancellable());
    return status === 0 ? paths.map(openPipe) : undefined;
  }

  private async runNow(job: Job, call: Call): Promise<Outcome> {
    const { env = this.environment(), seconds = this.timeoutSeconds } = job;
    const pipes = job.byPath ? await this.outputPipes() : undefined;
    return runJob({ ...job, env, seconds }, pipes, call);
  }
}
