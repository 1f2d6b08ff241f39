// Uses an HTTP grant: builds the request, sends it, and masks or saves the response.
import type { Label } from "../../mask/masker.ts";
import type { Call } from "../../system/call.ts";
import type { Programs } from "../../system/programs.ts";
import type { Vault } from "../../vault/vault.ts";
import { Capture } from "../capture.ts";
import { referencesOf } from "../grants-file.ts";
import type { HttpRequest, HttpResponse } from "../messages.ts";
import type { Saver } from "../save/saver.ts";
import type { HttpGrant } from "../schema.ts";
import { beginUse, type GrantUse, whenAuthorized } from "../use.ts";
import { type ShownBody, shownBody } from "./charset.ts";
import { type ConnectionOptions, HttpClient, type IncomingResponse, type OutgoingRequest } from "./client.ts";
import { headersThatFit, maskHeaders, unmaskedHead } from "./headers.ts";
import { OAuthClient } from "./oauth.ts";
import { addSecrets, type CheckedRequest, checkRequest } from "./request.ts";
import { PROXY_VARIABLES, Routes } from "./routes.ts";

/** What the model gets. `maskedBody` must be masked already. */
function withMaskedHead(response: IncomingResponse, maskedBody: ShownBody, call: Call, label?: Label): HttpResponse {
  const { status, body } = response;
  const headers = headersThatFit(maskHeaders(response.headers, body.secrets, label), call);
  return { status, headers, ...maskedBody, truncated: body.isTruncated };
}

function maskedResponse(response: IncomingResponse, call: Call): HttpResponse {
  return withMaskedHead(response, shownBody(response.body, response.contentType, call), call);
}

/** Saves the new secret from a 2xx response. Returns what the model may see of the response. */
async function saveResponse(saver: Saver, response: IncomingResponse, call: Call): Promise<HttpResponse> {
  const { status, headers, body } = response;
  const head = unmaskedHead(status, headers);
  if (status < 300) {
    const { text, label, change } = await saver.save(body, head, call);
    return { ...withMaskedHead(response, { body: text }, call, label), change };
  }
  const notSaved = `Nothing was saved, as the status is ${status}.`;
  // A redirect can be a success, and have the key in its body or its Location.
  const isRedirect = status < 400;
  if (isRedirect || saver.mayHoldKey(body)) {
    call.warn(`${notSaved} ${await saver.rescue(body, head)}`);
    return { status, headers: {}, body: "", truncated: true };
  }
  call.warn(notSaved);
  return maskedResponse(response, call);
}

export class HttpSender {
  private readonly client: HttpClient;
  private readonly oauthClients = new Map<HttpGrant, OAuthClient>();

  constructor(
    private readonly vault: Vault,
    private readonly programs: Programs,
  ) {
    this.client = new HttpClient(new Routes(programs.environment(PROXY_VARIABLES)));
  }

  /** Throws if the grant does not allow the request, or no response arrives. Any status is a result. */
  async request(grant: HttpGrant, request: HttpRequest, call: Call): Promise<HttpResponse> {
    const checked = checkRequest(grant, request);
    return whenAuthorized(this.vault, grant, request, call, async () => {
      const use = await beginUse(this.vault, grant, request, call);
      // This has every value masked, even one that this request does not send, such as an OAuth client's secret.
      for (const reference of referencesOf(grant)) use.resolver.resolve(reference);
      const response = await this.send(grant, checked, use);
      const shown = use.saver ? await saveResponse(use.saver, response, use.call) : maskedResponse(response, use.call);
      return response.timedOut ? { ...shown, timed_out: true } : shown;
    });
  }

  /** If the server rejects a cached OAuth token, the request is sent once more with another. */
  private async send(grant: HttpGrant, checked: CheckedRequest, use: GrantUse): Promise<IncomingResponse> {
    const options: ConnectionOptions = {
      timeoutSeconds: grant.timeout_seconds ?? this.programs.timeoutSeconds,
      caFile: grant.ca_file,
    };
    const sendOnce = (outgoing: OutgoingRequest, accessToken?: string): Promise<IncomingResponse> => {
      const headers = { ...outgoing.headers };
      if (accessToken !== undefined) headers.authorization = `Bearer ${accessToken}`;
      const capture = new Capture(use.secrets, { keepsRaw: use.saver !== undefined });
      return this.client.send({ ...outgoing, headers }, options, capture, use.call);
    };
    const request = addSecrets(grant, checked, use.resolver);
    const { oauth } = grant;
    if (!oauth) return sendOnce(request);

    const oauthClient = this.oauthClients.getOrInsertComputed(
      grant,
      () => new OAuthClient(oauth, this.vault, this.client, options),
    );
    const { token, wasCached } = await oauthClient.accessToken(use);
    const response = await sendOnce(request, token);
    if (response.status !== 401 || !wasCached) return response;
    const renewed = await oauthClient.accessToken(use, token);
    // It is built again, since a one-time code in it may have expired.
    return sendOnce(addSecrets(grant, checked, use.resolver), renewed.token);
  }
}
