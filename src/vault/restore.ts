import type { EntryName } from "../entry/names.ts";
import type { Journal, Step } from "../store/change/journal.ts";
import type { Ciphertext } from "../store/ciphertext.ts";
import { namesOnly, SUBJECTS } from "../store/history/subjects.ts";
import { timeline, type Version } from "../store/history/timeline.ts";
import { PassError } from "../system/errors.ts";
import { quote } from "../system/text.ts";
import { type Context, permitToChange } from "./context.ts";
import { resolveEntry } from "./list.ts";
import type { History, Restored } from "./results.ts";

async function versionsOf({ stores, policy, call }: Context, name: EntryName): Promise<Version[]> {
  const versions = await timeline(stores.holding(name), name, policy.scope.has, call);
  if (versions.length > 0) return versions;
  const cause = `${quote(name)} is not in the store, and has no earlier version.`;
  throw new PassError("not_found", cause, "Check the name, or ask the user.");
}

export async function entryHistory(context: Context, given: string): Promise<History> {
  const name = resolveEntry(context, given);
  const revisions = (await versionsOf(context, name)).map(({ revision, date, subject, isCommit, name: then }) => {
    // Any other message may name entries outside the scope.
    const mayShow = !isCommit || context.policy.scope.covers("") || namesOnly(subject, then);
    return { revision, date, subject: mayShow ? subject : `Change ${then}.`, ...(then !== name && { name: then }) };
  });
  return { name, revisions };
}

/** Whether only this product has changed the entry since it was as `old`, and has moved it nowhere out of sight. */
function isOwnPast({ stores, policy: { levels } }: Context, name: EntryName, old: Ciphertext): boolean {
  const { files, changes } = stores.holding(name);
  const stayedInSight = ({ movedTo }: Step, journal: Journal): boolean => {
    if (!movedTo) return true;
    const arrival = journal.steps.find((step) => step.path === files.pathOf(movedTo));
    if (!arrival) return true;
    const isStillThere = files.digest(arrival.path) === arrival.after;
    return isStillThere && levels.of(movedTo) === levels.of(name);
  };
  const steps = changes.stepsSince(old, files.pathOf(name));
  return steps !== undefined && steps.every(({ step, journal }) => stayedInSight(step, journal));
}

/** The version before the last change of the entry's text, or the last version of an entry that was removed. */
function previousVersion(versions: Version[], entryExists: boolean): Version | undefined {
  const own = versions.filter((version) => !version.isOfFormerEntry);
  if (!entryExists) return own[0];
  const lastChange = own.findIndex((version) => !version.keepsText);
  return own[Math.max(0, lastChange) + 1];
}

/** With no revision, brings back the version before the last change of the entry's text. */
export async function restoreEntry(context: Context, given: string, wanted?: string): Promise<Restored> {
  const permit = permitToChange(context, "write", given);
  return context.stores.change(permit, context.call, async (draft) => {
    const name = resolveEntry(context, given);
    permit.check({ kind: "write", name });
    const versions = await versionsOf(context, name);
    const earlier = previousVersion(versions, context.stores.hasEntry(name));
    const version = wanted === undefined ? earlier : versions.find(({ revision }) => revision === wanted);
    if (!version) {
      const cause = `${quote(name)} has no ${wanted === undefined ? "earlier version" : "such revision"}.`;
      throw new PassError("not_found", cause, "Call history to see what can be restored.");
    }
    const old = await version.read();
    await draft.restore(name, old, version.predatesOutsideCommit || !isOwnPast(context, name, old));
    return { message: SUBJECTS.restore(name, version.revision), result: { name, revision: version.revision } };
  });
}
