import { MAX_ALLOWED_MS } from "../policy/allowances.ts";
import { invalid } from "../system/errors.ts";
import type { GlobList } from "../system/globs.ts";
import type { Context } from "./context.ts";
import { listEntries } from "./list.ts";

/** What a model can see and do, in plain sentences for a person. */
export async function describeAccess(context: Context): Promise<string[]> {
  const { scope, seals, asks, grantsFile } = context.settings;
  const names = await listEntries(context, "").catch(() => []);
  const sealed = names.filter((name) => seals.matches(name)).length;
  const asked = names.filter((name) => !seals.matches(name) && asks.matches(name)).length;
  const open = names.length - sealed - asked;
  const sentences = [
    `The agent can list ${context.policy.scope.covers("") ? "every entry" : `the entries in the scope ${scope!.text}`}: ${names.length} now.`,
    open > 0 && `It sees ${open} of them, passwords included, without asking.`,
    (asked > 0 || (!scope && !seals.covers(""))) &&
      `It sees ${scope || sealed > 0 ? `${asked} of them` : "their secrets"} only when you approve${scope ? "" : ", because no scope is set"}.`,
    sealed > 0 && `It never sees the secrets of the ${sealed} that are sealed.`,
    grantsFile !== undefined && "Entries that a grant uses are sealed, whatever else is set.",
    (open < names.length || !scope) && "User names and hosts are no secret to it.",
  ];
  return [...sentences.filter((sentence) => sentence !== false), describeGates(context)];
}

function describeGates({ settings: { gates } }: Context): string {
  const deeds = [
    gates.write && "add, change and move entries",
    gates.destructive && "remove and re-encrypt them",
    gates.network && "pull and push",
  ];
  return deeds.some(Boolean) ? `It can ${deeds.filter(Boolean).join("; ")}.` : "It cannot change anything.";
}

/** For the model's instructions. It names no glob, since one may name what is hidden. */
export function describeLevels({ settings: { scope, seals, asks, grantsFile }, policy }: Context): string {
  const sentences = [
    !policy.scope.covers("") && "The user has limited which entries you can know of.",
    !asks.reaches("") &&
      `The user lets you see the values of ${scope?.covers("") ? "all" : "those"} entries without being asked.`,
    asks.reaches("") &&
      `The user is asked before you see the secrets of ${asks.covers("") ? "any entry" : "some entries"}.`,
    (seals.reaches("") || grantsFile !== undefined) && "Sealed entries are the exception: you never see their secrets.",
  ];
  return sentences.filter(Boolean).join(" ");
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
  await policy.allow(globs, milliseconds);
}

export function listAllowed({ policy }: Context): { globs: string; until: number }[] {
  return policy.allowances.current().toSorted((a, b) => a.until - b.until);
}

/** Ends every approval, and makes gpg-agent forget its passphrases. It tries the one even if the other fails. */
export async function lock({ policy, agent, call }: Context): Promise<void> {
  await policy.allowances.endAll().finally(() => agent.forgetPassphrases(call));
}
