import type { Protocol } from "devtools-protocol";
import type { DevTools } from "./devtools.ts";
import { Frame } from "./frame.ts";

const TO_FRAMES = { autoAttach: true, waitForDebuggerOnStart: false, flatten: true, filter: [{ type: "iframe" }] };

/** A tab that we are attached to, until this is disposed of. Each frame in another process has a session of its own. */
export class Tab implements Disposable {
  /** The ID of each session's top frame. */
  readonly sessions = new Map<string, string>();
  private readonly listeners = new DisposableStack();

  private constructor(
    readonly devTools: DevTools,
    /** Also the ID of its top frame. */
    readonly id: string,
    readonly session: string,
  ) {
    this.sessions.set(session, id);
    this.listeners.use(
      devTools.on("Target.attachedToTarget", ({ sessionId, targetInfo }, parent) => {
        if (this.sessions.has(parent)) this.sessions.set(sessionId, targetInfo.targetId);
      }),
    );
    this.listeners.use(devTools.on("Target.detachedFromTarget", ({ sessionId }) => this.sessions.delete(sessionId)));
  }

  static async attach(devTools: DevTools, targetId: string): Promise<Tab> {
    const { sessionId } = await devTools.send("Target.attachToTarget", { targetId, flatten: true });
    using untilReady = new DisposableStack();
    const tab = untilReady.use(new Tab(devTools, targetId, sessionId));
    // The loop also reaches the sessions that each round adds.
    for (const session of tab.sessions.keys()) await devTools.send("Target.setAutoAttach", TO_FRAMES, session);
    untilReady.move();
    return tab;
  }

  [Symbol.dispose](): void {
    this.listeners.dispose();
    this.devTools.send("Target.detachFromTarget", { sessionId: this.session }).catch(() => {});
  }

  /** The document that the tab itself shows now. */
  topFrame(): Frame {
    return new Frame(this.devTools, this.session, this.id);
  }

  /** The documents as they are now, the top one first. */
  async frames(): Promise<Frame[]> {
    const bySession = this.sessions.entries().map(async ([session, topId]) => {
      try {
        const { root } = await this.devTools.send("DOM.getDocument", { depth: -1, pierce: true }, session);
        return [...closedRootsByFrame(root, topId)].map(([id, roots]) => new Frame(this.devTools, session, id, roots));
      } catch (error) {
        if (session === this.session) throw error;
        return [];
      }
    });
    return (await Promise.all(bySession)).flat();
  }
}

/** Every frame in a tree, with its closed shadow roots, which only the browser can show. */
function closedRootsByFrame(root: Protocol.DOM.Node, topId: string): Map<string, number[]> {
  const found = new Map<string, number[]>();
  const queue = [{ node: root, frameId: topId }];
  for (const { node, frameId } of queue) {
    const roots = found.getOrInsert(frameId, []);
    if (node.shadowRootType === "closed") roots.push(node.backendNodeId);
    for (const child of [...(node.children ?? []), ...(node.shadowRoots ?? [])]) queue.push({ node: child, frameId });
    if (node.contentDocument && node.frameId) queue.push({ node: node.contentDocument, frameId: node.frameId });
  }
  return found;
}
