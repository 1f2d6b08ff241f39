// Messages: all that Chromium tells the browser's server is masked first.
import type { Writable } from "node:stream";
import type { Secrets } from "../../mask/secrets.ts";
import { decode, sessionOf } from "../devtools.ts";

/** A picture holds no text to mask, and is large. */
const PICTURE = /^\{"id":\d+,"result":\{"data":"/;
/** What the server keeps in lists, which it may shorten in a way that masking would no longer recognise. */
const LOGGED = /^\{"method":"(Runtime\.(consoleAPICalled|exceptionThrown)|Log\.|Network\.)/;
/** The keys whose values belong to the protocol. A password that is a common word must not spoil them. */
const PROTOCOL_KEY = /^(method|type|subtype)$|Id$/;
/** The keys that hold a request's body, which no served tool shows. */
const BODY_KEYS = ["postData", "postDataEntries"];

function withoutCutTexts(_key: string, value: unknown): unknown {
  return typeof value === "string" && value.includes("…") ? "…" : value;
}

/** String by string, so that the message stays JSON. Most hold no secret, and stay the bytes that they came in. */
function masked(bytes: Buffer, lists: Secrets[]): Buffer | string {
  const needsEditing = bytes.includes('"postData') || bytes.includes('"preview":');
  if (!needsEditing && !lists.some((secrets) => secrets.isIn(bytes))) return bytes;
  const mask = (key: string, value: unknown): unknown => {
    // In an object's preview Chromium cuts the middle out of a long text, which can leave a part of a secret.
    if (key === "preview") return JSON.parse(JSON.stringify(value, withoutCutTexts));
    if (BODY_KEYS.includes(key)) return undefined;
    if (typeof value !== "string" || PROTOCOL_KEY.test(key)) return value;
    return lists.reduce((text, secrets) => secrets.mask(text), value);
  };
  return `${JSON.stringify(decode(bytes), mask)}\0`;
}

export class MessagesToServer {
  private heldBack: Buffer[] | undefined;

  /** `secretsFor` gives what to mask in a session's messages. `inFields` gives what password fields hold just now. */
  constructor(
    private readonly toServer: Writable,
    private readonly secretsFor: (session: string | undefined) => Secrets,
    private readonly inFields: () => Secrets,
  ) {}

  send(bytes: Buffer): void {
    const head = bytes.toString("latin1", 0, 64);
    if (this.heldBack && LOGGED.test(head)) return void this.heldBack.push(bytes);
    if (PICTURE.test(head)) return void this.toServer.write(bytes);
    const lists = [this.secretsFor(sessionOf(bytes))];
    // Only an answer can show what a field holds.
    if (head.startsWith('{"id"')) lists.push(this.inFields());
    this.toServer.write(masked(bytes, lists));
  }

  /** Keeps the console and the network's events back until the result is disposed of, and the new secret is known. */
  holdLogs(): Disposable {
    const held: Buffer[] = [];
    this.heldBack = held;
    return {
      [Symbol.dispose]: () => {
        this.heldBack = undefined;
        for (const message of held) this.send(message);
      },
    };
  }
}
