// A grant is the user's permission to send certain secrets to one API or one program. A call takes these steps:
//
// 1. What the model asked for is checked against the grant (http/request.ts, command/params.ts).
// 2. The person approves, if the grant says so, and its entries are decrypted (use.ts).
// 3. A `Resolver` puts their values into the request (http/request.ts) or into the program's environment, stdin and
//    files (command/runner.ts), and adds each value to the call's `Secrets`. Only the grants file can hold references.
// 4. The body or the output passes through a `Capture`, which masks those secrets. So does http/headers.ts for headers.
// 5. If the answer holds a new secret, it is stored and shown as "[saved]" (save/saver.ts).
// 6. The masked answer is cut into pages that a host will take (pages.ts).

import type { Call } from "../system/call.ts";
import type { Report } from "../system/checks.ts";
import { statOf } from "../system/files.ts";
import { once } from "../system/once.ts";
import { isExecutable, type Programs } from "../system/programs.ts";
import { quote, quoteSome } from "../system/text.ts";
import type { Vault } from "../vault/vault.ts";
import { referencesOf } from "./grants-file.ts";
import {
  type CommandRequest,
  type CommandResult,
  type GrantSummary,
  type HttpRequest,
  type HttpResponse,
  notGranted,
} from "./messages.ts";
import { Pages } from "./pages.ts";
import type { CommandGrant, Grant, GrantsFile, HttpGrant } from "./schema.ts";

function findGrant<Kind extends Grant>(grants: Record<string, Kind>, name: string): Kind {
  const grant = Object.hasOwn(grants, name) ? grants[name] : undefined;
  if (!grant) throw notGranted(`There is no such grant. This tool has: ${quoteSome(Object.keys(grants))}.`);
  return grant;
}

function summarizeHttp(name: string, grant: HttpGrant): GrantSummary {
  const { description, base_url, methods, allow_headers } = grant;
  return { name, kind: "http", description, destination: base_url.url.href, methods, allow_headers };
}

function summarizeCommand(name: string, { description, argv, params }: CommandGrant): GrantSummary {
  return { name, kind: "command", description, destination: argv[0], argv, params };
}

/** Sends secrets where the user allowed it. All that comes back is masked. */
export class Grants {
  // Each is loaded when it is first used, since most servers have no grants.
  private readonly httpSender = once(async () => {
    const { HttpSender } = await import("./http/sender.ts");
    return new HttpSender(this.vault, this.programs);
  });
  private readonly commandRunner = once(async () => {
    const { CommandRunner } = await import("./command/runner.ts");
    return new CommandRunner(this.vault, this.programs);
  });
  private readonly responses = new Pages<HttpResponse>();
  private readonly outputs = new Pages<CommandResult>();

  constructor(
    private readonly file: GrantsFile,
    private readonly vault: Vault,
    private readonly programs: Programs,
  ) {}

  async request(request: HttpRequest, call: Call): Promise<HttpResponse> {
    const grant = findGrant(this.file.http, request.grant);
    const sender = await this.httpSender();
    return this.responses.get(request, call, (inner) => sender.request(grant, request, inner));
  }

  async run(request: CommandRequest, call: Call): Promise<CommandResult> {
    const grant = findGrant(this.file.command, request.grant);
    const runner = await this.commandRunner();
    return this.outputs.get(request, call, (inner) => runner.run(grant, request, inner));
  }

  describe(): GrantSummary[] {
    return this.all().map(([name, grant]) => {
      const summary = "argv" in grant ? summarizeCommand(name, grant) : summarizeHttp(name, grant);
      if (grant.save) summary.saves = grant.save.to.name;
      return summary;
    });
  }

  /** Reports each program, file and entry that a grant needs and that is not there. Returns a summary. */
  check(report: Report): string {
    const grants = this.all();
    for (const [name, grant] of grants) this.checkGrant(name, grant, report);
    return `${grants.length} grant(s)`;
  }

  private all(): [name: string, grant: Grant][] {
    return [...Object.entries(this.file.http), ...Object.entries(this.file.command)];
  }

  private checkGrant(name: string, grant: Grant, report: Report): void {
    const subject = `The grant ${quote(name)}`;
    if ("argv" in grant) {
      const [program] = grant.argv;
      const exists = program.includes("/") ? isExecutable(program) : this.programs.find(program) !== undefined;
      if (!exists) report(`${subject} runs ${quote(program)}, which is not a program.`, "Correct its argv.");
    }
    const path = "argv" in grant ? grant.cwd : grant.ca_file;
    if (path && !statOf(path)) report(`${subject} needs ${quote(path)}, which does not exist.`, "Correct the path.");
    for (const reference of referencesOf(grant)) {
      if (this.vault.operations("inspects").hasEntry(reference.name)) continue;
      report(
        `${subject} refers to ${quote(reference.name)}, which is not in the store.`,
        "Add it with `pass insert`, or correct the reference.",
      );
    }
  }
}
