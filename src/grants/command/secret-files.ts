import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { PrivateFolder } from "../../system/private-folder.ts";

/** Writes each value to a private file, and gives `work` their paths by name. The files are removed when it ends. */
export async function withSecretFiles<T>(
  values: Record<string, string>,
  work: (paths: Record<string, string>) => Promise<T>,
): Promise<T> {
  if (Object.keys(values).length === 0) return work({});
  using folder = PrivateFolder.inMemory();
  const paths = new Map<string, string>();
  for (const [name, value] of Object.entries(values)) {
    const path = join(folder.path, name);
    writeFileSync(path, value, { mode: 0o600 });
    paths.set(name, path);
  }
  return await work(Object.fromEntries(paths));
}
