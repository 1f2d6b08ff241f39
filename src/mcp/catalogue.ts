import type { Tool as Listing } from "@modelcontextprotocol/server";
import * as z from "zod";
import type { App } from "../app.ts";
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

/** The tools whose gates are open. git names every entry, so its tools are of no use under a scope. */
export function listedTools({ vault, browser }: App): Tool[] {
  const useless = [vault.servesWholeStore ? [] : gitTools, browser ? [] : browserTools].flat();
  const usable = TOOLS.filter((tool) => !useless.includes(tool));
  return usable.filter(({ effect }) => !EFFECTS[effect].gate || vault.gates.isOpen(EFFECTS[effect].gate));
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
