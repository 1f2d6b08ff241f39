import type { CallToolResult } from "@modelcontextprotocol/server";
import type { App } from "../app.ts";
import { isValidName } from "../entry/names.ts";
import { type Call, type CallRecord, newRecord } from "../system/call.ts";
import { type PassError, tooLarge, toPassError } from "../system/errors.ts";
import { MIB, sha256 } from "../system/text.ts";
import { OUTCOME_KEYS, type Outcome } from "../vault/results.ts";
import { type Arguments, parseArguments } from "./arguments.ts";
import { EFFECTS, type Effect, holdsSecret, SECRET_KEYS, type Tool } from "./tool.ts";

export type Request = Omit<Call, "warn" | "record"> & { client?: string | undefined };
type Result = Record<string, unknown>;

/** Clients close the connection on a message of 10 MiB. */
const MAX_MESSAGE_BYTES = 9.9 * MIB;

function asName(value: unknown): string | undefined {
  return typeof value === "string" && isValidName(value.replace(/\/$/, "")) ? value : undefined;
}

function keysOf(value: unknown): string[] {
  return value instanceof Object && !Array.isArray(value) ? Object.keys(value) : [];
}

/** What the audit log gets of a call's arguments. It picks by key, so that no value, body, query or pattern slips in. */
function recordOf({ grants }: App, tool: Tool, given: Arguments): Partial<CallRecord> {
  const args = Object.fromEntries(Object.entries(given).filter(([key]) => Object.hasOwn(tool.input, key)));
  const named = [args.field, keysOf(args.set), keysOf(args.fields), args.unset].flat();
  const fields = named.filter((key) => typeof key === "string").filter((key) => key.length <= 64);
  return {
    action: tool.name,
    name: asName(args.name ?? args.src ?? args.target ?? args.subfolder) ?? null,
    dst: asName(args.dst),
    fields: fields.length > 0 ? fields.slice(0, 100) : undefined,
    grant: grants.describe().find(({ name }) => name === args.grant)?.name,
  };
}

/** A model may write the same arguments in another order. */
function fingerprintOf(tool: Tool, args: Arguments): string {
  const withSortedKeys = (_key: string, value: unknown): unknown =>
    keysOf(value).length > 0 ? sortedByKey(value as Arguments) : value;
  return sha256(JSON.stringify([tool.name, args], withSortedKeys));
}

function sortedByKey(object: Arguments): Arguments {
  return Object.fromEntries(Object.entries(object).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** What the audit log gets of a result. */
function outcomeOf(result: Result): Outcome {
  const nameKeys = ["name", "dst"].filter((key) => asName(result[key]) !== undefined);
  const keys = [...nameKeys, ...OUTCOME_KEYS.filter((key) => key in result)];
  return Object.fromEntries(keys.map((key) => [key, result[key]]));
}

/** The only object that a tool with this effect is given. `tool()` has checked its `run` against that type. */
function capabilitiesFor({ vault, grants, browser }: App, effect: Effect, call: Call): unknown {
  switch (effect) {
    case "requests":
    case "runs":
      return grants;
    case "fills":
    case "saves":
      return browser;
    default:
      return vault.operations(effect, call);
  }
}

function success(result: Result, isSensitive: boolean, warnings: string[]): CallToolResult {
  const content = { ...result };
  if (isSensitive) content.sensitive = true;
  if (warnings.length > 0) content.warnings = [...new Set([result.warnings ?? [], warnings].flat())];
  const text = JSON.stringify(content);
  // The message holds the result twice: as structured content, and as a JSON string.
  if (Buffer.byteLength(text) + Buffer.byteLength(JSON.stringify(text)) > MAX_MESSAGE_BYTES) {
    throw tooLarge("The result does not fit in one message.", "Ask for less, such as one line or a smaller page.");
  }
  return { content: [{ type: "text", text }], structuredContent: content };
}

/** Not JSON, which some hosts take for structured content and then drop. */
export function failure({ code, message }: PassError): CallToolResult {
  return { isError: true, content: [{ type: "text", text: `${code}: ${message}` }] };
}

/**
 * A call of a tool that is not ours. Undefined, but logged all the same, unless the browser's server has it and it is
 * served. Of its arguments, only an origin and the names of files are logged.
 */
export async function forwardTool(
  { vault, browser }: App,
  name: string,
  args: Arguments,
  { client = "an unnamed client", ...request }: Request,
): Promise<CallToolResult | undefined> {
  const record = newRecord(client.slice(0, 100), /^[A-Za-z_-]{1,64}$/.test(name) ? name : "an unknown tool");
  const tool = browser?.servedTool(name);
  if (!browser || !tool) {
    vault.audit.endInFailure(record, "not_found");
    return undefined;
  }
  let result: CallToolResult;
  try {
    vault.audit.require();
    result = await browser.forward(name, tool, args, { ...request, record, warn() {} });
  } catch (thrown) {
    const error = toPassError(thrown);
    vault.audit.endInFailure(record, error.code);
    return failure(error);
  }
  try {
    vault.audit.end(record, { ok: !result.isError });
  } catch {
    // It has happened by now, and no secret leaves with it.
  }
  return result;
}

/** Every call of every tool of ours goes through here: gate, arguments, run, audit, result. */
export async function callTool(
  app: App,
  tool: Tool,
  given: Arguments,
  { client = "an unnamed client", ...request }: Request,
): Promise<CallToolResult> {
  const warnings: string[] = [];
  const record = { ...newRecord(client.slice(0, 100)), ...recordOf(app, tool, given) };
  const call: Call = { ...request, record, warn: (message) => void warnings.push(message) };
  const { vault, grants } = app;
  const { effect } = tool;
  const { gate } = EFFECTS[effect];
  let result: Result;
  let answer: CallToolResult;
  try {
    call.signal.throwIfAborted();
    if (gate) vault.gates.check(gate);
    const args = parseArguments(tool, given);
    call.fingerprint = fingerprintOf(tool, args);
    result = await tool.run(args, capabilitiesFor(app, effect, call) as never, { grants, call });
    const wasEntryShown = record.names !== undefined && record.to === undefined;
    answer = success(result, holdsSecret(tool, result) || wasEntryShown, warnings);
  } catch (thrown) {
    const error = toPassError(call.signal.aborted ? call.signal.reason : thrown);
    // A malformed field name may be a secret in the wrong place.
    if (error.code === "invalid_argument") record.fields = undefined;
    vault.audit.endInFailure(record, error.code);
    return failure(error);
  }
  try {
    vault.audit.end(record, outcomeOf(result));
    return answer;
  } catch (thrown) {
    // No secret leaves without its line, yet what has happened is never reported as a failure.
    const error = toPassError(thrown);
    if (effect === "shows" || result.simulated) return failure(error);
    const harmless = Object.entries(result).filter(([key]) => !SECRET_KEYS.includes(key));
    return success(Object.fromEntries(harmless), false, [...warnings, error.message]);
  }
}
