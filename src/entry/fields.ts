// Finds the `key: value` fields among an entry's raw lines.
import { FAILSAFE_SCHEMA, load } from "js-yaml";
import { lossyText, withoutEnd } from "./raw.ts";

/** Lines `start` up to, but without, `end`. */
export interface Span {
  start: number;
  end: number;
}

export interface Field extends Span {
  key: string;
}

export const MAX_KEY_BYTES = 256;
export const YAML_MARKER = /^---\s*$/;

/** The iOS app writes a value of several lines, indented, below `key: |` or `key: >`. */
const BLOCK_START = /^[^:]*: +(?<style>[|>])[-+]?\s*$/;
const INDENT_BEFORE_TEXT = /^[ \t]*(?=[^ \t\r\n])/;
const BLANK_LINE = /^[ \t\r\n]*$/;
/** An indented line, an empty one, or a list item. */
const YAML_CONTINUATION = /^([ \t\r\n]|- )/;
const QUOTED = /^(["'])(.*)\1$/;

/** The key of a `key: value` line. Undefined for any other line, such as an indented one or a URL. */
export function keyOf(line: string): string | undefined {
  const colon = line.indexOf(":");
  if (colon < 1 || colon > MAX_KEY_BYTES) return undefined;
  const isIndented = line.startsWith(" ") || line.startsWith("\t");
  const isUrl = line.startsWith("://", colon);
  if (isIndented || isUrl) return undefined;
  return lossyText(line.slice(0, colon)).trimEnd();
}

/** Undefined if the text is not YAML. Every scalar is a string, so that 0042 stays as it is. */
export function parseYaml(text: string): unknown {
  try {
    return load(text, { schema: FAILSAFE_SCHEMA, json: true });
  } catch {
    return undefined;
  }
}

/** A YAML value goes on over indented lines and list items. If those are not YAML, they are notes, and it does not. */
function yamlValueEnd(lines: string[], start: number): number {
  let end = start + 1;
  for (let index = start + 1; ; index++) {
    const line = lines[index];
    if (line === undefined || !YAML_CONTINUATION.test(line)) break;
    if (line.trim() !== "") end = index + 1;
  }
  if (end === start + 1) return end;
  const isYaml = Boolean(parseYaml(lossyText(lines.slice(start, end).join(""))));
  return isYaml ? end : start + 1;
}

function indentOf(line = ""): string {
  return INDENT_BEFORE_TEXT.exec(line)?.[0] ?? "";
}

/** A block goes on for as long as its lines have the indent of its first one. */
function blockEnd(lines: string[], start: number): number {
  const indent = indentOf(lines[start + 1]);
  let end = start + 1;
  if (indent === "") return end;
  for (let index = start + 1; ; index++) {
    const line = lines[index];
    if (line === undefined) break;
    if (BLANK_LINE.test(line)) continue;
    if (!line.startsWith(indent)) break;
    end = index + 1;
  }
  return end;
}

/** The value of a block, given all its lines. After `|` they stay lines, and after `>` they are joined by spaces. */
export function blockValue([head = "", ...lines]: string[]): string {
  const indent = indentOf(lines[0]);
  const separator = BLOCK_START.exec(head)?.groups?.style === "|" ? "\n" : " ";
  return lines.map((line) => withoutEnd(line).slice(indent.length)).join(separator);
}

function fieldAt(lines: string[], start: number, line: string, isYaml: boolean): Field | undefined {
  const key = keyOf(line);
  if (!key) return undefined;
  if (!isYaml) return { key, start, end: BLOCK_START.test(line) ? blockEnd(lines, start) : start + 1 };
  const isCommentOrListItem = key.startsWith("#") || key.startsWith("- ");
  if (isCommentOrListItem) return undefined;
  return { key: key.replace(QUOTED, "$2"), start, end: yamlValueEnd(lines, start) };
}

/** The fields from the line with the index `first` on. Those below the index `yamlMarker` are read as YAML. */
export function findFields(lines: string[], first: number, yamlMarker: number): Field[] {
  const fields: Field[] = [];
  let firstUnread = first;
  for (const [index, line] of lines.entries()) {
    if (index < firstUnread) continue;
    const field = fieldAt(lines, index, line, index > yamlMarker);
    if (!field) continue;
    fields.push(field);
    firstUnread = field.end;
  }
  return fields;
}
