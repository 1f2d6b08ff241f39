import { History, Rekeyed, Removed, Restored, Transferred, Undone } from "../../vault/results.ts";
import { PageFacts, Paging, pageOf } from "../page.ts";
import { entryName, off, subfolder, type Tool, text, texts, tool, yesNo } from "../tool.ts";

const entryOrFolder = text.describe("An entry or a folder; a final / means the folder");

function transferTool(name: string, verb: "Move" | "Copy"): Tool {
  return tool({
    name,
    title: `${verb} an entry or folder`,
    description: `${verb === "Move" ? "Moves" : "Copies"} an entry or a folder, and re-encrypts where the recipients differ.`,
    effect: "changes",
    input: {
      src: entryOrFolder,
      dst: text.describe("The new name; with a final /, the folder to put it in"),
      force: off.describe("Replace entries that collide"),
    },
    output: Transferred.shape,
    run: (args, vault) => vault.transferEntries({ ...args, keepSource: verb === "Copy" }),
  });
}

export const organiseTools = [
  transferTool("mv", "Move"),
  transferTool("cp", "Copy"),
  tool({
    name: "rm",
    title: "Remove an entry or folder",
    description: "Removes an entry, or with `recursive` a folder's entries. undo brings it all back.",
    effect: "destroys",
    input: { name: entryOrFolder, recursive: off },
    output: Removed.shape,
    run: ({ name, recursive }, vault) => vault.removeEntries(name, recursive),
  }),
  tool({
    name: "history",
    title: "List an entry's versions",
    description:
      "The versions of an entry that can be restored, newest first, also under earlier names and of a removed one. Decrypts nothing.",
    effect: "inspects",
    input: { name: entryName, ...Paging.shape },
    output: { ...History.shape, ...PageFacts.shape },
    async run(args, vault) {
      const history = await vault.entryHistory(args.name);
      const [revisions, facts] = pageOf(history.revisions, args);
      return { ...history, revisions, ...facts };
    },
  }),
  tool({
    name: "restore",
    title: "Restore a version",
    description:
      "Brings back the version before the last change, or a revision that history lists. What it replaces becomes a version too.",
    effect: "changes",
    input: { name: entryName, revision: text.optional() },
    output: Restored.shape,
    run: ({ name, revision }, vault) => vault.restoreEntry(name, revision),
  }),
  tool({
    name: "undo",
    title: "Undo a change",
    description:
      "Takes back one whole change, of any size. By default this server's latest that still stands, so repeated calls walk back. An entry that has changed since is a conflict.",
    effect: "changes",
    input: { change: text.optional().describe("The `change` of an earlier result") },
    output: Undone.shape,
    run: ({ change }, vault) => vault.undoChange(change),
  }),
  tool({
    name: "init",
    title: "Set the recipients",
    description:
      "Sets who can read the store or a folder, and re-encrypts all of it or nothing. Use only keys that the user named. An empty list gives a folder its parent's recipients.",
    effect: "destroys",
    input: {
      gpg_ids: texts.max(100),
      subfolder,
      force: off.describe("Go on although the user could no longer read it"),
    },
    output: { ...Rekeyed.shape, removed: yesNo },
    async run(args, vault) {
      return { ...(await vault.setRecipients(args)), removed: args.gpg_ids.length === 0 };
    },
  }),
  tool({
    name: "reencrypt",
    title: "Re-encrypt to the recipients",
    description: "Re-encrypts the entries that do not match their .gpg-id, all or nothing.",
    effect: "destroys",
    input: { subfolder },
    output: Rekeyed.shape,
    run: (args, vault) => vault.reencryptFolder(args.subfolder),
  }),
];
