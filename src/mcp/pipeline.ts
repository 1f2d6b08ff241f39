import type { CallToolResult } from "@modelcontextprotocol/server";
import type { App } from "../app.ts";
import { isValidName } from "../entry/names.ts";
import type { Call } from "../system/call.ts";
import { type PassError, tooLarge, toPassError } from "../system/errors.ts";
import { MIB } from "../system/text.ts";
import type { AuditRecord } from "../vault/results.ts";
import { type Arguments, parseArguments } from "./arguments.ts";
import { EFFECTS, holdsSecret, SECRET_KEYS, type Tool } from "./tool.ts";

export type Request = Omit<Call, "warn">;
type Result = Record<string, unknown>;

/** Clients close the connection on a message of 10 MiB. */
const MAX_MESSAGE_BYTES = 9.9 * MIB;
const OUTCOMES = "count total checked reencrypted committed simulated status exit_code reason revision".split(" ");

function asName(value: unknown): string | undefined {
  return typeof value === "string" && isValidName(value.replace(/\/$/, "")) ? value : undefined;
}

/** Picks by key, so that a value, a body, a query or a pattern cannot slip in. */
function auditRecord({ grants }: App, tool: Tool, given: Arguments, result: Result, error?: PassError): AuditRecord {
  const args = Object.fromEntries(Object.entries(given).filter(([key]) => Object.hasOwn(tool.input, key)));
  const keysOf = (value: unknown): string[] =>
    value instanceof Object && !Array.isArray(value) ? Object.keys(value) : [];
  const named =
    error?.code === "invalid_argument" ? [] : [args.field, keysOf(args.set), keysOf(args.fields), args.unset];
  const fields = named.flat().filter((key) => typeof key === "string" && key.length <= 64);
  return {
    action: tool.name,
    name: asName(result.name ?? args.name ?? args.src ?? args.target ?? args.subfolder) ?? null,
    ok: !error && result.ok !== false,
    error: error?.code,
    dst: asName(result.dst ?? args.dst),
    fields: fields.length > 0 ? fields.slice(0, 100) : undefined,
    grant: grants.describe().find(({ name }) => name === args.grant)?.name,
    ...Object.fromEntries(OUTCOMES.map((key) => [key, result[key]])),
  };
}

function success(tool: Tool, result: Result, warnings: string[]): CallToolResult {
  const content = { ...result };
  if (holdsSecret(tool, result)) content.sensitive = true;
  if (warnings.length > 0) content.warnings = [...new Set([result.warnings ?? [], warnings].flat())];
  const text = JSON.stringify(content);
  if (text.length > MIB / 4 && Buffer.byteLength(text) + Buffer.byteLength(JSON.stringify(text)) > MAX_MESSAGE_BYTES) {
    throw tooLarge("The result does not fit in one message.", "Ask for less, such as one line or a smaller page.");
  }
  return { content: [{ type: "text", text }], structuredContent: content };
}

function failure({ code, message }: PassError): CallToolResult {
  return { isError: true, content: [{ type: "text", text: JSON.stringify({ error: { code, message } }) }] };
}

/** Every call of every tool goes through here: gate, arguments, run, audit, result. */
export async function callTool(app: App, tool: Tool, given: Arguments, request: Request): Promise<CallToolResult> {
  const warnings: string[] = [];
  const call: Call = { ...request, warn: (message) => void warnings.push(message) };
  const [{ vault, grants }, { effect }] = [app, tool];
  const { gate } = EFFECTS[effect];
  let result: Result;
  let answer: CallToolResult;
  try {
    if (gate) vault.gates.check(gate);
    const args = parseArguments(tool, given);
    if (gate) vault.audit.require();
    const reach = effect === "requests" || effect === "runs" ? undefined : vault.reach(effect, call);
    result = await tool.run(args, reach as never, { grants, call });
    answer = success(tool, result, warnings);
  } catch (thrown) {
    const error = toPassError(call.signal.aborted ? call.signal.reason : thrown);
    try {
      vault.audit.write(auditRecord(app, tool, given, {}, error));
    } catch {}
    return failure(error);
  }
  try {
    vault.audit.write(auditRecord(app, tool, given, result));
    return answer;
  } catch (thrown) {
    // No secret leaves without its line, yet what has happened is never reported as a failure.
    const error = toPassError(thrown);
    if (effect === "shows" || result.simulated) return failure(error);
    const withheld = Object.entries(result).filter(([key]) => !SECRET_KEYS.includes(key));
    return success(tool, Object.fromEntries(withheld), [...warnings, error.message]);
  }
}
