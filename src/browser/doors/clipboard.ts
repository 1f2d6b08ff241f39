// The clipboard: nothing is pasted. A site's Copy button can put a secret there, and a field can take it in pieces.
import type { Protocol } from "devtools-protocol";
import type { DevTools } from "../devtools.ts";

const MODIFIERS = { control: 2, meta: 4, shift: 8 };
const KEY_CODES = { insert: 45, v: 86 };

export function isPasteKey(event: Protocol.Input.DispatchKeyEventRequest): boolean {
  const { windowsVirtualKeyCode: keyCode, modifiers = 0, key = "", code, commands = [] } = event;
  if (key === "Paste" || code === "Paste" || commands.some((command) => /paste|yank/i.test(command))) return true;
  if (keyCode === KEY_CODES.insert) return (modifiers & MODIFIERS.shift) !== 0;
  const isV = keyCode === KEY_CODES.v || key.toLowerCase() === "v";
  return isV && (modifiers & (MODIFIERS.control | MODIFIERS.meta)) !== 0;
}

/** On Linux the middle button pastes what was last selected. */
export function isPasteButton({ button }: Protocol.Input.DispatchMouseEventRequest): boolean {
  return button === "middle";
}

export function letsScriptsPaste({ permissions }: Protocol.Browser.GrantPermissionsRequest): boolean {
  return permissions.includes("clipboardReadWrite");
}

/** Or a page could ask the person for it. `context` is empty for the browser's default one. */
export async function denyScriptsPasting(devTools: DevTools, context: { browserContextId?: string }): Promise<void> {
  await devTools.send("Browser.setPermission", {
    permission: { name: "clipboard-read" },
    setting: "denied",
    ...context,
  });
}
