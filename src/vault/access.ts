import { MAX_ALLOWED_MS } from "../policy/allowances.ts";
import { invalid } from "../system/errors.ts";
import type { GlobList } from "../system/globs.ts";
import type { Context } from "./context.ts";

/** What a model can see and do under these settings, in plain sentences about "the agent". */
export function describeAccess({ settings, policy }: Context): string[] {
  const { scope, seals, asks, gates, grantsFile } = settings;
  // An exclusion names what is hidden, so a model is told only that there are some.
  const included = scope?.globs.filter((glob) => policy.servesPerson || !glob.excludes).map(({ text }) => text);
  const reach = policy.scope.covers("")
    ? "every entry"
    : `only the entries in its scope (${included?.join() || "*"}${included?.length === scope?.globs.length ? "" : ", with exceptions"})`;
  const sight = asks.covers("")
    ? `It sees a value only when the user approves${scope ? "" : ", because no scope is set"}.`
    : `It sees their values, passwords included, without asking${asks.text && `, except in ${asks.text}`}.`;
  const sealed = [seals.text && `in ${seals.text}`, grantsFile && "that a grant uses"].filter(Boolean).join(" or ");
  const deeds = [
    gates.write && "add, change and move entries",
    gates.destructive && "remove and re-encrypt them",
    gates.network && "pull and push",
  ];
  return [
    `The agent can list ${reach}.`,
    seals.covers("") ? "It never sees their values." : sight,
    ...(sealed && !seals.covers("") ? [`It never sees the values of entries ${sealed}.`] : []),
    deeds.some(Boolean) ? `It can ${deeds.filter(Boolean).join("; ")}.` : "It cannot change anything.",
  ];
}

/** Where the person would be asked. */
export function describeAsking({ machine }: Context): string {
  const program = machine.dialogProgram();
  if (program) return `Questions appear in a ${program} dialog.`;
  return "With no dialog program or no desktop, questions go to the host if it can show forms. Otherwise use `unix-pass-mcp allow`.";
}

/** Approves seeing entries for a while, for every server on this store. */
export async function allow({ policy, store }: Context, globs: GlobList, milliseconds: number): Promise<void> {
  if (milliseconds > MAX_ALLOWED_MS)
    throw invalid("An approval lasts 12 hours at most.", "For longer, give the server a scope.");
  store.files.requireRoot();
  await policy.allowances.add(globs, milliseconds);
}

export function listAllowed({ policy }: Context): { globs: string; until: number }[] {
  return policy.allowances.current().toSorted((a, b) => a.until - b.until);
}

/** Ends every approval, and makes gpg-agent forget its passphrases. It tries the one even if the other fails. */
export async function lock({ policy, agent, call }: Context): Promise<void> {
  await policy.allowances.endAll().finally(() => agent.forgetPassphrases(call));
}
