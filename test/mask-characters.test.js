import { expect, test } from "vitest";
import { Masker } from "../src/mask/masker.ts";
import { Secrets } from "../src/mask/secrets.ts";

const SECRET = "Zq7-vex!é€Tundra42";

test.each([
  ["misread as Latin-1", Buffer.from(SECRET).toString("latin1")],
  ["misread as Windows-1252", "Zq7-vex!Ã©â‚¬Tundra42"],
  ["broken by a soft hyphen", SECRET.replace("!", "!\u00ad")],
  ["broken by a zero-width space", SECRET.replace("!", "!\u200b")],
  ["broken by a soft hyphen in HTML", SECRET.replace("!", "!&shy;")],
  ["broken by a word joiner in JSON", SECRET.replace("!", String.raw`!\u2060`)],
])("a secret that is %s is masked, even byte by byte", (_, form) => {
  const masker = new Masker(new Secrets([SECRET]));
  const chunks = Array.from(Buffer.from(`~ ${form} ~`), (byte) => masker.push(Buffer.from([byte])));
  expect(Buffer.concat([...chunks, masker.end()]).toString()).toBe("~ [masked] ~");
});
