import { checkFolderName, type EntryName, folderOf } from "../entry/names.ts";
import type { Draft } from "../store/change/draft.ts";
import { MAX_FILE_BYTES, notFound } from "../store/files.ts";
import { SUBJECTS } from "../store/history/subjects.ts";
import { parseRecipients } from "../store/recipients.ts";
import { onDisk } from "../store/spelling.ts";
import { walk } from "../store/walk.ts";
import { paced } from "../system/call.ts";
import { invalid, misconfigured, PassError } from "../system/errors.ts";
import { quote, quoteSome } from "../system/text.ts";
import { type Context, change, permitToChange } from "./context.ts";
import { checkWhole } from "./list.ts";
import type { Rekeyed } from "./results.ts";

type Request = { gpg_ids: string[]; subfolder: string; force: boolean };

interface Rekeying {
  folder: string;
  /** False for a folder that is to be left alone. */
  includes(folder: string): boolean;
  /** Whether a recipient was taken off the list, which ciphertexts with hidden recipients cannot show. */
  dropsSomeone: boolean;
}

/** Drafts every entry that does not yet have its recipients, dot-named ones too, and gives their names. */
async function draftReencryption(context: Context, draft: Draft, rekeying: Rekeying): Promise<string[]> {
  const { folder, dropsSomeone } = rekeying;
  const { files } = context.stores.holding(folder);
  const found = await walk(files, folder, context.call);
  await checkWhole(context, folder, found);
  draft.requireNoArrivals(folder, found.entries);
  const losesReader = async (name: EntryName): Promise<boolean> => {
    const drift = await draft.after.drift(files.entry(name, MAX_FILE_BYTES).bytes, folderOf(name));
    return drift ? drift.extra.length > 0 : dropsSomeone;
  };

  const names: string[] = [];
  let dropped = dropsSomeone;
  for await (const name of paced(found.entries)) {
    context.call.signal.throwIfAborted();
    if (!rekeying.includes(folderOf(name)) || !(await draft.reencrypt(name))) continue;
    names.push(name);
    dropped ||= await losesReader(name);
  }

  const { warn } = context.call;
  if (dropped) warn("A dropped recipient can still read old copies in any clone. check_store lists what to rotate.");
  if (found.links.length > 0) warn(`Links were not followed, so not re-encrypted: ${quoteSome(found.links)}.`);
  const lists = found.recipientFiles.filter((path) => files.isRecipientList(path));
  const apart = lists.map(folderOf).filter((below) => !rekeying.includes(below));
  if (apart.length > 0) warn(`These folders keep their own recipients: ${quoteSome(apart)}.`);
  return names;
}

function resolveFolder({ policy, stores }: Context, given: string): string {
  return given === "" ? "" : policy.scope.checkFolder(onDisk(stores.holding(given).files, given));
}

export async function reencryptFolder(context: Context, subfolder: string): Promise<Rekeyed> {
  const given = context.policy.scope.checkFolder(checkFolderName(subfolder));
  return change(context, "destructive", given, async (draft) => {
    const folder = resolveFolder(context, given);
    if (!context.stores.holding(folder).files.stat(folder)?.isDirectory()) throw notFound(folder, "folder");
    const ids = await draft.after.of(folder);
    await draft.after.keysFor(ids);
    const names = await draftReencryption(context, draft, { folder, includes: () => true, dropsSomeone: false });
    for (const below of new Set(names.map(folderOf))) {
      await draft.after.checkNoLockOut(await draft.after.of(below), "Use init to choose ones that include the user.");
    }
    const result = { subfolder: folder, gpg_ids: ids, reencrypted: names.length };
    return { message: SUBJECTS.reencrypt(ids, folder), result };
  });
}

function checkRecipients({ settings }: Context, ids: string[], folder: string): void {
  if (settings.recipientOverride.length > 0) {
    throw misconfigured("PASSWORD_STORE_KEY overrides every .gpg-id, so init would have no effect.", "Unset it.");
  }
  if (ids.length === 0 && folder === "") {
    throw invalid("The root's .gpg-id cannot be removed.", "Give at least one recipient.");
  }
  if (ids.some((id) => id === "" || /[#\p{Cc}]/u.test(id))) {
    throw invalid('A recipient is empty or holds a "#".', "Give fingerprints or addresses.");
  }
}

/** One key can be named in many ways, so names that differ are compared by their keys. */
async function dropsAny({ after }: Draft, former: string[], ids: string[]): Promise<boolean> {
  const gone = former.filter((id) => !ids.includes(id));
  const keys = await after.keysFor(ids);
  if (gone.length === 0) return false;
  try {
    return (await after.keysFor(gone)).some((id) => !keys.includes(id));
  } catch {
    // A key that can no longer be used cannot be among the new ones.
    return true;
  }
}

/** Sets a folder's recipients and re-encrypts to them. With none, the folder goes back to those of its parent. */
export async function setRecipients(context: Context, { gpg_ids, subfolder, force }: Request): Promise<Rekeyed> {
  const { stores, policy } = context;
  const store = stores.holding(subfolder);
  const chosen = gpg_ids.map((id) => id.trim());
  const wanted = policy.scope.checkFolder(checkFolderName(subfolder));
  checkRecipients(context, chosen, wanted);
  const permit = permitToChange(context, "destructive", wanted);
  const check = (recipients: Draft["after"], ids: string[]): Promise<unknown> =>
    force ? recipients.keysFor(ids) : recipients.checkNoLockOut(ids, "Add one of the user's keys, or pass force=true.");
  if (chosen.length > 0 && store.files.findRoot() === undefined) {
    await check(store.recipients(context.call), chosen);
    store.create(permit, wanted);
  }

  return stores.change(permit, context.call, async (draft) => {
    const folder = resolveFolder(context, wanted);
    const governing = draft.before.governing(folder);
    if (governing !== undefined) draft.before.checkSigningConfigured(governing);
    if (chosen.length === 0 && governing !== folder) {
      throw new PassError("not_found", `${quote(folder)} has no .gpg-id of its own.`, "See store_info.");
    }
    const ids = chosen.length > 0 ? chosen : await draft.before.of(folderOf(folder));
    await check(draft.after, ids);
    await draft.setRecipients(folder, chosen);

    const former = draft.before.read(store.files.recipientFilesIn(governing ?? "")[0]);
    const dropsSomeone = await dropsAny(draft, former ? parseRecipients(former) : [], ids);
    const includes = (below: string): boolean => draft.before.governing(below) === governing;
    const { length: reencrypted } = await draftReencryption(context, draft, { folder, includes, dropsSomeone });
    const message = reencrypted > 0 ? SUBJECTS.reencrypt(ids, folder) : SUBJECTS.setRecipients(chosen, folder);
    return { message, result: { subfolder: folder, gpg_ids: chosen, reencrypted } };
  });
}
