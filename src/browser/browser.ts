import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { CallToolResult, Tool } from "@modelcontextprotocol/server";
import pLimit from "p-limit";
import { type Call, inQueue } from "../system/call.ts";
import { PassError, toPassError } from "../system/errors.ts";
import { PrivateFolder } from "../system/private-folder.ts";
import type { Settings } from "../system/settings.ts";
import type { Vault } from "../vault/vault.ts";
import type { Doors } from "./chromium.ts";
import { domainAt } from "./doors/addresses.ts";
import { Downloads } from "./doors/downloads.ts";
import { BrowserFiles, checkFilesFolder } from "./doors/files.ts";
import { fillCode, fillLogin } from "./fill.ts";
import { describeArgument, Forwarding } from "./forwarding.ts";
import { findTab, type Job } from "./job.ts";
import type { Launch } from "./launch.ts";
import type { CodeFilled, CodeRequest, LoginFilled, LoginRequest, Saved, SaveRequest } from "./messages.ts";
import { Relay } from "./relay.ts";
import { PageSaver } from "./save.ts";
import { BrowserSecrets } from "./secrets.ts";
import { ServerProcess } from "./server-process.ts";
import type { ServedTool } from "./servers.ts";
import { Tab } from "./tab.ts";

/** The browser's MCP server behind our relay, and the things that only we do in its browser. */
export class Browser {
  /** The server's working folder, which also holds the relay's socket and every file on its way in or out. */
  private readonly workspace: PrivateFolder;
  private readonly doors: Doors;
  private readonly relay: Relay;
  private readonly saver: PageSaver;
  /** One call at a time, so that none of the server's runs while a field holds a secret. */
  private readonly oneAtATime = pLimit(1);
  /** How long a wait takes tells whether its text was a part of the secret, so that may happen only once. */
  private hasWaitedForSecret = false;
  private process: ServerProcess | undefined;

  /** Throws if the agent's folder is unsafe. */
  constructor(
    private readonly launch: Launch,
    private readonly vault: Vault,
    private readonly settings: Settings,
  ) {
    const folder = checkFilesFolder(settings);
    this.workspace = new PrivateFolder(join(settings.stateDir, "browser"));
    // With this, npx looks no further up for a project's packages and settings.
    writeFileSync(join(this.workspace.path, "package.json"), "{}");
    const secrets = new BrowserSecrets();
    const files = new BrowserFiles(folder, settings.home, this.workspace);
    this.doors = { secrets, files, downloads: new Downloads(this.workspace.subfolder("downloads"), files, secrets) };
    this.relay = new Relay(launch.browser, settings.env, this.workspace.path, this.doors);
    this.saver = new PageSaver(this.doors.downloads);
    this.server();
  }

  /** Undefined if the server's tool of that name is not served. */
  servedTool(name: string): ServedTool | undefined {
    const { tools } = this.launch.server;
    return Object.hasOwn(tools, name) ? tools[name] : undefined;
  }

  /** The server's tools that are served, without the arguments that are not. None if it cannot start. */
  async listTools(): Promise<Tool[]> {
    const tools = await this.server().tools.catch((error: unknown) => {
      console.error(`unix-pass-mcp: warning: ${toPassError(error).cause}`);
      return [];
    });
    return tools.flatMap((tool) => {
      const served = this.servedTool(tool.name);
      if (!served) return [];
      const properties = Object.entries(tool.inputSchema.properties ?? {})
        .filter(([key]) => served.arguments.includes(key))
        .map(([key, schema]) => [key, describeArgument(key, schema, this.doors.files.folder)]);
      return { ...tool, inputSchema: { ...tool.inputSchema, properties: Object.fromEntries(properties) } };
    });
  }

  /** Calls one of the server's tools. */
  forward(name: string, tool: ServedTool, given: Record<string, unknown>, call: Call): Promise<CallToolResult> {
    return inQueue(this.oneAtATime, call, async () => {
      using forwarding = new Forwarding(this.doors, this.workspace.path, call.record);
      const args = await forwarding.argumentsFor(name, tool, given);
      this.checkNotGuessing();
      if (this.hasWaitedForSecret && tool.watchesPage && (args.text || args.textGone))
        throw new PassError(
          "sealed",
          "A secret appeared during an earlier wait, so waiting for a text is no longer served.",
          "Take snapshots instead.",
        );
      const result = await this.callServer(name, tool, args, call);
      if (tool.watchesPage) await this.checkNothingAppeared(args);
      this.checkNotGuessing();
      return await forwarding.resultFrom(this.maskedAgain(result));
    });
  }

