import pLimit from "p-limit";
import { type Label } from "../../mask/masker.ts";
import { Secrets } from "../../mask/secrets.ts";
import { Filler } from "../../references/filler.ts";
import { parseReference } from "../../references/references.ts";
import { type Call, inQueue, uncancellable } from "../../system/call.ts";
import type { Programs } from "../../system/programs.ts";
import { shellWord } from "../../system/text.ts";
import type { Vault } from "../../vault/vault.ts";
import { Capture } from "../capture.ts";
import { checkCommand, runCommand } from "../command/command.ts";
import { destinationsOf, referencesOf } from "../grants-file.ts";
import {
  type CommandRequest,
  type CommandResult,
  type HttpRequest,
  type HttpResponse,
  notGranted,
} from "../messages.ts";
import { Saving } from "../save/saving.ts";
import type { CommandGrant, HttpGrant } from "../schema.ts";
import { asReceived, type Head, HttpClient, maskedHeaders, type Outgoing } from "./client.ts";
import { type Means, Tokens } from "./oauth.ts";
import { prepareRequest } from "./request.ts";

type Use = Means & { filler: Filler; saving: Saving | undefined };

/** For the person who is asked. It is all in their own words, from the grants file. */
function describeTarget(grant: HttpGrant | CommandGrant): string {
  const text =
    "argv" in grant ? grant.argv.map(shellWord).join(" ") : `${grant.methods.join(", ")} ${grant.base_url.url.href}`;
  return text.length > 240 ? `${text.slice(0, 240)}…` : text;
}

/** Uses grants. It is loaded with the first call of one. */
export class Sender {
  private readonly client = new HttpClient();
  /** Fewer than the bound on all children, since these may run for minutes. */
  private readonly commands = pLimit(8);
  private readonly tokens = new Map<HttpGrant, Tokens>();

  constructor(
    private readonly vault: Vault,
    private readonly programs: Programs,
  ) {}

  async run(grant: CommandGrant, request: CommandRequest, call: Call): Promise<CommandResult> {
    checkCommand(grant, request.params);
    const run = async (): Promise<CommandResult> =>
      runCommand(this.programs, grant, request.params, await this.begin(grant, request, call));
    return this.inTurn(grant, request, call, () => inQueue(this.commands, call, run));
  }

  async request(grant: HttpGrant, request: HttpRequest, call: Call): Promise<HttpResponse> {
    const complete = prepareRequest(grant, request);
    return this.inTurn(grant, request, call, () => this.exchange(grant, request, complete, call));
  }

  /** Has the person approve, if the grant says so. Rotations then take turns, or a dead key could be sent or saved. */
  private async inTurn<T>(
    grant: HttpGrant | CommandGrant,
    request: HttpRequest | CommandRequest,
    call: Call,
    work: () => Promise<T>,
  ): Promise<T> {
    if (grant.save && request.save) throw notGranted("This grant saves its answer itself, and takes no `save`.");
    if (grant.save || request.save) this.vault.gates.check("write");
    if (grant.ask) {
      const names = referencesOf(grant).map(({ name }) => name);
      await this.vault.operations("uses", call).approveGrant(request.grant, names, [describeTarget(grant)]);
    }
    return grant.save ? this.vault.inTurn("rotate", grant.save.to.name, call, work) : work();
  }

  private async exchange(
    grant: HttpGrant,
    request: HttpRequest,
    complete: (filler: Filler) => Outgoing,
    given: Call,
  ): Promise<HttpResponse> {
    const use = await this.begin(grant, request, given);
    const { filler, saving, call } = use;
    // So that each is masked, even one that this request does not send, such as an OAuth client's secret.
    filler.fill(referencesOf(grant));
    const route = { seconds: grant.timeout_seconds ?? this.programs.timeoutSeconds, caFile: grant.ca_file };
    const { oauth } = grant;
    const tokens =
      oauth && this.tokens.getOrInsertComputed(grant, () => new Tokens(oauth, this.vault, this.client, route));
    const send = async (refused?: string): Promise<[Head, Capture]> => {
      const outgoing = complete(filler);
      const bearer = await tokens?.get(use, refused);
      const capture = new Capture(filler.secrets, Boolean(saving));
      if (bearer) outgoing.headers.authorization = `Bearer ${bearer.token}`;
      const head = await this.client.send(outgoing, route, capture, call);
      return head.status === 401 && bearer?.isNew === false && !refused ? send(bearer.token) : [head, capture];
    };
    const [head, capture] = await send();
    const { status } = head;
    const shown = (body: string, label?: Label): HttpResponse => ({
      status,
      headers: maskedHeaders(head, use.secrets, label),
      body,
      truncated: capture.isTruncated,
    });
    if (!saving) return shown(capture.text(call));

    if (status >= 300) {
      // A redirect can be a success, and have the key in its body or its address.
      const mayHoldKey = status < 400 || saving.mayHoldKey(capture);
      const kept = mayHoldKey ? await saving.keep(capture, asReceived(head)) : "";
      call.warn(`Nothing was saved, as the status is ${status}. ${kept}`.trim());
      return mayHoldKey ? { status, headers: {}, body: "", truncated: true } : shown(capture.text(call));
    }
    const { text, change, label } = await saving.take(capture, asReceived(head), call);
    return { ...shown(text, label), change };
  }

  /** All that comes before the call goes out: the place to save to, and the secrets. */
  private async begin(
    grant: HttpGrant | CommandGrant,
    { save }: HttpRequest | CommandRequest,
    call: Call,
  ): Promise<Use> {
    const vault = this.vault.operations("uses", call);
    const references = referencesOf(grant);
    const destinations = destinationsOf(grant);
    const order =
      grant.save ?? (save && { from: save.from, to: parseReference(save.to.replace(/^(pass:\/\/)?/, "pass://")) });
    const issuer = "argv" in grant ? null : grant.base_url.url.origin;
    const secrets = new Secrets();
    const saving = order && (await Saving.open(vault, order, grant.save ? "grant" : { issuer }, secrets));
    const open = (): Promise<Filler> => Filler.open(vault, references, destinations, secrets);
    const filler = await open();
    call.signal.throwIfAborted();
    // A key that is issued only once must be waited for, even if the caller gives up.
    return { open, filler, secrets, saving, call: saving ? uncancellable(call) : call };
  }
}
