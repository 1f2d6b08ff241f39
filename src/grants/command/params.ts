// The model's only say in a command: values for the {{name}} placeholders in the grant's argv.
import { matchesWhole } from "../../system/patterns.ts";
import { quote } from "../../system/text.ts";
import { notGranted } from "../messages.ts";
import { type CommandGrant, PLACEHOLDER } from "../schema.ts";

const MAX_PARAMETER_LENGTH = 4096;
/** Matches a pattern that starts with a literal dash, or has an alternative that does, such as `-v|-q`. */
const SPELLS_OUT_DASH = /(^|\|)[\^(?:]*\\?-/;

function ownValue(values: Record<string, string>, name: string): string | undefined {
  return Object.hasOwn(values, name) ? values[name] : undefined;
}

/** Replaces each {{name}} that has a value, and leaves the others. */
export function substitute(text: string, values: Record<string, string>): string {
  return text.replace(PLACEHOLDER, (placeholder, name: string) => ownValue(values, name) ?? placeholder);
}

/** The name of the placeholder that an argument starts with, if any. */
function leadingPlaceholder(argument: string): string | undefined {
  const [first] = argument.matchAll(PLACEHOLDER);
  return first?.index === 0 ? first[1] : undefined;
}

/** A pattern such as [a-z-]+ is seldom meant to let the model pass options, so only an explicit dash allows one. */
function refuseOptions({ argv, params: patterns }: CommandGrant, params: Record<string, string>): void {
  for (const argument of argv) {
    if (argument === "--") return;
    const name = leadingPlaceholder(argument);
    if (name === undefined || !substitute(argument, params).startsWith("-")) continue;
    const pattern = ownValue(patterns, name);
    if (pattern === undefined || !SPELLS_OUT_DASH.test(pattern)) {
      throw notGranted(`The parameter ${quote(name)} must not start with "-", or it would be read as an option.`);
    }
  }
}

function describeParams({ params }: CommandGrant): string {
  const described = Object.entries(params).map(([name, pattern]) => `${quote(name)}, matching /${pattern}/`);
  return `This grant takes ${described.join("; ") || "no parameters"}.`;
}

/** Throws `not_granted` unless these are exactly the grant's parameters, and each matches its pattern. */
export function checkParams(grant: CommandGrant, params: Record<string, string>): void {
  for (const name of Object.keys(params)) {
    if (!Object.hasOwn(grant.params, name)) throw notGranted(`There is no such parameter. ${describeParams(grant)}`);
  }
  for (const [name, pattern] of Object.entries(grant.params)) {
    const value = ownValue(params, name);
    if (value === undefined || value.length > MAX_PARAMETER_LENGTH || !matchesWhole(pattern, value)) {
      throw notGranted(`The parameter ${quote(name)} is missing, too long or does not match. ${describeParams(grant)}`);
    }
  }
  refuseOptions(grant, params);
}
