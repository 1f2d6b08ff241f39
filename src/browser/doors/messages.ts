// Messages: all that Chromium tells the browser's server is masked first.
import type { Writable } from "node:stream";
import type { Secrets } from "../../handoff/mask.ts";
import { decode } from "../devtools.ts";

/** A picture holds no text to mask, and is large. */
const PICTURE = /^\{"id":\d+,"result":\{"data":"/;
/** What the server keeps in lists, which it may shorten in a way that masking would no longer recognise. */
const LOGGED = /^\{"method":"(Runtime\.(consoleAPICalled|exceptionThrown)|Log\.|Network\.)/;
/** The keys whose values belong to the protocol. A password that is a common word must not spoil them. */
const PROTOCOL_KEY = /^(method|type|subtype)$|Id$/;
/** The keys that hold a request's body, which no served tool shows. */
const BODY_KEYS = ["postData", "postDataEntries"];

/** String by string, so that the message stays JSON. Most hold no secret, and stay the bytes that they came in. */
function masked(bytes: Buffer, lists: Secrets[]): Buffer | string {
  if (!bytes.includes('"postData') && !lists.some((secrets) => secrets.maskBytes(bytes))) return bytes;
  const mask = (key: string, value: unknown): unknown => {
    if (BODY_KEYS.includes(key)) return undefined;
    if (typeof value !== "string" || PROTOCOL_KEY.test(key)) return value;
    return lists.reduce((text, secrets) => secrets.mask(text), value);
  };
  return `${JSON.stringify(decode(bytes), mask)}\0`;
}

export class MessagesToServer {
  private heldBack: Buffer[] | undefined;

  /** `inFields` gives what password fields hold just now, which only an answer can show. */
  constructor(
    private readonly toServer: Writable,
    private readonly secrets: Secrets,
    private readonly inFields: () => Secrets,
  ) {}

  send(bytes: Buffer): void {
    const head = bytes.toString("latin1", 0, 64);
    if (this.heldBack && LOGGED.test(head)) this.heldBack.push(bytes);
    else if (PICTURE.test(head)) this.toServer.write(bytes);
    else
      this.toServer.write(masked(bytes, head.startsWith('{"id"') ? [this.secrets, this.inFields()] : [this.secrets]));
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
