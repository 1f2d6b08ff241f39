import { MAX_ALLOWED_MS } from "../policy/allowances.ts";
import type { Level } from "../policy/levels.ts";
import type { OpenQuestion } from "../policy/waiting/socket.ts";
import { invalid } from "../system/errors.ts";
import type { GlobList } from "../system/globs.ts";
import type { Context } from "./context.ts";
import { listEntries } from "./list.ts";

/** What this process's policy lets its caller see and do, in plain sentences. Call it on one that serves a model. */
export async function describeAccess(context: Context): Promise<string[]> {
  const { scope, seals } = context.settings;
  const names = await listEntries(context, "").catch(() => []);
  const countOf = (level: Level): number => names.filter((name) => context.policy.levels.of(name) === level).length;
  const sealed = countOf("sealed");
  const asked = countOf("asked");
  const open = countOf("open");

  const listable = scope && !scope.covers("") ? `the entries in the scope ${scope.text}` : "every entry";
  const sentences = [`The agent can list ${listable}: ${names.length} now.`];
  if (open > 0) sentences.push(`It sees ${open} of them, passwords included, without asking.`);
  if (scope && asked > 0) sentences.push(`It sees ${asked} of them only when you approve.`);
  if (!scope && !seals.covers("")) {
    const which = sealed > 0 ? `${asked} of them` : "their secrets";
    sentences.push(`It sees ${which} only when you approve, because no scope is set.`);
  }
  if (sealed > 0) sentences.push(`It never sees the secrets of the ${sealed} that are sealed.`);
  if (open < names.length || !scope) sentences.push("User names and hosts are no secret to it.");
  return [...sentences, describeGates(context)];
}

function describeGates({ policy: { gates } }: Context): string {
  const abilities: string[] = [];
  if (gates.isOpen("write")) abilities.push("add, change and move entries");
  if (gates.isOpen("destructive")) abilities.push("remove and re-encrypt them");
  if (gates.isOpen("network")) abilities.push("pull and push");
  if (gates.isOpen("http")) abilities.push("call the granted APIs");
  if (gates.isOpen("command")) abilities.push("run the granted commands");
  return abilities.length > 0 ? `It can ${abilities.join("; ")}.` : "It cannot change anything.";
}

/** For the model's instructions. It names no glob, since one may name what is hidden. */
export function describeLevels({ settings: { scope, seals, asks, grantsFile }, policy }: Context): string {
  const sentences: string[] = [];
  if (!policy.scope.covers("")) sentences.push("The user has limited which entries you can know of.");
  if (seals.covers(""))
    return [...sentences, "Every entry is sealed: you can use its secrets, but never see them."].join(" ");
  if (asks.reaches("")) {
    const which = asks.covers("") ? "any entry" : "some entries";
    sentences.push(`The user is asked before you see the secrets of ${which}.`);
  } else {
    const which = scope?.covers("") ? "all" : "those";
    sentences.push(`The user lets you see the values of ${which} entries without being asked.`);
  }
  if (seals.reaches("") || grantsFile !== undefined) {
    sentences.push("Sealed entries are the exception: you never see their secrets.");
  }
  return sentences.join(" ");
}

/** Where the person would be asked. */
export function describeAsking({ machine }: Context): string {
  const program = machine.dialogProgram();
  if (program) return `Questions appear in a ${program} dialog.`;
  return "With no dialog program or no desktop, questions go to the host if it can show forms. Otherwise answer them with `unix-pass-mcp approve`.";
}

/** Approves seeing entries for a while, for every server on this store. */
export async function allow({ policy, stores }: Context, globs: GlobList, milliseconds: number): Promise<void> {
  if (milliseconds > MAX_ALLOWED_MS)
    throw invalid("An approval lasts 12 hours at most.", "For longer, give the server a scope.");
  stores.root.files.requireRoot();
  await policy.allow(globs, milliseconds);
}

export function listQuestions({ policy }: Context): Promise<OpenQuestion[]> {
  return policy.openQuestions();
}

export function listAllowed({ policy }: Context): { globs: string; until: number }[] {
  return policy.allowances.current().toSorted((a, b) => a.until - b.until);
}

/** Ends every approval, and locks the keys even if that fails. */
export async function lock({ policy, stores, call }: Context): Promise<void> {
  try {
    await policy.allowances.endAll();
  } finally {
    await Promise.all(stores.all.map((store) => store.keys.lock(call)));
  }
}
