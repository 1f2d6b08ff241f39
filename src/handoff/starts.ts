// Finds the few places in a text where a value may start, so that `Search` need read only those closely. First `Signs`
// finds a few letters of a form in a row. The form starts in a window before them, at a place that `openingsOf` lets
// pass. A form with no sign is looked for by its openings alone. A sign is seen through one escape of its letters'
// escapes; `Search` would go deeper, but no printer does.
import type { Form } from "./forms.ts";
import { openingsOf } from "./openings.ts";
import { Signs, signOf } from "./signs.ts";

/** The most text that one byte of a value can take up, with its escapes and all that is skipped beside it. */
export const WIDEST_BYTE = 96;

/** A stretch of the text in which a value may start. */
type Window = [start: number, end: number];

/** Looks back from each sign. The time that this takes hardly depends on the number of values. */
export class Starts {
  private readonly signs: Signs;
  private readonly openings: RegExp;
  private readonly signless: RegExp | undefined;

  constructor(forms: Form[]) {
    const befores = new Map<string, number>();
    const signless: Form[] = [];
    for (const form of forms) {
      const found = signOf(form);
      if (found) befores.set(found[0], Math.max(found.index, befores.get(found[0]) ?? 0));
      else signless.push(form);
    }
    this.signs = new Signs(befores);
    this.openings = openingsOf(forms);
    this.signless = signless.length > 0 ? openingsOf(signless) : undefined;
  }

  /**
   * Each place from `from` on, in order. Unless `isFinal`, also those near the end, where the next chunk could complete
   * a sign. `text` is `bytes` as a string.
   */
  in(bytes: Buffer, text: string, from: number, isFinal: boolean): number[] {
    const windows: Window[] = [];
    const lookBack = (at: number, before: number): void => {
      let start = Math.max(from, at - WIDEST_BYTE * before);
      while (windows.length > 0 && windows.at(-1)![1] >= start) start = Math.min(start, windows.pop()![0]);
      windows.push([start, at + 1]);
    };
    const last = text.length - 1;
    this.signs.find(bytes, text, from, isFinal ? Infinity : last - WIDEST_BYTE, lookBack);
    if (!isFinal) lookBack(last, this.signs.furthest + 1);
    const starts: number[] = [];
    const collect = (pattern: RegExp, start: number, end: number): void => {
      for (const part = text.slice(start, end); pattern.test(part); ) starts.push(start + pattern.lastIndex - 1);
    };
    let next = from;
    for (const [start, end] of [...windows, [text.length, text.length] as Window]) {
      if (this.signless) collect(this.signless, next, start);
      collect(this.openings, start, end);
      next = end;
    }
    return starts;
  }
}
