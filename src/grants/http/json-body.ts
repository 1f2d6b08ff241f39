// Adds the keys of a grant's `json` table to the body that the model wrote.
import type { Template } from "../../references/references.ts";
import type { Resolver } from "../../references/resolver.ts";
import { invalid } from "../../system/errors.ts";
import { fold } from "../../system/text.ts";
import type { JsonTemplate } from "../schema.ts";

/** A reviver that keeps each number as it was written, since parsing would round a long one. */
function keepDigits(_key: string, value: unknown, context?: { source: string }): unknown {
  return typeof value === "number" && context ? JSON.rawJSON(context.source) : value;
}

export function isJson(body: string): boolean {
  try {
    JSON.parse(body);
    return true;
  } catch {
    return false;
  }
}

/** Throws `invalid_argument` unless the body is a JSON object. */
export function parseJsonObject(body: string): object {
  try {
    const parsed: unknown = JSON.parse(body, keepDigits);
    // Not `typeof`: a bare number has become a raw JSON object, which has no prototype.
    if (parsed instanceof Object && !Array.isArray(parsed)) return parsed;
  } catch {
    // Refused below, like any other body that is no object.
  }
  throw invalid("This grant adds to the body, which must be a JSON object.");
}

/** The whole body is encoded as JSON later, so `| json` would encode a value twice. */
function withoutJsonEncoding(template: Template): Template {
  return template.map((piece) => {
    if (typeof piece === "string" || piece.encoding !== "json") return piece;
    return { ...piece, encoding: "raw" };
  });
}

function renderJson(value: JsonTemplate, resolver: Resolver): unknown {
  if (typeof value !== "object") return value;
  if ("text" in value) return resolver.render(withoutJsonEncoding(value.text));
  if ("list" in value) return value.list.map((item) => renderJson(item, resolver));
  return Object.fromEntries(Object.entries(value.table).map(([key, item]) => [key, renderJson(item, resolver)]));
}

/** The grant's keys replace the model's, in any letter case. */
export function mergeJsonBody(body: string, table: Record<string, JsonTemplate>, resolver: Resolver): string {
  const grantKeys = new Set(Object.keys(table).map(fold));
  const fromModel = Object.entries(parseJsonObject(body)).filter(([key]) => !grantKeys.has(fold(key)));
  const fromGrant = Object.entries(table).map(([key, value]) => [key, renderJson(value, resolver)]);
  return JSON.stringify(Object.fromEntries([...fromModel, ...fromGrant]));
}
