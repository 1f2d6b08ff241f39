// The browser servers that can be guarded: how each is started, and what of it is served. All else is refused.

export interface ServedTool {
  /** Those that run no script, and match no pattern against what the server remembers of a page. */
  arguments: string[];
  /** Whether it neither reads nor touches what is in a page, so that the page need not be scrubbed first. */
  leavesPageAlone?: true;
  /** Whether its result depends on what a page shows later than the call's start, and in a way that masking cannot see. */
  watchesPage?: true;
}

export interface KnownServer {
  /** Tells it from its command. */
  names: RegExp;
  /** The tested version, with a profile that is thrown away. */
  pinned: string[];
  /** Flags that keep all its files in this folder, and have it name them by their whole path. */
  confinedTo(folder: string): string[];
  tools: Record<string, ServedTool>;
}

/** The served arguments that hold an address, a file to write, files to read, or elements of a page. */
export const ARGUMENT_KINDS: Record<string, "address" | "output" | "uploads" | "element" | "elements"> = {
  url: "address",
  filename: "output",
  filePath: "output",
  paths: "uploads",
  filePaths: "uploads",
  target: "element",
  startTarget: "element",
  endTarget: "element",
  fields: "elements",
};

export const SERVERS: Record<string, KnownServer> = {
  playwright: {
    names: /@playwright\/mcp|playwright-mcp|mcp-server-playwright/,
    pinned: ["@playwright/mcp@0.0.88", "--isolated"],
    confinedTo: (folder) => [`--output-dir=${folder}`, "--file-paths=absolute", "--snapshot-mode=none", "--no-webmcp"],
    tools: {
      browser_click: { arguments: ["element", "target", "doubleClick", "button", "modifiers"] },
      browser_close: { arguments: [], leavesPageAlone: true },
      browser_console_messages: { arguments: ["level", "all", "filename"], leavesPageAlone: true },
      browser_drag: { arguments: ["startElement", "startTarget", "endElement", "endTarget"] },
      browser_file_upload: { arguments: ["paths"] },
      browser_fill_form: { arguments: ["fields"] },
      browser_find: { arguments: ["text", "regex", "maxResults", "filename"] },
      browser_handle_dialog: { arguments: ["accept", "promptText"], leavesPageAlone: true },
      browser_hover: { arguments: ["element", "target"] },
      browser_mouse_click_xy: { arguments: ["x", "y", "button", "clickCount", "delay"] },
      browser_mouse_drag_xy: { arguments: ["startX", "startY", "endX", "endY"] },
      browser_mouse_move_xy: { arguments: ["x", "y"] },
      browser_mouse_wheel: { arguments: ["deltaX", "deltaY"] },
      browser_navigate: { arguments: ["url"], leavesPageAlone: true },
      browser_navigate_back: { arguments: [], leavesPageAlone: true },
      browser_network_requests: { arguments: ["static", "all", "filename"], leavesPageAlone: true },
      browser_press_key: { arguments: ["key"] },
      browser_select_option: { arguments: ["element", "target", "values"] },
      browser_snapshot: { arguments: ["target", "filename", "depth", "boxes"] },
      browser_tabs: { arguments: ["action", "index", "url", "isolatedContext"], leavesPageAlone: true },
      browser_take_screenshot: {
        arguments: ["element", "target", "type", "filename", "fullPage", "scale", "omitBackground"],
        watchesPage: true,
      },
      browser_type: { arguments: ["element", "target", "text", "submit", "slowly"] },
      browser_wait_for: { arguments: ["time", "text", "textGone"], watchesPage: true },
    },
  },
  "chrome-devtools": {
    names: /chrome-devtools-mcp/,
    pinned: ["chrome-devtools-mcp@1.17.0", "--isolated"],
    confinedTo: (folder) => [`--workspace=${folder}`, "--no-source-maps"],
    tools: {
      click: { arguments: ["pageId", "uid", "dblClick", "includeSnapshot"] },
      close_page: { arguments: ["pageId"], leavesPageAlone: true },
      drag: { arguments: ["pageId", "from_uid", "to_uid", "includeSnapshot"] },
      fill: { arguments: ["pageId", "uid", "value", "includeSnapshot"] },
      fill_form: { arguments: ["pageId", "elements", "includeSnapshot"] },
      get_console_message: { arguments: ["pageId", "msgid"], leavesPageAlone: true },
      handle_dialog: { arguments: ["pageId", "action", "promptText"], leavesPageAlone: true },
      hover: { arguments: ["pageId", "uid", "includeSnapshot"] },
      list_console_messages: {
        arguments: ["pageId", "pageSize", "pageIdx", "types", "includePreservedMessages"],
        leavesPageAlone: true,
      },
      list_network_requests: {
        arguments: ["pageId", "pageSize", "pageIdx", "resourceTypes", "includePreservedRequests"],
        leavesPageAlone: true,
      },
      list_pages: { arguments: [], leavesPageAlone: true },
      navigate_page: {
        arguments: ["pageId", "type", "url", "ignoreCache", "handleBeforeUnload", "timeout"],
        leavesPageAlone: true,
      },
      new_page: { arguments: ["url", "background", "isolatedContext", "timeout"], leavesPageAlone: true },
      press_key: { arguments: ["pageId", "key", "includeSnapshot"] },
      select_page: { arguments: ["pageId", "bringToFront"], leavesPageAlone: true },
      take_screenshot: {
        arguments: ["pageId", "format", "quality", "uid", "fullPage", "omitBackground", "filePath"],
        watchesPage: true,
      },
      take_snapshot: { arguments: ["pageId", "verbose", "filePath"] },
      type_text: { arguments: ["pageId", "text", "submitKey"] },
      upload_file: { arguments: ["pageId", "uid", "filePaths", "includeSnapshot"] },
      wait_for: { arguments: ["pageId", "text", "timeout", "visible"], watchesPage: true },
    },
  },
};
