import type { Call } from "../system/call.ts";
import { statOf } from "../system/files.ts";
import { once } from "../system/once.ts";
import { isExecutable, type Programs } from "../system/programs.ts";
import { quote } from "../system/text.ts";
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
import type { GrantsFile } from "./schema.ts";

function named<Grant>(all: Record<string, Grant>, name: string): Grant {
  if (!Object.hasOwn(all, name)) throw notGranted("There is no such grant for this tool.");
  return all[name]!;
}

/** Sends secrets where the user allowed it. All that comes back is masked. */
export class Grants {
  private readonly sender = once(async () => new (await import("./http/sender.ts")).Sender(this.vault, this.programs));

  constructor(
    private readonly file: GrantsFile,
    private readonly vault: Vault,
    private readonly programs: Programs,
  ) {}

  async request(request: HttpRequest, call: Call): Promise<HttpResponse> {
    return (await this.sender()).request(named(this.file.http, request.grant), request, call);
  }

  async run(request: CommandRequest, call: Call): Promise<CommandResult> {
    return (await this.sender()).run(named(this.file.command, request.grant), request, call);
  }

  describe(): GrantSummary[] {
    const http = Object.entries(this.file.http).map(
      ([name, { description, base_url, methods, allow_headers, save }]) => {
        return {
          name,
          kind: "http" as const,
          description,
          destination: base_url.url.href,
          methods,
          allow_headers,
          ...(save && { saves: save.to.name }),
        };
      },
    );
    const commands = Object.entries(this.file.command).map(([name, { description, argv, params, save }]) => {
      return {
        name,
        kind: "command" as const,
        description,
        destination: argv[0]!,
        argv,
        params,
        ...(save && { saves: save.to.name }),
      };
    });
    return [...http, ...commands];
  }

  /** Reports each program, file and entry that a grant needs and that is not there. Gives a summary. */
  check(report: (cause: string, fix: string) => void): string {
    const all = [...Object.entries(this.file.http), ...Object.entries(this.file.command)];
    for (const [name, grant] of all) {
      const subject = `The grant ${quote(name)}`;
      const [program, path] = "argv" in grant ? [grant.argv[0], grant.cwd] : [undefined, grant.ca_file];
      if (program && !(program.includes("/") ? isExecutable(program) : this.programs.find(program))) {
        report(`${subject} runs ${quote(program)}, which is not a program.`, "Correct its argv.");
      }
      if (path && !statOf(path)) report(`${subject} needs ${quote(path)}, which does not exist.`, "Correct the path.");
      for (const { name: entry } of referencesOf(grant)) {
        const fix = "Add it with `pass insert`, or correct the reference.";
        if (!this.vault.operations("inspects").hasEntry(entry))
          report(`${subject} refers to ${quote(entry)}, which is not in the store.`, fix);
      }
    }
    return `${all.length} grant(s)`;
  }
}
