// Edits JSON with comments. The parser says where each value stands, and no byte outside our own member is touched.
import {
  createScanner,
  findNodeAtLocation,
  getNodeValue,
  type Node,
  type ParseError,
  parseTree,
  stripComments,
} from "jsonc-parser";

type Path = string[];

/** Throws unless the text is an object. */
function treeOf(text: string): Node {
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true });
  if (errors.length > 0 || tree?.type !== "object") throw new Error("It is no JSON object.");
  return tree;
}

function splice(text: string, start: number, end: number, replacement = ""): string {
  return text.slice(0, start) + replacement + text.slice(end);
}

/** A line break and the indentation for this depth, as the file has them. */
function lineStart(text: string, depth: number): string {
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  return (text.includes("\r\n") ? "\r\n" : "\n") + indent.repeat(depth);
}

function format(text: string, value: unknown, depth: number): string {
  return JSON.stringify(value, null, "\t").replace(/\n(\t*)/g, (_, tabs: string) =>
    lineStart(text, depth + tabs.length),
  );
}

function insertFirst(text: string, container: Node, member: string, depth: number): string {
  const comma = container.children?.length ? "," : "";
  return splice(text, container.offset + 1, container.offset + 1, lineStart(text, depth) + member + comma);
}

/** The place of the comma that follows a member, if one does. */
function commaAfter(text: string, member: Node | undefined): number | undefined {
  if (!member) return undefined;
  const scanner = createScanner(text, true);
  scanner.setPosition(member.offset + member.length);
  scanner.scan();
  return text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
}

/** Takes out a property or an item, with the space before it and one comma. */
function removeMember(text: string, member: Node): string {
  const siblings = member.parent?.children ?? [];
  const before = text.slice(0, member.offset);
  // The line break that ends a comment must stay.
  const previousLine = before.trimEnd().split("\n").at(-1) ?? "";
  const endsInComment = stripComments(previousLine).trimEnd() !== previousLine;
  const start = endsInComment ? member.offset : before.trimEnd().length;
  const end = member.offset + member.length;
  const following = commaAfter(text, member);
  if (following !== undefined) return splice(splice(text, following, following + 1), start, end);
  const preceding = commaAfter(text, siblings[siblings.indexOf(member) - 1]);
  const rest = splice(text, start, end);
  return preceding === undefined ? rest : splice(rest, preceding, preceding + 1);
}

/** Removes the containers along a path that are empty and laid out as `setJson` makes them. */
function removeOwnContainers(text: string, path: Path): string {
  const container = findNodeAtLocation(treeOf(text), path);
  if (!container?.parent) return text;
  const inside = text.slice(container.offset + 1, container.offset + container.length - 1);
  if (inside !== lineStart(text, path.length)) return text;
  return removeOwnContainers(removeMember(text, container.parent), path.slice(0, -1));
}

/** Gives a file that holds nothing, or only comments, an object to put things into. */
export function orEmptyObject(text: string): string {
  if (stripComments(text).trim() !== "") return text;
  return text === "" ? "{\n}\n" : `${text}\n{\n}\n`;
}

export function parseJson(text: string): Record<string, unknown> {
  return structuredClone(getNodeValue(treeOf(text)));
}

/** Sets the value at a path, and makes the objects that lead to it. */
export function setJson(text: string, path: Path, value: unknown): string {
  const tree = treeOf(text);
  const present = findNodeAtLocation(tree, path);
  if (present) return splice(text, present.offset, present.offset + present.length, format(text, value, path.length));
  const key = path.at(-1) ?? "";
  const parent = findNodeAtLocation(tree, path.slice(0, -1));
  if (!parent) return setJson(text, path.slice(0, -1), { [key]: value });
  return insertFirst(text, parent, `${JSON.stringify(key)}: ${format(text, value, path.length)}`, path.length);
}

export function removeJson(text: string, path: Path): string {
  const property = findNodeAtLocation(treeOf(text), path)?.parent;
  return property ? removeOwnContainers(removeMember(text, property), path.slice(0, -1)) : text;
}

export function addToJsonList(text: string, path: Path, item: string): string {
  const list = findNodeAtLocation(treeOf(text), path);
  if (!list) return setJson(text, path, [item]);
  if (list.type !== "array") throw new Error("It is no list.");
  const isThere = list.children?.some((child) => child.value === item);
  return isThere ? text : insertFirst(text, list, JSON.stringify(item), path.length + 1);
}

export function removeFromJsonList(text: string, path: Path, item: string): string {
  const member = findNodeAtLocation(treeOf(text), path)?.children?.find((child) => child.value === item);
  return member ? removeOwnContainers(removeMember(text, member), path) : text;
}
