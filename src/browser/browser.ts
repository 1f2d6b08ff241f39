import pLimit from "p-limit";
import { Secrets } from "../handoff/mask.ts";
import { type Call, inQueue } from "../system/call.ts";
import { hasCode, invalid, PassError, toPassError } from "../system/errors.ts";
import type { Environment } from "../system/settings.ts";
import type { Vault } from "../vault/vault.ts";
import { fillCode, fillLogin, type Job } from "./fill.ts";
import type { CodeRequest, LoginFilled, LoginRequest, Saved, SaveRequest } from "./messages.ts";
import { Relay } from "./relay.ts";
import { saveFromPage } from "./save.ts";
import { scrub } from "./scrub.ts";
import { type Host, type Listing, ServerProcess } from "./server-process.ts";
import type { Launch } from "./servers.ts";
import { allTabs, tabsAt } from "./tab.ts";

/** These give nothing of a page but text, which is masked, and reach none of its fields. */
const LOOKS_ONLY = /navigate|snapshot|console|_requests|_dialog|_tabs|close|(list|new|select)_page/;

/** Anything but a web address could run a script, or open a file or the browser's own pages. */
function checkAddress(url: unknown): void {
  if (url === undefined) return;
  const isWeb =
    typeof url === "string" &&
    (!URL.canParse(url) ? /^[\w[]/.test(url) : /^(https?:|about:blank$|[\w.-]+:\d+(\/|$))/i.test(url));
  if (!isWeb) throw invalid("Only http and https addresses can be opened here.");
}

/** The browser's MCP server behind our relay, and the three things that only we do in its browser. */
export class Browser {
  private readonly secrets = new Secrets();
  private readonly relay: Relay;
  /** One call at a time, so that none of the server's runs while a field holds a secret. */
  private readonly inTurn = pLimit(1);
  private process: ServerProcess | undefined;
  private hasSaved = false;

  constructor(
    private readonly launch: Launch,
    private readonly vault: Vault,
    private readonly env: Environment,
  ) {
    this.relay = new Relay(launch.browser, env, this.secrets);
    this.server();
  }

  serves(tool: string): boolean {
    return Object.hasOwn(this.launch.server.tools, tool);
  }

  /** The server's tools that are served, without the arguments that are not. */
  async listTools(): Promise<Listing[]> {
    return (await this.server().tools)
      .filter(({ name }) => this.serves(name))
      .map((tool) => {
        const kept = Object.entries(tool.inputSchema.properties ?? {}).filter(([key]) =>
          this.argumentsOf(tool.name).includes(key),
        );
        return { ...tool, inputSchema: { ...tool.inputSchema, properties: Object.fromEntries(kept) } };
      });
  }

  /** Calls one of the server's tools. After a saving its result is masked again, for what it got before the secret was known. */
  async forward(tool: string, args: Record<string, unknown>, call: Call, roots: Host["roots"]): Promise<object> {
    const known = this.argumentsOf(tool);
    if (!Object.keys(args).every((key) => known.includes(key)))
      throw invalid("There is an unknown argument.", `${tool} takes: ${known.join(", ") || "none"}.`);
    checkAddress(args.url);
    return inQueue(this.inTurn, call, async () => {
      if (!this.secrets.isEmpty && (!LOOKS_ONLY.test(tool) || args.target)) await this.scrubAll();
      this.relay.failure = undefined;
      const result = await this.server()
        .call(tool, args, { ...call, roots })
        .catch((error: unknown) => {
          const { code, message } = toPassError(error);
          throw new PassError(code, this.secrets.mask(message));
        });
      if (this.relay.failure)
        throw new PassError("pass_error", this.relay.failure, "Ask the user to run `unix-pass-mcp doctor`.");
      const mask = (key: string, value: unknown): unknown =>
        typeof value === "string" && key !== "data" ? this.secrets.mask(value) : value;
      return this.hasSaved ? JSON.parse(JSON.stringify(result, mask)) : result;
    });
  }

  fillLogin(request: LoginRequest, call: Call): Promise<LoginFilled> {
    if (request.passwords.includes("new")) this.vault.gates.check("write");
    return this.onTab(request.site, call, (job) => fillLogin(job, request));
  }

  fillCode(request: CodeRequest, call: Call): Promise<{ name: string }> {
    return this.onTab(request.site, call, (job) => fillCode(job, request));
  }

  saveFromPage(request: SaveRequest, call: Call): Promise<Saved> {
    this.hasSaved = true;
    return this.onTab(request.site, call, (job) => saveFromPage(job, request));
  }

  noteRootsChanged(): void {
    this.process?.noteRootsChanged();
  }

  async close(): Promise<void> {
    await this.process?.stop();
    this.relay.close();
  }

  private argumentsOf(tool: string): string[] {
    return this.launch.server.tools[tool]!.split(" ").filter(Boolean);
  }

  /** Starts it anew if it has ended. */
  private server(): ServerProcess {
    if (this.process) return this.process;
    this.process = new ServerProcess([...this.launch.command, `--executable-path=${this.relay.executable}`], this.env);
    void this.process.ended.then(() => (this.process = undefined));
    return this.process;
  }

  /** A page that changes under the scrubbing is scrubbed again. If that keeps failing, so does the call. */
  private async scrubAll(attempt = 1): Promise<void> {
    try {
      await Promise.all(
        (await allTabs(this.relay.browsers)).map((tab) =>
          tab
            .attached(() => scrub(tab, this.secrets))
            .catch((error: unknown) => {
              throw toPassError(error).about(
                `The tab at ${new URL(tab.target.url).host} could not be checked for secrets.`,
              );
            }),
        ),
      );
    } catch (error) {
      if (!hasCode(error, "no_page") || attempt === 3) throw error;
      await this.scrubAll(attempt + 1);
    }
  }

  private onTab<T>(site: string, call: Call, work: (job: Job) => Promise<T>): Promise<T> {
    return inQueue(this.inTurn, call, async () => {
      const [tab, ...others] = await tabsAt(this.relay.browsers, site);
      if (others.length > 0)
        throw new PassError(
          "ambiguous",
          "Several tabs are at that site.",
          "Give the whole address of one, or close the others.",
        );
      return tab!.attached(() =>
        work({ tab: tab!, secrets: this.secrets, vault: this.vault.reach("uses", call), call }),
      );
    });
  }
}
