// How `approve` and a server talk: HTTP over a socket in the state folder, which only this user can reach.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, mkdirSync, rmSync } from "node:fs";
import { createServer, type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import * as z from "zod";
import { errno } from "../../system/errors.ts";
import { namesIn } from "../../system/files.ts";

const REPLY_MS = 5000;

const ListedQuestion = z.object({
  id: z.string(),
  title: z.string(),
  lines: z.array(z.string()),
  /** Whether the person is to type a secret, and not just to approve. */
  wantsValue: z.boolean(),
  /** The folder of the store that it is about. */
  store: z.string(),
  askedAt: z.number(),
});
export type ListedQuestion = z.infer<typeof ListedQuestion>;

const TerminalAnswer = z.object({ id: z.string(), isApproved: z.boolean(), value: z.string().optional() });
export type TerminalAnswer = z.infer<typeof TerminalAnswer>;

/** A question of some server, with the way to answer it. `answer` gives false if it no longer waits. */
export interface OpenQuestion extends ListedQuestion {
  answer(isApproved: boolean, value?: string): Promise<boolean>;
}

interface Questions {
  list(): ListedQuestion[];
  /** False if there is no such question. */
  answer(answer: TerminalAnswer): boolean;
}

function socketFolder(stateDir: string): string {
  return join(stateDir, "asking");
}

/** The server's side. It keeps no process alive. */
export async function serveQuestions(stateDir: string, questions: Questions): Promise<void> {
  const folder = socketFolder(stateDir);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  chmodSync(folder, 0o700);
  const resultOf = async (incoming: IncomingMessage): Promise<unknown> =>
    incoming.method === "POST" ? questions.answer(TerminalAnswer.parse(await json(incoming))) : questions.list();
  const server = createServer((incoming, response) => {
    resultOf(incoming).then(
      (result) => response.end(JSON.stringify(result)),
      () => response.destroy(),
    );
  });
  const path = join(folder, randomBytes(4).toString("hex"));
  await once(server.listen(path).unref(), "listening");
  process.once("exit", () => rmSync(path, { force: true }));
}

async function exchange(socketPath: string, answer?: TerminalAnswer): Promise<unknown> {
  const method = answer ? "POST" : "GET";
  const outgoing = request({ socketPath, method, agent: false, signal: AbortSignal.timeout(REPLY_MS) });
  const [response] = await once(outgoing.end(JSON.stringify(answer)), "response");
  return json(response);
}

async function questionsAt(socketPath: string): Promise<OpenQuestion[]> {
  try {
    const listed = z.array(ListedQuestion).parse(await exchange(socketPath));
    return listed.map((question) => ({
      ...question,
      async answer(isApproved, value) {
        const reply = await exchange(socketPath, { id: question.id, isApproved, value }).catch(() => false);
        return reply === true;
      },
    }));
  } catch (error) {
    // Its server was killed.
    if (errno(error) === "ECONNREFUSED") rmSync(socketPath, { force: true });
    return [];
  }
}

/** The person's side: the questions that wait in all of this user's servers, oldest first. */
export async function openQuestions(stateDir: string): Promise<OpenQuestion[]> {
  const folder = socketFolder(stateDir);
  const bySocket = await Promise.all(namesIn(folder).map((name) => questionsAt(join(folder, name))));
  return bySocket.flat().sort((a, b) => a.askedAt - b.askedAt);
}
