// OpenAI's Responses API, as Codex's default models use it: they find tools and call them from a script.
import { textOf } from "../model.js";

export const path = /^\/v1\/responses$/;

const LOOK_UP = "look_up";
const LOOK_UP_SCRIPT = '// @exec: {"max_output_tokens": 100000}\nfor (const tool of ALL_TOOLS) text(tool);';

function outputs(request) {
  return request.input.filter((item) => item.type === "custom_tool_call_output");
}

export function tools(request) {
  const found = outputs(request).find((item) => item.call_id === LOOK_UP)?.output ?? [];
  // The first part says how the script ended.
  const definitions = found.slice(1).map((part) => JSON.parse(part.text));
  return definitions.map((definition) => ({ name: definition.name, definition }));
}

export function results(request) {
  const ours = outputs(request).filter((item) => item.call_id !== LOOK_UP);
  return ours.map((item) => textOf(item.output));
}

function script(id, input) {
  return { type: "custom_tool_call", call_id: id, name: "exec", input };
}

function itemFor(call, request) {
  if (outputs(request).length === 0) return script(LOOK_UP, LOOK_UP_SCRIPT);
  if (call) return script(call.id, `text(await tools.${call.tool.name}(${JSON.stringify(call.input)}));`);
  return { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] };
}

export function events(call, request) {
  const response = { id: `resp_${outputs(request).length}` };
  return [
    { type: "response.created", response },
    { type: "response.output_item.done", item: itemFor(call, request) },
    { type: "response.completed", response },
  ];
}
