// OpenAI's Chat Completions API.
import { textOf } from "../model.js";

export const path = /^\/v1\/chat\/completions$/;

export function tools(request) {
  return (request.tools ?? []).map((definition) => ({ name: definition.function.name, definition }));
}

export function results(request) {
  return request.messages.filter((message) => message.role === "tool").map((message) => textOf(message.content));
}

export function events(call) {
  if (!call) return [{ choices: [{ index: 0, delta: { content: "Done." }, finish_reason: "stop" }] }];
  const invocation = { name: call.tool.name, arguments: JSON.stringify(call.input) };
  const delta = { tool_calls: [{ index: 0, id: call.id, type: "function", function: invocation }] };
  return [{ choices: [{ index: 0, delta, finish_reason: "tool_calls" }] }];
}
