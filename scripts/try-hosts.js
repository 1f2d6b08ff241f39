// Runs the tests of `npm run test:real` in all four hosts, Gemini CLI and opencode too. Arguments go to vitest.
// `node scripts/try-hosts.js catalogue` prints only the bytes of tool definitions that each host sends its model.
import { HOSTS } from "../test/real/hosts.js";
import { testHosts } from "../test/real/run.js";

process.exitCode = testHosts(Object.keys(HOSTS), process.argv.slice(2));
