// The steps that HTTP grants and command grants share, before anything is sent or started.
import { Secrets } from "../mask/secrets.ts";
import { parseReference, SCHEME } from "../references/references.ts";
import { Resolver } from "../references/resolver.ts";
import { type Call, uncancellable } from "../system/call.ts";
import { shellWord } from "../system/text.ts";
import type { Operations, Vault } from "../vault/vault.ts";
import { destinationsOf, referencesOf } from "./grants-file.ts";
import { type CommandRequest, type HttpRequest, notGranted } from "./messages.ts";
import { Saver } from "./save/saver.ts";
import type { Grant } from "./schema.ts";

const MAX_DESCRIPTION_LENGTH = 240;

type GrantRequest = HttpRequest | CommandRequest;

/** One use of a grant, with its entries decrypted. */
export interface GrantUse {
  call: Call;
  /** Gives the values that go out, and adds each to `secrets`. */
  resolver: Resolver;
  /** What is masked in all that comes back. */
  secrets: Secrets;
  /** Set if the answer holds a new secret that is to be stored. */
  saver: Saver | undefined;
  /** Decrypts the entries again, for a value that another call may have replaced since. */
  reopen: () => Promise<Resolver>;
}

/** For the person who is asked to approve. All of it comes from the grants file, and none from the model. */
function describeDestination(grant: Grant): string {
  const text =
    "argv" in grant ? grant.argv.map(shellWord).join(" ") : `${grant.methods.join(", ")} ${grant.base_url.url.href}`;
  return text.length > MAX_DESCRIPTION_LENGTH ? `${text.slice(0, MAX_DESCRIPTION_LENGTH)}…` : text;
}

/**
 * Runs `work` once the write gate and the person allow it, as far as the grant needs them. Calls that rotate the same
 * entry run one at a time, or a revoked key could be sent or saved.
 */
export async function whenAuthorized<T>(
  vault: Vault,
  grant: Grant,
  request: GrantRequest,
  call: Call,
  work: () => Promise<T>,
): Promise<T> {
  if (grant.save && request.save) throw notGranted("This grant saves its answer itself, and takes no `save`.");
  if (grant.save || request.save) vault.gates.check("write");
  if (grant.ask) {
    const names = referencesOf(grant).map(({ name }) => name);
    await vault.operations("uses", call).approveGrant(request.grant, names, [describeDestination(grant)]);
  }
  if (grant.save) return vault.inTurn("rotate", grant.save.to.name, call, work);
  return work();
}

/** Undefined if neither the grant nor the model asks for the answer to be saved. */
async function openSaver(
  vault: Operations<"uses">,
  grant: Grant,
  { save }: GrantRequest,
  secrets: Secrets,
): Promise<Saver | undefined> {
  if (grant.save) return Saver.forGrant(vault, grant.save, secrets);
  if (!save) return undefined;
  const to = parseReference(save.to.startsWith(SCHEME) ? save.to : SCHEME + save.to);
  const issuer = "argv" in grant ? null : grant.base_url.url.origin;
  return Saver.forModel(vault, { from: save.from, to }, issuer);
}

/** Checks that the answer could be saved, if it is to be, and decrypts the entries that the grant refers to. */
export async function beginUse(vault: Vault, grant: Grant, request: GrantRequest, call: Call): Promise<GrantUse> {
  const operations = vault.operations("uses", call);
  const secrets = new Secrets();
  const saver = await openSaver(operations, grant, request, secrets);
  const open = (): Promise<Resolver> => Resolver.open(operations, referencesOf(grant), destinationsOf(grant), secrets);
  const resolver = await open();
  call.signal.throwIfAborted();
  // A key that is issued only once must be waited for, even if the caller gives up.
  return { call: saver ? uncancellable(call) : call, resolver, secrets, saver, reopen: open };
}
