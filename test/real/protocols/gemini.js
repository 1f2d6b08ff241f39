// Google's Gemini API.
export const path = /:streamGenerateContent/;

export function tools(request) {
  const definitions = (request.tools ?? []).flatMap((tool) => tool.functionDeclarations ?? []);
  return definitions.map((definition) => ({ name: definition.name, definition }));
}

export function results(request) {
  const parts = request.contents.flatMap((content) => content.parts);
  return parts.flatMap((part) => part.functionResponse ?? []).map(({ response }) => Object.values(response).join("\n"));
}

export function events(call) {
  const part = call ? { functionCall: { id: call.id, name: call.tool.name, args: call.input } } : { text: "Done." };
  return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
}
