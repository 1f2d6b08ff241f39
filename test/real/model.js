import { destination } from "../support/destination.js";

/** The name of one of our tools, after the prefix that each host gives it. */
const OUR_TOOL = /^(?:mcp_+)?pass_+(.+)/;

/** Our tools in a request, by their own names. */
export function ourTools(protocol, request) {
  const named = protocol.tools(request).map((tool) => [OUR_TOOL.exec(tool.name)?.[1], tool]);
  return new Map(named.filter(([name]) => name !== undefined));
}

/**
 * A model on loopback that makes these calls, each `[tool, arguments]`, one to a turn, and then ends.
 * `requests` holds all that the host sent it.
 *
 * A protocol has `tools(request)` and `results(request)`, which read a request, and `events(call, request)`: the
 * stream that makes a call, or that ends the turn if there is none.
 */
export async function scriptedModel(protocol, calls) {
  const turns = [];
  function answer(url, response) {
    if (!protocol.path.test(url)) return response.writeHead(404).end();
    const request = JSON.parse(server.requests.at(-1).body);
    const tools = ourTools(protocol, request);
    // Hosts also ask for titles and summaries, with no tools.
    if (tools.size > 0) turns.push(request);
    const step = protocol.results(request).length;
    const [name, input] = calls[step] ?? [];
    const call = tools.has(name) ? { id: `call_${step}`, tool: tools.get(name), input } : undefined;
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of protocol.events(call, request)) {
      if (event.type) response.write(`event: ${event.type}\n`);
      response.write(`data: ${JSON.stringify(event)}\n\n`);
    }
    return response.end();
  }
  const server = await destination(({ url }, response) => {
    try {
      answer(url, response);
    } catch (error) {
      // A host prints this and stops, where it would wait for minutes for no answer.
      response.writeHead(400).end(error.stack);
    }
  });
  return { url: server.url, requests: server.requests, turns };
}

/** The text of a tool's result, which is a string or a list of parts. */
export function textOf(content) {
  return typeof content === "string" ? content : content.map((part) => part.text).join("\n");
}
