// The client-credentials and refresh flows of OAuth 2. Each is one POST, which must keep the same rules as any other.
import pLimit from "p-limit";
import * as z from "zod";
import type { Part } from "../../entry/parts.ts";
import type { Secrets } from "../../mask/secrets.ts";
import type { Filler } from "../../references/filler.ts";
import { ENCODINGS } from "../../references/references.ts";
import { type Call, inQueue, newRecord, uncancellable } from "../../system/call.ts";
import { PassError, toPassError } from "../../system/errors.ts";
import type { Slot } from "../../vault/slots.ts";
import type { Vault } from "../../vault/vault.ts";
import { Capture } from "../capture.ts";
import { isNoValue, isPlaceholder } from "../save/placeholders.ts";
import { editFor, openPart } from "../save/saving.ts";
import type { OAuth } from "../schema.ts";
import type { HttpClient, Outgoing, Route } from "./client.ts";
import { basicAuthorization } from "./request.ts";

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

interface AccessToken {
  token: string;
  until: number;
}

/** One grant's access token, which stays in memory. */
export class Tokens {
  private readonly oneAtATime = pLimit(1);
  private current: AccessToken | undefined;
  /** The latest tokens of either kind, which an answer may still echo. */
  private issued: string[] = [];

  constructor(
    private readonly oauth: OAuth,
    private readonly vault: Vault,
    private readonly client: HttpClient,
    private readonly route: Route,
  ) {}

  /** A token other than the one that was `refused`. It, and those before it, are added to the call's secrets. */
  get(means: Means, refused?: string): Promise<{ token: string; isNew: boolean }> {
    return inQueue(this.oneAtATime, means.call, async () => {
      const known = this.current;
      const isUsable = known !== undefined && known.token !== refused && Date.now() < known.until;
      this.current = isUsable ? known : await this.renew(means);
      for (const token of this.issued) means.secrets.add(token);
      return { token: this.current.token, isNew: !isUsable };
    });
  }

  private async renew(means: Means): Promise<AccessToken> {
    const { refresh_token: reference } = this.oauth;
    if (!reference) return (await this.fetch(means)).access();
    // The token server may replace the refresh token, and then the old one is dead.
    return this.vault.inTurn("refresh", reference.name, means.call, async () => {
      // Saving it is a change of its own, beside any other that the call makes.
      const record = { ...newRecord(means.call.record.client, "refresh_token"), name: reference.name };
      return this.vault.audit.around(record, async () => {
        const slot = await openPart(this.vault.operations("uses", { ...means.call, record }), reference, "grant");
        const answer = await this.fetch({ ...means, call: uncancellable(means.call) });
        await this.saveRefreshToken(answer, slot, reference.part, means.call);
        return answer.access();
      });
    });
  }

  private async saveRefreshToken(
    { status, raw, token, next }: Exchange,
    slot: Slot,
    part: Part,
    call: Call,
  ): Promise<void> {
    if (status >= 300) return;
    if (!token)
      throw this.noToken(
        `status ${status}`,
        `Its answer may hold a new refresh token. ${(await slot.rescue(raw)).advice}`,
      );
    if (next === undefined) return;
    if (isPlaceholder(next)) {
      // A long one may be a real token after all.
      if (/[\w-]{10}/.test(next))
        call.warn(`The new refresh token looks blanked out, so the old one stays. ${(await slot.rescue(raw)).advice}`);
      return;
    }
    await slot.fill(editFor(part, next, slot)).catch((failure: unknown) => {
      throw toPassError(failure).about("The server replaced the refresh token.");
    });
  }

  private async fetch({ open, secrets, call }: Means): Promise<Exchange> {
    const since = Date.now();
    const filler = await open();
    const sent = this.oauth.refresh_token && filler.fill([this.oauth.refresh_token]);
    const capture = new Capture(secrets, true);
    const { status } = await this.client.send(tokenRequest(this.oauth, filler, sent), this.route, capture, call);
    const { access_token, refresh_token, expires_in: seconds, error } = parseAnswer(capture.raw.toString());
    const token = error || isNoValue(access_token ?? "") ? undefined : access_token;
    const next = refresh_token && refresh_token !== sent ? refresh_token : undefined;
    const tokens = [token, ...(next && !isPlaceholder(next) ? [sent, next] : [])].filter((each) => each !== undefined);
    if (status < 300) this.issued = [...this.issued, ...tokens].slice(-FORMER_TOKENS);
    const access = (): AccessToken => {
      if (token && status < 300) return { token, until: since + (seconds || Infinity) * 1000 * USED_SHARE };
      throw this.noToken(`status ${status}${error ? `, ${secrets.mask(error)}` : ""}`);
    };
    return { status, raw: capture.raw, token, next, access };
  }

  private noToken(reason: string, more = ""): PassError {
    const fix = `The request was not sent. Ask the user to check the grant's \`oauth\`. ${more}`;
    return new PassError("pass_error", `${this.oauth.token_url.host} gave no access token (${reason}).`, fix);
  }
}

/** What came of one request for a token. */
interface Exchange {
  status: number;
  raw: Buffer;
  token: string | undefined;
  /** A refresh token other than the one that was sent. */
  next: string | undefined;
  /** Throws unless the answer gave an access token. */
  access(): AccessToken;
}

function tokenRequest(oauth: OAuth, filler: Filler, refreshToken: string | undefined): Outgoing {
  const id = filler.fill(oauth.client_id);
  const secret = oauth.client_secret && filler.fill(oauth.client_secret);
  const headers: Record<string, string> = {
    accept: "application/json",
    "content-type": "application/x-www-form-urlencoded",
  };
  const form = new URLSearchParams({ grant_type: refreshToken ? "refresh_token" : "client_credentials" });
  if (refreshToken) form.set("refresh_token", refreshToken);
  if (oauth.scope) form.set("scope", oauth.scope);
  if (secret !== undefined && oauth.client_auth === "basic") {
    headers.authorization = basicAuthorization(ENCODINGS.url(id), ENCODINGS.url(secret), filler);
  } else {
    form.set("client_id", id);
    if (secret) form.set("client_secret", secret);
  }
  return { url: oauth.token_url, method: "POST", headers, body: form.toString() };
}
