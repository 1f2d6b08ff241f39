// Two pages are made from the source. `npm run docs` writes them, and this fails while they are out of date.
import { existsSync, globSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { listing, TOOLS } from "../src/mcp/catalogue.ts";
import { bulleted, JOBS, numbered, RULES } from "../src/mcp/guidance.ts";
import { EFFECTS } from "../src/mcp/tool.ts";
import { ERROR_CODES } from "../src/system/errors.ts";
import { World } from "./support/world.js";

const ROOT = join(import.meta.dirname, "..");
const GENERATED = "<!-- Made by `npm run docs`. Edit the source, not this page. -->";
const read = (path) => readFileSync(join(ROOT, path), "utf8");
const code = (text) => `\`${text}\``;

function typeOf({ type, items, minimum, maximum, properties, enum: values }) {
  if (values) return values.map(code).join(" or ");
  if (type === "array") return items.enum ? `list of ${typeOf(items)}` : `list of ${items.type}s`;
  if (type === "integer") return maximum ? `${minimum} to ${maximum}` : `${minimum} or more`;
  if (properties) return `{${Object.keys(properties).map(code).join(", ")}}`;
  return type === "object" ? "map of strings" : type;
}

function keysOf({ properties, required = [] }) {
  const keys = Object.entries(properties).filter(([key]) => !["warnings", "sensitive"].includes(key));
  return keys.map(([key, schema]) => {
    const inner = [schema, schema.items, ...(schema.anyOf ?? [])].find((each) => each?.properties);
    return `${code(key)}${required.includes(key) ? "" : "?"}${inner ? ` {${keysOf(inner).join(", ")}}` : ""}`;
  });
}

function section(tool) {
  const { name, description, inputSchema, outputSchema, _meta } = listing(tool);
  const rows = Object.entries(inputSchema.properties).map(([key, schema]) => {
    const fallback = "default" in schema ? code(JSON.stringify(schema.default)) : "";
    return `| ${code(key)} | ${typeOf(schema)} | ${inputSchema.required?.includes(key) ? "required" : fallback} | ${schema.description ?? ""} |`;
  });
  const { gate } = EFFECTS[tool.effect];
  const place = ["fills", "saves"].includes(tool.effect) ? " Only with [the browser](browser.md)." : "";
  const condition = ["http", "command"].includes(gate)
    ? ` Listed when there is a grant of kind ${code(gate)}.`
    : ` Needs the ${gate} gate.`;
  return [
    `### ${name}`,
    `${description}${gate ? condition : ""}${place}${_meta?.sensitive ? " Sensitive." : ""}`,
    ...(rows.length > 0 ? [["| Argument | Type | Default | |", "|---|---|---|---|", ...rows].join("\n")] : []),
    `Result: ${keysOf(outputSchema).join(", ")}.`,
  ].join("\n\n");
}

test("docs/tools.md follows the declarations", async () => {
  const page = `${GENERATED}

# Tools and error codes

A success is \`structuredContent\` and the same JSON as text. Any result may have \`warnings\`, and one that holds a secret
has \`sensitive: true\`. Below, \`?\` marks a key that is not always there. A failure is \`isError\` with the text
\`code: message\`, and leaves the store as it was. [The store](store.md) has the rules for names,
entries and changes.

## Tools

${TOOLS.map(section).join("\n\n")}

## Error codes

| Code | Meaning |
|---|---|
${Object.entries(ERROR_CODES)
  .map(([name, meaning]) => `| ${code(name)} | ${meaning} |`)
  .join("\n")}
`;
  await expect(page).toMatchFileSnapshot("../docs/tools.md");
});

test("docs/system-prompt.md follows the prompts", async () => {
  const jobs = (kind) =>
    Object.values(JOBS)
      .map((job) => `### ${job.title}\n\n${numbered(job[kind]("the site"))}`)
      .join("\n\n");
  const page = `${GENERATED}

# Guidance for a system prompt

The server offers these three jobs as the prompts \`login\`, \`signup\` and \`rotate\`. For a host that does not show prompts,
paste the rules, and the one of the two sections after them that fits your set-up, into the agent's instructions.

## Rules

${bulleted(RULES)}

## With this server's own browser

${jobs("unseen")}

## With another browser tool

${jobs("steps")}
`;
  await expect(page).toMatchFileSnapshot("../docs/system-prompt.md");
});

test("every setting is documented", () => {
  const variables = read("src/system/settings.ts").match(/\b(PASS_MCP|PASSWORD_STORE)_\w+/g);
  expect(variables.filter((variable) => !read("docs/settings.md").includes(code(variable)))).toEqual([]);
});

test("every link leads somewhere", () => {
  const pages = [
    "README.md",
    "SECURITY.md",
    "CHANGELOG.md",
    ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`),
  ];
  const anchorsOf = (path) =>
    read(path)
      .match(/(?<=^#+ ).*/gm)
      .map((title) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-"),
      );
  const links = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)/g)].map(([, to, anchor]) => [
      to ? join(dirname(page), to) : page,
      anchor,
    ]),
  );
  expect(links).not.toEqual([]);
  expect(
    links.filter(([path, anchor]) => !existsSync(join(ROOT, path)) || (anchor && !anchorsOf(path).includes(anchor))),
  ).toEqual([]);
});

test("the grants in docs/handoff.md can be pasted", async () => {
  const examples = [...read("docs/handoff.md").matchAll(/```toml\n(.*?)```/gs)].map(([, toml]) => toml);
  const world = new World();
  const { grants } = await (await world.serve(world.grants(examples.join("\n")))).ok("store_info");
  expect(grants).toHaveLength(9);
});

test("the auditor's list gives its true length, within a twentieth", () => {
  const [, table, stated] = /must read\n(.*)That is about ([\d,]+) lines/s.exec(
    readFileSync(join(ROOT, "docs/architecture.md"), "utf8"),
  );
  const patterns = [...table.matchAll(/`(.+?)`/g)].map(([, path]) =>
    join(ROOT, "src", path.replace(/\/$/, "/**/*.ts")),
  );
  for (const pattern of patterns) expect(globSync(pattern), pattern).not.toEqual([]);
  const lines = globSync(patterns).reduce((sum, file) => sum + readFileSync(file, "utf8").split("\n").length - 1, 0);
  expect(lines / Number(stated.replace(",", ""))).toBeCloseTo(1, 1);
});
