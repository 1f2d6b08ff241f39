// The pinned hosts, by their names in `config`. `start` gives what points one at a model, and says nothing of our server.
import { join } from "node:path";
import * as chat from "./protocols/chat.js";
import * as gemini from "./protocols/gemini.js";
import * as messages from "./protocols/messages.js";
import * as responses from "./protocols/responses.js";

export const HOSTS_FOLDER = join(import.meta.dirname, "../../.hosts");
const KEY = "dummy";
const PROMPT = "Go.";

export const HOSTS = {
  "claude-code": {
    package: "@anthropic-ai/claude-code@2.1.358",
    command: "claude",
    program: `@anthropic-ai/claude-code-linux-${process.arch}/claude`,
    protocol: messages,
    start: (url) => ({
      args: ["--print", PROMPT],
      env: {
        ANTHROPIC_BASE_URL: url,
        ANTHROPIC_API_KEY: KEY,
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
        // Otherwise it sends only the tools' names, and a definition when the model asks for it.
        ENABLE_TOOL_SEARCH: "false",
      },
    }),
  },
  codex: {
    package: "@openai/codex@0.177.4",
    command: "codex",
    program: ".bin/codex",
    protocol: responses,
    start(url) {
      const provider = `{name="scripted",base_url="${url}/v1",wire_api="responses",env_key="MODEL_KEY"}`;
      const settings = [`model_providers.scripted=${provider}`, "model_provider=scripted"];
      // Otherwise it cuts the list of tools that the model asks for.
      settings.push("tool_output_token_limit=100000");
      return {
        args: ["exec", "--skip-git-repo-check", ...settings.flatMap((setting) => ["-c", setting]), PROMPT],
        env: { MODEL_KEY: KEY },
      };
    },
  },
  gemini: {
    package: "@google/gemini-cli@0.72.0",
    command: "gemini",
    program: ".bin/gemini",
    protocol: gemini,
    files: { ".gemini/settings.json": '{ "security": { "auth": { "selectedType": "gemini-api-key" } } }\n' },
    start: (url) => ({
      args: ["--model", "gemini-2.5-pro", "--prompt", PROMPT],
      env: { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: KEY, GEMINI_CLI_TRUST_WORKSPACE: "true" },
    }),
  },
  opencode: {
    package: "opencode-ai@1.19.6",
    command: "opencode",
    program: `opencode-linux-${process.arch}/bin/opencode`,
    protocol: chat,
    start(url) {
      const options = { baseURL: `${url}/v1`, apiKey: KEY };
      const provider = { scripted: { npm: "@ai-sdk/openai-compatible", options, models: { scripted: {} } } };
      return {
        args: ["run", "--pure", "--model", "scripted/scripted", PROMPT],
        env: { OPENCODE_CONFIG_CONTENT: JSON.stringify({ provider }), OPENCODE_DISABLE_MODELS_FETCH: "1" },
      };
    },
  },
};
