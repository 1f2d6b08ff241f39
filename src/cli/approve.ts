import { buildApp } from "../app.ts";
import { invalid } from "../system/errors.ts";
import { printable } from "../system/text.ts";
import type { OpenQuestion } from "../vault/results.ts";
import { audited } from "./audited.ts";
import { paint, readLine } from "./terminal.ts";

interface Decision {
  isApproved: boolean;
  value?: string;
}

function show({ title, lines, store, askedAt }: OpenQuestion): void {
  const time = new Date(askedAt).toTimeString().slice(0, "hh:mm:ss".length);
  console.log(`\n${paint("bold", printable(title))}\nAsked at ${time}, about ${printable(store)}\n`);
  console.log(`${lines.map(printable).join("\n")}\n`);
}

/** Undefined if the person leaves without an answer. */
async function decide({ wantsValue }: OpenQuestion): Promise<Decision | undefined> {
  if (wantsValue) {
    const value = await readLine("Type the secret, or nothing to cancel (it is not shown): ", { isHidden: true });
    if (value?.includes("\n"))
      throw invalid("That was several lines, and none was taken.", "Use `pass edit` for such a secret.");
    return value === undefined ? undefined : { isApproved: value !== "", value };
  }
  const reply = await readLine("Allow this once? [y/N] ", { isHidden: false });
  return reply === undefined ? undefined : { isApproved: ["y", "yes"].includes(reply.trim().toLowerCase()) };
}

export async function main(): Promise<number> {
  if (!process.stdin.isTTY || !process.stdout.isTTY) {
    throw invalid("approve needs a terminal, since it is for a person.", "Run it in one yourself.");
  }
  const { vault } = await buildApp(process.env, "person");
  const questions = await vault.operations("administers").listQuestions();
  if (questions.length === 0)
    console.log("No question is waiting. One is kept for ten minutes, while its server runs.");
  let status = 0;
  for (const question of questions) {
    show(question);
    const decision = await decide(question);
    if (!decision) return 1;
    const { isApproved, value } = decision;
    const isTaken = await audited(vault, { action: isApproved ? "approve" : "deny" }, () =>
      question.answer(isApproved, value),
    );
    if (isTaken) {
      console.log(isApproved ? "Done. Tell the assistant to make the same call again." : "Refused.");
    } else {
      console.log("That question no longer waits, so your answer was not used. Have the assistant call again.");
      status = 1;
    }
  }
  return status;
}
