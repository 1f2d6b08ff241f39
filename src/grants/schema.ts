// What a grants file may hold. Each message completes a sentence that starts with the place of the mistake.
import { isIPv4 } from "node:net";
import * as z from "zod";
import {
  hasBareReference,
  parseEnvReference,
  parseReference,
  parseTemplate,
  referencesIn,
  SCHEME,
  type Template,
} from "../references/references.ts";
import { problemOf } from "../system/errors.ts";
import { wholeMatch } from "../system/patterns.ts";
import { expandPath, MAX_SECONDS } from "../system/settings.ts";
import { pointer, SECRET_IN_URL } from "./messages.ts";

/** A {{name}} that stands for a parameter, or for the path of a file. */
export const PLACEHOLDER = /\{\{\s*([A-Za-z_][\w-]*)\s*\}\}/g;
const PLACEHOLDER_NAME = /^[A-Za-z_][\w-]*$/;
const VARIABLE_NAME = /^[A-Za-z_]\w*$/;
/** The syntax of methods and header names (RFC 9110). */
const HTTP_TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
/** These decide where a request goes and where it ends. */
const ROUTING_HEADERS = new Set(["host", "content-length", "transfer-encoding", "connection", "upgrade"]);

function startsAtHome(path: string): boolean {
  return path === "~" || path.startsWith("~/");
}

function refuse(context: z.RefinementCtx, key: string, message: string): void {
  context.addIssue({ code: "custom", path: [key], message });
}

/** A list that is known to have a first item. */
function nonEmptyList(item: z.ZodType<string, string>): z.ZodType<[string, ...string[]], string[]> {
  return z
    .array(item)
    .min(1, { error: "must not be empty", abort: true })
    .pipe(z.tuple([z.string()], z.string()));
}

const text = z.string().refine((value) => !value.includes("\0"), "must not hold a NUL");
const plainText = text.refine((value) => !value.includes(SCHEME), "must not hold a reference, which others would see");
const path = plainText.refine(
  (value) => value.startsWith("/") || startsAtHome(value),
  "must be an absolute path, or start with ~/",
);
const token = z.string().regex(HTTP_TOKEN, "is not a valid name");
const headerName = token.refine((name) => !ROUTING_HEADERS.has(name.toLowerCase()), "is a header that cannot be set");
const method = token.toUpperCase().refine((name) => name !== "CONNECT", "cannot be granted");

/** Text that is given to `parse`. What that throws becomes an issue. */
function parsedBy<T>(parse: (value: string) => T): z.ZodType<T, string> {
  return text.transform((value, context): T => {
    try {
      return parse(value);
    } catch (error) {
      const { cause, fix } = problemOf(error);
      context.addIssue({ code: "custom", message: `has a bad reference (${cause.slice(0, -1)})`, params: { fix } });
      return z.NEVER;
    }
  });
}

const reference = parsedBy(parseReference);
const template = parsedBy(parseTemplate).refine(
  (pieces) => !hasBareReference(pieces),
  "has a reference inside longer text, where it must stand in {{ }}",
);

export type JsonTemplate =
  number | boolean | { text: Template } | { list: JsonTemplate[] } | { table: Record<string, JsonTemplate> };

const jsonTemplate: z.ZodType<JsonTemplate> = z.lazy(() =>
  z.union(
    [
      z.number(),
      z.boolean(),
      template.transform((pieces) => ({ text: pieces })),
      z.array(jsonTemplate).transform((list) => ({ list })),
      z.record(z.string(), jsonTemplate).transform((table) => ({ table })),
    ],
    "must be a table, a list, a number, a boolean, or text whose references are well formed",
  ),
);

function isSafeBase({ protocol, hostname }: URL): boolean {
  const isLocalName = hostname === "localhost" || hostname.endsWith(".localhost");
  const isLoopback = isLocalName || hostname === "[::1]" || (isIPv4(hostname) && hostname.startsWith("127."));
  return protocol === "https:" || (protocol === "http:" && isLoopback);
}

const safeUrl = plainText
  .refine((value) => URL.canParse(value), { error: "is not a URL, or has a reference outside its path", abort: true })
  .transform((value) => new URL(value))
  .refine(isSafeBase, "must be https, or http on loopback")
  .refine((url) => !(url.username || url.password || url.search || url.hash), "must have no user, query or fragment");

/** In `url`, each of the `references` is replaced by a marker. They may stand only in the path. */
const baseUrl = template.transform((pieces, context) => {
  const withMarkers = pieces.map((piece) => (typeof piece === "string" ? piece : SECRET_IN_URL)).join("");
  const parsed = safeUrl.safeParse(withMarkers);
  if (!parsed.success) {
    for (const { message } of parsed.error.issues) context.addIssue(message);
    return z.NEVER;
  }
  const url = parsed.data;
  const references = referencesIn([pieces]);
  const markersInPath = url.pathname.split(SECRET_IN_URL).length - 1;
  if (markersInPath !== references.length) {
    context.addIssue("has a reference outside its path");
    return z.NEVER;
  }
  return { url, references };
});

