// An older Node could not even parse the program, so the version is checked here. Some hosts bring a Node of their own.
if (Number.parseInt(process.versions.node, 10) >= 26) {
  require("./program.cjs");
} else {
  console.error(
    `unix-pass-mcp: This needs Node 26 or later, and ${process.execPath} is Node ${process.versions.node}. ` +
      "Install Node 26, then run `unix-pass-mcp config HOST` again.",
  );
  process.exitCode = 2;
}
