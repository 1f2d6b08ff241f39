import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { PrivateFolder } from "../../system/private-folder.ts";

/** Gives `work` a path for each value. The files are gone when it ends. */
export async function withSecretFiles<T>(
  values: Record<string, string>,
  work: (paths: Record<string, string>) => Promise<T>,
): Promise<T> {
  if (Object.keys(values).length === 0) return work({});
  using folder = PrivateFolder.inMemory();
  for (const [name, value] of Object.entries(values)) writeFileSync(join(folder.path, name), value, { mode: 0o600 });
  return await work(Object.fromEntries(Object.keys(values).map((name) => [name, join(folder.path, name)])));
}
