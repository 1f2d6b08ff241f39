// Claude Code shows three lines of a form's message and hides the rest, so a longer question takes several forms.

const LINES = 3;
/** What is left of a terminal of 80 columns. */
const COLUMNS = 72;
const ROOM_FOR_NUMBER = "(10 of 10)";
const WORD_OF_ONE_LINE = new RegExp(String.raw`\S{1,${COLUMNS}} ?`, "gu");

function lineCount(text: string): number {
  let lines = 1;
  let column = 0;
  for (const [word] of text.matchAll(WORD_OF_ONE_LINE)) {
    if (column + word.trimEnd().length > COLUMNS) {
      lines++;
      column = 0;
    }
    column += word.length;
  }
  return lines;
}

/** The messages that together show all of a question. Each is one line, and the person must approve every one. */
export function formMessages(question: string): string[] {
  if (lineCount(question) <= LINES) return [question];
  const parts: string[] = [];
  let part = "";
  for (const [word] of question.matchAll(WORD_OF_ONE_LINE)) {
    if (lineCount(`${ROOM_FOR_NUMBER} ${part}${word}`) > LINES) {
      parts.push(part);
      part = "";
    }
    part += word;
  }
  return [...parts, part].map((text, index, all) => `(${index + 1} of ${all.length}) ${text.trimEnd()}`);
}
