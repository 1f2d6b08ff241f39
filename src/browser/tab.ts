import { domainOf, parseAddress } from "../entry/sites.ts";
import { PassError } from "../system/errors.ts";
import { cached } from "../system/memo.ts";
import { type DevTools, pageIsGone } from "./devtools.ts";
import * as contents from "./in-page/contents.ts";
import * as elements from "./in-page/elements.ts";
import * as filling from "./in-page/filling.ts";
import * as forms from "./in-page/forms.ts";
import * as hints from "./in-page/hints.ts";
import type { Message } from "./wire.ts";

interface Target {
  targetId: string;
  type: string;
  url: string;
}

interface DomNode {
  backendNodeId: number;
  frameId?: string;
  shadowRootType?: string;
  children?: DomNode[];
  shadowRoots?: DomNode[];
  contentDocument?: DomNode;
}

type Evaluation = { result: { value?: unknown; objectId: string }; exceptionDetails?: unknown };

const IN_PAGE = [elements, hints, forms, filling, contents]
  .flatMap((module) => Object.values(module).map(String))
  .join("\n");

/** One document, seen from a world of our own that its scripts cannot reach. It ends with that document. */
export class Frame {
  private page: Promise<string> | undefined;
  private world: Promise<number> | undefined;

  constructor(
    private readonly devTools: DevTools,
    readonly session: string,
    readonly id: string,
    private readonly closedRoots: number[] = [],
  ) {}

  /** Runs a function of `in-page/` there. */
  async run<Args extends unknown[], Result>(
    work: (page: elements.Page, ...args: Args) => Result,
    ...args: Args
  ): Promise<Awaited<Result>> {
    return this.runOn<Awaited<Result>>(await (this.page ??= this.makePage()), work, args);
  }

  /** As `run`, for a function that takes a node. */
  async runAt<Args extends unknown[]>(
    node: number,
    work: (node: Node, ...args: Args) => void,
    ...args: Args
  ): Promise<void> {
    await this.runOn(await this.resolve(node), work, args);
  }

  private async runOn<Result>(objectId: string, { name }: { name: string }, args: unknown[]): Promise<Result> {
    const functionDeclaration = `function (...args) { ${IN_PAGE}\nreturn ${name}(this, ...args); }`;
    const params = { objectId, functionDeclaration, arguments: args.map((value) => ({ value })) };
    return (await this.evaluate({ ...params, returnByValue: true, awaitPromise: true, userGesture: true }))
      .value as Result;
  }

  private async makePage(): Promise<string> {
    const roots = await Promise.all(this.closedRoots.map(async (node) => ({ objectId: await this.resolve(node) })));
    const functionDeclaration = "(...roots) => ({ closedRoots: new Map(roots.map((root) => [root.host, root])) })";
    return (await this.evaluate({ executionContextId: await this.context(), functionDeclaration, arguments: roots }))
      .objectId;
  }

  private async evaluate(params: object): Promise<Evaluation["result"]> {
    const { result, exceptionDetails } = await this.devTools.send<Evaluation>(
      "Runtime.callFunctionOn",
      params,
      this.session,
    );
    if (exceptionDetails) throw pageIsGone();
    return result;
  }

  private context(): Promise<number> {
    const make = (): Promise<{ executionContextId: number }> =>
      this.devTools.send("Page.createIsolatedWorld", { frameId: this.id, worldName: "unix-pass-mcp" }, this.session);
    return (this.world ??= make().then(({ executionContextId }) => executionContextId));
  }

  private async resolve(backendNodeId: number): Promise<string> {
    const params = { backendNodeId, executionContextId: await this.context() };
    return (await this.devTools.send<{ object: { objectId: string } }>("DOM.resolveNode", params, this.session)).object
      .objectId;
  }
}

/** A tab, with a session of our own for it and for each of its frames that runs in another process. */
export class Tab {
  /** The ID of each session's top frame. The tab's own comes first. */
  readonly sessions = new Map<string, string>();

