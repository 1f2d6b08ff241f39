// Edits TOML. The parser says where each table stands, and no byte outside our own tables is touched.
import { stringify } from "smol-toml";
import { parseTOML } from "toml-eslint-parser";

type Path = [table: string, name: string];

function lineBreakOf(text: string): string {
  return text.includes("\r\n") ? "\r\n" : "\n";
}

/** Takes out the table at a path and those under it, each with the blank line before it. */
export function removeToml(text: string, [table, name]: Path): string {
  const lineBreak = lineBreakOf(text);
  const tables = parseTOML(text).body[0].body.filter((node) => node.type === "TOMLTable");
  const own = tables.filter(({ resolvedKey }) => resolvedKey[0] === table && resolvedKey[1] === name);
  let result = text;
  for (const {
    range: [start, end],
  } of own.toReversed()) {
    const before = result.slice(0, start);
    const after = result.slice(end).replace(/^\r?\n/, "");
    const mayDropLineBreak = after === "" || before.endsWith(lineBreak + lineBreak);
    result = (mayDropLineBreak ? before.replace(/\r?\n$/, "") : before) + after;
  }
  return result;
}

/** Writes the table at the end of the file, in place of any that is there. */
export function setToml(text: string, path: Path, value: object): string {
  const [table, name] = path;
  const tables = `\n${stringify({ [table]: { [name]: value } }).trim()}\n`;
  return removeToml(text, path) + tables.replaceAll("\n", lineBreakOf(text));
}
