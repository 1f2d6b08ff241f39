// The browser's server starts our relay as if it were the browser. That joins it to us, and we start the real one.
import { writeFileSync } from "node:fs";
import { connect, createServer, Socket } from "node:net";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import { toPassError } from "../system/errors.ts";
import { signalGroup, start } from "../system/process.ts";
import type { Environment } from "../system/settings.ts";
import { splitter } from "../system/split.ts";
import { excerpt, shellWord } from "../system/text.ts";
import { Chromium, type Doors } from "./chromium.ts";
import { prepareProfile } from "./doors/profile.ts";

/** The relay's own process. Its first message is the flags that were meant for the browser. */
export function runRelay([path = "", ...flags]: string[]): Promise<number> {
  const socket = connect(path);
  socket.write(`${JSON.stringify(flags)}\0`);
  new Socket({ fd: 3, writable: false }).on("error", () => {}).pipe(socket);
  socket.pipe(new Socket({ fd: 4, readable: false }).on("error", () => {}));
  return new Promise(() => socket.on("error", () => {}).on("close", () => process.exit(0)));
}

function onMessages(stream: Readable, take: (message: Buffer) => void): void {
  stream.on("error", () => {}).on("data", splitter("\0", take));
}

/** Our end of the relay. Only this user can reach the socket, and each server has its own. */
export class Relay {
  /** What the browser's server is told to start. */
  readonly executable: string;
  readonly browsers = new Set<Chromium>();
  /** Why the last browser failed to start, if it did. */
  failure: string | undefined;
  private readonly sockets = new Set<Socket>();
  private readonly listener = createServer({ allowHalfOpen: true }, (socket) => this.accept(socket));

  constructor(
    private readonly program: string,
    private readonly env: Environment,
    private readonly folder: string,
    private readonly doors: Doors,
  ) {
    const socketPath = join(folder, "socket");
    const command = [process.execPath, "--", process.argv[1] ?? "", "--relay", socketPath].map(shellWord).join(" ");
    this.executable = join(folder, "browser");
    writeFileSync(this.executable, `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o700 });
    this.listener.listen(socketPath);
  }

  close(): void {
    this.listener.close();
    for (const socket of this.sockets) socket.destroy();
  }

  private accept(socket: Socket): void {
    let chromium: Chromium | undefined;
    this.sockets.add(socket.on("close", () => this.sockets.delete(socket)));
    onMessages(socket, (message) => {
      try {
        if (chromium) void chromium.fromServer(message);
        else chromium = this.launch(JSON.parse(message.toString("utf8", 0, message.length - 1)), socket);
      } catch (error) {
        this.failure = `The browser's profile cannot be prepared. ${toPassError(error).cause}`;
        socket.destroy();
      }
    });
  }

  private launch(flags: string[], socket: Socket): Chromium {
    const cleanUp = new DisposableStack();
    // Chromium reads commands from descriptor 3, and answers on 4.
    const child = start(this.program, prepareProfile(flags, cleanUp), {
      env: this.env,
      cwd: this.folder,
      stdio: ["ignore", "ignore", "pipe", "pipe", "pipe"],
      detached: true,
    });
    const commands = (child.stdio[3] as Writable).on("error", () => {});
    const chromium = new Chromium(commands, socket, this.doors);
    this.browsers.add(chromium);
    this.failure = undefined;

    let stderr = "";
    let hasStarted = false;
    child.stderr?.on("data", (chunk: Buffer) => {
      if (!hasStarted) stderr += chunk.toString();
    });
    onMessages(child.stdio[4] as Readable, (message) => {
      hasStarted = true;
      chromium.fromBrowser(message);
    });
    const kill = (): unknown => signalGroup(child, "SIGKILL");
    const end = (): void => {
      if (!hasStarted) this.failure = `The browser did not start. It said: ${excerpt(stderr)}`;
      this.browsers.delete(chromium);
      chromium.devTools.close();
      socket.off("end", kill).off("close", kill).destroySoon();
      cleanUp.dispose();
    };
    socket.on("end", kill).on("close", kill);
    child.on("error", end).on("exit", kill).on("exit", end);
    return chromium;
  }
}
