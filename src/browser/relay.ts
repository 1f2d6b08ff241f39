// The browser's server starts our relay as if it were the browser. That joins it to us, and we start the real one.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer, Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import type { Secrets } from "../handoff/mask.ts";
import { signalGroup, start } from "../system/process.ts";
import type { Environment } from "../system/settings.ts";
import { excerpt, shellWord } from "../system/text.ts";
import { DevTools } from "./devtools.ts";
import { onMessages } from "./wire.ts";

/** A page that echoes a password would otherwise leave it in the cache on disk. */
const NO_DISK_CACHE = ["--disk-cache-dir=/dev/null", "--disk-cache-size=1"];

/** The relay's own process. Its first message is the arguments that were meant for the browser. */
export function runRelay([path = "", ...args]: string[]): Promise<number> {
  const socket = connect(path);
  socket.write(`${JSON.stringify(args)}\0`);
  new Socket({ fd: 3, writable: false }).on("error", () => {}).pipe(socket);
  socket.pipe(new Socket({ fd: 4, readable: false }).on("error", () => {}));
  return new Promise(() => socket.on("error", () => {}).on("close", () => process.exit(0)));
}

/** Our end of it. Only this user can reach the socket, and each server has its own. */
export class Relay {
  /** What the browser's server is told to start. */
  readonly executable: string;
  /** The browsers that are running. */
  readonly browsers = new Set<DevTools>();
  /** Why the last browser failed to start, if it did. */
  failure: string | undefined;
  private readonly folder = mkdtempSync(join(tmpdir(), "pass-"));
  private readonly sockets = new Set<Socket>();
  private readonly listener = createServer({ allowHalfOpen: true }, (socket) => this.accept(socket));

  constructor(
    private readonly program: string,
    private readonly env: Environment,
    private readonly secrets: Secrets,
  ) {
    const path = join(this.folder, "socket");
    const command = [process.execPath, "--", process.argv[1]!, "--relay", path].map(shellWord).join(" ");
    this.executable = join(this.folder, "browser");
    writeFileSync(this.executable, `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o700 });
    this.listener.listen(path);
  }

  close(): void {
    this.listener.close();
    for (const socket of this.sockets) socket.destroy();
    rmSync(this.folder, { recursive: true, force: true });
  }

  private accept(socket: Socket): void {
    let toBrowser: Writable | undefined;
    this.sockets.add(socket.on("close", () => this.sockets.delete(socket)));
    onMessages(socket, "\0", (message) => {
      if (toBrowser) toBrowser.write(message);
      else toBrowser = this.launch(JSON.parse(message.toString("utf8", 0, message.length - 1)), socket);
    });
  }

  private launch(given: string[], socket: Socket): Writable {
    // A port would let anyone in, past the masking.
    const args = [...given.filter((arg) => !/^-+remote-debugging-(port|address)/.test(arg)), ...NO_DISK_CACHE];
    const child = start(
      this.program,
      args,
      { env: this.env, stdio: ["ignore", "ignore", "pipe", "pipe", "pipe"], detached: true },
      [],
    );
    const input = child.stdio[3] as Writable;
    const output = child.stdio[4] as Readable;
    const devTools = new DevTools(
      input.on("error", () => {}),
      socket,
      this.secrets,
    );
    let [stderr, hasSpoken] = ["", false];
    this.browsers.add(devTools);
    this.failure = undefined;
    child.stderr!.on("data", (chunk: Buffer) => hasSpoken || (stderr += chunk.toString()));
    onMessages(output, "\0", (message) => {
      hasSpoken = true;
      devTools.receive(message);
    });
    const kill = (): unknown => signalGroup(child, "SIGKILL");
    const end = (): void => {
      if (!hasSpoken) this.failure = `The browser did not start. It said: ${excerpt(stderr)}`;
      this.browsers.delete(devTools);
      devTools.close();
      socket.off("end", kill).off("close", kill).destroySoon();
    };
    socket.on("end", kill).on("close", kill);
    child.on("error", end).on("exit", kill).on("exit", end);
    return input;
  }
}
