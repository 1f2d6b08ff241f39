// From the protocol's requests to calls: cancellation, progress, and forms in both revisions.
import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import * as sdk from "@modelcontextprotocol/server";
import type { FormOutcome } from "../system/call.ts";
import { PassError } from "../system/errors.ts";
import { PERSON_SECONDS } from "../system/settings.ts";
import type { Request } from "./pipeline.ts";

type McpRequest = sdk.ServerContext["mcpReq"];
type Reply = sdk.CallToolResult | sdk.InputRequiredResult;

const PROGRESS_EVERY_MS = 100;
/** Clients give up on a call that stays silent, and a person at a dialog can take minutes. */
const HEARTBEAT_MS = 2000;

const FORM = {
  type: "object",
  properties: { approve: { type: "boolean", title: "Approve", description: "Allow this, once", default: false } },
  required: ["approve"],
} satisfies sdk.ElicitRequestFormParams["requestedSchema"];

function outcomeOf(answer: unknown): FormOutcome {
  const { action, content } = (answer ?? {}) as Partial<sdk.ElicitResult>;
  if (action !== "accept" && action !== "decline") return "dismissed";
  return action === "accept" && content?.approve === true ? "approved" : "refused";
}

/** One call. In revision 2026-07-28 it spans two requests if it needs a form: the second brings the answer. */
class RunningCall {
  readonly cancellation = new AbortController();
  /** The request that is waiting for this call, if one is. */
  private current: { mcpReq: McpRequest; reply(reply: Reply | Promise<Reply>): void } | undefined;
  private reported = { progress: 0, at: 0 };

  constructor() {
    setMaxListeners(0, this.cancellation.signal);
  }

  /** Gives the next reply, and until then lets this request cancel the call and get its progress. */
  serve(mcpReq: McpRequest): Promise<Reply> {
    const cancel = (): void => this.cancellation.abort(new PassError("cancelled", "The call was cancelled."));
    if (mcpReq.signal.aborted) cancel();
    mcpReq.signal.addEventListener("abort", cancel);
    const heartbeat = setInterval(() => this.report({ progress: this.reported.progress + 0.001 }), HEARTBEAT_MS);
    return new Promise<Reply>((reply) => (this.current = { mcpReq, reply })).finally(() => {
      clearInterval(heartbeat);
      mcpReq.signal.removeEventListener("abort", cancel);
    });
  }

  reply(reply: Reply | Promise<Reply>): void {
    this.current?.reply(reply);
    this.current = undefined;
  }

  readonly progress = (progress: number, total: number): void => {
    if (progress === total || Date.now() - this.reported.at >= PROGRESS_EVERY_MS) this.report({ progress, total });
  };

  /** The protocol wants progress to rise, so a step back is not reported. */
  private report(step: { progress: number; total?: number }): void {
    if (!this.current) return;
    const { mcpReq } = this.current;
    const progressToken = mcpReq._meta?.progressToken;
    if (progressToken === undefined || step.progress <= this.reported.progress) return;
    this.reported = { progress: step.progress, at: step.total ? Date.now() : 0 };
    mcpReq.notify({ method: "notifications/progress", params: { progressToken, ...step } }).catch(() => {});
  }
}

export class Requests {
  /** Calls that wait for a form, by a random number that is good for one answer. */
  private readonly waiting = new Map<
    unknown,
    { call: RunningCall; what: string; answer(outcome: FormOutcome): void }
  >();

  /** `what` is the tool and its arguments. An answer counts only for the call that asked, and only with the same. */
  handle(
    server: sdk.Server,
    { mcpReq }: sdk.ServerContext,
    what: string,
    run: (request: Request) => Promise<sdk.CallToolResult>,
  ): Promise<Reply> {
    const asker = this.waiting.get(mcpReq.requestState());
    asker?.answer(asker.what === what ? outcomeOf(mcpReq.inputResponses?.approval) : "dismissed");
    if (asker?.what === what) return asker.call.serve(mcpReq);

    const call = new RunningCall();
    const { signal } = call.cancellation;
    const envelope = mcpReq.envelope as Record<string, unknown> | undefined;
    const client =
      (envelope?.[sdk.CLIENT_INFO_META_KEY] as sdk.Implementation | undefined) ?? server.getClientVersion();
    const declared = envelope?.[sdk.CLIENT_CAPABILITIES_META_KEY] as sdk.ClientCapabilities | undefined;
    const { elicitation } = declared ?? server.getClientCapabilities() ?? {};
    const askByForm = async (message: string): Promise<FormOutcome> => {
      const params = { message, requestedSchema: FORM };
      if (declared) return this.askInReply(call, what, params);
      return outcomeOf(
        await mcpReq.send({ method: "elicitation/create", params }, { signal, timeout: PERSON_SECONDS * 1000 }),
      );
    };
    const offersForms = elicitation && (elicitation.form || !elicitation.url);
    const reply = call.serve(mcpReq);
    const request = { signal, progress: call.progress, client: client?.name, ...(offersForms && { askByForm }) };
    const result = run(request);
    const finish = (): void => call.reply(result);
    void result.then(finish, finish);
    return reply;
  }

  private askInReply(call: RunningCall, what: string, form: sdk.ElicitRequestFormParams): Promise<FormOutcome> {
    const requestState = randomUUID();
    return new Promise((resolve) => {
      const answer = (outcome: FormOutcome): void => {
        this.waiting.delete(requestState);
        resolve(outcome);
      };
      setTimeout(answer, PERSON_SECONDS * 1000, "dismissed").unref();
      this.waiting.set(requestState, { call, what, answer });
      call.reply(sdk.inputRequired({ inputRequests: { approval: sdk.inputRequired.elicit(form) }, requestState }));
    });
  }
}
