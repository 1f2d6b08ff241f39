import { readFileSync, realpathSync, statSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { buildApp } from "../app.ts";
import { hasBareReference, parseEmbedded, referencesIn, type Template } from "../references/references.ts";
import { Resolver } from "../references/resolver.ts";
import { invalid, PassError } from "../system/errors.ts";
import { unlessMissing, writePrivate } from "../system/files.ts";
import { isText, quote } from "../system/text.ts";
import { audited } from "./audited.ts";
import type { OptionsOf } from "./commands.ts";
import { checkSafeToStart } from "./start.ts";
import { withFile } from "./values.ts";

/** Reads stdin if there is no path. */
async function readTemplate(path: string | undefined): Promise<Template> {
  const bytes =
    path === undefined ? await buffer(process.stdin) : await withFile(path, "read", () => readFileSync(path));
  if (!isText(bytes)) throw new PassError("not_text", "The template is not UTF-8 text.", "Save it again as UTF-8.");
  const template = parseEmbedded(bytes.toString());
  if (hasBareReference(template)) {
    console.error("warning: the template has a pass:// outside {{ }}, which is left as it is.");
  }
  return template;
}

/** Returns the file to write, with links resolved. Throws if it is no regular file, or is the template itself. */
function outputFile(out: string, templatePath: string | undefined): string {
  const path = unlessMissing(() => realpathSync(out)) ?? out;
  const existing = unlessMissing(() => statSync(path));
  if (existing && !existing.isFile()) throw invalid(`${quote(out)} is not a file.`, "Leave out -o to print.");
  if (templatePath && path === realpathSync(templatePath)) {
    throw invalid("The output would replace its own template.", "Name another file.");
  }
  return path;
}

export async function main({ in: templatePath, out }: OptionsOf<"inject">): Promise<number> {
  const app = await buildApp(process.env, "person");
  checkSafeToStart(app);
  const template = await readTemplate(templatePath);
  const target = out ? outputFile(out, templatePath) : undefined;

  const references = referencesIn([template]);
  const rendered = await audited(app.vault, { action: "inject", name: references[0]?.name ?? null }, async (call) => {
    const resolver = await Resolver.open(app.vault.operations("uses", call), references, [target ?? "stdout"]);
    const text = resolver.render(template);
    if (target) await withFile(target, "written", () => writePrivate(target, text));
    return text;
  });
  if (!target) process.stdout.write(rendered);
  return 0;
}
