import { folderOf, isWithin } from "../entry/names.ts";
import { MAX_FILE_BYTES } from "../store/files.ts";
import { SUBJECTS } from "../store/history/subjects.ts";
import { walk } from "../store/walk.ts";
import { paced } from "../system/call.ts";
import { quoteSome } from "../system/text.ts";
import { type Context, change } from "./context.ts";
import type { Undone } from "./results.ts";

/** Entries that were added since keep the recipients that they were written for. */
async function warnOfDrift({ stores, call }: Context, folders: string[]): Promise<void> {
  const store = stores.holding(folders[0] ?? "");
  const recipients = store.recipients(call);
  const drifted: string[] = [];
  const tops = folders.filter((folder) => !folders.some((other) => other !== folder && isWithin(other, folder)));
  for (const top of tops) {
    for await (const name of paced((await walk(store.files, top, call)).entries)) {
      const { bytes } = store.files.entry(name, MAX_FILE_BYTES);
      if ((await recipients.suits(bytes, folderOf(name))) === false) drifted.push(name);
    }
  }
  if (drifted.length > 0)
    call.warn(
      `These do not match the ${store.files.recipientsFile} that now applies: ${quoteSome(drifted)}. Run reencrypt.`,
    );
}

/** With no ID, takes back this process's latest change that still stands, so that repeated calls walk back. */
export async function undoChange(context: Context, id: string | undefined): Promise<Undone> {
  const { folders, ...result } = await change(context, "write", "", async (draft) => {
    const { id: undone, count, onlyRekeys, folders } = await draft.undo(id);
    return { message: SUBJECTS.undo(undone, onlyRekeys), result: { undone, count, folders } };
  });
  // The change has happened, whatever this finds.
  await warnOfDrift(context, folders).catch(() => {});
  return result;
}