  fillLogin(request: LoginRequest, call: Call): Promise<LoginFilled> {
    if (request.passwords.includes("new")) this.vault.gates.check("write");
    return this.onTab(request.site, call, (job) => fillLogin(job, request));
  }

  fillCode(request: CodeRequest, call: Call): Promise<CodeFilled> {
    return this.onTab(request.site, call, (job) => fillCode(job, request));
  }

  saveFromPage(request: SaveRequest, call: Call): Promise<Saved> {
    return this.onTab(request.site, call, (job) => this.saver.save(job, request));
  }

  async close(): Promise<void> {
    await this.process?.stop();
    this.relay.close();
    this.workspace[Symbol.dispose]();
  }

  /** Starts it anew if it has ended. */
  private server(): ServerProcess {
    if (this.process) return this.process;
    const { command, server } = this.launch;
    const flags = [...server.confinedTo(this.workspace.path), `--executable-path=${this.relay.executable}`];
    this.process = new ServerProcess([...command, ...flags], this.settings.env, this.workspace.path);
    void this.process.ended.then(() => (this.process = undefined));
    return this.process;
  }

  private async callServer(
    name: string,
    tool: ServedTool,
    args: Record<string, unknown>,
    call: Call,
  ): Promise<CallToolResult> {
    const { secrets } = this.doors;
    for (const chromium of this.relay.browsers) chromium.beginCall({ scrubsPages: !tool.leavesPageAlone });
    this.relay.failure = undefined;
    try {
      const result = await this.server().call(name, args, call);
      if (!this.relay.failure) return result;
      throw new PassError("pass_error", this.relay.failure, "Ask the user to run `unix-pass-mcp doctor`.");
    } catch (error) {
      call.signal.throwIfAborted();
      const { code, message } = toPassError(error);
      throw new PassError(code, secrets.everywhere.mask(message));
    } finally {
      for (const { calledTab } of this.relay.browsers)
        call.record.origin ??= secrets.loggableOrigin(calledTab?.address ?? "");
    }
  }

  /** A secret that came into the page during the call may be in its picture, or have decided how it ended. */
  private async checkNothingAppeared(args: Record<string, unknown>): Promise<void> {
    for (const chromium of this.relay.browsers) {
      if (!chromium.calledTab || this.doors.secrets.at(domainAt(chromium.calledTab.address)).all.isEmpty) continue;
      // A tab that has closed, or waits at a dialog, cannot be asked.
      await chromium.scrub(chromium.calledTab.id).catch(() => {});
      if (!chromium.hasLateSecret) continue;
      if (args.text || args.textGone) this.hasWaitedForSecret = true;
      const cause =
        "The call was made, but its result is withheld: the page showed a secret meanwhile, which is now hidden.";
      throw new PassError("sealed", cause, "Look at the page again.");
    }
  }

  private checkNotGuessing(): void {
    if (!this.doors.secrets.isBeingGuessed) return;
    const cause = "The browser is closed, because one secret was used to test guesses at another.";
    this.relay.close();
    throw new PassError("sealed", cause, "Tell the user. It opens again when they restart this server.");
  }

  /** The server may remember something, such as a title, that it got before we knew it for a secret. */
  private maskedAgain(result: CallToolResult): CallToolResult {
    const { everywhere, savedDomains } = this.doors.secrets;
    if (savedDomains.size === 0) return result;
    return {
      ...result,
      content: result.content.map((item) =>
        item.type === "text" ? { ...item, text: everywhere.mask(item.text) } : item,
      ),
    };
  }

  private onTab<T>(site: string, call: Call, work: (job: Job) => Promise<T>): Promise<T> {
    return inQueue(this.oneAtATime, call, async () => {
      this.checkNotGuessing();
      const { secrets } = this.doors;
      call.record.origin = secrets.loggableOrigin(site.includes("://") ? site : `https://${site}`);
      // If the server cannot start, that is the cause to give.
      await this.server().tools;
      const { chromium, id, address } = findTab(this.relay.browsers, site);
      call.record.origin = secrets.loggableOrigin(address);
      using tab = await Tab.attach(chromium.devTools, id);
      return await work({ chromium, tab, secrets, vault: this.vault.operations("uses", call), call });
    });
  }
}
