import type { Secrets } from "../handoff/mask.ts";
import { scrubNode } from "./in-page/contents.ts";
import { Frame, type Tab } from "./tab.ts";

/** Each text is an index into the snapshot's strings. */
interface Snapshot {
  strings: string[];
  documents: {
    frameId: number;
    nodes: {
      backendNodeId: number[];
      nodeValue: number[];
      attributes: number[][];
      inputValue: { index: number[]; value: number[] };
      textValue: { index: number[]; value: number[] };
    };
  }[];
}

/** A password that is a common word also stands in a page's structure, which is no echo of it and must keep working. */
function isStructure(attribute: string, masked: string): boolean {
  const isInPath = /^(href|src|action)$/.test(attribute) && !/^(otpauth|data):|[?#].*\[masked\]/is.test(masked);
  return isInPath || /^(type|name|id|class|for|form|autocomplete|role|aria-(labelled|described)by)$/.test(attribute);
}

/**
 * Takes every known secret out of a tab's fields, text and attributes. Masking alone would not do: a key press changes
 * a field's value, a selector can probe a hidden one, and a screenshot is not text. The search happens here, so no page
 * is sent a secret for it.
 */
export async function scrub(tab: Tab, secrets: Secrets): Promise<void> {
  for (const session of Array.from(tab.sessions.keys())) {
    const { strings, documents } = await tab.devTools.send<Snapshot>(
      "DOMSnapshot.captureSnapshot",
      { computedStyles: [] },
      session,
    );
    if (!secrets.maskBytes(Buffer.from(strings.join("\n\n")))) continue;
    const masked = strings.map((text) => secrets.maskBytes(Buffer.from(text))?.toString());
    for (const { frameId, nodes } of documents) {
      const frame = new Frame(tab.devTools, session, strings[frameId]!);
      const filled = new Set(
        [nodes.inputValue, nodes.textValue].flatMap(({ index, value }) => index.filter((_, at) => masked[value[at]!])),
      );
      for (const [index, node] of nodes.backendNodeId.entries()) {
        const text = masked[nodes.nodeValue[index]!];
        const pairs = nodes.attributes[index]!;
        const attributes = pairs.flatMap((value, at): [string, string][] =>
          at % 2 === 1 && masked[value] && !isStructure(strings[pairs[at - 1]!]!, masked[value])
            ? [[strings[pairs[at - 1]!]!, masked[value]]]
            : [],
        );
        if (text || attributes.length > 0 || filled.has(index))
          await frame.runAt(node, scrubNode, text, attributes, filled.has(index));
      }
    }
  }
}
