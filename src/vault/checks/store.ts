import { accessSync, constants } from "node:fs";
import type { StoreFacts } from "../../cipher/keys.ts";
import { type EntryName, folderOf, isListed, isValidName } from "../../entry/names.ts";
import { parseRecipients } from "../../store/recipients.ts";
import type { Store } from "../../store/store.ts";
import { type Contents, walk } from "../../store/walk.ts";
import { type Check, type Report, reportError } from "../../system/checks.ts";
import { upFrom } from "../../system/files.ts";
import { quote, quoteSome } from "../../system/text.ts";
import type { Context } from "../context.ts";
import { firstOwnEntry } from "../unlock.ts";
import { globProblemsAmong, startProblems } from "./settings.ts";

function lacksFinalNewline(list: Buffer): boolean {
  const unfinishedLine = list.subarray(list.lastIndexOf("\n") + 1);
  return parseRecipients(unfinishedLine).length > 0;
}

/** Checks a store's files, and keeps what it has seen for the cipher's checks. It names nothing outside the scope. */
export class StoreCheck implements Check, StoreFacts {
  readonly topic = "store";
  readonly isQuick = true;
  readonly recipientsByFolder = new Map<string, string[]>();
  private names: EntryName[] = [];

  constructor(
    private readonly context: Context,
    private readonly store: Store,
  ) {}

  async run(report: Report): Promise<string> {
    const { context, store } = this;
    for (const { cause, fix, fatal } of startProblems(context)) report(cause, fix, fatal);
    store.files.requireRoot();
    const found = await walk(store.files, "", context.call);
    this.names = found.entries.filter(context.policy.scope.has).filter(isListed);
    for (const { cause, fix } of globProblemsAmong(context, found.entries)) report(cause, fix);
    this.checkOddFiles(found, report);
    this.checkRecipientLists(found, report);
    try {
      this.checkInterruptions(report);
      accessSync(store.files.absolute(""), constants.W_OK);
    } catch (error) {
      reportError(report, error);
    }
    return `${context.settings.storeDir}, ${this.names.length} entries in scope`;
  }

  exists(): boolean {
    return this.store.files.findRoot() !== undefined;
  }

  hasEntries(): boolean {
    return this.names.length > 0;
  }

  async firstOwnMessage(): Promise<Buffer | undefined> {
    return (await firstOwnEntry(this.context, this.names))?.bytes;
  }

  async recipients(report: Report): Promise<string[]> {
    const recipients = this.store.recipients(this.context.call);
    for (const folder of this.recipientsByFolder.keys()) {
      await recipients.of(folder).catch((error: unknown) => reportError(report, error));
    }
    return [...new Set([...this.recipientsByFolder.values()].flat())];
  }

  private checkOddFiles(found: Contents, report: Report): void {
    const { files, backups, keys } = this.store;
    const { scope } = this.context.policy;
    const reportAny = (paths: string[], cause: string, fix: string): void => {
      if (paths.length > 0) report(`${cause}: ${quoteSome(paths)}.`, fix);
    };
    const links = found.links.filter((path) => scope.has(files.nameOf(path) ?? path) || scope.covers(path));
    reportAny(links, "Symbolic links are not followed", "Replace them with copies.");
    reportAny(found.unreadable.filter(scope.covers), "These folders cannot be listed", "Check their permissions.");
    const invalid = found.entries.filter((name) => scope.has(name) && !isValidName(name));
    reportAny(invalid, "These names cannot be used", "Rename them with `pass mv`.");
    const rescue = `Open each with \`${keys.decryptCommand}\`, save what you need with \`pass edit\`, and delete it.`;
    reportAny(backups.rescuedFiles(), "These files may hold a secret that did not reach the store", rescue);
  }

  private checkRecipientLists(found: Contents, report: Report): void {
    const { files } = this.store;
    const { policy, settings, call } = this.context;
    const recipients = this.store.recipients(call);
    const lists = found.recipientFiles.filter((path) => files.isRecipientList(path)).sort();
    const entryFolders = new Set(this.names.map(folderOf));
    const foldersAboveEntries = new Set([...entryFolders].flatMap(upFrom));
    for (const path of lists) {
      const folder = folderOf(path);
      if (!policy.scope.covers("") && !foldersAboveEntries.has(folder)) continue;
      try {
        this.recipientsByFolder.set(folder, recipients.listed(folder));
        const list = recipients.read(path);
        if (list && lacksFinalNewline(list)) {
          report(`${quote(path)} has no final newline, so \`pass\` drops its last recipient.`, "Add one.");
        }
        recipients.checkSigningConfigured(folder);
      } catch (error) {
        reportError(report, error);
      }
    }

    const foldersWithList = new Set(lists.map(folderOf));
    const hasRecipients = (folder: string): boolean => upFrom(folder).some((above) => foldersWithList.has(above));
    const foldersInUse = entryFolders.size > 0 ? [...entryFolders] : [""];
    if (settings.recipientOverride.length > 0 || foldersInUse.every(hasRecipients)) return;
    report(
      `The store has no ${files.recipientsFile}, so entries cannot be written.`,
      "Run `pass init YOUR-KEY`.",
      true,
    );
  }

  private checkInterruptions(report: Report): void {
    const { here, elsewhere } = this.store.interruptions();
    if (here) report("A change was interrupted.", "No entry is lost: the next change will finish or undo it.");
    if (elsewhere) {
      const fix = "Make any change on that machine, or remove .unix-pass-mcp if this store is only a copy.";
      report("A change was interrupted in another copy of this store, which is synced here.", fix);
    }
  }
}