  constructor(
    readonly devTools: DevTools,
    readonly target: Target,
  ) {}

  get session(): string {
    return [...this.sessions.keys()][0]!;
  }

  /** Runs `work` while we are attached. */
  async attached<T>(work: () => Promise<T>): Promise<T> {
    const {
      devTools,
      target: { targetId },
    } = this;
    const listener = ({ method, params, sessionId }: Message): void => {
      const child = params as { sessionId: string; targetInfo: Target };
      if (!this.sessions.has(sessionId!)) return;
      if (method === "Target.attachedToTarget") this.sessions.set(child.sessionId, child.targetInfo.targetId);
      if (method === "Target.detachedFromTarget") this.sessions.delete(child.sessionId);
    };
    const { sessionId } = await devTools.send<{ sessionId: string }>("Target.attachToTarget", {
      targetId,
      flatten: true,
    });
    this.sessions.set(sessionId, targetId);
    devTools.listeners.add(listener);
    try {
      const toFrames = { autoAttach: true, waitForDebuggerOnStart: false, flatten: true, filter: [{ type: "iframe" }] };
      for (const session of this.sessions.keys()) await devTools.send("Target.setAutoAttach", toFrames, session);
      return await work();
    } finally {
      devTools.listeners.delete(listener);
      this.sessions.clear();
      devTools.send("Target.detachFromTarget", { sessionId }).catch(() => {});
    }
  }

  /** The documents as they are now, the top one first. Only the browser can show closed shadow roots. */
  async frames(): Promise<Frame[]> {
    const perSession = [...this.sessions].map(async ([session, topId]) => {
      const { root } = await this.devTools.send<{ root: DomNode }>(
        "DOM.getDocument",
        { depth: -1, pierce: true },
        session,
      );
      const closedRoots = new Map<string, number[]>();
      const nodes: [DomNode, string][] = [[root, topId]];
      for (const [node, frameId] of nodes) {
        const roots = cached(closedRoots, frameId, () => []);
        if (node.shadowRootType === "closed") roots.push(node.backendNodeId);
        for (const child of [...(node.children ?? []), ...(node.shadowRoots ?? [])]) nodes.push([child, frameId]);
        if (node.contentDocument) nodes.push([node.contentDocument, node.frameId!]);
      }
      return [...closedRoots].map(([id, roots]) => new Frame(this.devTools, session, id, roots));
    });
    const [own, ...others] = perSession;
    return (await Promise.all([own!, ...others.map((frames) => frames.catch(() => []))])).flat();
  }
}

/** Every tab with a web page in it. */
export async function allTabs(browsers: Iterable<DevTools>): Promise<Tab[]> {
  const tabs: Tab[] = [];
  for (const devTools of browsers) {
    const { targetInfos } = await devTools.send<{ targetInfos: Target[] }>("Target.getTargets");
    tabs.push(
      ...targetInfos
        .filter(({ type, url }) => type === "page" && /^https?:/.test(url))
        .map((each) => new Tab(devTools, each)),
    );
  }
  return tabs;
}

/** The tabs that `site` fits best: by their whole address, else their host and port, their host, or their domain. */
export async function tabsAt(browsers: Iterable<DevTools>, site: string): Promise<Tab[]> {
  const wanted = parseAddress(site);
  const tabs = await allTabs(browsers);
  const rankOf = ({ target: { url } }: Tab): number => {
    const { host, port } = parseAddress(url);
    const tests = [
      domainOf(host) === domainOf(wanted.host),
      host === wanted.host,
      port === wanted.port,
      url === site,
      false,
    ];
    return tests.indexOf(false);
  };
  const best = Math.max(1, ...tabs.map(rankOf));
  const found = tabs.filter((tab) => rankOf(tab) === best);
  if (found.length > 0) return found;
  throw new PassError(
    "no_page",
    "No tab is at that site.",
    "Open it with the browser's tools, and give the address that the tab shows.",
  );
}
