import type { Protocol } from "devtools-protocol";
import { type DevTools, pageIsGone } from "./devtools.ts";
import * as contents from "./in-page/contents.ts";
import * as elements from "./in-page/elements.ts";
import * as filling from "./in-page/filling.ts";
import * as forms from "./in-page/forms.ts";
import * as hints from "./in-page/hints.ts";
import * as pictures from "./in-page/pictures.ts";
import * as scrubbing from "./in-page/scrubbing.ts";

const IN_PAGE_SOURCE = [elements, hints, forms, filling, contents, pictures, scrubbing]
  .flatMap((module) => Object.values(module).map(String))
  .join("\n");

/** One document, seen from an isolated world that its scripts cannot reach. It ends with that document. */
export class Frame {
  private state: Promise<string> | undefined;
  private world: Promise<number> | undefined;

  /** `closedRoots` are the IDs of the document's closed shadow roots. */
  constructor(
    private readonly devTools: DevTools,
    readonly session: string,
    readonly id: string,
    private readonly closedRoots: number[] = [],
  ) {}

  /** Runs a function of `in-page/` there. Throws `no_page` if the document has gone, or the function throws. */
  async run<Args extends unknown[], Result>(
    work: (page: elements.Page, ...args: Args) => Result,
    ...args: Args
  ): Promise<Awaited<Result>> {
    this.state ??= this.createState();
    return (await this.callOn(await this.state, work.name, args)).value;
  }

  /** As `run`, for a function that takes a node. */
  async runOnNode<Target extends Node, Args extends unknown[]>(
    nodeId: number,
    work: (node: Target, ...args: Args) => void,
    ...args: Args
  ): Promise<void> {
    await this.callOn(await this.resolve(nodeId), work.name, args);
  }

  private callOn(objectId: string, name: string, args: unknown[]): Promise<Protocol.Runtime.RemoteObject> {
    return this.call({
      objectId,
      functionDeclaration: `function (...args) { ${IN_PAGE_SOURCE}\nreturn ${name}(this, ...args); }`,
      arguments: args.map((value) => ({ value })),
      returnByValue: true,
      awaitPromise: true,
    });
  }

  private async createState(): Promise<string> {
    const { objectId = "" } = await this.call({
      executionContextId: await this.worldId(),
      functionDeclaration: "(...roots) => ({ closedRoots: new Map(roots.map((root) => [root.host, root])) })",
      arguments: await Promise.all(this.closedRoots.map(async (nodeId) => ({ objectId: await this.resolve(nodeId) }))),
    });
    return objectId;
  }

  private async call(params: Protocol.Runtime.CallFunctionOnRequest): Promise<Protocol.Runtime.RemoteObject> {
    const { result, exceptionDetails } = await this.devTools.send(
      "Runtime.callFunctionOn",
      { ...params, userGesture: true },
      this.session,
    );
    if (exceptionDetails) throw pageIsGone();
    return result;
  }

  private worldId(): Promise<number> {
    this.world ??= this.devTools
      .send("Page.createIsolatedWorld", { frameId: this.id, worldName: "unix-pass-mcp" }, this.session)
      .then(({ executionContextId }) => executionContextId);
    return this.world;
  }

  private async resolve(backendNodeId: number): Promise<string> {
    const params = { backendNodeId, executionContextId: await this.worldId() };
    return (await this.devTools.send("DOM.resolveNode", params, this.session)).object.objectId ?? "";
  }
}
