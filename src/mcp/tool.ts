import type { ToolAnnotations } from "@modelcontextprotocol/server";
import * as z from "zod";
import type { Browser } from "../browser/browser.ts";
import { MAX_KEY_BYTES } from "../entry/body.ts";
import type { Grants } from "../grants/grants.ts";
import type { Call } from "../system/call.ts";
import { MAX_PASSWORD_LENGTH } from "../system/settings.ts";
import type { Gate } from "../vault/results.ts";
import type { Operations, Effect as VaultEffect } from "../vault/vault.ts";

function hints(has: ("readOnly" | "destructive" | "idempotent" | "openWorld")[]): ToolAnnotations {
  const all = ["readOnly", "destructive", "idempotent", "openWorld"] as const;
  return Object.fromEntries(all.map((hint) => [`${hint}Hint`, has.includes(hint)]));
}

/** What a tool can do to the store or the world. Its gate, its hints and what its `run` can reach all follow. */
export const EFFECTS = {
  inspects: { gate: undefined, hints: hints(["readOnly", "idempotent"]) },
  shows: { gate: undefined, hints: hints(["readOnly", "idempotent"]) },
  unlocks: { gate: undefined, hints: hints(["idempotent"]) },
  changes: { gate: "write", hints: hints(["destructive"]) },
  destroys: { gate: "destructive", hints: hints(["destructive"]) },
  pulls: { gate: "network", hints: hints(["destructive", "idempotent", "openWorld"]) },
  pushes: { gate: "network", hints: hints(["idempotent", "openWorld"]) },
  requests: { gate: "http", hints: hints(["destructive", "openWorld"]) },
  runs: { gate: "command", hints: hints(["destructive", "openWorld"]) },
  fills: { gate: undefined, hints: hints(["destructive", "openWorld"]) },
  saves: { gate: "write", hints: hints(["openWorld"]) },
} satisfies Record<string, { gate: Gate | undefined; hints: ToolAnnotations }>;

export type Effect = keyof typeof EFFECTS;

/** The keys of a result that hold a secret. If a tool's effect is `shows`, its whole result counts as one. */
export const SECRET_KEYS = ["value", "before", "after"];

export function holdsSecret({ effect }: Tool, result: object): boolean {
  return effect === "shows" || SECRET_KEYS.some((key) => key in result);
}

type CapabilitiesByEffect = { [E in VaultEffect]: Operations<E> } & {
  requests: Pick<Grants, "request">;
  runs: Pick<Grants, "run">;
  fills: Pick<Browser, "fillLogin" | "fillCode">;
  saves: Pick<Browser, "saveFromPage">;
};

/** All that a tool with this effect gets. */
type Capabilities<E extends Effect> = CapabilitiesByEffect[E];

interface Extras {
  grants: Pick<Grants, "describe">;
  call: Call;
}

interface Declaration<E extends Effect, Input extends z.ZodRawShape, Output extends z.ZodRawShape> {
  name: string;
  title: string;
  description: string;
  effect: E;
  input: Input;
  output: Output;
  run(
    args: z.output<z.ZodObject<Input>>,
    vault: Capabilities<E>,
    extras: Extras,
  ): Promise<z.output<z.ZodObject<Output>>>;
}

export type Tool = Declaration<Effect, z.ZodRawShape, z.ZodRawShape> & { schema: z.ZodObject };

/** Checks `run` against its effect and both schemas, then forgets their types so that tools can share a list. */
export function tool<E extends Effect, I extends z.ZodRawShape, O extends z.ZodRawShape>(
  it: Declaration<E, I, O>,
): Tool {
  return { ...it, schema: z.strictObject(it.input) } as unknown as Tool;
}

export const text = z.string();
export const texts = z.array(text);
export const yesNo = z.boolean();
export const number = z.number();
export const off = yesNo.default(false);
export const entryName = text.describe("Entry name, as list gives it");
export const subfolder = text.default("").describe("Only under this folder");
export const fieldName = text.min(1).max(MAX_KEY_BYTES).describe("Field name, in any case");
export const passwordRules = text
  .max(2000)
  .optional()
  .describe("As in HTML's passwordrules: `maxlength: 16; required: digit; required: [!#$]; allowed: lower, upper`");
export const passwordLength = z.int().min(1).max(MAX_PASSWORD_LENGTH);
