// Puts our entry into a host's own files, or takes it out. All else in them stays byte for byte.
import { isUtf8 } from "node:buffer";
import { chmodSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { parse as parseToml } from "smol-toml";
import { invalid, misconfigured, PassError } from "../../system/errors.ts";
import { realPathOf, statOf, unlessMissing, writePrivate } from "../../system/files.ts";
import type { Settings } from "../../system/settings.ts";
import { printable, quote } from "../../system/text.ts";
import type { Host } from "./hosts.ts";
import { addToJsonList, orEmptyObject, parseJson, removeFromJsonList, removeJson, setJson } from "./json-file.ts";
import { removeToml, setToml } from "./toml-file.ts";

const BOM = "\ufeff";
const ALLOW_LIST = ["permissions", "allow"];

const FORMATS = {
  json: { orEmpty: orEmptyObject, parse: parseJson, set: setJson, remove: removeJson },
  toml: {
    orEmpty: (text: string) => text,
    parse: (text: string) => structuredClone(parseToml(text, { integersAsBigInt: "asNeeded" })),
    set: setToml,
    remove: removeToml,
  },
};

interface FileEdit {
  path: string;
  text: string;
  isChanged: boolean;
}

function formatOf(path: string): (typeof FORMATS)[keyof typeof FORMATS] {
  return path.endsWith(".toml") ? FORMATS.toml : FORMATS.json;
}

/** Works out a file's new text. A parser's own message is not passed on, since it may quote another server's key. */
function planEdit(path: string, edit: (text: string) => string): FileEdit {
  if (statOf(path)?.isSymbolicLink() && !existsSync(path)) {
    throw misconfigured(
      `${quote(path)} is a link to a missing file, so nothing was changed.`,
      "Make that file, or remove the link.",
    );
  }
  const bytes = unlessMissing(() => readFileSync(path)) ?? Buffer.alloc(0);
  const mark = bytes.toString().startsWith(BOM) ? BOM : "";
  const present = bytes.toString().slice(mark.length);
  const before = formatOf(path).orEmpty(present);
  try {
    if (!isUtf8(bytes)) throw new Error("It is not UTF-8.");
    const after = edit(before);
    return { path, text: mark + after, isChanged: after !== before };
  } catch (error) {
    if (error instanceof PassError) throw error;
    const cause = `${quote(path)} cannot be parsed, or has a form that cannot be edited safely, so nothing was changed.`;
    throw misconfigured(cause, "Correct it, or run config without --install and --remove, and edit the file yourself.");
  }
}

/** A server's entry in any host's file. */
interface Entry {
  env?: Record<string, string>;
  environment?: Record<string, string>;
}

/** Only our own variables are shown with their values, since another may hold a proxy's password. */
function showLostVariables(before: Entry, after: Entry): void {
  const kept = after.env ?? after.environment ?? {};
  for (const [name, value] of Object.entries(before.env ?? before.environment ?? {})) {
    if (kept[name] === value) continue;
    const isOurs = name.startsWith("PASS_MCP_") || name.startsWith("PASSWORD_STORE_");
    console.error(printable(`No longer set: ${isOurs ? `${name}=${value}` : `the former ${name}`}`));
  }
}

/** Reads the result back, and throws unless it differs in just our entry. With no entry, removes it. */
function withEntry(path: string, text: string, [key, name]: [string, string], entry: object | undefined): string {
  const format = formatOf(path);
  const split = (document: string): { ours: Entry | undefined; rest: unknown } => {
    const { [key]: servers = {}, ...settings } = format.parse(document);
    const { [name]: ours, ...otherServers } = servers as Record<string, Entry>;
    return { ours, rest: { settings, otherServers } };
  };
  const before = split(text);
  if (before.ours && !JSON.stringify(before.ours).includes("unix-pass-mcp")) {
    throw invalid(
      `In ${quote(path)}, ${quote(name)} is another server, so nothing was changed.`,
      "Choose another --name.",
    );
  }
  // What the user has added, such as a list of disabled tools, stays.
  const wanted = entry && { ...before.ours, ...entry };
  if (isDeepStrictEqual(before.ours, wanted)) return text;
  if (before.ours && wanted) showLostVariables(before.ours, wanted);
  const result = wanted ? format.set(text, [key, name], wanted) : format.remove(text, [key, name]);
  if (!isDeepStrictEqual(split(result), { ours: wanted, rest: before.rest })) throw new Error("The edit went wrong.");
  return result;
}

/** Writes through a link, and keeps the file's mode. */
async function save({ path, text }: FileEdit): Promise<void> {
  const target = realPathOf(path);
  const mode = statOf(target)?.mode;
  mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
  await writePrivate(target, text);
  if (mode !== undefined) chmodSync(target, mode);
}

/** With no entry, removes the server. No file is written unless all of them can be edited. */
export async function install(host: Host, name: string, entry: object | undefined, settings: Settings): Promise<void> {
  const file = host.file(settings);
  const serverEdit = planEdit(file, (text) => withEntry(file, text, [host.serversKey, name], entry));
  const edits = new Map([[serverEdit, `the server ${quote(name)}`]]);
  if (host.permissionsFile) {
    const rule = `mcp__${name}`;
    const change = entry ? addToJsonList : removeFromJsonList;
    const edit = planEdit(host.permissionsFile(settings), (text) => change(text, ALLOW_LIST, rule));
    edits.set(edit, `the permission ${quote(rule)}`);
  }
  for (const [edit, what] of edits) {
    if (edit.isChanged) await save(edit);
    console.error(printable(`${describe(edit, entry !== undefined)} ${what} in ${edit.path}`));
  }
}

function describe({ isChanged }: FileEdit, isInstalling: boolean): string {
  if (isInstalling) return isChanged ? "Wrote" : "Already there:";
  return isChanged ? "Removed" : "Did not find";
}
