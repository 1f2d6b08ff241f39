// The environment of `run`: our own and the env files, with each reference replaced by its value.
import { readFileSync } from "node:fs";
import { parseEnvFile } from "../../references/env-file.ts";
import {
  hasBareReference,
  parseEnvReference,
  parseTemplate,
  type Reference,
  referencesIn,
  SCHEME,
  type Template,
} from "../../references/references.ts";
import type { Resolver } from "../../references/resolver.ts";
import { toPassError } from "../../system/errors.ts";
import { printable } from "../../system/text.ts";
import { withFile } from "../values.ts";

/** Variables that may hold references, or an entry that is an env file, whose values are taken as they are. */
type Source = { variables: NodeJS.ProcessEnv } | { entry: Reference };

/** What is known before anything is decrypted. */
export interface UnresolvedEnvironment {
  /** A later one wins. */
  sources: Source[];
  /** The variables that hold references. */
  templates: Map<string, Template>;
  references: Reference[];
}

export interface ResolvedEnvironment {
  env: NodeJS.ProcessEnv;
  /** The variables whose values came from the store. */
  fromStore: Map<string, string>;
}

/** Puts the variable's name before any error that `work` throws. */
function forVariable<T>(name: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw toPassError(error).about(`${printable(name)}:`);
  }
}

async function readSource(envFile: string): Promise<Source> {
  if (envFile.startsWith(SCHEME)) return { entry: parseEnvReference(envFile) };
  return { variables: await withFile(envFile, "read", () => parseEnvFile(readFileSync(envFile))) };
}

function templatesIn(variables: NodeJS.ProcessEnv): Map<string, Template> {
  const templates = new Map<string, Template>();
  for (const [name, value = ""] of Object.entries(variables)) {
    const template = forVariable(name, () => parseTemplate(value));
    if (hasBareReference(template)) {
      console.error(`warning: ${printable(name)} has a pass:// outside {{ }}, which is left as it is.`);
    }
    if (referencesIn([template]).length > 0) templates.set(name, template);
  }
  return templates;
}

/** Each of `envFiles` is a path or a reference. Throws if a file cannot be read, or a reference is malformed. */
export async function readEnvironment(envFiles: string[]): Promise<UnresolvedEnvironment> {
  const sources: Source[] = [{ variables: process.env }];
  for (const envFile of envFiles) sources.push(await readSource(envFile));

  const variables: NodeJS.ProcessEnv = {};
  const entries: Reference[] = [];
  for (const source of sources) {
    if ("entry" in source) entries.push(source.entry);
    else Object.assign(variables, source.variables);
  }
  const templates = templatesIn(variables);
  return { sources, templates, references: [...referencesIn([...templates.values()]), ...entries] };
}

export function resolveEnvironment(
  { sources, templates }: UnresolvedEnvironment,
  resolver: Resolver,
): ResolvedEnvironment {
  const merged = new Map<string, { value: string; isFromEntry: boolean }>();
  for (const source of sources) {
    const isFromEntry = "entry" in source;
    const variables = isFromEntry ? resolver.resolveEnvFile(source.entry) : source.variables;
    for (const [name, value = ""] of Object.entries(variables)) merged.set(name, { value, isFromEntry });
  }

  const env: NodeJS.ProcessEnv = {};
  const fromStore = new Map<string, string>();
  for (const [name, { value, isFromEntry }] of merged) {
    const template = isFromEntry ? undefined : templates.get(name);
    const resolved = template ? forVariable(name, () => resolver.render(template)) : value;
    env[name] = resolved;
    if (isFromEntry || template) fromStore.set(name, resolved);
  }
  return { env, fromStore };
}
