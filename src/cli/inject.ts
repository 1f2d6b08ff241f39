import { readFileSync, realpathSync, statSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { buildApp } from "../app.ts";
import { Filler } from "../references/filler.ts";
import { hasBareReference, parseEmbedded, referencesIn } from "../references/references.ts";
import { invalid, PassError } from "../system/errors.ts";
import { unlessMissing, writePrivate } from "../system/files.ts";
import { isText, quote } from "../system/text.ts";
import { audited } from "./audited.ts";
import type { OptionsOf } from "./commands.ts";
import { checkSafeToStart } from "./start.ts";
import { withFile } from "./values.ts";

export async function main({ in: source, out }: OptionsOf<"inject">): Promise<number> {
  const app = await buildApp(process.env, "person");
  checkSafeToStart(app);
  const bytes = await (source === undefined
    ? buffer(process.stdin)
    : withFile(source, "read", () => readFileSync(source)));
  if (!isText(bytes)) throw new PassError("not_text", "The template is not UTF-8 text.", "Save it again as UTF-8.");
  const template = parseEmbedded(bytes.toString());
  if (hasBareReference(template))
    console.error("warning: the template has a pass:// outside {{ }}, which is left as it is.");
  const target = out && (unlessMissing(() => realpathSync(out)) ?? out);
  if (target && unlessMissing(() => statSync(target))?.isFile() === false)
    throw invalid(`${quote(out)} is not a file.`, "Leave out -o to print.");
  if (target && source && target === realpathSync(source))
    throw invalid("The output would replace its own template.", "Name another file.");

  const references = referencesIn([template]);
  const filled = await audited(app.vault, { action: "inject", name: references[0]?.name ?? null }, async (call) => {
    const text = (await Filler.open(app.vault.operations("uses", call), references, [target ?? "stdout"])).fill(
      template,
    );
    if (target) await withFile(target, "written", () => writePrivate(target, text));
    return text;
  });
  if (!target) process.stdout.write(filled);
  return 0;
}
