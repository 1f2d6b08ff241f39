import type { Body } from "../entry/body.ts";
import type { EntryName } from "../entry/names.ts";
import type { Disclosure } from "../policy/questions.ts";
import type { Ciphertext } from "../store/ciphertext.ts";
import type { OldVersion } from "../store/history/old-versions.ts";
import { type Call, forEachInOrder, paced, uncancellable } from "../system/call.ts";
import { PassError, toPassError } from "../system/errors.ts";
import type { Context } from "./context.ts";
import { listEntries } from "./list.ts";

/** Failures of one entry. Any other, such as a locked key, would spoil the whole answer and so ends the call. */
const OF_ONE_ENTRY = /^(no_secret_key|gpg_error|too_large|not_text|not_found|symlink_refused|store_misconfigured)$/;

type Consumer = (opened: Opened) => Promise<void>;

interface Opened {
  name: EntryName;
  isOld: boolean;
  file?: Ciphertext;
  /** Missing for a sealed entry, and after a failure. */
  body?: Body;
  failure?: PassError;
}

/** Goes by what is on disk and in scope now, so that a key file sheds what has changed or moved away. */
async function saveKeys(context: Context, owner: string): Promise<void> {
  const { files } = context.store;
  const hashes: string[] = [];
  for await (const name of paced(await listEntries({ ...context, call: uncancellable() }, ""))) {
    try {
      hashes.push(files.digest(files.pathOf(name)) ?? "");
    } catch {}
  }
  await context.keyFiles.save(owner, hashes, uncancellable(context.call));
}

/** Reads many entries or old versions, a few at a time and in order, and decrypts those that are not sealed. It asks once, first. */
export async function openMany(
  context: Context,
  wanted: (EntryName | OldVersion)[],
  disclosure: Disclosure,
  consume: Consumer,
): Promise<void> {
  const { settings, policy, store } = context;
  const names = [...new Set(wanted.map((each) => (typeof each === "string" ? each : each.name)))];
  const unsealed = names.filter((name) => policy.levels.of(name) !== "sealed");
  const permit = await policy.permitShow(unsealed, disclosure, context.call);
  const openOne = async (each: EntryName | OldVersion, inner: Call): Promise<Opened> => {
    const [name, isOld] = typeof each === "string" ? [each, false] : [each.name, true];
    const opened: Opened = { name, isOld };
    try {
      opened.file = typeof each === "string" ? store.files.entry(name) : await each.read();
      if (permit.has(name)) opened.body = await store.open(permit, opened.file, inner);
    } catch (error) {
      opened.failure = toPassError(error);
      if (!OF_ONE_ENTRY.test(opened.failure.code)) throw error;
    }
    return opened;
  };
  const owner =
    settings.keyCache === "disk" && store.files.id(...(settings.scope?.globs ?? []).map(({ text }) => text));
  if (owner) await context.keyFiles.load(owner, context.call);
  try {
    await withinSearchTime(context, (call) => forEachInOrder(wanted, call, openOne, consume));
  } finally {
    if (owner) await saveKeys(context, owner).catch(() => context.call.warn("Session keys could not be saved."));
  }
}

/** Limits a whole search. When time runs out, the error says how far it got. */
async function withinSearchTime(context: Context, search: (call: Call) => Promise<void>): Promise<void> {
  const { settings, call } = context;
  const { searchSeconds, keyCache } = settings;
  const deadline = new AbortController();
  let reached = "before its first entry";
  const timer = setTimeout(() => {
    const resume = "Call it again: unless the key is on a smartcard, it soon gets back to where it was. ";
    const fix = `${keyCache === "off" ? "" : resume}Narrow it with \`subfolder\`, or raise PASS_MCP_GREP_TIMEOUT_SECONDS.`;
    deadline.abort(new PassError("timeout", `The search ran out of time (${searchSeconds} s) ${reached}.`, fix));
  }, searchSeconds * 1000);
  const progress = (done: number, total: number): void => {
    reached = `after ${done} of ${total} entries`;
    call.progress(done, total);
  };
  try {
    const signal = AbortSignal.any([call.signal, deadline.signal]);
    await search({ ...call, signal, progress });
  } finally {
    clearTimeout(timer);
  }
}
