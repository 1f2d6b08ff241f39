// Anthropic's Messages API.
import { textOf } from "../model.js";

export const path = /^\/v1\/messages(\?|$)/;

export function tools(request) {
  return (request.tools ?? []).map((definition) => ({ name: definition.name, definition }));
}

export function results(request) {
  const blocks = request.messages.flatMap((message) => message.content);
  return blocks.filter((block) => block.type === "tool_result").map((block) => textOf(block.content));
}

export function events(call) {
  const usage = { input_tokens: 1, output_tokens: 1 };
  const block = call ? { type: "tool_use", id: call.id, name: call.tool.name, input: {} } : { type: "text", text: "" };
  const delta = call
    ? { type: "input_json_delta", partial_json: JSON.stringify(call.input) }
    : { type: "text_delta", text: "Done." };
  const message = { id: `msg_${call?.id}`, type: "message", role: "assistant", model: "scripted", content: [], usage };
  return [
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
    { type: "message_stop" },
  ];
}
