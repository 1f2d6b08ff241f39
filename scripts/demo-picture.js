// Draws docs/demo.svg from what the demo really prints.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";

const [LINE_HEIGHT, CHARACTER_WIDTH, MARGIN] = [18, 8.5, 16];
const lines = execFileSync(process.execPath, ["scripts/demo.js"]).toString().split("\n").filter(Boolean);

function colourOf(line) {
  if (!line.startsWith(" ")) return "#ffffff";
  if (line.startsWith("    ?")) return "#e3b341";
  if (line.startsWith("  >")) return "#79c0ff";
  return /^ +(message|code: [a-z])/.test(line) ? "#ffa198" : "#7ee787";
}

const rows = lines.map((line, index) => {
  const text = line.trimStart().replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  const x = MARGIN + line.search(/\S/) * CHARACTER_WIDTH;
  return `<text x="${x}" y="${MARGIN + (index + 0.8) * LINE_HEIGHT}" fill="${colourOf(line)}">${text}</text>`;
});
const width = 2 * MARGIN + Math.max(...lines.map((line) => line.length)) * CHARACTER_WIDTH;
const height = 2 * MARGIN + lines.length * LINE_HEIGHT;
writeFileSync(
  "docs/demo.svg",
  `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="monospace" font-size="14">
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
${rows.join("\n")}
</svg>
`,
);
