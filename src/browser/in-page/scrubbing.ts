// Takes a secret out of one node.
import { setValue } from "./elements.ts";

export function replaceText(node: Node, text: string): void {
  node.nodeValue = text;
}

/** A masked `src` would be fetched, a masked `value` sent, and an event handler compiled in our own world. */
export function replaceAttribute(element: Element, name: string, value: string): void {
  if (name === "src" || name === "value" || name.startsWith("on")) element.removeAttribute(name);
  else element.setAttribute(name, value);
}

export function emptyField(field: HTMLInputElement): void {
  setValue(field, "");
}

/** Leaves a password in its field, but shown as dots and out of a selector's reach. */
export function concealField(field: HTMLInputElement): void {
  const { value } = field;
  field.type = "password";
  field.removeAttribute("value");
  field.value = value;
}
