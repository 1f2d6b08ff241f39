import { CommandRequest, CommandResult, HttpRequest, HttpResponse } from "../../grants/messages.ts";
import { Asked } from "../../vault/results.ts";
import { entryName, fieldName, off, tool } from "../tool.ts";

export const grantTools = [
  tool({
    name: "http_request",
    title: "Call a granted API",
    description:
      "Sends a request to a destination that the user granted. The server adds the credential and masks it in the answer, so you never see it. Redirects are not followed.",
    effect: "requests",
    input: HttpRequest.shape,
    output: HttpResponse.shape,
    run: (args, grants, { call }) => grants.request(args, call),
  }),
  tool({
    name: "run_command",
    title: "Run a granted command",
    description:
      "Runs a command that the user granted. The server gives it its secret and masks that in the output, so you never see it.",
    effect: "runs",
    input: CommandRequest.shape,
    output: CommandResult.shape,
    run: (args, grants, { call }) => grants.run(args, call),
  }),
  tool({
    name: "ask_secret",
    title: "Have the user type a secret",
    description:
      "The user types a password or a field's value into a dialog or a terminal, and it is saved without passing through the chat. Creates the entry if need be.",
    effect: "changes",
    input: {
      name: entryName,
      field: fieldName.optional(),
      force: off.describe("Replace a value that is already there"),
    },
    output: Asked.shape,
    run: (args, vault) => vault.askSecret(args),
  }),
];
