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

export const PLACEHOLDER = /\{\{\s*([A-Za-z_][\w-]*)\s*\}\}/g;
/** These decide where a request goes and where it ends. */
const ROUTING_HEADERS = /^(host|content-length|transfer-encoding|connection|upgrade)$/i;

const text = z.string().refine((value) => !value.includes("\0"), "must not hold a NUL");
const plainText = text.refine((value) => !value.includes(SCHEME), "must not hold a reference, which others would see");
const path = plainText.regex(/^(\/|~\/|~$)/, "must be an absolute path, or start with ~/");
const token = z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "is not a valid name");
const headerName = token.refine((name) => !ROUTING_HEADERS.test(name), "is a header that cannot be set");

/** Text that `parse` reads, or says what is wrong with. */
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
  const isLoopback =
    hostname === "localhost" || hostname === "[::1]" || (isIPv4(hostname) && hostname.startsWith("127."));
  return protocol === "https:" || (protocol === "http:" && isLoopback);
}

const safeUrl = plainText
  .refine((value) => URL.canParse(value), { error: "is not a URL, or has a reference outside its path", abort: true })
  .transform((value) => new URL(value))
  .refine(isSafeBase, "must be https, or http on loopback")
  .refine((url) => !(url.username || url.password || url.search || url.hash), "must have no user, query or fragment");

const baseUrl = template.transform((pieces, context) => {
  const { data: url, error } = safeUrl.safeParse(
    pieces.map((piece) => (typeof piece === "string" ? piece : SECRET_IN_URL)).join(""),
  );
  const references = referencesIn([pieces]);
  if (url?.pathname.split(SECRET_IN_URL).length === references.length + 1) return { url, references };
  context.addIssue(error?.issues[0]!.message ?? "has a reference outside its path");
  return z.NEVER;
});

const OAuth = z.strictObject({
  token_url: safeUrl,
  client_id: template,
  client_secret: template.optional(),
  refresh_token: reference
    .refine(({ part }) => part === "password" || typeof part === "object", "must be a password or a field")
    .optional(),
  scope: plainText.optional(),
  client_auth: z.enum(["basic", "body"]).default("basic"),
});

function compiles(pattern: string): boolean {
  try {
    return Boolean(wholeMatch(pattern));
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
    methods: z
      .array(token.toUpperCase().refine((method) => method !== "CONNECT", "cannot be granted"))
      .min(1)
      .default(["GET"]),
    headers: z.record(headerName, template).default({}),
    basic: z.strictObject({ username: template, password: template }).optional(),
    query: z.record(z.string(), template).default({}),
    json: z.record(z.string(), jsonTemplate).optional(),
    oauth: OAuth.optional(),
    allow_headers: z.array(headerName).default([]),
    ca_file: path.optional(),
  })
  .superRefine(({ headers, basic, oauth, allow_headers }, context) => {
    const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
    const own = [...Object.keys(headers), ...[basic, oauth].filter(Boolean).map(() => "authorization")].map((name) =>
      name.toLowerCase(),
    );
    if (new Set(own).size < own.length) refuse("headers", "sets a header twice, or beside `basic` or `oauth`");
    if (allow_headers.some((name) => own.includes(name.toLowerCase()))) {
      refuse("allow_headers", "lists a header that the grant sets itself");
    }
  });

const CommandGrant = z
  .strictObject({
    ...common,
    argv: z.array(plainText).min(1),
    params: z.record(z.string(), pattern).default({}),
    env: z.record(z.string().regex(/^[A-Za-z_]\w*$/, "is not a variable's name"), template).default({}),
    stdin: template.optional(),
    files: z.record(z.string().regex(/^[A-Za-z_][\w-]*$/, "is not a valid name"), template).default({}),
    env_file: parsedBy(parseEnvReference).optional(),
    cwd: path.prefault("~"),
  })
  .superRefine(({ argv, params, files, save }, context) => {
    const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
    const [program = ""] = argv;
    if (program.includes("{{") || !/^(~?\/|[^/]+$)/.test(program)) {
      refuse("argv", "must start with a fixed program: an absolute path, or a name on PATH");
    }
    const used = argv.flatMap((argument) => [...argument.matchAll(PLACEHOLDER)].map(([, name]) => name!));
    for (const name of used)
      if (Object.hasOwn(params, name) === Object.hasOwn(files, name))
        refuse("argv", `uses {{${name}}}, which either params or files must declare`);
    if (save && Object.keys(params).length > 0) refuse("params", "cannot stand beside `save`");
    for (const name of Object.keys(params))
      if (!used.includes(name)) refuse("params", `declares ${name}, which argv does not use`);
  });

/** The schema of a whole file. In its paths, `~` stands for `home`. */
export function grantsSchema(home: string): z.ZodType<GrantsFile> {
  const expand = (given: string): string => (/^~(\/|$)/.test(given) ? expandPath(given, home) : given);
  const http = HttpGrant.transform((grant) => ({ ...grant, ca_file: grant.ca_file && expand(grant.ca_file) }));
  const command = CommandGrant.transform(({ argv, cwd, ...grant }) => {
    return { ...grant, argv: argv.with(0, expand(argv[0]!)), cwd: expand(cwd) };
  });
  return z.strictObject({
    http: z.record(z.string(), http).default({}),
    command: z.record(z.string(), command).default({}),
  });
}

export type GrantsFile = { http: Record<string, HttpGrant>; command: Record<string, CommandGrant> };
export type OAuth = z.output<typeof OAuth>;
export type HttpGrant = z.output<typeof HttpGrant>;
export type CommandGrant = z.output<typeof CommandGrant>;
