// The client-credentials and refresh flows of OAuth 2. Each is one POST, which must keep the same rules as any other.
import type { LimitFunction } from "p-limit";
import * as z from "zod";
import { type Call, inQueue, uncancellable } from "../system/call.ts";
import { PassError, toPassError } from "../system/errors.ts";
import type { Reach } from "../vault/vault.ts";
import { Capture } from "./capture.ts";
import type { Filler } from "./filler.ts";
import type { OAuth } from "./grant-schema.ts";
import type { HttpClient, Route } from "./http.ts";
import type { Secrets } from "./mask.ts";
import { ENCODINGS } from "./references.ts";
import { basicAuthorization } from "./request.ts";
import { editFor, openPart } from "./saving.ts";

const Answer = z.object({
  access_token: z.string().optional(),
  refresh_token: z.string().nullish(),
  expires_in: z.coerce.number().optional().catch(undefined),
  error: z
    .string()
    .regex(/^[a-z_]{1,40}$/)
    .optional()
    .catch(undefined),
});

/** A token is renewed a little before it runs out. */
const USED_SHARE = 0.9;
const FORMER_TOKENS = 8;

/** What one call lends for getting a token. */
export interface Means {
  vault: Reach<"uses">;
  /** Reads the entries anew, since an earlier call may have replaced the refresh token. */
  open: () => Promise<Filler>;
  secrets: Secrets;
  call: Call;
}

function parseAnswer(text: string): z.infer<typeof Answer> {
  try {
    return Answer.parse(JSON.parse(text));
  } catch {
    return {};
  }
}

/** One grant's access token, which stays in memory. */
export class Tokens {
  private current: { token: string; until: number } | undefined;
  private issued: string[] = [];

  constructor(
    private readonly oauth: OAuth,
    private readonly client: HttpClient,
    private readonly route: Route,
    /** Shared by the grants that have one refresh token. */
    private readonly inTurn: LimitFunction,
  ) {}

  /** A token other than the one that was `refused`. It, and those before it, are added to the call's secrets. */
  get(means: Means, refused?: string): Promise<{ token: string; isNew: boolean }> {
    return inQueue(this.inTurn, means.call, async () => {
      const isNew = !this.current || this.current.token === refused || Date.now() >= this.current.until;
      if (isNew) this.current = await this.fetch(means);
      for (const token of this.issued) means.secrets.add(token);
      return { token: this.current!.token, isNew };
    });
  }

  private async fetch({ vault, open, secrets, call }: Means): Promise<{ token: string; until: number }> {
    const { token_url: url, client_id, client_secret, refresh_token, scope, client_auth } = this.oauth;
    const since = Date.now();
    // The server may replace the refresh token, and then the old one is dead.
    const slot = refresh_token && (await openPart(vault, refresh_token, true));
    const filler = await open();
    const [id, secret, refresh] = [client_id, client_secret, refresh_token && [refresh_token]].map(
      (each) => each && filler.fill(each),
    );
    const isBasic = secret !== undefined && client_auth === "basic";
    const form = {
      ...(refresh ? { grant_type: "refresh_token", refresh_token: refresh } : { grant_type: "client_credentials" }),
      ...(scope && { scope }),
      ...(!isBasic && { client_id: id!, ...(secret && { client_secret: secret }) }),
    };
    const headers = {
      accept: "application/json",
      "content-type": "application/x-www-form-urlencoded",
      ...(isBasic && { authorization: basicAuthorization(ENCODINGS.url(id!), ENCODINGS.url(secret), filler) }),
    };
    const capture = new Capture(secrets, true);
    const body = new URLSearchParams(form as Record<string, string>).toString();
    const { status } = await this.client.send(
      { url, method: "POST", headers, body },
      this.route,
      capture,
      slot ? uncancellable(call) : call,
    );
    const {
      access_token: token,
      refresh_token: next,
      expires_in: seconds,
      error,
    } = parseAnswer(capture.raw.toString());
    this.issued = [
      ...this.issued,
      ...[token, ...(next && next !== refresh ? [refresh, next] : [])].filter((each) => typeof each === "string"),
    ].slice(-FORMER_TOKENS);
    if (slot && next && next !== refresh) {
      await slot.fill(editFor(refresh_token.part, next, slot)).catch((failure: unknown) => {
        throw toPassError(failure).about("The server replaced the refresh token.");
      });
    }
    if (token && status < 300) return { token, until: since + (seconds || Infinity) * 1000 * USED_SHARE };
    const kept =
      slot && status < 300 && !next
        ? ` Its answer may hold a new refresh token. ${await slot.rescue(capture.raw)}`
        : "";
    const cause = `${url.host} gave no access token (status ${status}${error ? `, ${secrets.mask(error)}` : ""}).`;
    throw new PassError(
      "pass_error",
      cause,
      `The request was not sent. Ask the user to check the grant's \`oauth\`.${kept}`,
    );
  }
}
