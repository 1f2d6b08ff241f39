// The client-credentials and refresh-token flows of OAuth 2. Token requests go through the same client as all others.
import pLimit from "p-limit";
import * as z from "zod";
import type { Part } from "../../entry/parts.ts";
import type { Secrets } from "../../mask/secrets.ts";
import { ENCODINGS, type Reference } from "../../references/references.ts";
import type { Resolver } from "../../references/resolver.ts";
import { type Call, inQueue, newRecord, uncancellable } from "../../system/call.ts";
import { PassError, toPassError } from "../../system/errors.ts";
import { printable } from "../../system/text.ts";
import type { Slot } from "../../vault/slots.ts";
import type { Vault } from "../../vault/vault.ts";
import { Capture } from "../capture.ts";
import { isNoValue, isPlaceholder } from "../save/placeholders.ts";
import { editFor, openSlotFor } from "../save/slot.ts";
import type { OAuth } from "../schema.ts";
import type { GrantUse } from "../use.ts";
import type { ConnectionOptions, HttpClient, OutgoingRequest } from "./client.ts";
import { basicAuthorization } from "./request.ts";

/** A token is renewed after this share of its lifetime. */
const RENEW_AFTER = 0.9;
const MAX_RECENT_TOKENS = 8;
const MAX_EXPLANATION_LENGTH = 500;
/** Such as "invalid_grant". It makes a response a failure, whatever its status. */
const ERROR_CODE = /^[a-z_]{1,40}$/;
/** Enough token characters in a row that a value which looks blanked out may be real. */
const TOKEN_CHARACTERS = /[\w-]{10}/;

const TokenBody = z.object({
  access_token: z.string().optional(),
  refresh_token: z.string().nullish(),
  expires_in: z.coerce.number().optional().catch(undefined),
  error: z.string().catch(""),
  error_description: z.string().catch(""),
});

type TokenBody = z.infer<typeof TokenBody>;

interface TokenResponse {
  status: number;
  /** The unmasked body. */
  raw: Buffer;
  /** The server's `error` and `error_description`, masked. Empty if it gave neither. */
  explanation: string;
  accessToken: string | undefined;
  /** When to stop using the access token, in milliseconds since the epoch. */
  renewAt: number;
  /** Set only if it differs from the one that was sent. */
  newRefreshToken: string | undefined;
}

interface AccessToken {
  token: string;
  renewAt: number;
}

/** Empty if the text is no token response. */
function parseTokenBody(text: string): TokenBody {
  try {
    return TokenBody.parse(JSON.parse(text));
  } catch {
    return { error: "", error_description: "" };
  }
}

/** Masked first and cut afterwards, so that the cut never leaves half a secret. */
function explanationIn({ error, error_description }: TokenBody, secrets: Secrets): string {
  const masked = secrets.mask([error, error_description].filter(Boolean).join(": "));
  return printable(masked).slice(0, MAX_EXPLANATION_LENGTH).toWellFormed();
}

function tokenRequest(oauth: OAuth, resolver: Resolver, refreshToken: string | undefined): OutgoingRequest {
  const id = resolver.render(oauth.client_id);
  const secret = oauth.client_secret && resolver.render(oauth.client_secret);
  const headers: Record<string, string> = {
    accept: "application/json",
    "content-type": "application/x-www-form-urlencoded",
  };
  const grantType = oauth.grant_type ?? (refreshToken ? "refresh_token" : "client_credentials");
  const form = new URLSearchParams({ grant_type: grantType, ...resolver.renderAll(oauth.params) });
  if (refreshToken) form.set("refresh_token", refreshToken);
  if (oauth.scope) form.set("scope", oauth.scope);
  if (secret !== undefined && oauth.client_auth === "basic") {
    headers.authorization = basicAuthorization(ENCODINGS.url(id), ENCODINGS.url(secret), resolver.secrets);
  } else {
    form.set("client_id", id);
    if (secret) form.set("client_secret", secret);
  }
  return { url: oauth.token_url, method: "POST", headers, body: form.toString() };
}

/** Gets and renews the access token of one grant. That token is kept only in memory. */
export class OAuthClient {
  private readonly oneAtATime = pLimit(1);
  private cached: AccessToken | undefined;
  /** The latest access and refresh tokens, which a response may still echo. */
  private recentTokens: string[] = [];

  constructor(
    private readonly oauth: OAuth,
    private readonly vault: Vault,
    private readonly client: HttpClient,
    private readonly options: ConnectionOptions,
  ) {}

