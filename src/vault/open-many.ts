import type { Body } from "../entry/body.ts";
import type { EntryName } from "../entry/names.ts";
import type { Disclosure } from "../policy/questions.ts";
import type { Ciphertext } from "../store/ciphertext.ts";
import type { OldVersion } from "../store/history/old-versions.ts";
import type { Store } from "../store/store.ts";
import { type Call, forEachInOrder, paced, uncancellable } from "../system/call.ts";
import { type ErrorCode, PassError, toPassError } from "../system/errors.ts";
import type { Context } from "./context.ts";
import { listEntries } from "./list.ts";

/** Failures of one entry. Any other, such as a locked key, would spoil the whole answer and so ends the call. */
const FAILURES_OF_ONE_ENTRY = new Set<ErrorCode>([
  "no_secret_key",
  "gpg_error",
  "too_large",
  "not_text",
  "not_found",
  "symlink_refused",
  "store_misconfigured",
]);

type Consumer = (opened: Opened) => Promise<void>;

export interface Opened {
  name: EntryName;
  isOld: boolean;
  file?: Ciphertext;
  /** Missing for a sealed entry, and after a failure. */
  body?: Body;
  failure?: PassError;
}

/** The name of a store's file of session keys. Servers with different scopes must not share one. */
function cacheNameOf({ settings }: Context, store: Store): string {
  const globs = settings.scope?.globs ?? [];
  return store.files.id(...globs.map((glob) => glob.text));
}

/** Saves the session keys of just the entries that are on disk and in scope now, so that stale ones are dropped. */
async function saveSessionKeys(context: Context, store: Store): Promise<void> {
  const digests: string[] = [];
  for await (const name of paced(await listEntries({ ...context, call: uncancellable() }, store.mountPoint))) {
    try {
      const digest = context.stores.digest(name);
      if (digest !== null) digests.push(digest);
    } catch {
      // A file that cannot be read has no key to save.
    }
  }
  await store.keys.saveSessionKeys(cacheNameOf(context, store), digests, uncancellable(context.call));
}

function nameOf(wanted: EntryName | OldVersion): EntryName {
  return typeof wanted === "string" ? wanted : wanted.name;
}

/** Reads many entries or old versions, a few at a time and in order, and decrypts those that are not sealed. It asks once, first. */
export async function openMany(
  context: Context,
  wanted: (EntryName | OldVersion)[],
  disclosure: Disclosure,
  consume: Consumer,
): Promise<void> {
  const { settings, policy, stores } = context;
  const names = [...new Set(wanted.map(nameOf))];
  const unsealed = names.filter((name) => policy.levels.of(name) !== "sealed");
  const permit = await policy.permitShow(unsealed, disclosure, context.call);
  const openOne = async (each: EntryName | OldVersion, inner: Call): Promise<Opened> => {
    const name = nameOf(each);
    const opened: Opened = { name, isOld: typeof each !== "string" };
    try {
      opened.file = typeof each === "string" ? stores.entry(name) : await each.read();
      if (permit.has(name)) opened.body = await stores.open(permit, opened.file, inner);
    } catch (error) {
      opened.failure = toPassError(error);
      if (!FAILURES_OF_ONE_ENTRY.has(opened.failure.code)) throw error;
    }
    return opened;
  };
  const cachingStores = settings.keyCache === "disk" ? stores.all : [];
  for (const store of cachingStores) await store.keys.loadSessionKeys(cacheNameOf(context, store), context.call);
  try {
    await withinSearchTime(context, (call) => forEachInOrder(wanted, call, openOne, consume));
  } finally {
    for (const store of cachingStores)
      await saveSessionKeys(context, store).catch(() => context.call.warn("Session keys could not be saved."));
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
