import type { Cipher } from "../cipher/cipher.ts";
import type { Settings } from "../system/settings.ts";
import type { Files } from "./files.ts";
import type { Backups } from "./history/backups.ts";
import type { Changes } from "./history/changes.ts";
import type { Repositories } from "./repositories.ts";

/** The inside of a store. With the cipher it can decrypt anything, so it never leaves this folder. */
export interface StoreParts {
  settings: Settings;
  cipher: Cipher;
  files: Files;
  repositories: Repositories;
  backups: Backups;
  changes: Changes;
}
