import { readFileSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import type * as z from "zod";
import { type Reference, referencesIn, type Template } from "../references/references.ts";
import { errno, misconfigured, PassError } from "../system/errors.ts";
import { isText, MIB, printable, quote, quoteSome } from "../system/text.ts";
import type { CommandGrant, GrantsFile, HttpGrant, JsonTemplate } from "./schema.ts";

function refused(cause: string, fix: string): PassError {
  return misconfigured(printable(`PASS_MCP_GRANTS: ${cause}.`), fix);
}

/** Whoever can write the file can send any secret anywhere. */
function readTrusted(path: string): string {
  const file = statSync(path);
  const folder = statSync(dirname(realpathSync(path)));
  if (!file.isFile() || file.size > MIB)
    throw refused(`${quote(path)} is not a file of at most 1 MiB`, "Name the grants file.");
  if (file.mode & 0o022 || ![0, process.getuid?.()].includes(file.uid)) {
    throw refused(`others can write ${quote(path)}`, "Make it yours, and run chmod 600 on it.");
  }
  const isSticky = folder.mode & 0o1000;
  if (folder.mode & 0o002 && !isSticky)
    throw refused(`others can replace ${quote(path)}`, "Run chmod o-w on its folder.");
  const bytes = readFileSync(path);
  if (!isText(bytes)) throw refused(`${quote(path)} is not UTF-8 text`, "Save it again as UTF-8.");
  return new TextDecoder().decode(bytes);
}

function refusalOf(issue: z.core.$ZodIssue): PassError {
  const [kind, name, ...key] = issue.path.map(String);
  const within = key.length > 0 ? `, key ${key.join(".")}` : "";
  const where = name === undefined ? (kind ?? "the file") : `grant [${kind}.${name}]${within}`;
  if (issue.code === "unrecognized_keys") {
    return refused(`${where} has the unknown key ${quoteSome(issue.keys)}`, "Correct or remove it.");
  }
  if (issue.code === "invalid_type") {
    const expected = issue.expected.replace(/record|object/, "table").replace("array", "list");
    return refused(`${where} is missing or of the wrong type`, `Make it a ${expected}.`);
  }
  const fix: unknown = issue.code === "custom" && issue.params?.fix;
  const { message } = issue.code === "invalid_key" ? issue.issues[0]! : issue;
  return refused(`${where} ${message}`, typeof fix === "string" ? fix : "Correct it.");
}

function templatesIn(value: JsonTemplate): Template[] {
  if (typeof value !== "object") return [];
  return "text" in value
    ? [value.text]
    : ("list" in value ? value.list : Object.values(value.table)).flatMap(templatesIn);
}

/** All that a grant sends. */
export function referencesOf(grant: HttpGrant | CommandGrant): Reference[] {
  if ("argv" in grant) {
    return referencesIn([
      ...Object.values(grant.env),
      ...Object.values(grant.files),
      grant.stdin ?? [],
      [grant.env_file ?? ""],
    ]);
  }
  const { client_id = [], client_secret = [], refresh_token = "" } = grant.oauth ?? {};
  const tables = [grant.headers, grant.query, grant.basic ?? {}].flatMap((table) => Object.values<Template>(table));
  return referencesIn([
    grant.base_url.references,
    ...tables,
    ...templatesIn({ table: grant.json ?? {} }),
    client_id,
    client_secret,
    [refresh_token],
  ]);
}

export function destinationsOf(grant: HttpGrant | CommandGrant): string[] {
  if ("argv" in grant) return [grant.argv[0]!];
  return [...new Set([grant.base_url.url, grant.oauth?.token_url].flatMap((url) => url?.origin ?? []))];
}

/** Throws `store_misconfigured`, with the place and the fix, unless the file is safe and right. */
export async function readGrantsFile(path: string | undefined, home: string): Promise<GrantsFile> {
  if (path === undefined) return { http: {}, command: {} };
  const [{ parse, TomlError }, { grantsSchema }] = await Promise.all([import("smol-toml"), import("./schema.ts")]);
  let document: unknown;
  try {
    document = parse(readTrusted(path));
  } catch (error) {
    // The parser's own message goes on to quote the file.
    if (error instanceof TomlError)
      throw refused(`line ${error.line} is not valid TOML (${error.message.split("\n")[0]})`, "Correct it.");
    throw error instanceof PassError
      ? error
      : refused(`${quote(path)} cannot be read (${errno(error)})`, "Check the path.");
  }
  const { data, error } = grantsSchema(home).safeParse(document);
  if (data) return data;
  throw refusalOf(error.issues.find(({ code }) => code === "unrecognized_keys") ?? error.issues[0]!);
}
