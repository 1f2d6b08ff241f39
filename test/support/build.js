// Runs before every run of the tests, so that none of them meets a stale build.
import { execFileSync } from "node:child_process";
import { join } from "node:path";

export default function build() {
  execFileSync(process.execPath, [join(import.meta.dirname, "../../scripts/build.js")], { stdio: "inherit" });
}
