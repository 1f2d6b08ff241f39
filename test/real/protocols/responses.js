// OpenAI's Responses API.
import { textOf } from "../model.js";

export const path = /^\/v1\/responses$/;

export function tools(request) {
  const namespaces = (request.tools ?? []).filter((tool) => tool.type === "namespace");
  return namespaces.flatMap(({ name: namespace, tools: members }) =>
    members.map((definition) => ({ name: `${namespace}__${definition.name}`, namespace, definition })),
  );
}

export function results(request) {
  return request.input.filter((item) => item.type === "function_call_output").map((item) => textOf(item.output));
}

function itemFor(call) {
  if (!call) return { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] };
  const { namespace, definition } = call.tool;
  const input = JSON.stringify(call.input);
  return { type: "function_call", call_id: call.id, namespace, name: definition.name, arguments: input };
}

export function events(call) {
  const response = { id: `resp_${call?.id}` };
  return [
    { type: "response.created", response },
    { type: "response.output_item.done", item: itemFor(call) },
    { type: "response.completed", response },
  ];
}