const OAUTH_KEYS = ["grant_type", "client_id", "client_secret", "refresh_token", "scope"];
const oauthParameter = z.string().refine((name) => !OAUTH_KEYS.includes(name), "belongs in `oauth` itself");

const OAuth = z.strictObject({
  token_url: safeUrl,
  client_id: template,
  client_secret: template.optional(),
  refresh_token: reference
    .refine(({ part }) => part === "password" || typeof part === "object", "must be a password or a field")
    .optional(),
  scope: plainText.optional(),
  grant_type: plainText.optional(),
  params: z.record(oauthParameter, template).default({}),
  client_auth: z.enum(["basic", "body"]).default("basic"),
});

function compiles(pattern: string): boolean {
  try {
    wholeMatch(pattern);
    return true;
  } catch {
    return false;
  }
}

const pattern = z.string().refine(compiles, "is not a JavaScript regular expression");

const common = {
  description: z.string().default(""),
  timeout_seconds: z.number().positive().max(MAX_SECONDS).optional(),
  ask: z.boolean().default(false),
  save: z.strictObject({ from: pointer, to: reference, pattern: pattern.optional() }).optional(),
};

const HttpGrant = z
  .strictObject({
    ...common,
    base_url: baseUrl,
    methods: nonEmptyList(method).default(["GET"]),
    headers: z.record(headerName, template).default({}),
    basic: z.strictObject({ username: template, password: template }).optional(),
    query: z.record(z.string(), template).default({}),
    json: z.record(z.string(), jsonTemplate).optional(),
    oauth: OAuth.optional(),
    allow_headers: z.array(headerName).default([]),
    ca_file: path.optional(),
  })
  .superRefine(({ headers, basic, oauth, allow_headers }, context) => {
    const setByGrant = Object.keys(headers).map((name) => name.toLowerCase());
    if (basic) setByGrant.push("authorization");
    if (oauth) setByGrant.push("authorization");
    if (new Set(setByGrant).size < setByGrant.length) {
      refuse(context, "headers", "sets a header twice, or beside `basic` or `oauth`");
    }
    if (allow_headers.some((name) => setByGrant.includes(name.toLowerCase()))) {
      refuse(context, "allow_headers", "lists a header that the grant sets itself");
    }
  });

/** Whether neither a parameter nor the working folder can change which program this is. */
function isFixedProgram(program: string): boolean {
  if (program === "" || program.includes("{{")) return false;
  return program.startsWith("/") || program.startsWith("~/") || !program.includes("/");
}

function placeholdersIn(argument: string): string[] {
  return [...argument.matchAll(PLACEHOLDER)].map(([, name]) => name).filter((name) => name !== undefined);
}

const CommandGrant = z
  .strictObject({
    ...common,
    argv: nonEmptyList(plainText),
    params: z.record(z.string(), pattern).default({}),
    env: z.record(z.string().regex(VARIABLE_NAME, "is not a variable's name"), template).default({}),
    stdin: template.optional(),
    files: z.record(z.string().regex(PLACEHOLDER_NAME, "is not a valid name"), template).default({}),
    env_file: parsedBy(parseEnvReference).optional(),
    cwd: path.prefault("~"),
  })
  .superRefine(({ argv, params, files, save }, context) => {
    if (!isFixedProgram(argv[0])) {
      refuse(context, "argv", "must start with a fixed program: an absolute path, or a name on PATH");
    }
    const used = argv.flatMap(placeholdersIn);
    for (const name of used) {
      const isDeclaredOnce = Object.hasOwn(params, name) !== Object.hasOwn(files, name);
      if (!isDeclaredOnce) refuse(context, "argv", `uses {{${name}}}, which either params or files must declare`);
    }
    if (save && Object.keys(params).length > 0) refuse(context, "params", "cannot be used together with `save`");
    for (const name of Object.keys(params)) {
      if (!used.includes(name)) refuse(context, "params", `declares ${name}, which argv does not use`);
    }
  });

/** The schema of a whole file. In its paths, `~` stands for `home`. */
export function grantsSchema(home: string): z.ZodType<GrantsFile> {
  const expand = (given: string): string => (startsAtHome(given) ? expandPath(given, home) : given);
  const http = HttpGrant.transform((grant) => ({ ...grant, ca_file: grant.ca_file && expand(grant.ca_file) }));
  const command = CommandGrant.transform((grant): CommandGrant => {
    const [program, ...args] = grant.argv;
    return { ...grant, argv: [expand(program), ...args], cwd: expand(grant.cwd) };
  });
  return z.strictObject({
    http: z.record(z.string(), http).default({}),
    command: z.record(z.string(), command).default({}),
  });
}

export type GrantsFile = { http: Record<string, HttpGrant>; command: Record<string, CommandGrant> };
export type Grant = HttpGrant | CommandGrant;
export type OAuth = z.output<typeof OAuth>;
export type HttpGrant = z.output<typeof HttpGrant>;
export type CommandGrant = z.output<typeof CommandGrant>;
