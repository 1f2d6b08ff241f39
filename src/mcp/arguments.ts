import * as z from "zod";
import { invalid, type PassError, tooLarge } from "../system/errors.ts";
import { MIB } from "../system/text.ts";
import type { Tool } from "./tool.ts";

export type Arguments = Record<string, unknown>;

function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  if (Array.isArray(value)) return value.flatMap(stringsIn);
  return typeof value === "object" && value ? Object.entries(value).flatMap(stringsIn) : [];
}

function checkText(key: string, value: unknown): void {
  const strings = stringsIn(value);
  if (strings.reduce((size, text) => size + Buffer.byteLength(text), 0) > MIB) {
    throw tooLarge(`\`${key}\` is larger than 1 MiB.`, "Send less.");
  }
  if (strings.some((text) => /[\0\p{Cs}]/u.test(text)))
    throw invalid(`\`${key}\` holds a NUL or half a surrogate pair.`, `Send text.`);
  if (!["body", "value", "fields", "set"].includes(key) && strings.some((text) => /[\r\n]/.test(text))) {
    throw invalid(`\`${key}\` holds a line break.`, "Only a `body` or a field's value may.");
  }
}

/** The messages name only our own keys: an unknown key, like any value, may be a secret in the wrong place. */
function explain(tool: Tool, { issues: [issue] }: z.ZodError): PassError {
  const known = Object.keys(tool.input).join(", ") || "none";
  if (!issue || issue.code === "unrecognized_keys")
    return invalid("There is an unknown argument.", `${tool.name} takes: ${known}.`);
  const subject = `${issue.path.length > 1 ? "An item of " : ""}\`${String(issue.path[0])}\``;
  return invalid(`${subject} is missing or wrong (${issue.message}).`, `Correct it.`);
}

/** Some clients must fill in every argument, and send null or "" for one that they mean to leave out. */
function isLeftOut(tool: Tool, key: string, value: unknown): boolean {
  const schema = Object.hasOwn(tool.input, key) ? tool.input[key] : undefined;
  if (!schema) return false;
  const isOptional = z.safeParse(schema, undefined).success;
  return value === null || (value === "" && isOptional);
}

export function parseArguments(tool: Tool, given: Arguments): Arguments {
  const present = Object.entries(given).filter(([key, value]) => !isLeftOut(tool, key, value));
  const parsed = tool.schema.safeParse(Object.fromEntries(present), { jitless: true });
  if (!parsed.success) throw explain(tool, parsed.error);
  for (const [key, value] of present) {
    // zod drops this key without a word, and the call would report what it did not do.
    if (value instanceof Object && Object.hasOwn(value, "__proto__")) {
      throw invalid(`\`${key}\` cannot have the key __proto__.`);
    }
    checkText(key, value);
  }
  return parsed.data;
}