  /** Returns the cached token, unless it is due or was `rejected`. Adds all recent tokens to the call's secrets. */
  accessToken(use: GrantUse, rejected?: string): Promise<{ token: string; wasCached: boolean }> {
    return inQueue(this.oneAtATime, use.call, async () => {
      const { cached } = this;
      const isUsable = cached !== undefined && cached.token !== rejected && Date.now() < cached.renewAt;
      this.cached = isUsable ? cached : await this.renew(use);
      for (const token of this.recentTokens) use.secrets.add(token);
      return { token: this.cached.token, wasCached: isUsable };
    });
  }

  private async renew(use: GrantUse): Promise<AccessToken> {
    const reference = this.oauth.refresh_token;
    if (!reference) return this.accessTokenIn(await this.requestToken(use));
    // One at a time for each entry: once the server has replaced a refresh token, the old one no longer works.
    return this.vault.inTurn("refresh", reference.name, use.call, () => this.refresh(reference, use));
  }

  /** Uses the stored refresh token, and stores its successor if the server issues one. */
  private refresh(reference: Reference, use: GrantUse): Promise<AccessToken> {
    // Saving it is a change of its own in the audit log, beside any other that the call makes.
    const record = { ...newRecord(use.call.record.client, "refresh_token"), name: reference.name };
    return this.vault.audit.around(record, async () => {
      const slot = await openSlotFor(this.vault.operations("uses", { ...use.call, record }), reference, "grant");
      const response = await this.requestToken({ ...use, call: uncancellable(use.call) });
      if (response.status < 300) await this.saveRefreshToken(response, slot, reference.part, use.call);
      return this.accessTokenIn(response);
    });
  }

  private async saveRefreshToken(response: TokenResponse, slot: Slot, part: Part, call: Call): Promise<void> {
    const { raw, accessToken, newRefreshToken } = response;
    if (!accessToken) {
      const { advice } = await slot.rescue(raw);
      throw this.noToken(response, `Its answer may hold a new refresh token. ${advice}`);
    }
    if (newRefreshToken === undefined) return;
    if (isPlaceholder(newRefreshToken)) {
      if (TOKEN_CHARACTERS.test(newRefreshToken)) {
        const { advice } = await slot.rescue(raw);
        call.warn(`The new refresh token looks blanked out, so the old one stays. ${advice}`);
      }
      return;
    }
    try {
      await slot.fill(editFor(part, newRefreshToken, slot));
    } catch (error) {
      throw toPassError(error).about("The server replaced the refresh token.");
    }
  }

  private async requestToken({ reopen, secrets, call }: GrantUse): Promise<TokenResponse> {
    const startedAt = Date.now();
    // Another call may have replaced the refresh token while this one waited.
    const resolver = await reopen();
    const refreshToken = this.oauth.refresh_token && resolver.resolve(this.oauth.refresh_token);
    const request = tokenRequest(this.oauth, resolver, refreshToken);
    const capture = new Capture(secrets, { keepsRaw: true });
    const { status } = await this.client.send(request, this.options, capture, call);

    const { raw } = capture;
    const body = parseTokenBody(raw.toString());
    const { access_token = "", refresh_token, expires_in, error } = body;
    const accessToken = ERROR_CODE.test(error) || isNoValue(access_token) ? undefined : access_token;
    const newRefreshToken = refresh_token && refresh_token !== refreshToken ? refresh_token : undefined;
    if (status < 300) {
      this.remember(accessToken);
      if (newRefreshToken && !isPlaceholder(newRefreshToken)) {
        this.remember(refreshToken);
        this.remember(newRefreshToken);
      }
    }
    const renewAt = expires_in ? startedAt + expires_in * 1000 * RENEW_AFTER : Infinity;
    // An explanation may repeat any token, even one that came with the failure.
    const issued = [access_token, refresh_token ?? ""].filter((token) => !isPlaceholder(token));
    for (const token of [...this.recentTokens, ...issued]) secrets.add(token);
    const explanation = explanationIn(body, secrets);
    return { status, raw, explanation, accessToken, renewAt, newRefreshToken };
  }

  private remember(token: string | undefined): void {
    if (token !== undefined) this.recentTokens = [...this.recentTokens, token].slice(-MAX_RECENT_TOKENS);
  }

  /** Throws unless the response is a success with an access token. */
  private accessTokenIn(response: TokenResponse): AccessToken {
    const { status, accessToken, renewAt } = response;
    if (accessToken && status < 300) return { token: accessToken, renewAt };
    throw this.noToken(response);
  }

  private noToken({ status, explanation }: TokenResponse, advice = ""): PassError {
    const reason = explanation ? `status ${status}, ${explanation}` : `status ${status}`;
    const nextStep =
      status >= 500
        ? "The fault is the token server's: try again later."
        : "Ask the user to check the grant's `oauth`.";
    const fix = `The request was not sent. ${nextStep} ${advice}`;
    return new PassError("pass_error", `${this.oauth.token_url.host} gave no access token (${reason}).`, fix);
  }
}
