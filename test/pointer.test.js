import * as fc from "fast-check";
import { expect, test } from "vitest";
import { pointedAt } from "../src/grants/save/pointer.ts";
import { TEST_SEED } from "./support/random.js";

fc.configureGlobal({ seed: TEST_SEED });

test("a pointer finds what JSON.parse does", async () => {
  const key = fc.constantFrom("a", "é", "~/", '"', "0", "");
  const same = fc.property(
    fc.dictionary(key, fc.oneof(fc.jsonValue(), fc.dictionary(key, fc.jsonValue()))),
    key,
    key,
    fc.nat(2),
    (tree, first, second, indent) => {
      const text = JSON.stringify(tree, null, indent);
      const above = JSON.parse(text)[first];
      const value = above instanceof Object ? above[second] : undefined;
      const pointer = [first, second].map((each) => `/${each.replace("~", "~0").replace("/", "~1")}`).join("");
      const written = typeof value === "string" ? value : JSON.stringify(value);
      const wanted = /^ *(|null|true|false|undefined|\{ *\}|\[ *\]|"") *$/.test(written) ? [] : [written];
      expect(pointedAt(Buffer.from(text), pointer).map((found) => found.value)).toEqual(wanted);
    },
  );
  await fc.assert(same, { numRuns: 2000 });
});
