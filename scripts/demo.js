// A real MCP client takes `unix-pass-mcp --demo` through a few calls and prints what it gets.
import { styleText } from "node:util";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const paint = (style, text) => (process.stdout.isTTY ? styleText(style, text) : text);
const client = new Client({ name: "demo", version: "1" }, { capabilities: { elicitation: { form: {} } } });
// Stands in for the person, where no dialog does.
let question = "";
client.setRequestHandler("elicitation/create", ({ params }) => {
  question = params.message.split(" What it sees")[0];
  return { action: "decline" };
});
await client.connect(
  new StdioClientTransport({ command: process.execPath, args: ["dist/unix-pass-mcp.cjs", "--demo"] }),
);

async function step(title, name, args, keys) {
  const { content, isError = false } = await client.callTool({ name, arguments: args });
  const result = isError ? /^(?<code>\w+): (?<message>.*)/s.exec(content[0].text).groups : JSON.parse(content[0].text);
  const isRefusal = keys.includes("code") && keys.includes("message");
  if (isError !== isRefusal && name !== "show") throw new Error(`Unexpected answer: ${content[0].text}`);
  console.log(`${paint("bold", title)}\n  ${paint("cyan", `> ${name} ${JSON.stringify(args)}`)}`);
  if (question) console.log(`    ${paint("yellow", `? ${question} Denied.`)}`);
  question = "";
  for (const key of isError || !isRefusal ? keys : ["value"]) {
    const value = String(result[key]).split(". ")[0];
    console.log(`    ${key}: ${paint(isError ? "red" : "green", value)}`);
  }
  console.log();
}

try {
  const name = "web/example.com/alice";
  await step("Find a login", "find", { query: "example.com" }, ["names"]);
  await step("Read it", "show_login", { site: "https://www.example.com/login" }, ["username", "password"]);
  await step("Get a one-time code", "otp", { name }, ["code", "seconds_remaining"]);
  await step("Ask for an entry that needs your approval", "show", { name: "cards/visa" }, ["code", "message"]);
  await step("Reach outside the scope", "show", { name: "bank/savings" }, ["code", "message"]);
  await step("Ask for a sealed token", "show", { name: "api/weather" }, ["code", "message"]);
  await step("Use that token without seeing it", "http_request", { grant: "weather", path: "today" }, [
    "status",
    "body",
  ]);
} finally {
  await client.close();
}
