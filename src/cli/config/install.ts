// Puts our entry into a host's own files, or takes it out. All else in them stays byte for byte.
import { isUtf8 } from "node:buffer";
import { chmodSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { parse as parseToml } from "smol-toml";
import { misconfigured } from "../../system/errors.ts";
import { realPathOf, statOf, unlessMissing, writePrivate } from "../../system/files.ts";
import type { Settings } from "../../system/settings.ts";
import { printable, quote } from "../../system/text.ts";
import type { Host } from "./hosts.ts";
import { addToJsonList, parseJson, removeFromJsonList, removeJson, setJson } from "./json-file.ts";
import { removeToml, setToml } from "./toml-file.ts";

const BOM = "\ufeff";
const ALLOW_LIST = ["permissions", "allow"];

const FORMATS = {
  json: { empty: "{\n}\n", parse: parseJson, set: setJson, remove: removeJson },
  toml: { empty: "", parse: (text: string) => structuredClone(parseToml(text)), set: setToml, remove: removeToml },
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
  const bytes = unlessMissing(() => readFileSync(path)) ?? Buffer.alloc(0);
  const mark = bytes.toString().startsWith(BOM) ? BOM : "";
  const present = bytes.toString().slice(mark.length);
  const before = present.trim() === "" ? formatOf(path).empty : present;
  try {
    if (!isUtf8(bytes)) throw new Error("It is not UTF-8.");
    const after = edit(before);
    return { path, text: mark + after, isChanged: after !== before };
  } catch {
    const cause = `${quote(path)} cannot be parsed, or has a form that cannot be edited safely, so nothing was changed.`;
    throw misconfigured(cause, "Correct it, or run config without --install and --remove, and edit the file yourself.");
  }
}

/** Reads the result back, and throws unless it differs in just our entry. With no entry, removes it. */
function withEntry(path: string, text: string, [key, name]: [string, string], entry: object | undefined): string {
  const format = formatOf(path);
  const split = (document: string): { ours: unknown; rest: unknown } => {
    const { [key]: servers = {}, ...settings } = format.parse(document);
    const { [name]: ours, ...otherServers } = servers as Record<string, unknown>;
    return { ours, rest: { settings, otherServers } };
  };
  const before = split(text);
  if (isDeepStrictEqual(before.ours, entry)) return text;
  const result = entry ? format.set(text, [key, name], entry) : format.remove(text, [key, name]);
  if (!isDeepStrictEqual(split(result), { ours: entry, rest: before.rest })) throw new Error("The edit went wrong.");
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
