// Pages: secrets are taken out of a page before the browser's server can read or touch it. Masking alone would not
// do: a key press changes a field's value, a selector can probe a hidden one, and a screenshot is not text. The search
// happens here, so no page is ever sent a secret for it.
import type { Protocol } from "devtools-protocol";
import type { Match } from "../../mask/finder.ts";
import { inOrder, MASK } from "../../mask/masker.ts";
import type { Secrets } from "../../mask/secrets.ts";
import { Frame } from "../frame.ts";
import { ownOrigin } from "../in-page/elements.ts";
import { concealField, emptyField, replaceAttribute, replaceText } from "../in-page/scrubbing.ts";
import { type BrowserSecrets, compact, type PageSecrets } from "../secrets.ts";
import type { Tab } from "../tab.ts";
import { domainAt } from "./addresses.ts";

const TEXT_NODE = 3;
/** These make a page work, and may hold a weak password by chance, as `type="password"` does. */
const STRUCTURAL_ATTRIBUTES = new Set(
  "type name id class for form autocomplete role aria-labelledby aria-describedby href src action".split(" "),
);

/** One document of a snapshot, whose texts are all indexes into `strings`. */
interface Snapshot {
  frame: Frame;
  strings: string[];
  secrets: PageSecrets;
  nodes: Required<Protocol.DOMSnapshot.NodeTreeSnapshot>;
}

function attributesOf({ strings, nodes }: Snapshot, index: number): Map<string, string> {
  const pairs = (nodes.attributes[index] ?? []).map((at) => strings[at] ?? "");
  return new Map(pairs.flatMap((name, at) => (at % 2 === 0 ? [[name, pairs[at + 1] ?? ""]] : [])));
}

function nodeId({ nodes }: Snapshot, index: number): number {
  return nodes.backendNodeId[index] ?? 0;
}

/** Empties a field that holds one of our secrets. Another's password stays, but is masked and cannot be set to show. */
async function scrubFields(snapshot: Snapshot, otherPasswords: Set<string>, inFields: Secrets): Promise<boolean> {
  const { frame, strings, nodes, secrets } = snapshot;
  let hasFound = false;
  for (const field of [nodes.inputValue, nodes.textValue]) {
    for (const [at, index] of field.index.entries()) {
      const value = strings[field.value[at] ?? -1];
      if (!value) continue;
      const attributes = attributesOf(snapshot, index);
      const type = attributes.get("type")?.toLowerCase() || "text";
      if (secrets.all.isIn(value)) {
        hasFound = true;
        await frame.runOnNode(nodeId(snapshot, index), emptyField);
      } else if (type === "password" || (type === "text" && otherPasswords.has(value))) {
        otherPasswords.add(value);
        // A snapshot joins runs of spaces.
        for (const spelling of [value, value.replace(/\s+/g, " ")]) inFields.add(spelling);
        if (type !== "password" || attributes.has("value"))
          await frame.runOnNode(nodeId(snapshot, index), concealField);
      }
    }
  }
  return hasFound;
}

async function scrubTextAndAttributes(snapshot: Snapshot): Promise<boolean> {
  const { frame, strings, nodes, secrets } = snapshot;
  let hasFound = false;
  for (const [index, id] of nodes.backendNodeId.entries()) {
    const text = strings[nodes.nodeValue[index] ?? -1] ?? "";
    if (text && secrets.all.isIn(text)) {
      hasFound = true;
      await frame.runOnNode(id, replaceText, secrets.all.mask(text));
    }
    for (const [name, value] of attributesOf(snapshot, index)) {
      const masked = (STRUCTURAL_ATTRIBUTES.has(name) ? secrets.distinctive : secrets.all).mask(value);
      if (masked === value) continue;
      hasFound = true;
      await frame.runOnNode(id, replaceAttribute, name, masked);
    }
  }
  return hasFound;
}

/** For a secret that stands in several elements, or is spaced in a way of the page's own. */
async function scrubSplitSecrets(snapshot: Snapshot): Promise<boolean> {
  const { frame, strings, nodes, secrets } = snapshot;
  const pieces: { id: number; text: string; start: number; end: number }[] = [];
  let joined = "";
  for (const [index, type] of nodes.nodeType.entries()) {
    const text = type === TEXT_NODE ? (strings[nodes.nodeValue[index] ?? -1] ?? "") : "";
    const start = joined.length;
    joined += compact(text);
    if (text.trim() !== "") pieces.push({ id: nodeId(snapshot, index), text, start, end: joined.length });
  }
  const matches: Match[] = [];
  for (const [compacted, secret] of secrets.compacted) {
    for (let start = joined.indexOf(compacted); start >= 0; start = joined.indexOf(compacted, start + 1)) {
      matches.push({ start, end: start + compacted.length, secret });
    }
  }
  let hasFound = false;
  let previous: Match | undefined;
  for (const match of inOrder(matches)) {
    if (previous && match.end <= previous.end) continue;
    if (previous && match.start < previous.end) secrets.onOverlap(previous, match);
    previous = match;
    const holders = pieces.filter(({ start, end }) => start < match.end && end > match.start);
    // Masking has dealt with this one, and has left the words around it.
    if (holders.length === 1 && holders.every(({ text }) => text.includes(match.secret))) continue;
    hasFound = true;
    // One mask for all, since one in each element would show the secret's length.
    for (const [index, { id }] of holders.entries()) await frame.runOnNode(id, replaceText, index === 0 ? MASK : "");
  }
  return hasFound;
}

/** Scrubs every frame of a tab, and says whether it held a secret. Adds to `inFields` what its password fields hold. */
export async function scrubTab(tab: Tab, all: BrowserSecrets, inFields: Secrets): Promise<boolean> {
  const findings: boolean[] = [];
  for (const session of tab.sessions.keys().toArray()) {
    const { strings, documents } = await tab.devTools.send(
      "DOMSnapshot.captureSnapshot",
      { computedStyles: [] },
      session,
    );
    const allText = strings.join("\n\n");
    for (const { frameId, nodes } of documents) {
      const frame = new Frame(tab.devTools, session, strings[frameId] ?? "");
      const secrets = all.at(all.dependOnDomain ? domainAt(await frame.run(ownOrigin)) : undefined);
      const snapshot = { frame, strings, nodes, secrets } as Snapshot;
      findings.push(await scrubFields(snapshot, all.otherPasswords, inFields));
      if (secrets.all.isIn(allText)) findings.push(await scrubTextAndAttributes(snapshot));
      if (secrets.compacted.size > 0) findings.push(await scrubSplitSecrets(snapshot));
    }
  }
  return findings.includes(true);
}
