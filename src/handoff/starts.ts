// Finds the few places in a text where a value may start, so that only those are read closely.
import { isSymbol } from "./escapes.ts";

/** The most text that one byte of a value can take up, with its escapes and all that is skipped beside it. */
export const WIDEST_BYTE = 96;
const COLOUR = String.raw`\x1b|\\(?:[eE]|u001[bB]|x1[bB]|033)|%1[bB]`;
const LINE_END = String.raw`[\r\n]|\\[nr]|%0[aAdD]`;
/** Few printers escape a letter or a digit. */
const ESCAPED_LETTER = String.raw`(?:%(?:25)*|\\x|\\u00|#[xX]0*)(?:3\d|[46][1-9a-fA-F]|[57][\daA])|#0*(?:4[89]|5[0-7]|6[5-9]|[78]\d|9[07-9]|1[01]\d|12[0-2])\D|\\(?:0[67]|1[0-7])[0-7]`;

function literal(text: string): string {
  return text.replace(/[^]/g, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

/** The first of the longest runs of letters and digits near the front. */
function anchorOf(bytes: string): RegExpExecArray | undefined {
  const runs = [/[A-Za-z\d]{3}/, /[A-Za-z\d]{2}/, /[A-Za-z\d]/].map((run) => run.exec(bytes.slice(0, 16)));
  return runs.find((run) => run !== null);
}

/** Matches the first bytes of a run, which only a colour or an encoder's line end can break. */
function runPattern([first = "", ...rest]: string, breaks: string): string {
  const next = isSymbol(rest[0])
    ? String.raw`[^A-Za-z\d]`
    : rest.length > 0
      ? `${runPattern(rest.join(""), breaks)}|${breaks}`
      : "";
  return `${literal(first)}(?:${next})`;
}

/**
 * Letters and digits nearly always come through as they are. So a value that starts with one is found by its first
 * bytes, and any other by looking back from its first letters.
 */
export class Starts {
  private readonly signs: RegExp;
  private readonly possible: RegExp;
  private readonly lookBack: number;

  constructor(forms: { bytes: string; wraps?: boolean }[]) {
    const [direct, anchors] = [new Set<string>(), new Set([ESCAPED_LETTER])];
    let furthest = 2;
    for (const { bytes, wraps } of forms) {
      // UTF-16 is not escaped as well.
      if (bytes.slice(0, 2).includes("\0")) {
        direct.add(literal(bytes.slice(0, 3)));
        continue;
      }
      const [breaks, anchor] = [wraps ? `${COLOUR}|${LINE_END}` : COLOUR, anchorOf(bytes)];
      if (!isSymbol(bytes[0])) direct.add(runPattern(bytes.slice(0, 3), breaks));
      else
        anchors.add(
          anchor
            ? runPattern(anchor[0].length < 3 ? bytes.slice(anchor.index, anchor.index + 3) : anchor[0], breaks)
            : `${literal(bytes[0]!)}|[%&\\\\]`,
        );
      if (isSymbol(bytes[0])) furthest = Math.max(furthest, anchor?.index ?? 0);
    }
    this.signs = new RegExp(`(${[...anchors].join("|")})${[...direct].map((each) => `|${each}`).join("")}`, "g");
    this.possible = new RegExp(`[%&\\\\${literal([...new Set(forms.map(({ bytes }) => bytes[0]))].join(""))}]`, "g");
    this.lookBack = WIDEST_BYTE * (furthest + 1);
  }

  /** Each place from `from` on, in order. Near the text's end, all count that more text could make one. */
  *in(text: string, from: number, isFinal: boolean): Generator<number> {
    const windows: [number, number][] = [];
    this.signs.lastIndex = from;
    for (let sign = this.signs.exec(text); sign; sign = this.signs.exec(text)) {
      windows.push([sign.index - (sign[1] ? this.lookBack : 0), sign.index + 1]);
      this.signs.lastIndex = sign.index + 1;
    }
    if (!isFinal) windows.push([text.length - this.lookBack, text.length]);
    let next = from;
    for (const [start, end] of windows.sort((a, b) => a[0] - b[0])) {
      const offset = Math.max(start, next);
      for (const { index } of text.slice(offset, end).matchAll(this.possible)) yield offset + index;
      next = Math.max(next, end);
    }
  }
}
