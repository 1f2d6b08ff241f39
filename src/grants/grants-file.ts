import { constants, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import type * as z from "zod";
import { type Reference, referencesIn, type Template } from "../references/references.ts";
import { errno, misconfigured, PassError } from "../system/errors.ts";
import { isText, MIB, printable, quote, quoteSome } from "../system/text.ts";
import type { CommandGrant, Grant, GrantsFile, HttpGrant, JsonTemplate } from "./schema.ts";

const ROOT_UID = 0;
/** In a folder with this mode bit, such as /tmp, only a file's owner can replace it. */
const STICKY_BIT = 0o1000;
/** What TOML calls the types that zod names otherwise. */
const TOML_TYPES: Record<string, string> = { record: "table", object: "table", array: "list" };

function refused(cause: string, fix: string): PassError {
  return misconfigured(printable(`PASS_MCP_GRANTS: ${cause}.`), fix);
}

/** Throws if others can change the file, since whoever can do so can send any secret anywhere. */
function readTrusted(path: string): string {
  const file = statSync(path);
  const folder = statSync(dirname(realpathSync(path)));
  if (!file.isFile() || file.size > MIB) {
    throw refused(`${quote(path)} is not a file of at most 1 MiB`, "Name the grants file.");
  }
  const hasTrustedOwner = file.uid === ROOT_UID || file.uid === process.getuid?.();
  const othersCanWrite = (file.mode & (constants.S_IWGRP | constants.S_IWOTH)) !== 0;
  if (othersCanWrite || !hasTrustedOwner) {
    throw refused(`others can write ${quote(path)}`, "Make it yours, and run chmod 600 on it.");
  }
  const othersCanReplace = (folder.mode & constants.S_IWOTH) !== 0 && (folder.mode & STICKY_BIT) === 0;
  if (othersCanReplace) throw refused(`others can replace ${quote(path)}`, "Run chmod o-w on its folder.");
  const bytes = readFileSync(path);
  if (!isText(bytes)) throw refused(`${quote(path)} is not UTF-8 text`, "Save it again as UTF-8.");
  return new TextDecoder().decode(bytes);
}

async function readToml(path: string): Promise<unknown> {
  const { parse, TomlError } = await import("smol-toml");
  try {
    return parse(readTrusted(path));
  } catch (error) {
    if (error instanceof PassError) throw error;
    if (error instanceof TomlError) {
      // The further lines of the parser's message quote the file.
      const [reason] = error.message.split("\n");
      throw refused(`line ${error.line} is not valid TOML (${reason})`, "Correct it.");
    }
    throw refused(`${quote(path)} cannot be read (${errno(error)})`, "Check the path.");
  }
}

/** Such as "grant [http.github], key headers.Authorization". */
function placeOf(issue: z.core.$ZodIssue): string {
  const [kind, name, ...keys] = issue.path.map(String);
  if (kind === undefined) return "the file";
  if (name === undefined) return kind;
  const grant = `grant [${kind}.${name}]`;
  return keys.length === 0 ? grant : `${grant}, key ${keys.join(".")}`;
}

function refusalOf(issue: z.core.$ZodIssue): PassError {
  const place = placeOf(issue);
  switch (issue.code) {
    case "unrecognized_keys":
      return refused(`${place} has the unknown key ${quoteSome(issue.keys)}`, "Correct or remove it.");
    case "invalid_type": {
      const expected = TOML_TYPES[issue.expected] ?? issue.expected;
      return refused(`${place} is missing or of the wrong type`, `Make it a ${expected}.`);
    }
    case "invalid_key": {
      const [reason = issue] = issue.issues;
      return refused(`${place} ${reason.message}`, "Correct it.");
    }
    case "custom": {
      const fix: unknown = issue.params?.fix;
      return refused(`${place} ${issue.message}`, typeof fix === "string" ? fix : "Correct it.");
    }
    default:
      return refused(`${place} ${issue.message}`, "Correct it.");
  }
}

/** Throws `store_misconfigured`, with the place and the fix, unless the file is safe and valid. */
export async function readGrantsFile(path: string | undefined, home: string): Promise<GrantsFile> {
  if (path === undefined) return { http: {}, command: {} };
  const { grantsSchema } = await import("./schema.ts");
  const result = grantsSchema(home).safeParse(await readToml(path));
  if (result.success) return result.data;
  // A misspelt key also makes the right one missing, and the misspelling is the better hint.
  const { issues } = result.error;
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0];
  throw issue ? refusalOf(issue) : result.error;
}

function templatesInJson(value: JsonTemplate): Template[] {
  if (typeof value !== "object") return [];
  if ("text" in value) return [value.text];
  if ("list" in value) return value.list.flatMap(templatesInJson);
  return Object.values(value.table).flatMap(templatesInJson);
}

function templatesOfCommand({ env, files, stdin, env_file }: CommandGrant): Template[] {
  const templates = [...Object.values(env), ...Object.values(files)];
  if (stdin) templates.push(stdin);
  if (env_file) templates.push([env_file]);
  return templates;
}

function templatesOfHttp({ base_url, headers, query, basic, json, oauth }: HttpGrant): Template[] {
  const templates: Template[] = [base_url.references, ...Object.values(headers), ...Object.values(query)];
  if (basic) templates.push(basic.username, basic.password);
  if (json) templates.push(...Object.values(json).flatMap(templatesInJson));
  if (oauth) templates.push(oauth.client_id, ...Object.values(oauth.params));
  if (oauth?.client_secret) templates.push(oauth.client_secret);
  if (oauth?.refresh_token) templates.push([oauth.refresh_token]);
  return templates;
}

/** Every reference whose value a grant sends. */
export function referencesOf(grant: Grant): Reference[] {
  return referencesIn("argv" in grant ? templatesOfCommand(grant) : templatesOfHttp(grant));
}

/** The program, or the origins, that a grant sends its values to. */
export function destinationsOf(grant: Grant): string[] {
  if ("argv" in grant) return [grant.argv[0]];
  const origins = new Set([grant.base_url.url.origin]);
  if (grant.oauth) origins.add(grant.oauth.token_url.origin);
  return [...origins];
}
