import { configDefaults, defineConfig } from "vitest/config";

export default defineConfig({
  // More workers than cores, since many tests wait for a time limit.
  test: {
    exclude: [...configDefaults.exclude, "test/real/**"],
    globalSetup: ["test/support/build.js", "test/support/keys.js"],
    testTimeout: 180_000,
    hookTimeout: 60_000,
    maxWorkers: "150%",
  },
});
