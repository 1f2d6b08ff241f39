import type { Tool as Listing } from "@modelcontextprotocol/server";
import * as z from "zod";
import type { App } from "../app.ts";
import type { GrantSummary } from "../grants/messages.ts";
import { EFFECTS, holdsSecret, type Tool, texts, yesNo } from "./tool.ts";
import { browseTools } from "./tools/browse.ts";
import { browserTools } from "./tools/browser.ts";
import { gitTools } from "./tools/git.ts";
import { grantTools } from "./tools/grants.ts";
import { organiseTools } from "./tools/organise.ts";
import { readTools } from "./tools/read.ts";
import { writeTools } from "./tools/write.ts";

export const TOOLS = [browseTools, readTools, writeTools, organiseTools, gitTools, grantTools, browserTools].flat();

/** Also one whose gate is closed, so that a call of it gets the right error. */
export function toolNamed({ browser }: App, name: string): Tool | undefined {
  return TOOLS.find((tool) => tool.name === name && (browser || !browserTools.includes(tool)));
}

/** Where every entry is sealed, these could only answer `sealed`. */
const NEED_UNSEALED_ENTRY = new Set(["show", "show_login", "otp", "otp_uri", "grep"]);

function isOfUse({ vault, browser }: App, tool: Tool): boolean {
  const { gate } = EFFECTS[tool.effect];
  if (gate && !vault.gates.isOpen(gate)) return false;
  // git names every entry.
  if (gitTools.includes(tool)) return vault.servesWholeStore;
  if (browserTools.includes(tool)) return browser !== undefined;
  return !(vault.sealsEverything && NEED_UNSEALED_ENTRY.has(tool.name));
}

/** The tools that can do their job under these settings. A model pays for each in every turn. */
export function listedTools(app: App): Tool[] {
  return TOOLS.filter((tool) => isOfUse(app, tool));
}

function describeGrant({ name, description, methods = [], destination, params = {} }: GrantSummary): string {
  const takes = Object.keys(params).length > 0 ? `takes params ${Object.keys(params).join(", ")}` : "";
  const target = [methods.join("/"), destination, takes].filter(Boolean).join(" ");
  return description ? `${name} (${target}: ${description})` : `${name} (${target})`;
}

/** A tool that uses grants names them, so that a model need not look them up first. */
export function withGrants(tool: Tool, { grants }: App): Tool {
  if (tool.effect !== "requests" && tool.effect !== "runs") return tool;
  const kind = tool.effect === "requests" ? "http" : "command";
  const described = grants
    .describe()
    .filter((grant) => grant.kind === kind)
    .map(describeGrant);
  return { ...tool, description: `${tool.description} Grants: ${described.join("; ")}.` };
}

/** Without the keys that say nothing, since a model pays for each of them in every conversation. */
function jsonSchema(schema: z.ZodObject, io: "input" | "output"): Listing["inputSchema"] {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, {
    io,
    override({ jsonSchema: node }) {
      if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
      delete node.propertyNames;
    },
  });
  return rest as Listing["inputSchema"];
}

export function listing(tool: Tool): Listing {
  const { name, title, description, effect, schema, output } = tool;
  const sensitive = holdsSecret(tool, tool.output);
  const added = { warnings: texts.optional(), ...(sensitive && { sensitive: yesNo.optional() }) };
  return {
    name,
    title,
    description,
    inputSchema: jsonSchema(schema, "input"),
    outputSchema: jsonSchema(z.object({ ...added, ...output }), "output"),
    annotations: EFFECTS[effect].hints,
    ...(sensitive && { _meta: { sensitive } }),
  };
}
