import { URI } from "./world.js";

export const entries = {
  "bank/x": `secret-x\nlogin: me\nurl: https://bank.test/in\n${URI}\n`,
  "bank/y": "secret-y\n",
  "web/a": "pw\n",
};
export const SEARCH = { pattern: ".", confirm_decrypt_all: true };
export const ASK_BANK = { PASS_MCP_ASK_PATHS: "bank" };
