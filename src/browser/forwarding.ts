// One call of one of the browser's server's own tools: what goes to it, and what comes back.
import { rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { CallToolResult } from "@modelcontextprotocol/server";
import type { CallRecord } from "../system/call.ts";
import { invalid } from "../system/errors.ts";
import { namesIn } from "../system/files.ts";
import type { Doors } from "./chromium.ts";
import { toWebAddress } from "./doors/addresses.ts";
import { ARGUMENT_KINDS, type ServedTool } from "./servers.ts";

type Arguments = Record<string, unknown>;

/** The server's own words on a file's path are not true here. */
export function describeArgument(key: string, schema: unknown, folder: string): unknown {
  const kind = ARGUMENT_KINDS[key];
  if (kind === "output") return { type: "string", description: `Saves the result under this name in ${folder}` };
  return kind === "uploads"
    ? { type: "array", items: { type: "string" }, description: `Names of files in ${folder}` }
    : schema;
}

/** A snapshot's `e12`, or a CSS selector of names and whole values, as in `input#user` or `[name="user"]`. */
const PLAIN_TARGET = /^[\w#. >-]*(\[[\w-]+(=([\w-]+|"[^"\\]*"|'[^'\\]*'))?\][\w#. >-]*)*$/;

/** Any other selector could test a part of a secret that comes into the page while the server waits. */
function checkTarget(target: unknown): void {
  if (typeof target === "string" && PLAIN_TARGET.test(target) && !target.includes(">>")) return;
  throw invalid("That kind of selector is not served.", "Give the element's reference from a snapshot, such as e12.");
}

export class Forwarding implements Disposable {
  /** The private folder of the file that the agent has named, if it has. */
  private outputFolder: string | undefined;
  private readonly fileNames: string[] = [];

  /** `workspace` is the private folder in which the server runs. */
  constructor(
    private readonly doors: Doors,
    private readonly workspace: string,
    private readonly record: CallRecord,
  ) {}

  /** Throws for an argument that is not served. Gives the others, with each address and file checked and replaced. */
  async argumentsFor(name: string, tool: ServedTool, given: Arguments): Promise<Arguments> {
    if (typeof given.url === "string")
      this.record.origin = this.doors.secrets.loggableOrigin(given.url) ?? /^[a-z-]{1,16}:/i.exec(given.url)?.[0];
    if (!Object.keys(given).every((key) => tool.arguments.includes(key)))
      throw invalid("There is an unknown argument.", `${name} takes: ${tool.arguments.join(", ") || "none"}.`);
    const checked: Arguments = {};
    for (const [key, value] of Object.entries(given)) {
      const isAbsent = Object.hasOwn(ARGUMENT_KINDS, key) && (value === null || value === "");
      if (!isAbsent) checked[key] = await this.check(key, value);
    }
    return checked;
  }

  /** Hands over the named file and any download, and says where they are. The server's own files stay private. */
  async resultFrom(result: CallToolResult): Promise<CallToolResult> {
    const { files, downloads } = this.doors;
    const { outputFolder } = this;
    for (const name of outputFolder ? namesIn(outputFolder) : [])
      await files.deliver(join(outputFolder ?? "", name), name);
    const content = result.content.map((item) => {
      if (item.type !== "text") return item;
      const text = outputFolder ? item.text.replaceAll(outputFolder, files.folder) : item.text;
      const lines = text.split("\n").filter((line) => !(line.startsWith("- ") && line.includes(this.workspace)));
      return { ...item, text: lines.join("\n") };
    });
    for (const { text, file } of await downloads.takeReports()) {
      content.push({ type: "text", text });
      if (file) this.noteFile(file);
    }
    return { content, ...(result.isError && { isError: true }) };
  }

  [Symbol.dispose](): void {
    if (this.outputFolder) rmSync(this.outputFolder, { recursive: true, force: true });
  }

  private async check(key: string, value: unknown): Promise<unknown> {
    const { files, secrets } = this.doors;
    switch (ARGUMENT_KINDS[key]) {
      case "address": {
        const address = toWebAddress(value);
        this.record.origin = secrets.loggableOrigin(address);
        return address;
      }
      case "output": {
        this.noteFile(value);
        const path = files.stageOutput(value);
        this.outputFolder = dirname(path);
        return path;
      }
      case "uploads": {
        const copies: string[] = [];
        for (const path of [value].flat()) {
          this.noteFile(path);
          copies.push(await files.stageUpload(path));
        }
        return copies;
      }
      case "element":
        checkTarget(value);
        return value;
      case "elements":
        for (const field of [value].flat()) checkTarget((field as { target?: unknown } | null)?.target);
        return value;
      default:
        return value;
    }
  }

  private noteFile(path: unknown): void {
    this.fileNames.push(this.doors.secrets.everywhere.mask(basename(String(path)).slice(0, 255)));
    this.record.files = this.fileNames;
  }
}
